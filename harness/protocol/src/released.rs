//! The closed types of release 0.1.0. Each converts to its successor in [`current`].

#![allow(deprecated)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::{
    Account, Call, Capability, Dialect, Environment, HostIdentity, ManagedPolicy, Outcome, Plugin,
    Policy, Shown, current,
};

fn convert<T: DeserializeOwned>(value: impl Serialize) -> serde_json::Result<T> {
    serde_json::from_value(serde_json::to_value(value)?)
}

macro_rules! succeeded {
    ($($name:ident),*) => {$(
        impl From<$name> for current::$name {
            fn from(released: $name) -> Self {
                convert(released).expect("a successor reads all that was released")
            }
        }
    )*};
}
succeeded!(Hello, Profile, Envelope, Request, Reply, Setup, Server);

#[deprecated = "use `current::Hello`"]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hello {
    pub protocol: u32,
    pub host: HostIdentity,
    pub profiles: BTreeSet<Profile>,
    pub capabilities: BTreeSet<Capability>,
    pub revisions: BTreeSet<String>,
    #[serde(default)]
    pub dialect: Dialect,
    #[serde(default)]
    pub notes: Vec<String>,
}

#[deprecated = "use `current::Profile`"]
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumIter,
    EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Profile {
    Core,
    Strict,
    Rotating,
    Hardened,
    Consumer,
}

impl Profile {
    pub fn policy(self) -> Option<Policy> {
        current::Profile::from(self).policy()
    }

    pub fn includes(self, other: Self) -> bool {
        current::Profile::from(self).includes(other.into())
    }
}

#[deprecated = "use `current::Envelope`"]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    pub id: u64,
    pub request: Request,
}

#[deprecated = "use `current::Request`"]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "op", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    Hello { protocol: u32 },
    Configure { setup: Box<Setup> },
    Connect,
    Call(Call),
    LogIn { server: String },
    Inspect,
    Refresh { server: String },
    SwitchAccount { account: Account },
    Disconnect,
    Shutdown,
    Restart,
}

#[deprecated = "use `current::Reply`"]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub id: u64,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hello: Option<Hello>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<Shown>,
}

impl Reply {
    pub fn done(text: impl Into<String>) -> Self {
        Self::new(Outcome::Done, text)
    }

    pub fn refused(text: impl Into<String>) -> Self {
        Self::new(Outcome::Refused, text)
    }

    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        Self { id: 0, outcome, text: text.into(), hello: None, shown: None }
    }

    pub fn from_errors(errors: &[String]) -> Self {
        let reply = current::Reply::from_errors(errors);
        Self::new(reply.outcome, reply.text)
    }

    pub fn decode(line: &str) -> Result<Self, String> {
        convert(current::Reply::decode(line)?).map_err(|error| error.to_string())
    }
}

impl From<Hello> for Reply {
    fn from(hello: Hello) -> Self {
        Self { hello: Some(hello), ..Self::done("") }
    }
}

#[deprecated = "use `current::Setup`"]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    pub home: PathBuf,
    pub working_directory: PathBuf,
    pub policy: Option<Policy>,
    pub debug_logging: bool,
    pub servers: Vec<Server>,
    pub account: Option<Account>,
    pub backend_url: String,
    pub model_url: String,
}

#[deprecated = "use `current::Server`"]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    pub name: String,
    pub url: Option<String>,
    pub argv: Option<Vec<String>>,
    pub helper_command: Option<String>,
    pub helper_argv: Option<Vec<String>>,
    pub headers: BTreeMap<String, String>,
    pub bearer_token_variable: Option<String>,
    pub declared_environment: Option<Environment>,
    pub effective_environment: Option<Environment>,
    pub managed_policy: Option<ManagedPolicy>,
    pub plugin: Option<Plugin>,
}

#[deprecated = "use `current::Adapter`"]
pub trait Adapter {
    fn handle(&self, request: Request) -> impl Future<Output = anyhow::Result<Reply>>;
}

#[deprecated = "use `current::serve`"]
pub async fn serve(adapter: impl Adapter) -> anyhow::Result<()> {
    current::serve(Released(adapter)).await
}

struct Released<A>(A);

impl<A: Adapter> current::Adapter for Released<A> {
    async fn handle(&self, request: current::Request) -> anyhow::Result<current::Reply> {
        let mut reply = current::Reply::from(self.0.handle(convert(request)?).await?);
        // An adapter that declares every capability cannot mean those that came after it.
        if let Some(hello) = &mut reply.hello {
            hello.capabilities.retain(|capability| *capability <= Capability::EntitlementAudit);
        }
        Ok(reply)
    }
}
