//! Requests and replies.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::current::{Account, Hello, Mode, Setup, Shown};

/// The version of this protocol.
pub const VERSION: u32 = 1;

/// The longest line that an adapter may print.
pub const MAX_LINE_BYTES: usize = 256 * 1024;

/// One line from hostcheck.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Envelope {
    /// The reply repeats it.
    pub id: u64,
    pub request: Request,
}

impl Envelope {
    pub fn new(id: u64, request: Request) -> Self {
        Self { id, request }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, strum::EnumDiscriminants)]
#[serde(tag = "op", rename_all = "snake_case")]
#[strum_discriminants(
    name(Operation),
    doc = "The kind of a request, which is its `op`.",
    derive(Hash, Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString),
    serde(rename_all = "snake_case"),
    strum(serialize_all = "snake_case"),
    cfg_attr(true, non_exhaustive)
)]
#[non_exhaustive]
pub enum Request {
    /// Say who the host is and what can be driven.
    Hello { protocol: u32 },
    /// Write the host's configuration and have it loaded. `refused` if the host rejects it.
    Configure { setup: Box<Setup> },
    /// Connect to every server, and answer when each is ready or has failed.
    Connect,
    /// Call a tool, and answer when the call has ended.
    Call(Call),
    /// Complete the host's OAuth login, playing the user's browser. `refused` if it fails or does not end.
    LogIn { server: String },
    /// Log out of one server with the host's own command.
    LogOut { server: String },
    /// Remove one server with the host's own command.
    RemoveServer { server: String },
    /// Start a second copy of the host on the same home, and connect it. It ends with the first.
    StartCopy,
    /// Run every inspection command that the host has, in text and JSON.
    Inspect,
    /// Use the host's own way to rerun a helper.
    Refresh { server: String },
    /// Change who is signed in, and answer once the host has taken the change.
    SwitchAccount { account: Account },
    /// Close every connection, also one that is still being made. The host keeps running.
    Disconnect,
    /// End the host in its orderly way. Never end its processes for it.
    Shutdown,
    /// Shut the host down and start it again with the same home.
    Restart,
    /// Shut the host down, write its configuration anew, and start it again with the same home.
    Reconfigure { setup: Box<Setup> },
    /// Trust the project as the user would, and answer once the host has taken that up.
    TrustProject,
    /// Start the host in the project, as a user does in that mode, and agree to nothing. `done` once it
    /// is ready, is asking the user, or has declined the folder.
    OpenProject { mode: Mode },
    /// Send the host's own process a signal, and no other process. No request follows. An adapter
    /// that is itself the host need not answer.
    Signal { signal: Signal },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Signal {
    /// SIGINT.
    Int,
    /// SIGTERM.
    Term,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub server: String,
    pub tool: String,
    pub arguments: Option<Map<String, Value>>,
    /// The `_meta` that the caller supplies.
    pub meta: Option<Map<String, Value>>,
    pub by: Caller,
    /// The host's second copy makes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_copy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Caller {
    /// Call the tool directly.
    User,
    /// Start a turn with any prompt. The scripted model asks for the call.
    Model,
}

/// One line from the adapter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Reply {
    pub id: u64,
    pub outcome: Outcome,
    /// What the host said, unedited: its errors, its result or its inspection text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The answer to `hello`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hello: Option<Hello>,
    /// Part of the answer to `inspect`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<Shown>,
    /// Part of the answer to `configure` or `reconfigure`: the files that the adapter wrote. Only they
    /// may hold a helper's command or a static header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub configuration: Option<Vec<PathBuf>>,
    /// Part of the answer to `configure`: the files or folders in which the host keeps its
    /// credentials. A file that the host is seen to read back need not be named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub store: Vec<PathBuf>,
    /// Part of the answer to `open_project`: the host asks whether to trust the project, and got no answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_trust: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// The host did it.
    Done,
    /// The host refused or failed. That is an observation, and often the right behaviour.
    Refused,
    /// The adapter could not put the request to the host. The scenario ends in `error`.
    Broken,
}

impl Reply {
    pub fn done(text: impl Into<String>) -> Self {
        Self::new(Outcome::Done, text)
    }

    pub fn refused(text: impl Into<String>) -> Self {
        Self::new(Outcome::Refused, text)
    }

    /// [`serve`](crate::current::serve) fills in the id.
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        Self {
            id: 0,
            outcome,
            text: text.into(),
            hello: None,
            shown: None,
            configuration: None,
            store: Vec::new(),
            asks_trust: false,
        }
    }

    pub fn asking_trust() -> Self {
        Self { asks_trust: true, ..Self::done("") }
    }

    pub fn with_shown(self, shown: Shown) -> Self {
        Self { shown: Some(shown), ..self }
    }

    pub fn with_configuration(self, files: Vec<PathBuf>) -> Self {
        Self { configuration: Some(files), ..self }
    }

    /// `done` when there is no error; otherwise `refused`, with one error on each line.
    pub fn from_errors(errors: &[String]) -> Self {
        if errors.is_empty() { Self::done("") } else { Self::refused(errors.join("\n")) }
    }

    /// Reads one line. Errors say what is wrong without quoting a value, which may be a secret.
    pub fn decode(line: &str) -> Result<Self, String> {
        let value: Value =
            serde_json::from_str(line).map_err(|error| format!("it is not JSON ({error})"))?;
        // Checked first: another version may differ in every other field too.
        if let Some(spoken) =
            value["hello"]["protocol"].as_u64().filter(|&v| v != u64::from(VERSION))
        {
            return Err(format!(
                "it names protocol version {spoken}, and hostcheck speaks {VERSION}"
            ));
        }
        let mut reader = serde_json::Deserializer::from_str(line);
        serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            let message = error.inner().to_string();
            match message.rsplit_once(", expected ") {
                Some((_, expected)) if !message.starts_with("unknown field") => {
                    format!("in `{}`, expected {expected}", error.path())
                }
                _ => message,
            }
        })
    }
}

impl From<Hello> for Reply {
    fn from(hello: Hello) -> Self {
        Self { hello: Some(hello), ..Self::done("") }
    }
}
