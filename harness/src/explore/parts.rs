//! Strategies for the parts of a case, each as it is written in a scenario file.
//!
//! The first choice of each is the plainest, since that is where shrinking ends. In a server's
//! parts, `{own}` stands for its name.

use hostcheck_protocol::current::{Capability, Hello, HelperForm, Profile};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use serde_json::{Map, Value, json};

use super::from_suite::servers_of_suite;
use crate::judge::RESERVED_NAMES;

pub type Part = BoxedStrategy<Value>;

const COMMON_NAMES: [&str; 10] = [
    "X-Gateway-Token",
    "x-gateway-token",
    "Authorization",
    "authorization",
    "X-Api-Key",
    "Cookie",
    "Proxy-Authorization",
    "X_Under_Score",
    "constructor",
    "User-Agent",
];

const ANY_NAME: &str = "[A-Za-z0-9!#$%&'*+.^_`|~-]{1,12}";
/// Every visible character but the braces of a placeholder.
const ANY_TEXT: &str = "([!-z|~][ \t!-z|~]{0,10})?";
/// Hosts expand `$`, `!` and backslashes in their configuration, each in its own way.
const CONFIGURED_TEXT: &str = "([\"#%-Z^-z|~][ \"#%-Z^-z|~]{0,10})?";
const ERROR_TEXTS: [&str; 5] =
    ["failed", "401 Unauthorized", "HTTP 403: token expired", "404 session not found", "timed out"];
const CYBER: &str =
    r#"{"program":"cyber","state":"active","grants":[{"level":"tac1","source":"individual"}]}"#;

pub fn just(value: Value) -> Part {
    Just(value).boxed()
}

pub fn one_of<T: Into<Value> + Clone>(values: &[T]) -> Part {
    select(Vec::from_iter(values.iter().cloned().map(Into::into))).boxed()
}

/// A choice of weight 0 is left out.
pub fn weighted(choices: impl IntoIterator<Item = (u32, Part)>) -> Part {
    Union::new_weighted(choices.into_iter().filter(|(weight, _)| *weight > 0).collect()).boxed()
}

/// Null, which leaves its key out, except in `percent` of the cases.
pub fn sometimes(percent: u32, part: Part) -> Part {
    weighted([(100 - percent, just(Value::Null)), (percent, part)])
}

pub fn table<const N: usize>(keys: [(&'static str, Part); N]) -> Part {
    let (names, parts): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    let present = move |values: Vec<Value>| {
        names.iter().copied().zip(values).filter(|(_, value)| !value.is_null()).collect()
    };
    parts.prop_map(present).boxed()
}

fn list(part: Part, most: usize) -> Part {
    vec(part, 1..=most).prop_map(Value::from).boxed()
}

/// A behaviour whose later turns may each be different.
fn in_turns(part: Part, most: usize) -> Part {
    let chain = |turns: Vec<Value>| {
        let nest = |later, mut turn: Value| {
            turn["later"] = later;
            turn
        };
        turns.into_iter().rev().reduce(nest).unwrap_or_default()
    };
    vec(part, 1..=most).prop_map(chain).boxed()
}

/// What an adapter can drive.
#[derive(Clone, Copy)]
pub struct Parts<'a>(pub &'a Hello);

impl Parts<'_> {
    /// `weight`, if the adapter has the capability.
    pub fn given(self, capability: Capability, weight: u32) -> u32 {
        if self.0.capabilities.contains(&capability) { weight } else { 0 }
    }

    pub fn server(self) -> Part {
        let runs_helpers = self.0.profiles.iter().any(|profile| profile.includes(Profile::Core));
        let helper = sometimes(
            if runs_helpers { 85 } else { 0 },
            in_turns(helper_run(self.0.declares.helper_prints), 3),
        );
        let http = table([
            ("helper", helper),
            ("config", self.http_config()),
            ("server", self.http_behaviour()),
            ("tool", sometimes(self.given(Capability::Entitlements, 15), tool())),
        ]);
        let config = table([("transport", just("stdio".into())), ("plugin", self.plugin(90))]);
        let behaviour = table([("tool-error", sometimes(10, one_of(&ERROR_TEXTS)))]);
        let stdio = table([("config", config), ("server", behaviour), ("tool", tool())]);
        let stdio_weight =
            self.given(Capability::Stdio, 1 + self.given(Capability::Entitlements, 2));
        let known =
            Vec::from_iter(servers_of_suite(self.0).into_iter().map(|alike| (1, one_of(&alike))));
        let mut choices = vec![(6, http), (stdio_weight, stdio)];
        choices.extend((!known.is_empty()).then(|| (2, weighted(known))));
        weighted(choices)
    }

    fn plugin(self, percent: u32) -> Part {
        sometimes(self.given(Capability::Entitlements, percent), just("installed".into()))
    }

    fn http_config(self) -> Part {
        let headers = |secret| headers(CONFIGURED_TEXT, secret, 1);
        table([
            (
                "headers",
                sometimes(
                    self.given(Capability::StaticHeaders, 40),
                    headers("{secret-literal-{own}}"),
                ),
            ),
            (
                "header-variables",
                sometimes(
                    self.given(Capability::HeaderVariables, 15),
                    headers("{secret-variable-{own}}"),
                ),
            ),
            (
                "bearer",
                sometimes(
                    self.given(Capability::BearerToken, 20),
                    just("{secret-bearer-{own}}".into()),
                ),
            ),
            ("plugin", self.plugin(10)),
        ])
    }

    fn http_behaviour(self) -> Part {
        let known =
            self.0.revisions.iter().filter(|revision| {
                hostcheck_mocks::current::REVISIONS.contains(&revision.as_str())
            });
        let revisions = Vec::from_iter(known.cloned());
        let yes = || just(true.into());
        table([
            ("script", sometimes(70, list(self.answer(), 4))),
            ("other-script", sometimes(20, list(self.answer(), 2))),
            ("metadata-at", sometimes(15, self.destination(false))),
            ("legacy-sse", sometimes(6, self.destination(false))),
            ("revision", sometimes(40, one_of(&revisions))),
            ("event-replies", sometimes(20, yes())),
            ("tls", sometimes(self.given(Capability::Tls, 20), yes())),
            ("bad-certificate", sometimes(25, one_of(&["unknown-authority", "other-name"]))),
            ("shared-origin", sometimes(25, yes())),
            ("by-name", sometimes(15, yes())),
            ("query", sometimes(10, one_of(&["tenant=a", "a=b%2Fc&d"]))),
        ])
    }

    /// Only a redirect can lead to a neighbour: its OAuth pages would be taken for its own.
    fn destination(self, for_redirect: bool) -> Part {
        weighted([
            (6, one_of(&["other-origin", "same-origin"])),
            (3, one_of(&["other-host", "longer-port", "user-info"])),
            (self.given(Capability::Tls, 1), just("other-scheme".into())),
            (2 * u32::from(for_redirect), one_of(&["neighbour", "scheme-relative"])),
        ])
    }

    fn answer(self) -> Part {
        let rarer = [
            "opening",
            "other",
            "tools/list",
            "stream",
            "resumed-stream",
            "delete",
            "oauth-discovery",
            "oauth-token",
        ];
        let on = || sometimes(85, weighted([(1, just("tools/call".into())), (1, one_of(&rarer))]));
        let challenge = sometimes(50, one_of(&["oauth", "html", "insufficient-scope"]));
        weighted([
            (
                4,
                table([
                    ("on", on()),
                    ("status", one_of(&[307, 308, 307, 302, 301, 303])),
                    ("to", self.destination(true)),
                ]),
            ),
            (
                3,
                table([
                    ("on", on()),
                    ("status", one_of(&[401, 403, 401, 400, 404, 429, 500, 503])),
                    ("challenge", challenge),
                ]),
            ),
            (1, table([("on", on()), ("tool-error", one_of(&ERROR_TEXTS))])),
            (1, table([("on", on()), ("rpc-error", one_of(&ERROR_TEXTS))])),
            (1, table([("on", on()), ("hangs-up", one_of(&["after-acting", "before-acting"]))])),
            (1, table([("on", on()), ("waits-ms", one_of(&[0, 50, 300]))])),
        ])
    }

    pub fn step(self) -> Part {
        use Capability::*;
        let simple = |name: &str| just(name.into());
        let switch = |who: &[&str]| table([("switch", one_of(who))]);
        let entitlement = json!({ "schemaVersion": 1, "status": "granted", "stale": false,
            "grants": [{ "level": "government", "source": "user" }] });
        let forged = json!({ "{context-key}": { "schemaVersion": 1, "entitlements": { "{entitlement}": entitlement } } });
        let arguments = one_of(&[json!({}), json!({ "note": "text" }), json!({ "_meta": forged })]);
        let call = table([
            ("arguments", sometimes(50, arguments)),
            ("meta", sometimes(self.given(CallerMeta, 40), just(forged))),
            ("by", sometimes(self.given(Model, 30), just("model".into()))),
        ]);
        weighted([
            (8, simple("call")),
            (4, table([("call-with", call)])),
            (self.given(Concurrent, 2), simple("start-call")),
            (self.given(Concurrent, 1), table([("calls", one_of(&[2, 5]))])),
            (self.given(Concurrent, 1), simple("start-connect")),
            (self.given(Oauth, 3), simple("log-in")),
            (self.given(Oauth, 4), one_of(&["expire", "revoke", "expire", "change-issuer"])),
            (self.given(Inspect, 2), simple("inspect")),
            (self.given(Refresh, 1), simple("refresh")),
            (self.given(Disconnect, 2), simple("disconnect")),
            (self.given(Restart, 1), simple("restart")),
            (self.given(EventStream, 1), simple("drop-stream")),
            (self.given(SwitchAccount, 2), switch(&["other-account", "first", "same-token"])),
            (self.given(SwitchUser, 1), switch(&["other-user"])),
            (self.given(SwitchApiKey, 1), switch(&["api-key"])),
            (self.given(SignOut, 1), switch(&["signed-out"])),
            (self.given(TokenRefresh, 1), switch(&["refreshed"])),
        ])
    }

    pub fn host(self) -> Part {
        let account = weighted([
            (9, just("first".into())),
            (1, one_of(&["api-key", "signed-out", "blank-account"])),
        ]);
        table([
            ("policy", sometimes(70, one_of(&["rotating", "strict"]))),
            ("debug-logging", sometimes(30, just(true.into()))),
            ("account", sometimes(self.given(Capability::Entitlements, 60), account)),
        ])
    }
}

fn name() -> BoxedStrategy<String> {
    let is_free = |name: &String| {
        !name.to_lowercase().starts_with("mcp-")
            && !RESERVED_NAMES.iter().any(|reserved| reserved.eq_ignore_ascii_case(name))
    };
    let common = select(&COMMON_NAMES[..]).prop_map(String::from);
    prop_oneof![3 => common, 1 => ANY_NAME.prop_filter("it is reserved", is_free)].boxed()
}

fn value(text: &'static str, secret: &'static str) -> impl Strategy<Value = String> {
    let filler = prop_oneof![97 => Just(0), 3 => Just(5000)];
    (text, text, filler).prop_map(move |(before, after, filler)| {
        // Reversed, so that the value ends in no blank either.
        let after = String::from_iter(after.chars().rev());
        format!("{before}{}{secret}{after}", "x".repeat(filler))
    })
}

/// Names that differ in more than case, each with `secret` somewhere in its value.
fn headers(text: &'static str, secret: &'static str, most: usize) -> Part {
    let distinct = |lines: Vec<(String, String)>| {
        let mut headers = Map::new();
        for (name, value) in lines {
            if !headers.keys().any(|other| other.eq_ignore_ascii_case(&name)) {
                headers.insert(name, value.into());
            }
        }
        Value::Object(headers)
    };
    vec((name(), value(text, secret)), 1..=most).prop_map(distinct).boxed()
}

fn helper_run(form: HelperForm) -> Part {
    const SECRET: &str = "{secret-helper-{own}}-{run}-";
    let is_object = form != HelperForm::Value;
    let prints = || match is_object {
        true => headers(ANY_TEXT, SECRET, 3),
        false => table([("X-Helper-Value", value(ANY_TEXT, SECRET).prop_map(Value::from).boxed())]),
    };
    let yes = || just(true.into());
    let child = table([
        ("ignores-sigterm", sometimes(50, yes())),
        ("holds", sometimes(5, one_of(&["stdout", "stderr"]))),
    ]);
    let run = |key, output: Part, then: Part, exit: Part, pad_to: Part| {
        table([
            (key, output),
            ("then", then),
            ("exit", exit),
            ("pad-to", pad_to),
            ("child", sometimes(15, child.clone())),
            ("stderr", sometimes(10, one_of(&["a warning", "using {secret-helper-{own}}"]))),
            ("waits-ms", sometimes(10, one_of(&[30, 200]))),
            ("ending", sometimes(15, one_of(&["", "\r\n"]))),
        ])
    };
    let none = || just(Value::Null);
    let ends_badly =
        weighted([(20, one_of(&["crashes", "floods"])), (1, one_of(&["hangs", "trickles"]))]);
    weighted([
        (30, run("prints", prints(), none(), none(), sometimes(3, just(65_536.into())))),
        (2, run("prints", prints(), none(), one_of(&[1, 2, 127, 255]), none())),
        (5 * u32::from(is_object), run("prints-text", spoiled(prints()), none(), none(), none())),
        (2, run("prints", prints(), ends_badly, none(), none())),
        (1, run("prints", prints(), none(), none(), one_of(&[65_537, 300_000]))),
    ])
}

/// Good output with one thing wrong.
fn spoiled(good: Part) -> Part {
    let reserved =
        (select(&RESERVED_NAMES[..]), any::<bool>()).prop_map(|(name, in_lower_case)| {
            let name = if in_lower_case { name.to_lowercase() } else { name.into() };
            Value::from(format!(r#""{name}":"1""#))
        });
    let entry = weighted([
        (2, reserved.boxed()),
        (1, one_of(&[r#""X-Twice":"a","X-Twice":"b""#, r#""X-Twice":"a","x-twice":"b""#])),
        (
            2,
            one_of(&[
                r#""X-A":1"#,
                r#""X-A":null"#,
                r#""X A":"a""#,
                r#""X-A":"a\r\nX-B: b""#,
                r#""X-A":"a\n""#,
            ]),
        ),
    ]);
    let with_entry = (good.clone(), entry).prop_map(|(good, entry)| {
        let good = good.to_string();
        Value::from(format!("{},{}}}", &good[..good.len() - 1], entry.as_str().unwrap_or_default()))
    });
    let framed = (good, 0..5).prop_map(|(good, way)| {
        let good = good.to_string();
        Value::from(match way {
            0 => String::new(),
            1 => format!("Signed in.\n{good}"),
            2 => format!("{good}\nSigned in."),
            3 => format!("[{good}]"),
            _ => good[..good.len() - 1].into(),
        })
    });
    weighted([(2, with_entry.boxed()), (1, framed.boxed())])
}

fn tool() -> Part {
    let request = |value: Value| json!({ "{request-key}": value });
    let other_requests =
        [json!(["another"]), json!("{entitlement}"), json!(["{entitlement}_plus"])];
    let meta = weighted([
        (8, just(request(json!(["{entitlement}"])))),
        (1, one_of(&other_requests.map(request))),
        (1, just(Value::Null)),
    ]);
    let hints = [json!({ "readOnlyHint": false }), Value::Null];
    table([
        ("meta", meta),
        (
            "annotations",
            weighted([(4, just(json!({ "readOnlyHint": true }))), (1, one_of(&hints))]),
        ),
    ])
}

pub fn backend() -> Part {
    let programs = |list: String| format!(r#"{{"programs":[{list}]}}"#);
    let bodies = [
        programs(r#"{"program":"cyber","state":"inactive","grants":[]}"#.into()),
        programs(r#"{"program":"cyber","state":"active","grants":[]}"#.into()),
        programs(CYBER.replace("active", "unavailable")),
        programs(CYBER.replace("tac1", "tac9")),
        programs(CYBER.replace("cyber", "another")),
        programs(format!("{CYBER},{CYBER}")),
        programs(CYBER.into()) + " {}",
        "<h1>Maintenance</h1>".into(),
    ];
    let yes = || sometimes(50, just(true.into()));
    let timed = |key, times: &[u64]| table([(key, one_of(times))]);
    let answer = weighted([
        (12, just(json!({}))),
        (12, timed("waits-ms", &[150, 400])),
        (6, table([("body", one_of(&bodies))])),
        (
            6,
            table([
                ("status", one_of(&[500, 201, 206, 302, 307, 401, 404, 429])),
                ("redirects-away", yes()),
            ]),
        ),
        (2, table([("breaks", one_of(&["before-head", "in-body"]))])),
        (2, table([("pad-to", one_of(&[1_048_577, 1_048_576])), ("chunked", yes())])),
        (1, timed("waits-ms", &[4000])),
        (1, timed("trickles-ms", &[4000, 300])),
    ]);
    in_turns(answer, 3)
}
