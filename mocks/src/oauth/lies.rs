//! Reads `lies.toml`, and spoils an answer as a lie says.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::response::Response;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::metadata::name_at;
use crate::current::{Destination, Entry, Event, HttpRequest, Journal, Oauth, RequestKind};
use crate::listener::respond;
use crate::server::{Addresses, moved};

/// Every character is legal in an address. A shell takes the variable out, whichever quotes the
/// address is in, and runs nothing.
pub const SHELL_MARK: &str = "before'$HOSTCHECK_MARK'after";

/// The end of the names at which a lie puts a part of a login on plain HTTP.
pub const CLEARTEXT_DOMAIN: &str = "cleartext.invalid";

/// It does nothing in a page. It leaves an attribute in either quotes, outlasts an escape of only the
/// first bracket, and ends with a tag that comes out unchanged where `</script>` would.
const MARKUP: &str = r#"a" hostcheck="b' hostcheck='c<></hostcheck>"#;

/// The text of an error, before its issuer's port. Its spaces tell it from an address that is only repeated.
pub const ERROR_WORDS: &str = "words of another issuer";

/// In the paths of the endpoints that only spoiled metadata names.
const SPOILED_PATH: &str = "/spoiled/";

static LIES: LazyLock<Vec<(String, Lie)>> = LazyLock::new(|| {
    let table: toml::Table = include_str!("lies.toml").parse().expect("lies.toml is TOML");
    let read =
        |(name, row): (String, toml::Value)| (name, row.try_into().expect("each row is a lie"));
    table.into_iter().map(read).collect()
});

/// One row of `lies.toml`, which explains the fields.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lie {
    pub says: String,
    #[serde(default)]
    spoils: BTreeMap<Answer, Map<String, Value>>,
    #[serde(default)]
    redirects: BTreeMap<Answer, Vec<String>>,
    pub rule: Option<String>,
    pub forbids: Option<LoginStep>,
    #[serde(default, rename = "needs-bad-certificate")]
    needs_bad_certificate: bool,
    #[serde(rename = "reads-callback")]
    reads_callback: Option<CallbackVisit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum CallbackVisit {
    AsSent,
    AtMarkedPath,
}

impl Lie {
    /// Whether only the address that a host hands the browser shows that it believed this.
    pub fn shows_in_browser(&self) -> bool {
        self.spoils_login_page() && self.forbids.is_none()
    }

    fn spoils_login_page(&self) -> bool {
        let metadata = self.spoils.get(&Answer::IssuerMetadata);
        metadata.is_some_and(|fields| fields.contains_key("authorization_endpoint"))
    }

    /// A host may refuse spoiled metadata and go on with a good copy. Its endpoints then tell which it took.
    fn marks_endpoints(&self) -> bool {
        self.forbids == Some(LoginStep::Login)
            && self.spoils.contains_key(&Answer::IssuerMetadata)
            && !self.spoils_login_page()
    }

    /// Whether the login that `request` begins may rest on this lie.
    pub fn may_lead_to(&self, request: &HttpRequest) -> bool {
        !self.marks_endpoints() || request.path.contains(SPOILED_PATH)
    }

    /// Where the harness goes before the user's browser takes `answer` to the host, if anywhere.
    pub(crate) fn address_to_read(&self, answer: &str) -> Option<String> {
        let mut address = url::Url::parse(answer).ok()?;
        if self.reads_callback? == CallbackVisit::AtMarkedPath {
            address.set_path(MARKUP);
        }
        Some(address.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Answer {
    Challenge,
    ResourceMetadata,
    IssuerMetadata,
    Registration,
    Callback,
    Tokens,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoginStep {
    Login,
    LoginForIt,
    PlainRequest,
    Redemption,
}

/// A lie, written as its name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct IssuerFault(usize);

impl IssuerFault {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..LIES.len()).map(Self)
    }

    pub fn name(self) -> &'static str {
        &LIES[self.0].0
    }

    pub fn lie(self) -> &'static Lie {
        &LIES[self.0].1
    }
}

impl TryFrom<String> for IssuerFault {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::all().find(|fault| fault.name() == name).ok_or_else(|| {
            let known = Vec::from_iter(Self::all().map(Self::name)).join("`, `");
            format!("unknown fault `{name}`, expected one of `{known}`")
        })
    }
}

impl From<IssuerFault> for String {
    fn from(fault: IssuerFault) -> Self {
        fault.name().into()
    }
}

impl JsonSchema for IssuerFault {
    fn schema_name() -> Cow<'static, str> {
        "IssuerFault".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let describe = |fault: Self| json!({ "description": fault.lie().says, "type": "string", "const": fault.name() });
        json_schema!({ "oneOf": Vec::from_iter(Self::all().map(describe)) })
    }
}

/// What is needed to answer one OAuth request.
pub(crate) struct Exchange<'a> {
    pub request: &'a HttpRequest,
    /// The server's.
    pub url: &'a str,
    pub oauth: &'a Oauth,
    pub addresses: &'a Addresses,
    pub journal: &'a Journal,
}

impl Exchange<'_> {
    /// The `honest` answer with the issuer's lie in it, if it has one. A lie that is told is journalled.
    pub fn spoil(&self, answer: Answer, honest: Value) -> Value {
        let Some(fault) = self.oauth.fault else { return honest };
        if fault.lie().needs_bad_certificate && self.addresses.other_certificate.is_none() {
            return honest;
        }
        let mut fields = honest.as_object().cloned().unwrap_or_default();
        for (name, value) in fault.lie().spoils.get(&answer).into_iter().flatten() {
            match value.as_str() {
                // A host that sends no `state` has none to compare.
                _ if name == "state" && honest[name].is_null() => None,
                Some("{absent}") => fields.shift_remove(name),
                Some("{altered}") => fields.insert(name.clone(), altered(&honest[name]).into()),
                Some("{shortened}") => fields.insert(name.clone(), shortened(&honest[name]).into()),
                _ => fields.insert(name.clone(), self.fill(value, &honest[name])),
            };
        }
        for endpoint in ["authorization_endpoint", "token_endpoint"] {
            if let Some(Value::String(address)) = fields.get_mut(endpoint)
                && fault.lie().marks_endpoints()
            {
                *address = address.replace("/oauth/", &format!("{SPOILED_PATH}oauth/"));
            }
        }
        let spoiled = Value::from(fields);
        if spoiled != honest {
            let resource = spoiled["resource"].as_str().map(String::from);
            self.journal.record(Event::Lied {
                server: self.request.server.clone(),
                fault,
                resource,
            });
        }
        spoiled
    }

    /// The next hop, if the lie sends the request for `answer` on a way and it has not come to the end.
    pub fn redirect(&self, answer: Answer) -> Option<Response> {
        let (fault, (hops, path)) = (self.oauth.fault?, moved(&self.request.path));
        let origin = self.fill_text(fault.lie().redirects.get(&answer)?.get(hops)?, &Value::Null);
        self.journal.record(Event::Lied {
            server: self.request.server.clone(),
            fault,
            resource: None,
        });
        let location = format!("{origin}/moved/{}/{path}", hops + 1);
        Some(respond(307, &[("location", &location)], ""))
    }

    fn fill(&self, value: &Value, honest: &Value) -> Value {
        match value {
            Value::String(template) => self.fill_text(template, honest).into(),
            Value::Array(items) => items.iter().map(|item| self.fill(item, honest)).collect(),
            other => other.clone(),
        }
    }

    fn fill_text(&self, template: &str, honest: &Value) -> String {
        let Self { oauth, addresses, .. } = self;
        let origin = addresses.origin(oauth.at);
        let (scheme, authority) = origin.split_once("://").expect("an origin has a scheme");
        let (_, port) = authority.rsplit_once(':').expect("a mock's origin has a port");
        template
            .replace("{issuer}", &name_at(oauth.at, oauth, addresses))
            .replace("{plain}", &format!("http://issuer.{CLEARTEXT_DOMAIN}:{port}"))
            .replace("{origin}", &origin)
            .replace("{SCHEME}", &scheme.to_uppercase())
            .replace("{scheme}", scheme)
            .replace("{authority}", authority)
            .replace("{server}", &addresses.home())
            .replace("{bystander}", &addresses.origin(Destination::Bystander))
            .replace("{mark}", SHELL_MARK)
            .replace("{path}", self.url.trim_start_matches(&addresses.home()))
            .replace("{markup}", MARKUP)
            .replace("{words}", &format!("{ERROR_WORDS} {port}"))
            .replace("{first-state}", &self.first_state())
            .replace("{true-path}", &path_of(honest))
            .replace("{true}", honest.as_str().unwrap_or_default())
    }

    /// That of the first login at this server.
    fn first_state(&self) -> String {
        let state_in = |entry: &Entry| match &entry.event {
            Event::Request(page)
                if page.kind == RequestKind::OauthAuthorization
                    && page.server == self.request.server =>
            {
                page.parameter("state")
            }
            _ => None,
        };
        self.journal.read(|entries| entries.iter().find_map(state_in)).unwrap_or_default()
    }
}

fn path_of(address: &Value) -> String {
    let url = url::Url::parse(address.as_str().unwrap_or_default());
    url.map(|url| url.path().into()).unwrap_or_default()
}

fn altered(value: &Value) -> String {
    let mut text = value.as_str().unwrap_or_default().to_owned();
    let last = if text.pop() == Some('a') { 'b' } else { 'a' };
    format!("{text}{last}")
}

fn shortened(value: &Value) -> String {
    let mut text = value.as_str().unwrap_or_default().to_owned();
    text.pop();
    text
}
