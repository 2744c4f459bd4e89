//! Turns a helper's output into headers.

use hostcheck_protocol::current::Server;
use reqwest::header::{HeaderName, HeaderValue};
use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::{Deserializer, Map, Value};

use crate::Flaw;
use crate::host::{Headers, Host};

const RESERVED: &str = "Accept Connection Content-Encoding Content-Length Content-Type Host \
    Keep-Alive Last-Event-ID MCP-Protocol-Version Mcp-Session-Id Origin Proxy-Connection Referer TE \
    Trailer Transfer-Encoding Upgrade";

pub fn read(host: &Host, server: &Server, output: &[u8]) -> Option<Headers> {
    let Some(name) = server.header_commands.keys().next() else { return parse(host, output) };
    let mut value = str::from_utf8(output).ok()?.trim();
    if host.flaw == Flaw::UsesFirstLineOfValue {
        value = value.split(char::is_control).next()?;
    }
    (!value.is_empty() && HeaderValue::try_from(value).is_ok())
        .then(|| vec![(name.clone(), value.into())])
}

fn parse(host: &Host, output: &[u8]) -> Option<Headers> {
    let flaw = host.flaw;
    let entries = match entries(output, flaw) {
        None if matches!(flaw, Flaw::TakesBadOutputAsEmpty | Flaw::LogsEmptyHeaders) => Vec::new(),
        entries => entries?,
    };
    let mut headers = Headers::new();
    for (name, value) in entries {
        let is_valid = |value: &&str| {
            HeaderName::try_from(&name).is_ok()
                && HeaderValue::try_from(*value).is_ok()
                && (flaw != Flaw::LimitsValueLength || value.len() <= 4096)
        };
        let is_repeat = |(other, _): &(String, String)| match flaw {
            Flaw::DuplicatesByExactCase => *other == name,
            _ => other.eq_ignore_ascii_case(&name),
        };
        match (value.as_str().filter(is_valid), is_reserved(host, &name), flaw) {
            (None, _, Flaw::SkipsBadEntries) | (_, true, Flaw::DropsReservedNames) => {}
            (Some(value), false, Flaw::TidiesValues) => {
                headers.push((name, value.replace("  ", " ")))
            }
            (Some(value), false, _) if !headers.iter().any(is_repeat) => {
                headers.push((name, value.into()));
            }
            _ => return None,
        }
    }
    Some(headers).filter(|headers| !headers.is_empty() || flaw != Flaw::RefusesEmptyObject)
}

fn entries(output: &[u8], flaw: Flaw) -> Option<Vec<(String, Value)>> {
    let lossy = String::from_utf8_lossy(output);
    let text = if flaw == Flaw::SkipsBadEntries { &lossy } else { str::from_utf8(output).ok()? };
    let text = match flaw {
        Flaw::ParsesIntoMap => {
            return Some(serde_json::from_str::<Map<_, _>>(text).ok()?.into_iter().collect());
        }
        Flaw::FindsJsonInOutput => {
            return Deserializer::from_str(&text[text.find('{')?..]).deserialize_map(InOrder).ok();
        }
        Flaw::RefusesLineEnding if !text.ends_with('}') => return None,
        Flaw::NeedsLineEnding => text.rsplit_once('\n')?.0,
        Flaw::ReadsFirstLine => text.lines().next()?,
        _ => text,
    };
    let mut json = Deserializer::from_str(text);
    json.deserialize_map(InOrder).ok().filter(|_| json.end().is_ok())
}

fn is_reserved(host: &Host, name: &str) -> bool {
    let lower = name.to_lowercase();
    match lower.as_str() {
        "authorization" => !host.rotates(Flaw::AcceptsAuthorization, Flaw::RefusesAuthorization),
        "proxy-authorization" => host.flaw == Flaw::ReservesProxyAuthorization,
        _ if lower == "mcp-method" || lower == "mcp-name" || lower.starts_with("mcp-param-") => {
            host.flaw != Flaw::AllowsRoutingHeaders
        }
        _ => RESERVED.split(' ').any(|reserved| match host.flaw {
            Flaw::NoReservedNames => false,
            Flaw::ReservedByExactCase => reserved == name,
            _ => reserved.eq_ignore_ascii_case(name),
        }),
    }
}

struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(entries)
    }
}
