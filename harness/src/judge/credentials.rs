//! Recognizes a user's own credentials in a configuration or a command, so that no report shows them.
//!
//! No search knows these values, so the name beside them has to tell. A mistake here only hides a word.

use std::collections::BTreeSet;

use super::SHORTEST_MASKED_BYTES;

const NAME_ENDINGS: [&str; 11] = [
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "pass",
    "passphrase",
    "credential",
    "credentials",
    "authorization",
    "cookie",
];
/// Too short to tell anything as an ending.
const OPTIONS: [&str; 4] = ["--pat", "--auth", "--user", "-u"];
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];

/// The passwords in URLs, and each value that follows a name such as `apiKey`, `--api-key` or `API_KEY`.
pub fn credentials_in(text: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let is_quoting = |letter: char| letter.is_whitespace() || "\"'\\,{}[]".contains(letter);
    let (mut follows_name, mut follows_user) = (false, false);
    for word in text.split(is_quoting).filter(|word| !matches!(*word, "" | ":" | "=")) {
        if follows_name && SCHEMES.contains(&&*word.to_lowercase()) {
            continue;
        }
        // After `-u`, only `USER:PASSWORD` is a credential: Python takes a script there.
        let is_value = !word.starts_with("--") && (!follows_user || word.contains(':'));
        found.extend((follows_name && is_value).then_some(word));
        follows_user = matches!(word, "-u" | "--user");
        found.extend(password_in(word));
        for setting in word.split(['?', '&']) {
            found.extend(
                setting
                    .split_once('=')
                    .filter(|(name, _)| names_credential(name))
                    .map(|(_, value)| value),
            );
        }
        follows_name = names_credential(word.trim_end_matches([':', '=']));
    }
    found
        .into_iter()
        .filter(|value| value.len() >= SHORTEST_MASKED_BYTES)
        .map(String::from)
        .collect()
}

fn names_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    OPTIONS.contains(&&*name)
        || !name.contains(['/', '=']) && NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn password_in(word: &str) -> Option<&str> {
    let (user, _) = word.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    Some(user.split_once(':').map_or(user, |(_, password)| password))
}

#[cfg(test)]
#[rstest::rstest]
#[case(r#"{"model": "large", "apiKey": "made-up-1"}"#)]
#[case(r#"{"headers":{"Authorization":"Bearer made-up-1"}}"#)]
#[case("model = 'large'\napi_key = 'made-up-1'")]
#[case("password: made-up-1")]
#[case("python -u host.py --pat made-up-1")]
#[case("host --verbose --api-key made-up-1 --model large")]
#[case("host --no-token --api-key=made-up-1")]
#[case("LANG=C DATABASE_URL=postgres://app:made-up-1@db.test/app")]
#[case("https://gateway.test/v1?version=2026&key=made-up-1")]
fn a_credential_is_told_from_the_settings_around_it(#[case] text: &str) {
    assert_eq!(Vec::from_iter(credentials_in(text)), ["made-up-1"]);
}
