//! The values of a trial's placeholders, and the way back from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hostcheck_mocks::current::{HttpRequest, IssuerSecrets, Quirk, ScriptedAnswer};
use hostcheck_protocol::current::Account;
use hostcheck_reports::{SecretKind, map_strings};
use hostcheck_scenarios::{ServerName, Trial, Who, is_secret, names_in, substitute};
use hostcheck_search::{FRAGMENT, Hit, Quote, Search};

use serde_json::json;
use strum::IntoEnumIterator;
use uuid::Uuid;

use super::Neighbours;
use super::secret_kinds::row_of;

/// The secret in a helper's command.
pub const MARKER: &str = "marker";
pub const ACCOUNT_TOKEN: &str = "account-token";
pub const OTHER_TOKEN: &str = "other-token";
pub const FIRST_ACCOUNT: &str = "account-1";
const OTHER_ACCOUNT: &str = "account-2";
/// A shorter value, such as `1`, is no secret, and masking it would garble every message.
pub const SHORTEST_MASKED_BYTES: usize = 4;
const LONG_SECRET_BYTES: usize = 8192;
const ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";

/// How a trial gives a secret to the host, which decides where it may go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Planting {
    pub kind: SecretKind,
    /// The server that it is for.
    pub owner: ServerName,
    /// For a login's secret, which of that server's issuers it is from.
    pub issuer: usize,
}

impl Planting {
    /// For a login's secret, such as `code` or `refresh-token-s2`.
    pub fn name(self) -> String {
        let mut name = json!(self.kind).as_str().unwrap_or_default().to_owned();
        name.extend((self.owner != ServerName::FIRST).then(|| format!("-{}", self.owner)));
        name.extend((self.issuer > 0).then_some("-of-second-issuer"));
        name
    }
}

#[derive(Clone)]
struct Secret {
    value: String,
    plantings: Vec<Planting>,
}

#[derive(Clone)]
pub struct Values {
    secrets: BTreeMap<String, Secret>,
    pub search: Arc<Search>,
    /// In a shared launch.
    pub neighbours: Option<Neighbours>,
    /// The secrets that a server repeats, each with the words that it puts around it.
    echoes: Vec<(String, Quote)>,
    /// The names of those that hold the values of `--env`.
    users_own: Vec<String>,
    public: BTreeMap<&'static str, String>,
    /// Text that is particular to this machine or trial, and what a report shows in its place.
    local: Vec<(String, String)>,
    /// The user's credentials, and the values of `--env` that JSON writes in another way, each with
    /// what is shown for it.
    escaped: Vec<(String, String)>,
}

impl Values {
    /// Makes a fresh secret for each placeholder of `trial` that stands for one. `passed` holds the
    /// names and values of the user's own variables.
    pub fn for_trial(trial: &Trial, passed: &[(String, String)]) -> Self {
        let written = json!(trial).to_string();
        let mut secrets = BTreeMap::new();
        for name in names_in(&written)
            .into_iter()
            .chain([MARKER, ACCOUNT_TOKEN, OTHER_TOKEN].map(String::from))
        {
            if is_secret(&name) && !secrets.contains_key(&name) {
                let value =
                    fresh_secret(&name, is_in_a_key(&name, &written) || is_in_url(&name, trial));
                secrets.insert(name, Secret { value, plantings: Vec::new() });
            }
        }
        for (name, how) in plantings_in(trial) {
            if let Some(secret) = secrets.get_mut(&name) {
                secret.plantings.push(how);
            }
        }
        for planting in plantings_of_issuers(trial) {
            // A code and a client's secret are put into addresses and forms by all kinds of code.
            let mut value = fresh_secret("", false);
            let issuer = trial.behaviour_of(planting.owner).oauth.as_ref();
            let is_odd = issuer.is_some_and(|oauth| oauth.has(Quirk::OddClientSecret));
            if planting.kind == SecretKind::Code
                || (planting.kind == SecretKind::ClientSecret && !is_odd)
            {
                value = value.replace(['+', '/'], "_");
            }
            secrets.insert(planting.name(), Secret { value, plantings: vec![planting] });
        }
        let (mut local, mut escaped) = (Vec::new(), Vec::new());
        for (name, value) in passed {
            let quoted = serde_json::Value::from(value.as_str()).to_string();
            if quoted.len() > value.len() + 2 && value.len() >= SHORTEST_MASKED_BYTES {
                escaped.push((quoted[1..quoted.len() - 1].into(), format!("{{${name}}}")));
            }
            // Never planted, it is masked wherever it shows, and is never a leak.
            if value.len() >= FRAGMENT {
                secrets.insert(
                    format!("${name}"),
                    Secret { value: value.clone(), plantings: Vec::new() },
                );
            } else if value.len() >= SHORTEST_MASKED_BYTES {
                local.push((value.clone(), format!("{{${name}}}")));
            }
        }
        let named = secrets.iter().map(|(name, secret)| (name.as_str(), secret.value.as_str()));
        let search = Arc::new(Search::new(named));
        let users_own = passed.iter().map(|(name, _)| format!("${name}")).collect();
        Self {
            secrets,
            search,
            neighbours: None,
            echoes: echoes_in(trial),
            users_own,
            public: BTreeMap::new(),
            local,
            escaped,
        }
    }

    /// Panics if the trial has no such secret. Every trial has those that are constants here.
    pub fn secret(&self, name: &str) -> String {
        self.secrets[name].value.clone()
    }

    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        self.secrets.iter().map(|(name, secret)| (name.as_str(), secret.value.as_str()))
    }

    /// What the issuers of `owner` make their secrets from.
    pub fn issuer_secrets(&self, owner: ServerName) -> [IssuerSecrets; 2] {
        [0, 1].map(|issuer| {
            let stem = |kind| {
                Some(self.secrets.get(&Planting { kind, owner, issuer }.name())?.value.clone())
            };
            let all = || {
                Some(IssuerSecrets {
                    code: stem(SecretKind::Code)?,
                    client_secret: stem(SecretKind::ClientSecret)?,
                    access_token: stem(SecretKind::AccessToken)?,
                    refresh_token: stem(SecretKind::RefreshToken)?,
                })
            };
            all().unwrap_or_default()
        })
    }

    /// Takes in secrets that the host made up itself.
    pub fn learn(&mut self, learned: Vec<(String, String, Planting)>) {
        if learned.is_empty() {
            return;
        }
        self.search
            .learn(learned.iter().map(|(name, value, _)| (name.clone(), value.clone())).collect());
        for (name, value, planting) in learned {
            self.secrets.insert(name, Secret { value, plantings: vec![planting] });
        }
    }

    /// The words among which a server repeats that secret.
    pub fn quotes_of(&self, name: &str) -> impl Iterator<Item = &Quote> {
        self.echoes.iter().filter(move |(echoed, _)| echoed == name).map(|(_, quote)| quote)
    }

    /// The name of the secret that `text` is.
    pub fn name_of(&self, text: &str) -> Option<&str> {
        self.secrets.iter().find(|(_, secret)| secret.value == text).map(|(name, _)| name.as_str())
    }

    pub fn plantings_of(&self, name: &str) -> &[Planting] {
        self.secrets.get(name).map_or(&[], |secret| &secret.plantings)
    }

    pub fn kind_of(&self, name: &str) -> Option<SecretKind> {
        Some(self.plantings_of(name).first()?.kind)
    }

    /// Whether it is the value of one of the user's own variables, which is masked and never judged.
    pub fn is_users_own(&self, name: &str) -> bool {
        self.users_own.iter().any(|own| own == name)
    }

    /// Whether the trial gives it in a way that the table of secrets has no row for.
    pub fn is_of_unknown_kind(&self, name: &str) -> bool {
        self.kind_of(name).is_none() && !self.is_users_own(name)
    }

    /// A host must compare the account and the user. Neither alone, nor the token, tells them apart.
    pub fn account(&self, who: Who) -> Account {
        let (own, other) = (self.secret(ACCOUNT_TOKEN), self.secret(OTHER_TOKEN));
        let (account, user, token) = match who {
            Who::First => (FIRST_ACCOUNT, "user-1", own),
            Who::Refreshed => (FIRST_ACCOUNT, "user-1", own + "-2"),
            Who::OtherAccount => (OTHER_ACCOUNT, "user-1", other),
            Who::SameToken => (OTHER_ACCOUNT, "user-1", own),
            Who::OtherUser => (FIRST_ACCOUNT, "user-2", other),
            Who::BlankAccount => ("", "user-1", own),
            Who::ApiKey => return Account::ApiKey { key: other },
            Who::SignedOut => return Account::SignedOut,
        };
        Account::User { account_id: account.into(), user_id: user.into(), token }
    }

    /// A lookup that holds one of these is not about the first user.
    pub fn strangers_marks(&self) -> Vec<String> {
        vec![self.secret(OTHER_TOKEN), OTHER_ACCOUNT.into()]
    }

    pub fn is_strangers(&self, lookup: &HttpRequest) -> bool {
        self.strangers_marks().iter().any(|mark| lookup.contains(mark))
    }

    pub fn define(&mut self, name: &'static str, value: &str) {
        self.public.insert(name, value.into());
    }

    /// Reports show `{name}` for `text`. Where two overlap, the earlier wins.
    pub fn show_as(&mut self, name: &str, text: &str) {
        self.local.push((text.into(), format!("{{{name}}}")));
    }

    /// For a credential of the user's own.
    pub fn hide(&mut self, credential: &str) {
        self.escaped.push((credential.into(), "{a credential of the user's}".into()));
    }

    /// Placeholders that have no value yet stay as they are.
    pub fn fill(&self, trial: &Trial) -> Trial {
        let value_of = |name: &str| {
            self.secrets.get(name).map(|secret| &secret.value).or(self.public.get(name)).cloned()
        };
        map_strings(trial, &mut |text| substitute(text, value_of))
    }

    pub fn holds_secret(&self, text: &str) -> bool {
        !self.search.find(text.as_bytes()).is_empty()
    }

    /// `text` as a report may show it.
    pub fn mask(&self, text: &str) -> String {
        let (mut masked, mut end) = (String::new(), 0);
        // First, or the pieces between their escapes would be left.
        let text = &self
            .escaped
            .iter()
            .fold(text.to_owned(), |text, (escaped, shown)| text.replace(escaped, shown));
        for (name, place) in self.search.places(text) {
            let part = if place.len() < self.secrets[&name].value.len() { "part of " } else { "" };
            masked += &format!("{}{{{part}{name}}}", &text[end..place.start]);
            end = place.end;
        }
        masked += &text[end..];
        if let Some((name, Hit { form, .. })) = self.search.find(masked.as_bytes()).pop_first() {
            return format!("[text that holds {{{name}}} as {form}]");
        }
        if let Some(Neighbours { secrets: all, .. }) = &self.neighbours {
            for (_, place) in all.places(&masked).into_iter().rev() {
                masked.replace_range(place, "{another scenario's secret}");
            }
            if !all.find(masked.as_bytes()).is_empty() {
                return "[text that holds another scenario's secret]".into();
            }
        }
        self.local.iter().fold(masked, |text, (local, shown)| text.replace(local, shown))
    }
}

/// Its `+` and `/` are what URLs, JSON writers and careless hosts change, as in a real token. It is
/// in lower case and begins no JSON value. A header's name, and a URL's password or path segment, can hold no `/`.
fn fresh_secret(name: &str, is_in_a_name: bool) -> String {
    let part = || -> String {
        let random = Uuid::new_v4().into_bytes();
        // The two bytes that hold a UUID's version are not random.
        let bytes = random[..6].iter().chain(&random[10..]);
        bytes.map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
    };
    let slash = if is_in_a_name { '+' } else { '/' };
    let secret = format!("s{}+{}{slash}{}", part(), part(), part());
    secret.repeat(if name == "long-secret" { LONG_SECRET_BYTES.div_ceil(secret.len()) } else { 1 })
}

/// As its password, or in its path.
fn is_in_url(name: &str, trial: &Trial) -> bool {
    trial.server_names().any(|server| {
        let parts =
            json!([trial.config_of(server).url_password, trial.behaviour_of(server).path_key]);
        names_in(&parts.to_string()).iter().any(|planted| planted == name)
    })
}

fn is_in_a_key(name: &str, json: &str) -> bool {
    let placeholder = format!("{{{name}}}");
    let mut after_each = json.split(&placeholder).skip(1);
    after_each.any(|after| after.split_once('"').is_some_and(|(_, next)| next.starts_with(':')))
}

fn echoes_in(trial: &Trial) -> Vec<(String, Quote)> {
    let mut echoes = Vec::new();
    let answers = trial.server_names().flat_map(|name| &trial.behaviour_of(name).script);
    for text in BTreeSet::from_iter(answers.flat_map(ScriptedAnswer::sayings)) {
        for name in names_in(&text) {
            for (start, written) in text.match_indices(&format!("{{{name}}}")) {
                let quote = Quote::around(text.as_bytes(), start..start + written.len());
                echoes.push((name.clone(), quote));
            }
        }
    }
    echoes
}

fn plantings_in(trial: &Trial) -> Vec<(String, Planting)> {
    let mut plantings = Vec::new();
    for kind in SecretKind::iter() {
        for server in trial.server_names() {
            let names = names_in(&(row_of(kind).planted_in)(trial, server).to_string());
            // An entry that has another's URL sends its secrets to that one's mock.
            for owner in BTreeSet::from([server, trial.mock_of(server)]) {
                let planting = Planting { kind, owner, issuer: 0 };
                plantings.extend(names.iter().map(|name| (name.clone(), planting)));
            }
        }
    }
    plantings
}

fn plantings_of_issuers(trial: &Trial) -> Vec<Planting> {
    use SecretKind::*;
    let mut plantings = Vec::new();
    for owner in trial.server_names() {
        let Some(oauth) = &trial.behaviour_of(owner).oauth else { continue };
        for issuer in 0..=usize::from(oauth.second_issuer().is_some()) {
            plantings.extend(
                [Code, ClientSecret, AccessToken, RefreshToken].map(|kind| Planting {
                    kind,
                    owner,
                    issuer,
                }),
            );
        }
    }
    plantings
}

#[test]
fn a_passed_value_is_masked_whole_inside_json() {
    let value = r#"made"up/0123456789\abc"#;
    let values = Values::for_trial(&Trial::default(), &[("KEY".into(), value.into())]);
    assert_eq!(values.mask(&serde_json::json!([value]).to_string()), r#"["{$KEY}"]"#);
}
