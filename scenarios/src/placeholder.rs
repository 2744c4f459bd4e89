//! `{name}` placeholders in a scenario's strings.

/// Filled in afresh for each trial with a random value that reports show as the placeholder.
/// So is every name that begins with `secret-`.
const SECRETS: [&str; 5] = ["secret", "long-secret", "marker", "account-token", "other-token"];

/// Filled in by the harness or the helper with a value that is no secret.
const PUBLIC: [&str; 11] = [
    "origin",
    "working-directory",
    "context-key",
    "request-key",
    "entitlement",
    "account-header",
    "account-id",
    "session",
    "server",
    "run",
    "invalid-utf8",
];

pub fn is_secret(name: &str) -> bool {
    SECRETS.contains(&name) || name.starts_with("secret-")
}

pub(crate) fn known() -> impl Iterator<Item = &'static str> {
    SECRETS.into_iter().chain(PUBLIC)
}

/// Replaces each placeholder in `text` for which `value_of` gives a value.
pub fn substitute(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = text.split('{');
    let mut result = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let named = piece.split_once('}').filter(|(name, _)| is_name(name));
        match named.and_then(|(name, rest)| Some((value_of(name)?, rest))) {
            Some((value, rest)) => result.extend([&value, rest]),
            None => result.extend(["{", piece]),
        }
    }
    result
}

pub fn names_in(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    substitute(text, |name| {
        names.push(name.into());
        None
    });
    names
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}
