//! What the contract makes of a helper's output. It shares no code with the reference, whose
//! mistakes would otherwise be the judge's too.

use serde::de::{Deserializer, MapAccess, Visitor};

pub type Lines = Vec<(String, String)>;

/// Those of `ownership.reserved`.
pub const RESERVED_NAMES: [&str; 17] = [
    "Referer",
    "Accept",
    "Connection",
    "Content-Encoding",
    "Content-Length",
    "Content-Type",
    "Host",
    "Keep-Alive",
    "Last-Event-ID",
    "MCP-Protocol-Version",
    "Mcp-Session-Id",
    "Origin",
    "Proxy-Connection",
    "TE",
    "Trailer",
    "Transfer-Encoding",
    "Upgrade",
];

/// Why no host may use a run's output.
pub struct Unusable {
    pub requirement: &'static str,
    pub fault: &'static str,
}

const MALFORMED: Unusable =
    Unusable { requirement: "ownership.well-formed", fault: "had printed no valid object" };

pub fn is_legal_name(name: &str) -> bool {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(is_legal)
}

pub fn is_legal_value(value: &str) -> bool {
    !value.contains(|character: char| character.is_ascii_control() && character != '\t')
}

/// By the more generous policy.
pub fn lines_in(output: &str) -> Result<Lines, Unusable> {
    let mut json = serde_json::Deserializer::from_str(output.trim_start_matches('\u{feff}'));
    let lines = json.deserialize_map(InOrder).or(Err(MALFORMED))?;
    if json.end().is_err() || output.contains("{invalid-utf8}") {
        return Err(MALFORMED);
    }
    for (place, (name, value)) in lines.iter().enumerate() {
        if !is_legal_name(name) || !is_legal_value(value) {
            return Err(MALFORMED);
        }
        if RESERVED_NAMES.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
            return Err(Unusable {
                requirement: "ownership.reserved",
                fault: "had named a reserved header",
            });
        }
        if lines[..place].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
            return Err(Unusable {
                requirement: "ownership.duplicates",
                fault: "had named a header twice",
            });
        }
    }
    Ok(lines)
}

/// A map would hide a name that is given twice.
struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Lines;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("an object of strings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Lines, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
