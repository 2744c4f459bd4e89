//! A baseline as TOML, with its comments.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml_parser::lexer::TokenKind;

use super::{Baseline, Entry};
use crate::Verdict;
use crate::files::{check_format, read_text, write_whole};
use crate::upgrade::VerdictBaseline;

pub(super) const FORMAT: u32 = 3;
const MAX_BASELINE_BYTES: u64 = 4 * 1024 * 1024;
const LINE_WIDTH: usize = 110;

/// What is read before the format is known.
#[derive(Deserialize)]
struct Outline {
    format: u32,
    #[serde(default)]
    accept: Vec<Spanned<IgnoredAny>>,
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self> {
        read_text(path, MAX_BASELINE_BYTES)
            .and_then(|text| Self::parse(&text))
            .with_context(|| path.display().to_string())
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        write_whole(path, &self.to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "the file is empty");
        let Outline { format, accept } = toml::from_str(text)?;
        check_format(format, FORMAT)?;
        let (mut baseline, starts) = match format {
            FORMAT => (toml::from_str(text)?, accept.iter().map(|one| one.span().start).collect()),
            _ => toml::from_str::<VerdictBaseline>(text)?.upgrade(),
        };
        for (entry, &start) in baseline.accept.iter_mut().zip(&starts) {
            if let Some(fault) = entry.fault() {
                bail!(
                    "line {}: in the entry for `{}`, {fault}",
                    line_at(text, start),
                    entry.requirement
                );
            }
            let in_full = |case: &String| match case.contains('/') {
                true => case.clone(),
                false => format!("{}/{case}", entry.requirement),
            };
            entry.cases = entry.cases.iter().map(in_full).collect();
        }
        baseline.take_comments(text, &starts);
        Ok(baseline)
    }

    /// A comment belongs to the entry in which it stands, or which it comes right before.
    fn take_comments(&mut self, text: &str, starts: &[usize]) {
        let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
        let mut waiting = Vec::new();
        for token in toml_parser::Source::new(text).lex() {
            let start = token.span().start();
            match token.kind() {
                TokenKind::Whitespace | TokenKind::Newline => continue,
                TokenKind::Comment => {
                    waiting.push(text[start..token.span().end()].trim_end().to_owned());
                    if text[line_start(start)..start].trim().is_empty() {
                        continue;
                    }
                }
                TokenKind::Eof => break,
                _ if waiting.is_empty() => continue,
                _ => {}
            }
            let begun = (0..starts.len()).filter(|&entry| line_start(starts[entry]) <= start);
            match begun.max_by_key(|&entry| starts[entry]) {
                Some(entry) => self.accept[entry].comments.append(&mut waiting),
                None => self.comments.append(&mut waiting),
            }
        }
        self.closing_comments = waiting;
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}

impl Entry {
    fn fault(&self) -> Option<&'static str> {
        if !matches!(self.verdict, Verdict::Fail | Verdict::Inconclusive | Verdict::Unsupported) {
            Some("a baseline lists only `fail`, `inconclusive` and `unsupported`")
        } else if self.reason.trim().is_empty() {
            Some("the reason is empty")
        } else if self.cases.is_empty() && self.also_in.is_empty() {
            Some("there are neither `cases` nor `also_in`, so it accepts nothing")
        } else if self.way_out.is_none() && (self.secret.is_some() || self.place.is_some()) {
            Some("`secret` and `place` need `way_out`")
        } else {
            None
        }
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.comments.iter().try_for_each(|comment| writeln!(out, "{comment}"))?;
        write_key(out, "format", FORMAT)?;
        write_key(out, "host", &self.host)?;
        write_key(out, "sealing", self.sealing)?;
        write_key(out, "profiles", &self.profiles)?;
        write_key(out, "revisions", &self.revisions)?;
        write_key(out, "capabilities", &self.capabilities)?;
        write_key(out, "helper_prints", self.helper_prints)?;
        write_key(out, "own_limits", &self.own_limits)?;
        for entry in &self.accept {
            let own = format!("{}/", entry.requirement);
            let cases = entry.cases.iter().map(|id| id.strip_prefix(&own).unwrap_or(id));
            writeln!(out)?;
            entry.comments.iter().try_for_each(|comment| writeln!(out, "{comment}"))?;
            writeln!(out, "[[accept]]")?;
            write_key(out, "requirement", &entry.requirement)?;
            write_key(out, "reason", &entry.reason)?;
            write_key(out, "verdict", Some(entry.verdict).filter(|&one| one != Verdict::Fail))?;
            write_key(out, "severity", entry.severity)?;
            write_key(out, "secret", entry.secret)?;
            write_key(out, "way_out", entry.way_out)?;
            write_key(out, "place", &entry.place)?;
            write_key(out, "check", &entry.check)?;
            write_key(out, "cases", Vec::from_iter(cases))?;
            write_key(out, "also_in", &entry.also_in)?;
        }
        for entry in &self.unseen {
            writeln!(out, "\n[[unseen]]")?;
            write_key(out, "cause", entry.cause)?;
            write_key(out, "place", &entry.place)?;
            write_key(out, "reason", &entry.reason)?;
        }
        if !self.closing_comments.is_empty() {
            writeln!(out, "\n{}", self.closing_comments.join("\n"))?;
        }
        Ok(())
    }
}

/// Leaves out what is absent or empty, and wraps a long list.
fn write_key(out: &mut fmt::Formatter<'_>, key: &str, value: impl Serialize) -> fmt::Result {
    let Ok(value) = toml::Value::try_from(value) else { return Ok(()) };
    let line = format!("{key} = {value}");
    match value.as_array() {
        Some(items) if items.is_empty() => Ok(()),
        Some(items) if line.len() > LINE_WIDTH => {
            write!(out, "{key} = [")?;
            let mut width = LINE_WIDTH;
            for item in items.iter().map(ToString::to_string) {
                if width + item.len() >= LINE_WIDTH {
                    write!(out, "\n ")?;
                    width = 0;
                }
                write!(out, " {item},")?;
                width += item.len() + 2;
            }
            writeln!(out, "\n]")
        }
        _ => writeln!(out, "{line}"),
    }
}
