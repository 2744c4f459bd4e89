//! A recipe's session: for each operation, what to send and what to wait for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::file::Words;

const ACP_STEPS: &str = include_str!("acp.toml");

/// A JSONPath filter on one message, such as `@.type == 'result'`.
pub type Filter = String;
/// A JSONPath query, such as `$.result.id`.
pub type Query = String;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Session {
    pub transport: Transport,
    pub command: Words,
    /// What is added to the command to turn debug logging on.
    pub debug_arguments: Vec<String>,
    /// Start it as soon as the files are written, and not at the first operation.
    pub starts_at_once: bool,
    /// How it is ended. By default its stdin is closed, and SIGTERM follows if it stays.
    pub ends_by: Option<Ending>,
    /// Tells the answer to a message with an `{id}`. The default is JSON-RPC's.
    pub answer: Option<Filter>,
    /// Finds an error in an answer. The default is JSON-RPC's.
    pub error: Option<Query>,
    /// Tells the answers that hold the raw configuration, which are not searched as the host's output.
    pub withhold: Option<Filter>,
    /// Tells a message after which the process answers no more, such as a question on its protocol's input.
    pub stuck_at: Option<Filter>,
    /// For a host that only logs its errors.
    pub error_log: Option<ErrorLog>,

    /// After the process has started.
    pub start: Vec<Step>,
    /// After `start`, if the configuration has an entry that a host should refuse.
    pub validate: Vec<Step>,
    /// Before the first `connect` or `log-in`, and again after `disconnect`.
    pub open: Vec<Step>,
    /// In place of `open`, after `disconnect`.
    pub reopen: Vec<Step>,
    pub connect: Option<Vec<Step>>,
    /// The user calls a tool.
    pub call: Vec<Step>,
    /// The user gives a prompt, and the scripted model calls a tool.
    pub turn: Vec<Step>,
    pub log_in: Vec<Step>,
    pub inspect: Vec<Step>,
    pub disconnect: Vec<Step>,
    /// Before the process is ended.
    pub stop: Vec<Step>,
    /// In a mode of `[project]`: in place of `start`, in a project that is trusted. There a user also types a prompt.
    /// So does the user of an untrusted one, if its first step's screen stays and no question comes.
    pub once_trusted: Vec<Step>,
    /// In a mode of `[project]`: tells the message or the screen with which the host asks for trust.
    pub asks: Option<Filter>,
    /// On a terminal: answers that question with no.
    pub refuse: Vec<Step>,
    /// In an untrusted project: waits until the host asks whether its model may use a tool, and says yes.
    pub permit: Vec<Step>,
    /// In an untrusted project: what is added to the command to let the model write a file or run `cat`.
    pub permit_arguments: Vec<String>,
    /// Over ACP in an untrusted project: tells a request for a permission that has nothing to do with the project's files. That is granted.
    pub allows: Option<Filter>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    /// One JSON message on each line of stdin and stdout.
    #[default]
    JsonLines,
    /// The Agent Client Protocol, whose steps need not be given.
    Acp,
    /// JSON messages in frames, as in the Language Server Protocol.
    ContentLength,
    /// The process listens on `{port}`.
    Http,
    /// A pseudo-terminal. Each change of it is the message `{"screen": TEXT}`.
    Terminal,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    ClosedStdin,
    Sigterm,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ErrorLog {
    /// A pattern for the paths of files of JSON lines, below `{home}`. `*` also matches `/`.
    pub files: String,
    /// Finds the error in a line.
    pub error: Query,
}

/// One action, and what to make of its answer.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Step {
    /// A JSON-RPC method. Over HTTP, a method and a path, such as `GET /status`.
    pub request: Option<String>,
    /// The request's parameters, or its body.
    pub params: Option<Value>,
    /// A whole message. If it holds `{id}`, its answer is awaited.
    pub send: Option<Value>,
    /// Text to type.
    #[serde(rename = "type")]
    pub type_in: Option<String>,
    /// Waits for a message that has come since the operation began.
    pub wait_for: Option<Filter>,
    /// Its answer is a list of the messages that fit, and that came after the last `collect`.
    pub collect: Option<Filter>,
    /// Opens this login page, and keeps the address that it leads back to as `{callback}`.
    pub browse: Option<String>,

    /// The action is repeated until its answer fits. For `type`, that is the last message.
    pub until: Option<Filter>,
    /// Typed again and again while the step waits, for a question that cannot be seen.
    pub keep_typing: Option<String>,
    /// Parts of the answer that become placeholders. One named `page` is a login's page.
    pub keep: BTreeMap<String, Query>,
    /// Finds what the host shows its user.
    pub says: Option<Query>,
    /// Finds errors. With any, the host has refused.
    pub errors: Option<Query>,
    /// Unless the answer fits, the host has refused. With `{server}`, it must fit for each.
    pub needs: Option<Filter>,
    /// The operation goes on after a refusal of this step.
    pub may_fail: bool,
}

impl Session {
    /// Each list of steps, by its key.
    pub fn operations(&self) -> [(&'static str, &[Step]); 14] {
        [
            ("start", &self.start),
            ("validate", &self.validate),
            ("open", &self.open),
            ("reopen", &self.reopen),
            ("connect", self.connect.as_deref().unwrap_or_default()),
            ("call", &self.call),
            ("turn", &self.turn),
            ("log-in", &self.log_in),
            ("inspect", &self.inspect),
            ("disconnect", &self.disconnect),
            ("stop", &self.stop),
            ("once-trusted", &self.once_trusted),
            ("refuse", &self.refuse),
            ("permit", &self.permit),
        ]
    }

    pub(super) fn add_usual_steps(&mut self) {
        if self.transport != Transport::Acp {
            return;
        }
        let usual: Self = toml::from_str(ACP_STEPS).expect("a test reads them");
        self.connect = self.connect.take().or(usual.connect);
        for (own, usual) in [(&mut self.open, usual.open), (&mut self.turn, usual.turn)] {
            if own.is_empty() {
                *own = usual;
            }
        }
    }
}

impl Transport {
    pub fn mode(self) -> &'static str {
        match self {
            Self::Acp => "over the Agent Client Protocol",
            Self::JsonLines | Self::ContentLength => "over a protocol on its stdio",
            Self::Http => "as an HTTP server",
            Self::Terminal => "on a terminal",
        }
    }
}

impl Step {
    /// What it sends or waits for. A sound step has one of these.
    pub fn actions(&self) -> Vec<Value> {
        let request = self.request.as_ref().map(|method| serde_json::json!([method, self.params]));
        let texts = [&self.type_in, &self.wait_for, &self.collect, &self.browse];
        let texts = texts.into_iter().flatten().map(|text| text.as_str().into());
        request.into_iter().chain(self.send.clone()).chain(texts).collect()
    }

    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        [&self.wait_for, &self.collect, &self.until, &self.needs].into_iter().flatten()
    }

    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.keep.values().chain(&self.says).chain(&self.errors)
    }
}
