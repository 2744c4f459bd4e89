//! What the content of a file shows of its purpose.

use std::collections::BTreeSet;

use heck::ToSnakeCase;
use hostcheck_search::{Hit, Search, database_values};
use serde_json::Value;

/// A credential is stored as itself, or behind a scheme such as `Bearer`.
const MOST_WORDS_OF_VALUE: usize = 2;
/// A database may keep one credential under a few keys, such as a server's name and its address.
const MOST_ROWS_OF_VALUE: usize = 3;

/// Each key of a plain store of logins holds one of these, an id or an address. The last two name a mock.
const WORDS_OF_LOGIN: &str = "token access refresh secret verifier code credential auth oauth login client \
    expir issue scope type grant endpoint supported url uri server resource mcp name version account \
    default state created updated saved obtained hostcheck localhost";
/// Only under such a key does a store of logins have a value of several words.
const WORDS_OF_FREE_TEXT: &str = "scope client resource";
const SHORTEST_ID: usize = 8;
const METHODS: [&str; 5] = ["post", "initialize", "server/discover", "tools/list", "tools/call"];

/// One secret, and the search that finds it.
#[derive(Clone, Copy)]
pub struct Sought<'a> {
    pub search: &'a Search,
    pub secret: &'a str,
}

impl Sought<'_> {
    pub fn is_in(self, content: impl AsRef<[u8]>) -> bool {
        self.search.finds(self.secret, content.as_ref())
    }

    /// Also inside compressed data.
    pub fn is_anywhere_in(self, content: &[u8]) -> bool {
        self.search.find_unpacking(content).hits.contains_key(self.secret)
    }

    fn percent_in(self, text: &str) -> u32 {
        self.search.find(text.as_bytes()).get(self.secret).map_or(0, Hit::percent)
    }

    /// It has the same bytes, or has the secret under the same keys and no key of its own.
    pub fn is_copy(self, original: &[u8], content: &[u8]) -> bool {
        let adds_no_key = || match (document_in(original), document_in(content)) {
            (Some(original), Some(copy)) => has_every_key_of(&original, &copy),
            _ => false,
        };
        original == content || (self.has_same_keys(original, content) && adds_no_key())
    }

    /// Whether both have the secret under the same keys, as a later version has, or a crash report.
    /// A list of requests may have those keys too, but has them more often, or in a request.
    pub fn has_same_keys(self, first: &[u8], second: &[u8]) -> bool {
        let keys_in = |content| {
            let values = document_in(content).map(|document| self.values_in(document));
            let values = values.into_iter().flatten();
            let mut keys = Vec::from_iter(values.map(|value| (value.keys, value.is_in_request)));
            keys.sort();
            keys
        };
        let keys = keys_in(first);
        !keys.is_empty() && keys == keys_in(second)
    }

    /// The keys that lead to the secret, without those that differ between trials, such as a
    /// server's name or address. A file that is no document has it under no key.
    pub fn stable_keys_in(self, content: &[u8]) -> BTreeSet<String> {
        let Some(document) = document_in(content) else {
            return BTreeSet::from_iter(self.is_in(content).then(String::new));
        };
        let mut all = BTreeSet::new();
        for mut value in self.values_in(document) {
            value
                .keys
                .retain(|key| key.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c)));
            all.insert(format!("/{}", value.keys.join("/")));
        }
        all
    }

    /// Whether the secret stands there as in a log: inside a sentence or a request, or in one entry after another.
    pub fn is_logged_in(self, content: &[u8]) -> bool {
        let Ok(text) = str::from_utf8(content) else { return self.is_logged_in_rows(content) };
        if let Some(document) = document_in(content) {
            let values = self.values_in(document);
            let places = BTreeSet::from_iter(values.iter().map(|value| &value.keys));
            return places.len() < values.len()
                || values.iter().any(|value| value.is_in_request || is_sentence(&value.text));
        }
        let lines = Vec::from_iter(text.lines().filter(|line| self.is_in(line)));
        // A secret that is wrapped over two lines is there once.
        let is_repeated = lines.len() > 1
            && self.percent_in(text) < lines.iter().map(|line| self.percent_in(line)).sum();
        is_repeated
            || lines.iter().any(|line| is_sentence(line) || line.starts_with('{'))
            || (!lines.is_empty() && text.contains(" HTTP/"))
    }

    /// The same for a database, whose log may be a table beside that of the credentials.
    pub fn is_logged_in_rows(self, content: &[u8]) -> bool {
        database_values(content).iter().any(|page| {
            let holding = Vec::from_iter(page.iter().filter(|value| self.is_in(value)));
            holding.len() > MOST_ROWS_OF_VALUE
                || holding
                    .iter()
                    .any(|value| str::from_utf8(value).is_ok() && self.is_logged_in(value))
        })
    }

    /// Whether it holds anything but logins, has a token as it is sent, or is no text.
    pub fn may_be_dump(self, content: &[u8]) -> bool {
        let Ok(text) = str::from_utf8(content) else { return true };
        let is_secret = |line: &str| !self.search.find(line.as_bytes()).is_empty();
        let has_only_logins = match document_in(content) {
            Some(document) => holds_only_logins("", &document),
            None => text.lines().all(|line| is_secret(line) || is_about_login(line)),
        };
        !self.is_in(content) || self.is_header_in(content) || !has_only_logins
    }

    /// Whether it has one login on each line, as a document or as in `.netrc`, and this secret in one.
    pub fn has_a_login_per_line(self, content: &[u8]) -> bool {
        let text = String::from_utf8_lossy(content);
        let is_login = |line: &str| match document_in(line.as_bytes()) {
            Some(document) => holds_only_logins("", &document),
            None => line.starts_with("machine "),
        };
        text.lines().all(is_login) && text.lines().filter(|line| self.is_in(line)).count() == 1
    }

    /// Whether a token stands there as it is sent, which is seldom how it is stored.
    pub fn is_header_in(self, content: &[u8]) -> bool {
        let text = String::from_utf8_lossy(content);
        let after_scheme = text.split("Bearer ").skip(1);
        after_scheme
            .filter_map(|rest| rest.split([' ', '"', '\n']).next())
            .any(|word| self.is_in(word))
    }

    /// Each value of `document` that holds the secret.
    fn values_in(self, document: Value) -> Vec<Holding> {
        let (mut open, mut holding) = (vec![(Vec::new(), document, false)], Vec::new());
        while let Some((keys, value, is_in_request)) = open.pop() {
            let and = |key: String| [keys.clone(), vec![key]].concat();
            match value {
                Value::Object(fields) => {
                    let is_in_request = is_in_request || fields.iter().any(tells_of_request);
                    for (key, one) in fields {
                        open.push((and(key), one, is_in_request));
                    }
                }
                Value::Array(items) => open.extend(
                    items.into_iter().map(|item| (and(String::new()), item, is_in_request)),
                ),
                leaf if self.is_in(format!("{} {leaf}", keys.join("/"))) => {
                    let text = leaf.as_str().unwrap_or_default();
                    // A store or a backup may keep a whole document as one string.
                    match document_in(text.as_bytes()) {
                        Some(inner @ Value::Object(_)) => {
                            open.push((Vec::new(), inner, is_in_request))
                        }
                        _ => holding.push(Holding { keys, text: text.into(), is_in_request }),
                    }
                }
                _ => {}
            }
        }
        holding
    }
}

struct Holding {
    /// Those that lead to the value. A list's is empty.
    keys: Vec<String>,
    text: String,
    /// An object around it tells of a request that was made.
    is_in_request: bool,
}

/// Its method in HTTP or in MCP, what it accepts, or the status with which it failed. No store of
/// credentials needs those.
fn tells_of_request((key, value): (&String, &Value)) -> bool {
    let text =
        value.as_str().map_or_else(|| value.as_u64().unwrap_or(0).to_string(), str::to_lowercase);
    let is_failure = text.parse().is_ok_and(|status: u16| (400..600).contains(&status));
    METHODS.contains(&text.as_str())
        || text.contains("text/event-stream")
        || (is_failure && has_word_of(key, "status code"))
}

fn has_every_key_of(original: &Value, copy: &Value) -> bool {
    match copy {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, one)| original.get(key).is_some_and(|own| has_every_key_of(own, one))),
        Value::Array(items) => items.iter().all(|item| {
            let mut own = original.as_array().into_iter().flatten();
            !item.is_object() || own.any(|own| has_every_key_of(own, item))
        }),
        _ => true,
    }
}

/// `key` is the one that has `value`.
fn holds_only_logins(key: &str, value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().all(|(key, one)| is_about_login(key) && holds_only_logins(key, one))
        }
        Value::Array(items) => items.iter().all(|item| holds_only_logins(key, item)),
        Value::String(text) => match document_in(text.as_bytes()) {
            Some(inner @ Value::Object(_)) => holds_only_logins(key, &inner),
            _ => !is_sentence(text) || has_word_of(key, WORDS_OF_FREE_TEXT),
        },
        _ => true,
    }
}

fn is_about_login(label: &str) -> bool {
    let label = label.trim();
    let is_id =
        label.len() >= SHORTEST_ID && label.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    label.is_empty() || is_id || label.contains("127.0.0.1") || has_word_of(label, WORDS_OF_LOGIN)
}

/// Whether a word of `label` begins with one of `stems`, so that `hostname` is no `name`.
fn has_word_of(label: &str, stems: &str) -> bool {
    let words = label.to_snake_case();
    words.split('_').any(|word| stems.split_whitespace().any(|stem| word.starts_with(stem)))
}

/// The name before a value does not count, as in `token = …` or `Authorization: …`.
fn is_sentence(text: &str) -> bool {
    // So YAML and `.env` keep a whole document under one name.
    if text.ends_with("}'")
        && text.split_once("'{").is_some_and(|(name, _)| !name.trim().contains(' '))
    {
        return false;
    }
    let value = text.split_once(" = ").map_or(text, |(_, value)| value);
    let is_counted =
        |word: &&str| word.contains(char::is_alphanumeric) && !word.ends_with([':', ';']);
    let words = value.split_whitespace().filter(is_counted).count();
    words > MOST_WORDS_OF_VALUE || (words > 1 && value.contains("{\""))
}

/// Whether `later` has the lines of `earlier` and more, and is no document.
pub fn has_grown(earlier: &[u8], later: &[u8]) -> bool {
    let has_more = later.len() > earlier.len() && later.starts_with(earlier);
    has_more && earlier.ends_with(b"\n") && document_in(later).is_none()
}

/// JSON, also with comments and trailing commas, or TOML.
pub fn document_in(content: &[u8]) -> Option<Value> {
    let mut json = content.to_vec();
    let stripped = json_strip_comments::strip_slice(&mut json).ok();
    let json = stripped.and_then(|()| serde_json::from_slice(&json).ok());
    json.or_else(|| toml::from_slice(content).ok())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::bare("KEY\n", false)]
    #[case::json(r#"{"a": {"token": "Bearer KEY", "note": "made at the first login"}}"#, false)]
    #[case::under_two_names(r#"{"by name": "KEY", "by address": "KEY"}"#, false)]
    #[case::in_a_string(r#"{"a": "{\"token\": \"KEY\", \"type\": \"a b c\"}"}"#, false)]
    #[case::argument(r#"{"args": ["--header", "Authorization: Bearer KEY"]}"#, false)]
    #[case::ini("[my first server]\ntoken = Bearer KEY\n", false)]
    #[case::yaml("name: my first server\nheaders:\n  X-Key: Bearer KEY\n", false)]
    #[case::json_in_yaml(r#"login: '{"token": "KEY", "type": "a"}'"#, false)]
    #[case::wrapped("q7Lw+92hTz\n/m4Xc81Rb0\n", false)]
    #[case::start_twice("q7Lw+92hTz\nq7Lw+92hTz\n", true)]
    #[case::message(r#"{"events": ["the server gave us KEY"]}"#, true)]
    #[case::entries(r#"[{"sent": "KEY"}, {"sent": "KEY"}]"#, true)]
    #[case::request(r#"[{"request": {"method": "POST", "headers": {"X-Key": "KEY"}}}]"#, true)]
    #[case::headers_as_sent(r#"{"Accept": "text/event-stream", "X-Key": "KEY"}"#, true)]
    #[case::failure(r#"{"statusCode": 500, "sent": {"X-Key": "KEY"}}"#, true)]
    #[case::call(r#"{"last": "tools/call", "key": "KEY"}"#, true)]
    #[case::beside_a_request(
        r#"{"key": "KEY", "expires": 500, "hook": {"method": "POST"}}"#,
        false
    )]
    #[case::json_lines("{\"a\":1}\n{\"sent\":\"KEY\"}\n", true)]
    #[case::line("12:00 INFO token=KEY\n", true)]
    #[case::dump("got {\"token\":\"KEY\"}", true)]
    #[case::trace("POST /\nX-Key: KEY\n\nPOST /\nX-Key: KEY\n", true)]
    #[case::one_request("POST / HTTP/1.1\nX-Key: KEY\n", true)]
    fn a_log_is_told_by_how_it_holds_a_secret(#[case] content: &str, #[case] is_log: bool) {
        let value = "q7Lw+92hTz/m4Xc81Rb0";
        let sought = Sought { search: &Search::new([("key", value)].into_iter()), secret: "key" };
        assert_eq!(sought.is_logged_in(content.replace("KEY", value).as_bytes()), is_log);
    }
}
