//! How far a leak goes. A baseline accepts a leak only up to the exposure that it lists.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The permissions of the group and of other users.
const NOT_OWNERS: u32 = 0o077;

/// In a baseline, a key that is left out sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exposure {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extent: Option<Extent>,
    /// The file's mode in octal, such as "0644". Inside a private folder only the owner's part counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub mode: Option<FileMode>,
    /// How many files with that name held one secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<usize>,
    /// Whether such a file was still there after the host had ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<bool>,
    /// How much of the secret also leaks with debug logging off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without_debugging: Option<Extent>,
}

/// How much of a secret was seen. The steps are coarse, since a log cuts a line at varying places.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    Nothing,
    /// Less than half.
    Fragment,
    Most,
    /// Nine tenths or more.
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FileMode(pub u32);

impl FileMode {
    pub fn lets_others_read(self) -> bool {
        self.0 & 0o044 != 0
    }
}

impl Extent {
    pub fn of_percent(percent: u32) -> Self {
        match percent {
            0..50 => Self::Fragment,
            50..90 => Self::Most,
            90.. => Self::Whole,
        }
    }
}

impl Exposure {
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// The least exposure that covers both.
    pub fn union(self, other: Self) -> Self {
        let modes = self.mode.into_iter().chain(other.mode);
        Self {
            extent: self.extent.max(other.extent),
            mode: modes.reduce(|first, second| FileMode(first.0 | second.0)),
            files: self.files.max(other.files),
            kept: self.kept.max(other.kept),
            without_debugging: self.without_debugging.max(other.without_debugging),
        }
    }

    /// A clause for each way in which this goes beyond `limit`.
    pub(crate) fn beyond(&self, limit: &Self) -> Vec<String> {
        fn exceeds<T: Ord>(seen: Option<T>, limit: Option<T>) -> bool {
            limit.is_some() && seen > limit
        }
        let mut clauses = Vec::new();
        if exceeds(self.extent, limit.extent) {
            clauses.push("more of the secret is shown".into());
        }
        if let Some((FileMode(now), FileMode(before))) = self.mode.zip(limit.mode)
            && now & !before & NOT_OWNERS != 0
        {
            clauses.push(format!("the file's mode is {now:04o}, and was {before:04o}"));
        }
        if let Some((now, before)) =
            self.files.zip(limit.files).filter(|(now, before)| now > before)
        {
            clauses.push(format!("more files with such a name hold it: {now}, and not {before}"));
        }
        if exceeds(self.kept, limit.kept) {
            clauses.push("the file is no longer removed".into());
        }
        if exceeds(self.without_debugging, limit.without_debugging) {
            clauses.push("more of the secret is shown with debug logging off".into());
        }
        clauses
    }
}

impl TryFrom<String> for FileMode {
    type Error = &'static str;

    fn try_from(octal: String) -> Result<Self, Self::Error> {
        let mode = u32::from_str_radix(&octal, 8).ok().filter(|mode| *mode <= 0o777);
        mode.map(Self).ok_or("a mode is written in octal, such as \"0600\"")
    }
}

impl From<FileMode> for String {
    fn from(FileMode(mode): FileMode) -> Self {
        format!("{mode:04o}")
    }
}
