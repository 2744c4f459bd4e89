//! The value of the check `issuer`.

use hostcheck_mocks::current::IssuerAct;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::Rule;

/// Scenarios of release 0.2.0 may name a fault of the host's as if the issuer had done it.
const OLD_NAMES: [(&str, Rule); 9] = [
    ("asked-without-s256", Rule::PkceUsed),
    ("sent-used-verifier", Rule::PkceUsed),
    ("asked-despite-no-pkce", Rule::PkceDemanded),
    ("asked-despite-other-name", Rule::IssuerChecked),
    ("asked-for-other-resource", Rule::OwnResource),
    ("sent-code-of-other-state", Rule::StateChecked),
    ("sent-code-of-other-issuer", Rule::IssChecked),
    ("sent-used-refresh-token", Rule::RefreshTokenSentOnce),
    ("sent-dead-refresh-token", Rule::DeadTokenDropped),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "serde_json::Value")]
pub enum AtIssuer {
    Did(IssuerAct),
    SawBroken(Rule),
}

impl TryFrom<String> for AtIssuer {
    type Error = serde::de::value::Error;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match OLD_NAMES.iter().find(|(old, _)| *old == name) {
            Some(&(_, rule)) => Ok(Self::SawBroken(rule)),
            None => IssuerAct::deserialize(name.into_deserializer()).map(Self::Did),
        }
    }
}

impl From<AtIssuer> for serde_json::Value {
    fn from(value: AtIssuer) -> Self {
        match value {
            AtIssuer::Did(act) => serde_json::json!(act),
            AtIssuer::SawBroken(rule) => {
                OLD_NAMES.iter().find(|(_, known)| *known == rule).map(|old| old.0).into()
            }
        }
    }
}
