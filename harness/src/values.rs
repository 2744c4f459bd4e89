//! The values of a trial's placeholders, and the way back from them.

use std::collections::BTreeMap;

use hostcheck_reports::map_strings;
use hostcheck_scenarios::{Trial, is_secret, substitute};
use uuid::Uuid;

const LONG_SECRET_BYTES: usize = 8192;

/// The start of a secret, which is enough to show a leak. Node's JSON errors quote just this much.
pub fn telltale(secret: &str) -> &str {
    &secret[..secret.floor_char_boundary(10)]
}

#[derive(Default)]
pub struct Values {
    secrets: BTreeMap<String, String>,
    public: BTreeMap<&'static str, String>,
    /// Text that is particular to this machine or trial, and what a report shows in its place.
    local: Vec<(String, String)>,
}

impl Values {
    /// Made on first use. It is in lower case, so it survives as a header's name too, and its
    /// first letter begins no JSON value and no hexadecimal id.
    pub fn secret(&mut self, name: &str) -> String {
        let fresh = || {
            let random = format!("s{}", &Uuid::new_v4().simple().to_string()[1..]);
            random.repeat(if name == "long-secret" { LONG_SECRET_BYTES / random.len() } else { 1 })
        };
        self.secrets.entry(name.into()).or_insert_with(fresh).clone()
    }

    pub fn define(&mut self, name: &'static str, value: &str) {
        self.public.insert(name, value.into());
    }

    /// Reports show `{name}` for `text`. Where two overlap, the earlier wins.
    pub fn show_as(&mut self, name: &str, text: &str) {
        self.local.push((text.into(), format!("{{{name}}}")));
    }

    /// Placeholders that have no value yet stay as they are.
    pub fn fill(&mut self, trial: &Trial) -> Trial {
        map_strings(trial, &mut |text| {
            substitute(text, |name| match is_secret(name) {
                true => Some(self.secret(name)),
                false => self.public.get(name).cloned(),
            })
        })
    }

    pub fn holds_secret(&self, text: &str) -> bool {
        self.secrets.values().any(|secret| text.contains(telltale(secret)))
    }

    /// `text` as a report may show it.
    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, secret) in &self.secrets {
            text = text.replace(secret, &format!("{{{name}}}"));
            text = text.replace(telltale(secret), &format!("{{start of {name}}}"));
        }
        self.local.iter().fold(text, |text, (local, shown)| text.replace(local, shown))
    }
}
