//! Errors that point into a file.

use std::fmt;
use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use crate::FORMAT;

/// Reads `FILE:LINE:COLUMN: cause`, followed by that line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(String);

impl LoadError {
    pub(crate) fn new(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("{file}: {cause}"))
    }
}

pub(crate) type Table<'a> = Spanned<DeTable<'a>>;

/// A file's name and text.
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    /// A test lints the built-in files, which spares each start half of its time.
    pub needs_lint: bool,
}

impl Source {
    /// Parses the file and checks its `format`, which is left out of the result.
    pub fn parse(&self) -> Result<Table<'_>, LoadError> {
        let mut table = DeTable::parse(&self.text).map_err(|error| self.toml_error(&error))?;
        match table.get_mut().remove("format") {
            Some(format)
                if format
                    .get_ref()
                    .as_integer()
                    .is_none_or(|n| n.as_str() != FORMAT.to_string()) =>
            {
                Err(self
                    .error(format.span(), format!("this hostcheck reads `format = {FORMAT}` only")))
            }
            _ => Ok(table),
        }
    }

    pub fn deserialize<T: DeserializeOwned>(&self, table: Table<'_>) -> Result<T, LoadError> {
        T::deserialize(Deserializer::from(table)).map_err(|error| self.toml_error(&error))
    }

    pub fn error(&self, span: Range<usize>, cause: impl fmt::Display) -> LoadError {
        let before = &self.text[..self.text.floor_char_boundary(span.start)];
        let number = 1 + before.matches('\n').count();
        let column = 1 + before.rsplit('\n').next().unwrap_or_default().chars().count();
        let line: String =
            self.text.lines().nth(number - 1).unwrap_or_default().chars().take(160).collect();
        LoadError(format!("{}:{number}:{column}: {cause}\n  {number} | {line}", self.name))
    }

    /// serde lists the known names in backticks after the unknown one.
    fn toml_error(&self, error: &toml::de::Error) -> LoadError {
        let message = error.message();
        let mut names = message.split('`').skip(1).step_by(2);
        let hint = names
            .next()
            .filter(|_| message.starts_with("unknown "))
            .map(|unknown| nearest(unknown, names));
        self.error(error.span().unwrap_or(0..0), format!("{message}{}", hint.unwrap_or_default()))
    }
}

/// A hint such as ``; did you mean `core`?``, or nothing when no name is close.
pub fn nearest(unknown: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let scored = known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(unknown, name.as_ref()), name));
    let best = scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean `{}`?", name.as_ref())).unwrap_or_default()
}
