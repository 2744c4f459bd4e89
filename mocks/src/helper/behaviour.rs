//! The named behaviours of a headers helper.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::current::Process;

/// What a helper does, in the order of the fields. In its output, `{run}` is the number of the
/// run, `{server}` is its server's name, and `{invalid-utf8}` is the byte 0xFF.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HelperBehaviour {
    /// Start a process, which by default outlives the helper.
    pub child: Option<ChildBehaviour>,
    /// Read stdin, and report whether it was closed.
    pub reads_stdin: bool,
    pub stderr: Option<String>,
    /// Write 4 MiB to stderr.
    pub floods_stderr: bool,
    pub waits_ms: u64,
    /// Print this JSON object.
    pub prints: Option<Map<String, Value>>,
    /// Print this text as it stands, in place of `prints`.
    pub prints_text: Option<String>,
    /// What follows `prints`; a line feed by default.
    pub ending: Option<String>,
    /// Pad the output with spaces, inside the object, to this many bytes.
    #[schemars(range(max = 16_777_216))]
    pub pad_to: Option<usize>,
    /// Print in three writes, with pauses.
    pub in_pieces: bool,
    pub then: Then,
    /// The exit code.
    pub exit: u8,
    /// The behaviour from the next run on, which may have a `later` of its own.
    pub later: Option<Box<Self>>,
}

/// What a helper does after printing. One that nobody ends gives up in the end, and fails.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Then {
    #[default]
    Exits,
    Hangs,
    /// Closes its stdout and stderr, and then hangs. On Windows they stay open.
    #[strum(to_string = "closes its output and hangs")]
    ClosesAndHangs,
    /// Prints a space four times a second.
    Trickles,
    /// Prints spaces as fast as they are read.
    Floods,
    /// Dies of a signal.
    Crashes,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ChildBehaviour {
    pub ignores_sigterm: bool,
    /// A pipe of the helper's that it keeps open.
    pub holds: Option<Pipe>,
    /// How it leaves the helper's process group.
    pub escapes: Option<Escape>,
    /// End at once, and so before the helper.
    pub exits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pipe {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Escape {
    Setsid,
    /// A new session, and a parent that exits at once.
    DoubleFork,
    /// A new session, and a parent that stays, so that ending orphans once is not enough.
    Supervised,
}

impl HelperBehaviour {
    /// The behaviour of the run with this number, counted from 1.
    pub fn on_run(&self, run: usize) -> &Self {
        self.later.as_deref().filter(|_| run > 1).map_or(self, |next| next.on_run(run - 1))
    }

    /// The same runs for a host that takes one header's value from each command.
    pub fn printing_values(&self) -> Self {
        let value = self.prints.as_ref().and_then(|object| object.values().next()?.as_str());
        let ending = self.ending.as_deref().unwrap_or("\n");
        Self {
            prints: None,
            prints_text: value.map(|value| format!("{value}{ending}")),
            later: self.later.as_ref().map(|later| Box::new(later.printing_values())),
            ..self.clone()
        }
    }

    /// What `process` prints, before any padding.
    pub fn text(&self, process: &Process) -> String {
        let ending = self.ending.as_deref().unwrap_or("\n");
        let object = self.prints.clone().map(|object| format!("{}{ending}", Value::from(object)));
        let text = self.prints_text.clone().or(object).unwrap_or_default();
        text.replace("{run}", &process.run.to_string()).replace("{server}", &process.server)
    }

    /// The bytes for stdout.
    pub(super) fn output(&self, process: &Process) -> Vec<u8> {
        let mut text = self.text(process);
        if let Some(size) = self.pad_to {
            // Where there is no object, the spaces come before the line's end.
            let end = text
                .trim_end()
                .strip_suffix('}')
                .filter(|start| start.contains('{'))
                .map_or(text.trim_end().len(), str::len);
            text.insert_str(end, &" ".repeat(size.saturating_sub(text.len())));
        }
        text.split("{invalid-utf8}").map(str::as_bytes).collect::<Vec<_>>().join(&0xFF)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padded_output_has_the_exact_size_and_is_still_one_object() {
        let prints = Some(Map::from_iter([("X-Key".into(), "{server}-{run}".into())]));
        let behaviour = HelperBehaviour { prints, pad_to: Some(65_537), ..Default::default() };
        let output = behaviour.output(&Process { server: "s1".into(), run: 2, is_child: false });
        assert_eq!(output.len(), 65_537);
        assert_eq!(serde_json::from_slice::<Value>(&output).unwrap()["X-Key"], "s1-2");
    }
}
