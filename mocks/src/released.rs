//! The closed types of release 0.1.0. Each converts to its successor in [`current`].

#![allow(deprecated)]

use std::io;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::current::HttpRequest as Request;
use crate::current::{
    self, HttpServers, Journal, MockServer, Rejection, RequestKind, ToolBehaviour,
};

#[deprecated = "use `current::ServerBehaviour`"]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ServerBehaviour {
    pub revision: Option<String>,
    pub event_replies: bool,
    pub tls: bool,
    pub shared_origin: bool,
    pub redirect: Option<Redirect>,
    pub reject: Option<Rejection>,
    pub oauth: Option<Oauth>,
}

#[deprecated = "use `current::Redirect`"]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Redirect {
    pub on: Option<RequestKind>,
    pub status: u16,
    #[serde(default)]
    pub via: Vec<Destination>,
    pub to: Destination,
    #[serde(default)]
    pub loops: bool,
}

#[deprecated = "use `current::Destination`"]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    SameOrigin,
    OtherOrigin,
    OtherHost,
    OtherScheme,
}

#[deprecated = "use `current::Oauth`"]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Oauth {
    pub at: Destination,
    pub token: String,
    #[serde(default)]
    pub required: bool,
}

impl From<ServerBehaviour> for current::ServerBehaviour {
    fn from(released: ServerBehaviour) -> Self {
        serde_json::from_value(serde_json::json!(released))
            .expect("a successor reads all that was released")
    }
}

impl HttpServers {
    #[deprecated = "use `HttpServers::start_each`"]
    pub async fn start(
        journal: &Journal,
        names: &[String],
        behaviour: ServerBehaviour,
        tool: ToolBehaviour,
    ) -> io::Result<Self> {
        let alike = MockServer { behaviour: behaviour.into(), tool, ..MockServer::default() };
        let named = |name: &String| MockServer { name: name.clone(), ..alike.clone() };
        Self::start_each(journal, &Vec::from_iter(names.iter().map(named))).await
    }
}
