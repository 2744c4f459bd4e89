//! A whole generated case: its parts, and the corrections that make any mix of them a fair trial.

use hostcheck_protocol::current::{Capability, Hello};
use hostcheck_scenarios::{ServerName, Trial};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Map, Value, json};

use super::login::login_case;
use super::parts::{Part, Parts, backend, one_of, sometimes, weighted};

const MAX_SERVERS: usize = 3;
const MAX_STEPS: usize = 6;
const ADDRESS_KEYS: [&str; 3] = ["tls", "bad-certificate", "by-name"];

/// The keys of a scenario file that describe a trial.
#[derive(Clone, Debug, PartialEq)]
pub struct Case(pub Value);

pub struct Generator {
    strategy: Part,
    seed: u64,
}

impl Case {
    pub fn trial(&self) -> Trial {
        serde_json::from_value(self.0.clone()).expect("the generator writes only a trial's keys")
    }
}

impl Generator {
    pub fn new(hello: &Hello, seed: u64) -> Self {
        let parts = Parts(hello);
        let certificate = sometimes(
            parts.given(Capability::Tls, 3),
            one_of(&["unknown-authority", "other-name"]),
        );
        let can_log_in = hello.capabilities.contains(&Capability::Oauth);
        let only_model_calls = hello.declares.only_model_calls;
        let model_mints = !hello.capabilities.contains(&Capability::DirectMinting);
        let all = (
            vec(parts.server(), 1..=MAX_SERVERS),
            vec(parts.step(), 1..=MAX_STEPS),
            parts.host(),
            backend(),
            certificate,
        );
        let assemble = move |(servers, mut steps, host, backend, certificate): (
            Vec<Value>,
            Vec<Value>,
            Value,
            Value,
            Value,
        )| {
            let is_signed_in = !host["account"].is_null();
            let facts = Facts {
                is_signed_in,
                has_oauth: servers.iter().any(|server| !server["server"]["oauth"].is_null()),
                model_makes_calls: only_model_calls || (is_signed_in && model_mints),
            };
            // Only a later call shows what a host does about a token that has ended.
            if steps.last().is_some_and(|step| step == "expire" || step == "revoke") {
                steps.push("call".into());
            }
            // Only a login meets an issuer's fault.
            if can_log_in
                && servers.iter().any(|server| !server["server"]["oauth"]["fault"].is_null())
            {
                steps.insert(0, "log-in".into());
            }
            let mut case =
                json!({ "servers": servers.len(), "steps": ordered(steps, &facts), "host": host });
            case["own"] = fitted(servers, is_signed_in).into();
            if is_signed_in {
                (case["backend"], case["backend-certificate"]) = (backend, certificate);
            }
            without_empty_parts(case)
        };
        let mut kinds = vec![(3, all.prop_map(assemble).boxed())];
        kinds.extend(can_log_in.then(|| (2, login_case(hello))));
        Self { strategy: weighted(kinds), seed }
    }

    /// Each case has a random source of its own, so that it can be made again without the others.
    pub fn tree(&self, number: u64) -> Box<dyn ValueTree<Value = Value>> {
        let seed = [self.seed, number, 0, 0].map(u64::to_le_bytes).concat();
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
        let mut runner = TestRunner::new_with_rng(Config::default(), random);
        self.strategy.new_tree(&mut runner).expect("few values are rejected")
    }
}

struct Facts {
    is_signed_in: bool,
    has_oauth: bool,
    model_makes_calls: bool,
}

/// Adds what the adapter protocol needs between steps, and drops a step that could do nothing.
fn ordered(wanted: Vec<Value>, facts: &Facts) -> Vec<Value> {
    let (mut steps, mut is_connected, mut is_pending) = (Vec::<Value>::new(), false, false);
    for step in wanted {
        let name = step
            .as_str()
            .or(step.as_object().and_then(|table| Some(table.keys().next()?.as_str())));
        let name = name.unwrap_or_default();
        let is_idle = match name {
            "switch" => !facts.is_signed_in,
            "log-in" | "expire" | "revoke" | "change-issuer" => !facts.has_oauth,
            // The scripted model makes one call at a time.
            "calls" => facts.model_makes_calls,
            "start-connect" => is_connected,
            "disconnect" => !is_connected,
            _ => false,
        };
        if is_idle {
            continue;
        }
        // Only a login has tokens that can end.
        if matches!(name, "expire" | "revoke" | "change-issuer")
            && !steps.contains(&"log-in".into())
        {
            steps.insert(0, "log-in".into());
        }
        // Only these may overtake a step that was started.
        if is_pending && !matches!(name, "switch" | "disconnect") {
            steps.push("finish".into());
            is_pending = false;
        }
        let needs_connection = matches!(
            name,
            "call" | "call-with" | "calls" | "start-call" | "refresh" | "drop-stream"
        );
        if needs_connection && !is_connected {
            steps.push("connect".into());
        }
        is_connected = (is_connected || needs_connection || name == "start-connect")
            && !matches!(name, "disconnect" | "restart");
        is_pending |= name.starts_with("start-");
        steps.push(step);
    }
    steps.extend(is_pending.then(|| "finish".into()));
    steps.push("shutdown".into());
    steps
}

/// Names the servers, and removes what contradicts itself.
fn fitted(mut servers: Vec<Value>, is_signed_in: bool) -> Map<String, Value> {
    for index in 0..servers.len() {
        // Two logins on one origin could not be told apart.
        let can_share = index > 0
            && servers[index - 1..=index].iter().all(|server| server["server"]["oauth"].is_null());
        if can_share && servers[index]["server"]["shared-origin"] == true {
            for key in ADDRESS_KEYS {
                servers[index]["server"][key] = servers[index - 1]["server"][key].clone();
            }
        } else {
            servers[index]["server"]["shared-origin"] = Value::Null;
        }
        let server = &mut servers[index];
        if server["server"]["tls"].is_null() {
            server["server"]["bad-certificate"] = Value::Null;
        }
        if !is_signed_in {
            (server["config"]["plugin"], server["tool"]) = (Value::Null, Value::Null);
        }
        drop_rival_headers(server);
    }
    let named = (1..).map(ServerName).zip(servers).map(|(name, server)| {
        let text = server.to_string().replace("{own}", &name.to_string());
        (name.into(), serde_json::from_str(&text).expect("a name needs no escape"))
    });
    named.collect()
}

/// Which of two configured values for one header wins is the host's choice.
fn drop_rival_headers(server: &mut Value) {
    let has_oauth = !server["server"]["oauth"].is_null();
    let config = &mut server["config"];
    if has_oauth {
        config["bearer"] = Value::Null;
    }
    let mut taken = Vec::from_iter(
        (has_oauth || !config["bearer"].is_null()).then(|| "authorization".to_owned()),
    );
    for key in ["headers", "header-variables"] {
        if let Some(headers) = config[key].as_object_mut() {
            headers.retain(|name, _| !taken.contains(&name.to_lowercase()));
            taken.extend(headers.keys().map(|name| name.to_lowercase()));
        }
    }
}

/// An empty `later` stays, since it means a return to the default.
fn without_empty_parts(value: Value) -> Value {
    let Value::Object(keys) = value else { return value };
    let pruned = keys.into_iter().map(|(key, part)| (key, without_empty_parts(part)));
    pruned.filter(|(key, part)| !part.is_null() && (*part != json!({}) || key == "later")).collect()
}
