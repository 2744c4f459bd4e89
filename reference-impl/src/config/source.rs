//! A configuration's file, and errors that name a place in it.

use std::io::{ErrorKind, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::{ConfigError, FORMAT, MAX_FILE_BYTES};

pub(super) struct Source<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> Source<'a> {
    /// For a configuration that came from no file, and so has no lines.
    pub fn absent() -> Self {
        Self { path: Path::new("the configuration"), text: String::new() }
    }

    pub fn read(path: &'a Path) -> Result<Self, ConfigError> {
        let mut source = Self { path, text: String::new() };
        match std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut source.text))
        {
            Ok(size) if size as u64 > MAX_FILE_BYTES => {
                Err(source.error(None, format!("larger than {MAX_FILE_BYTES} bytes")))
            }
            Ok(_) => Ok(source),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                Err(source
                    .error(None, "it is not UTF-8: save it so (PowerShell's `>` writes UTF-16)"))
            }
            Err(error) => Err(source.error(None, error.to_string())),
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: Spanned<u32>,
        }
        let Versioned { format } = self.deserialize()?;
        if *format.get_ref() != FORMAT {
            return Err(self.error(
                Some(format.span().start),
                format!("this release reads `format = {FORMAT}` only"),
            ));
        }
        self.deserialize()
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        toml::from_str(&self.text).map_err(|error| {
            // These messages quote the value, which may be a command or a token.
            let cause = match error.message().rsplit_once(", expected ") {
                Some((found, expected)) if found.starts_with("invalid ") => {
                    format!("expected {expected}")
                }
                _ => error.message().split(": \"").next().unwrap_or_default().into(),
            };
            self.error(error.span().map(|span| span.start), cause)
        })
    }

    pub fn error(&self, offset: Option<usize>, cause: impl Into<String>) -> ConfigError {
        let line = offset
            .filter(|_| !self.text.is_empty())
            .map(|offset| 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
        ConfigError {
            path: self.path.into(),
            line,
            cause: cause.into().replace(char::is_control, " "),
        }
    }
}
