//! `each`, `control` and `base`. They work on the parsed TOML, which keeps its positions, so an
//! error in any expansion still points at its line.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::Source;
use crate::placeholder::{self, is_secret, substitute};
use crate::{LoadError, MAX_EXPANSION, nearest};

type Value<'a> = Spanned<DeValue<'a>>;

/// One choice for each variable of `each`.
#[derive(Clone, Default)]
pub(crate) struct Case<'a> {
    /// The labels of the choices, each after a hyphen.
    pub suffix: String,
    values: Vec<(String, DeValue<'a>)>,
}

/// A variable is a list of values, which are their own labels, or a table of labelled values.
pub(crate) fn cases<'a>(
    source: &Source,
    each: Option<Value<'a>>,
) -> Result<Vec<Case<'a>>, LoadError> {
    let mut cases = vec![Case::default()];
    let Some(each) = each else { return Ok(cases) };
    let variables = each
        .get_ref()
        .as_table()
        .ok_or_else(|| source.error(each.span(), "`each` must be a table"))?;
    for (name, choices) in variables {
        let labelled: Option<Vec<_>> = match choices.get_ref() {
            DeValue::Array(values) => {
                values.iter().map(|value| Some((text_of(value.get_ref())?, value))).collect()
            }
            DeValue::Table(values) => Some(
                values.iter().map(|(label, value)| (label.get_ref().to_string(), value)).collect(),
            ),
            _ => None,
        };
        let labelled = labelled.filter(|labelled| !labelled.is_empty()).ok_or_else(|| {
            source.error(
                choices.span(),
                "expected a list of plain values, or a table of labelled ones, and not empty",
            )
        })?;
        if cases.len() * labelled.len() > MAX_EXPANSION {
            return Err(source.error(
                choices.span(),
                format!("`each` makes more than {MAX_EXPANSION} scenarios"),
            ));
        }
        let extend = |case: &Case<'a>, (label, value): &(String, &Value<'a>)| {
            let mut case = case.clone();
            case.suffix += &format!(
                "-{}",
                label.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-")
            );
            case.values.push((name.get_ref().to_string(), value.get_ref().clone()));
            case
        };
        cases = cases
            .iter()
            .flat_map(|case| labelled.iter().map(move |choice| extend(case, choice)))
            .collect();
    }
    Ok(cases)
}

impl<'a> Case<'a> {
    /// Fills this case's values into `table`, and refuses a placeholder that nothing will fill.
    pub fn fill(&self, source: &Source, table: &mut DeTable<'a>) -> Result<(), LoadError> {
        for (mut key, mut value) in std::mem::take(table) {
            *key.get_mut() = self.fill_text(source, key.get_ref(), key.span())?.into();
            self.fill_value(source, &mut value)?;
            table.insert(key, value);
        }
        Ok(())
    }

    fn fill_value(&self, source: &Source, value: &mut Value<'a>) -> Result<(), LoadError> {
        let span = value.span();
        match value.get_mut() {
            DeValue::Table(table) => self.fill(source, table)?,
            DeValue::Array(items) => {
                items.iter_mut().try_for_each(|item| self.fill_value(source, item))?
            }
            DeValue::String(text) => {
                // A string that is one placeholder and no more takes the value's own type.
                match text.strip_prefix('{').and_then(|rest| self.value_of(rest.strip_suffix('}')?))
                {
                    Some(whole) => {
                        *value.get_mut() = whole.clone();
                        Self::default().fill_value(source, value)?;
                    }
                    None => *text = self.fill_text(source, text, span)?.into(),
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn fill_text(
        &self,
        source: &Source,
        text: &str,
        span: std::ops::Range<usize>,
    ) -> Result<String, LoadError> {
        let filled = substitute(text, |name| text_of(self.value_of(name)?));
        let is_known =
            |name: &String| is_secret(name) || placeholder::known().any(|known| known == name);
        match placeholder::names_in(&filled).into_iter().find(|name| !is_known(name)) {
            None => Ok(filled),
            Some(name) => {
                let variables = self.values.iter().map(|(variable, _)| variable.clone());
                let hint = nearest(&name, placeholder::known().map(String::from).chain(variables));
                Err(source.error(span, format!("nothing fills the placeholder `{{{name}}}`{hint}")))
            }
        }
    }

    /// `name` is a variable, or `variable.key` for a value that is a table.
    fn value_of(&self, name: &str) -> Option<&DeValue<'a>> {
        let mut path = name.split('.');
        let variable = path.next()?;
        let (_, value) = self.values.iter().find(|(name, _)| name == variable)?;
        path.try_fold(value, |value, key| Some(value.get(key)?.get_ref()))
    }
}

fn text_of(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => Some(number.to_string()),
        DeValue::Boolean(truth) => Some(truth.to_string()),
        _ => None,
    }
}

/// Puts `changes` over `table`. A section such as `helper` is merged, and each of its keys is
/// replaced whole.
pub(crate) fn overlay<'a>(table: &mut DeTable<'a>, changes: DeTable<'a>) {
    for (key, change) in changes {
        match (table.get_mut(key.get_ref().as_ref()).map(Spanned::get_mut), change.get_ref()) {
            (Some(DeValue::Table(section)), DeValue::Table(keys)) => section.extend(keys.clone()),
            _ => drop(table.insert(key, change)),
        }
    }
}

/// The control's trial: the scenario without its checks and the keys in `without`, and with the
/// control's own keys.
pub(crate) fn control_of<'a>(
    source: &Source,
    scenario: &DeTable<'a>,
    control: Value<'a>,
) -> Result<DeTable<'a>, LoadError> {
    let mut changes = control
        .get_ref()
        .as_table()
        .cloned()
        .ok_or_else(|| source.error(control.span(), "`control` must be a table"))?;
    let mut table = scenario.clone();
    table.remove("reached");
    table.remove("expect");
    if let Some(without) = changes.remove("without") {
        let paths = without
            .get_ref()
            .as_array()
            .ok_or_else(|| source.error(without.span(), "`without` must be a list"))?;
        for path in paths {
            remove(&mut table, path.get_ref().as_str().unwrap_or_default())
                .ok_or_else(|| source.error(path.span(), "the scenario sets no such key"))?;
        }
    }
    overlay(&mut table, changes);
    Ok(table)
}

fn remove<'a>(table: &mut DeTable<'a>, path: &str) -> Option<Value<'a>> {
    let Some((section, rest)) = path.split_once('.') else { return table.remove(path) };
    match table.get_mut(section)?.get_mut() {
        DeValue::Table(section) => remove(section, rest),
        _ => None,
    }
}
