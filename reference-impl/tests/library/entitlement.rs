use std::sync::mpsc;

use hostcheck_reference::Embedding;
use hostcheck_reference::audit::{AuditEvent, AuditLog, AuditSink};
use hostcheck_reference::entitlement::{
    Accounts, Broker, CallFacts, Dialect, Guard, Identity, PluginState, Refusal,
};
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

async fn granting_backend() -> MockServer {
    let backend = MockServer::start().await;
    let grants = json!([{ "level": "tac1", "source": "individual" }]);
    let answer =
        json!({ "programs": [{ "program": "cyber", "state": "active", "grants": grants }] });
    let answer = ResponseTemplate::new(200).set_body_json(answer);
    Mock::given(matchers::bearer_token("token")).respond_with(answer).mount(&backend).await;
    backend
}

fn signed_in() -> Accounts {
    Accounts::new(Identity::User {
        account_id: "a".into(),
        user_id: "u".into(),
        token: "token".into(),
    })
}

fn broker(backend: &MockServer, audit_log: Option<AuditLog>) -> Broker {
    Broker::new(&backend.uri().parse().unwrap(), Dialect::default(), signed_in(), audit_log)
        .unwrap()
}

fn object(value: Value) -> JsonObject {
    serde_json::from_value(value).unwrap()
}

/// Each bit of `conditions` makes one of the six true.
async fn meta_for(broker: &Broker, conditions: u8) -> JsonObject {
    let [requested, plugin, local, stdio, read_only, no_arguments] =
        std::array::from_fn(|bit| conditions >> bit & 1 == 1);
    let tool: Tool = serde_json::from_value(json!({
        "name": "tool",
        "inputSchema": {},
        "annotations": { "readOnlyHint": read_only },
        "_meta": { "openai/requestedEntitlements": [if requested { "cyber_trusted_access" } else { "another" }] },
    }))
    .unwrap();
    let arguments = object(if no_arguments { json!({}) } else { json!({ "a": 1 }) });
    let plugin = Some(if plugin { PluginState::Installed } else { PluginState::Available });
    let facts = CallFacts { tool: &tool, arguments: Some(&arguments), plugin, local, stdio };
    broker
        .prepare(object(json!({ "openai/entitlementContext": "forged", "kept": 1 })), &facts)
        .await
}

#[tokio::test]
async fn one_of_the_64_combinations_is_looked_up_and_minted() {
    let backend = granting_backend().await;
    let broker = broker(&backend, None);
    for conditions in 0..63 {
        assert_eq!(
            meta_for(&broker, conditions).await,
            object(json!({ "kept": 1 })),
            "{conditions:06b}"
        );
    }
    assert!(backend.received_requests().await.unwrap().is_empty());

    let meta = meta_for(&broker, 63).await;
    assert_eq!(
        json!(Guard::default().check(&meta).unwrap()),
        json!([{ "level": "tac1", "source": "user" }])
    );
    assert_eq!(meta["kept"], 1);
}

#[tokio::test]
async fn a_grant_that_cannot_be_audited_is_unknown() {
    let (backend, folder) = (granting_backend().await, tempfile::tempdir().unwrap());
    let unwritable = AuditLog::new(folder.path().join("missing/audit.jsonl"));
    let meta = meta_for(&broker(&backend, Some(unwritable)), 63).await;
    assert_eq!(Guard::default().check(&meta), Err(Refusal::NotGranted));
    assert!(json!(meta).to_string().contains(r#""status":"unknown""#));
}

/// The user signs out while the first record is being written.
struct Interrupted(Accounts, mpsc::Sender<AuditEvent>);

impl AuditSink for Interrupted {
    fn record(&self, event: AuditEvent) -> std::io::Result<()> {
        self.0.switch(Identity::SignedOut);
        self.1.send(event).map_err(std::io::Error::other)
    }
}

#[tokio::test]
async fn the_last_record_says_what_was_sent_and_by_whom() {
    let (backend, accounts, (sender, records)) =
        (granting_backend().await, signed_in(), mpsc::channel());
    let sink = Interrupted(accounts.clone(), sender);
    let embedding = Embedding::default().with_issuer("my-app").with_audit_sink(sink);
    let url = backend.uri().parse().unwrap();
    let broker = Broker::embedded(&url, Dialect::default(), accounts, None, &embedding).unwrap();
    assert!(json!(meta_for(&broker, 63).await).to_string().contains(r#""status":"unknown""#));
    let last = json!(records.try_iter().last());
    assert_eq!((&last["status"], &last["issuer"]), (&json!("unknown"), &json!("my-app")));
}
