//! A baseline as TOML, with its comments.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml_edit::visit::{self, Visit};
use toml_edit::{Array, Decor, DocumentMut, Item, Key, RawString, Table, TableLike, Value};

use super::{Baseline, Entry};
use crate::files::{check_format, read_text, write_whole};
use crate::upgrade;

pub(super) const FORMAT: u32 = 4;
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
        let mut document: DocumentMut = text.parse()?;
        let (mut baseline, starts): (Self, Vec<usize>) = match format {
            3..=FORMAT => {
                (toml::from_str(text)?, accept.iter().map(|entry| entry.span().start).collect())
            }
            _ => upgrade::baseline::from_verdicts(text, &mut document)?,
        };
        for (entry, start) in baseline.accept.iter_mut().zip(starts) {
            if let Some(mistake) = entry.mistake() {
                let line = 1 + text[..start].matches('\n').count();
                bail!("line {line}: in the entry for `{}`, {mistake}", entry.requirement);
            }
            let in_full = |case: &String| match case.contains('/') {
                true => case.clone(),
                false => format!("{}/{case}", entry.requirement),
            };
            entry.cases = entry.cases.iter().map(in_full).collect();
            upgrade::baseline::add_unmet_check(entry);
            if format == 3 {
                upgrade::baseline::rescale(entry);
            }
        }
        take_comments(
            &mut document,
            "accept",
            baseline.accept.iter_mut().map(|entry| &mut entry.comments),
        );
        take_comments(
            &mut document,
            "unseen",
            baseline.unseen.iter_mut().map(|entry| &mut entry.comments),
        );
        baseline.comments = comments_in(None, document.as_item());
        baseline.closing_comments = comment_lines(Some(document.trailing()));
        Ok(baseline)
    }
}

/// Moves the comments in and before each table of `[[key]]` to its entry.
fn take_comments<'a>(
    document: &mut DocumentMut,
    key: &str,
    entries: impl Iterator<Item = &'a mut Vec<String>>,
) {
    let Some(tables) = document.get_mut(key).and_then(Item::as_array_of_tables_mut) else { return };
    for (table, comments) in std::mem::take(tables).into_iter().zip(entries) {
        *comments = comments_in(None, &Item::Table(table));
    }
}

/// Every comment before, in and after a key and its value.
pub(crate) fn comments_in(key: Option<&Key>, item: &Item) -> Vec<String> {
    let mut comments = Comments(Vec::new());
    key.into_iter().for_each(|key| comments.add(key.leaf_decor()));
    comments.visit_item(item);
    comments.0
}

struct Comments(Vec<String>);

impl Comments {
    fn add(&mut self, decor: &Decor) {
        self.0.extend([decor.prefix(), decor.suffix()].into_iter().flat_map(comment_lines));
    }
}

impl<'a> Visit<'a> for Comments {
    fn visit_table(&mut self, table: &'a Table) {
        self.add(table.decor());
        visit::visit_table(self, table);
    }

    fn visit_table_like(&mut self, table: &'a dyn TableLike) {
        for (name, item) in table.iter() {
            self.0.extend(comments_in(table.key(name), item));
        }
    }

    fn visit_value(&mut self, value: &'a Value) {
        visit::visit_value(self, value);
        self.0.extend(comment_lines(value.as_array().map(Array::trailing)));
        self.0.extend(comment_lines(value.as_inline_table().map(|table| table.trailing())));
        self.add(value.decor());
    }
}

fn comment_lines(space: Option<&RawString>) -> Vec<String> {
    let lines = space.and_then(RawString::as_str).unwrap_or_default().lines().map(str::trim);
    lines.filter(|line| !line.is_empty()).map(String::from).collect()
}

impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = Self { accept: Vec::new(), unseen: Vec::new(), ..self.clone() };
        write_table(out, &self.comments, "", &head)?;
        for entry in &self.accept {
            let own = format!("{}/", entry.requirement);
            let cases = entry.cases.iter().map(|id| id.strip_prefix(&own).unwrap_or(id).into());
            let shortened = Entry { cases: cases.collect(), ..entry.clone() };
            writeln!(out)?;
            write_table(out, &entry.comments, "[[accept]]\n", &shortened)?;
        }
        for entry in &self.unseen {
            writeln!(out)?;
            write_table(out, &entry.comments, "[[unseen]]\n", entry)?;
        }
        if !self.closing_comments.is_empty() {
            writeln!(out, "\n{}", self.closing_comments.join("\n"))?;
        }
        Ok(())
    }
}

/// Leaves out the lists that are empty.
fn write_table(
    out: &mut fmt::Formatter<'_>,
    comments: &[String],
    header: &str,
    keys: &impl Serialize,
) -> fmt::Result {
    let mut table = toml_edit::ser::to_document(keys).or(Err(fmt::Error))?;
    table.retain(|_, item| item.as_array().is_none_or(|list| !list.is_empty()));
    table.iter_mut().filter_map(|(_, item)| item.as_array_mut()).for_each(wrap);
    comments.iter().try_for_each(|comment| writeln!(out, "{comment}"))?;
    write!(out, "{header}{table}")
}

fn wrap(list: &mut Array) {
    if list.to_string().len() <= LINE_WIDTH {
        return;
    }
    let mut column = LINE_WIDTH;
    for item in list.iter_mut() {
        let width = item.to_string().len() + ", ".len();
        column += width;
        if column > LINE_WIDTH {
            item.decor_mut().set_prefix("\n  ");
            column = width;
        }
    }
    list.set_trailing_comma(true);
    list.set_trailing("\n");
}
