//! The backend's answer.

use serde_json::Value;

use super::{Access, Grant};

const PROGRAM: &str = "cyber";

impl Access {
    /// Reads the body of a lookup. Anything malformed or inconsistent is [`Access::Unknown`].
    pub fn from_answer(body: &[u8]) -> Self {
        read(body).unwrap_or(Self::Unknown)
    }
}

fn read(body: &[u8]) -> Option<Access> {
    let answer: Value = serde_json::from_slice(body).ok()?;
    let mut ours =
        answer["programs"].as_array()?.iter().filter(|program| program["program"] == PROGRAM);
    let (Some(program), None) = (ours.next(), ours.next()) else { return None };
    let grants = program["grants"]
        .as_array()?
        .iter()
        .map(|grant| Grant::read(grant, ["individual", "organization"]));
    let grants: Vec<Grant> = grants.collect::<Option<_>>()?;
    match (program["state"].as_str()?, grants.is_empty()) {
        ("active", false) => Some(Access::Granted(grants)),
        ("inactive", true) => Some(Access::NotGranted),
        _ => None,
    }
}
