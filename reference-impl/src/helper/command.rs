//! The helper's command, which may itself hold a secret.

use std::fmt;

use secrecy::SecretString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const REDACTED: &str = "<redacted>";

/// Formats and serializes as `<redacted>`. In a configuration, a string is a shell command and a
/// list is an executable with its arguments.
#[derive(Clone)]
pub struct HelperCommand(pub(super) Form);

#[derive(Clone)]
pub(super) enum Form {
    Shell(SecretString),
    Direct { program: SecretString, arguments: Vec<SecretString> },
}

impl HelperCommand {
    /// A command for the platform's shell, unless `line` is blank.
    pub fn shell(line: &str) -> Option<Self> {
        (!line.trim().is_empty()).then(|| Self(Form::Shell(line.into())))
    }

    /// An executable and its arguments, with no shell in between, unless the executable is blank.
    pub fn direct(argv: &[impl AsRef<str>]) -> Option<Self> {
        let (program, arguments) = argv.split_first()?;
        let arguments = arguments.iter().map(|argument| argument.as_ref().into()).collect();
        let program = program.as_ref();
        (!program.trim().is_empty())
            .then(|| Self(Form::Direct { program: program.into(), arguments }))
    }
}

impl fmt::Debug for HelperCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(REDACTED)
    }
}

impl Serialize for HelperCommand {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(REDACTED)
    }
}

impl<'de> Deserialize<'de> for HelperCommand {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let command = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(line) => Self::shell(&line),
            other => other.try_into::<Vec<String>>().ok().and_then(|argv| Self::direct(&argv)),
        };
        command.ok_or_else(|| {
            de::Error::custom("a headers helper is a command or a list of strings, and not blank")
        })
    }
}
