//! Seeded property tests of everything that parses what a stranger sent.

use hostcheck_reference::entitlement::{Access, Guard};
use hostcheck_reference::helper::{Ownership, Policy, Scope};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const SECRET: &str = "s3cr3tvalue";
const GRANTING: &str = r#"{"programs":[{"program":"cyber","state":"active","grants":[{"level":"tac1","source":"individual"}]}]}"#;

fn any_json() -> impl Strategy<Value = Value> {
    let leaf =
        select(vec![json!(null), json!(true), json!(2), json!(""), json!("x"), json!(["x"])]);
    leaf.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            inner.prop_map(|value| json!({ "x": value })),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_output_shows_no_secret(at: Index, noise in prop::collection::vec(any::<u8>(), 0..4)) {
        let mut output = format!(r#"{{"X-Key":"{SECRET}","Y":"Bearer {SECRET}"}}"#).into_bytes();
        let at = at.index(output.len());
        output.splice(at..=at, noise);
        let parsed = Ownership::new(Policy::Strict).parse(&output);
        let shown = format!("{parsed:?} {:?}", parsed.as_ref().err().map(ToString::to_string));
        prop_assert!(!shown.contains(SECRET), "{}", shown);
        prop_assert!(parsed.is_err() || serde_json::from_slice::<Value>(&output).is_ok());
    }

    #[test]
    fn a_value_is_kept_whole_or_refused(value in "[ -~\t\r\n\0]{0,12}") {
        let parsed = Ownership::new(Policy::Strict).parse(json!({ "X-Key": value }).to_string().as_bytes());
        let mut request = http::HeaderMap::new();
        parsed.iter().for_each(|headers| headers.apply(&mut request));
        let expected = (!value.contains(['\r', '\n', '\0'])).then_some(value.as_bytes());
        prop_assert_eq!(request.get("x-key").map(http::HeaderValue::as_bytes), expected);
    }

    #[test]
    fn origins_match_on_scheme_host_and_port_alone(
        sides in prop::array::uniform2((
            select(vec![("http", 80), ("https", 443)]),
            select(vec!["a.test", "A.TEST", "a.test.b.test", "127.0.0.1"]),
            select(vec![None, Some(80), Some(443)]),
            select(vec!["", "a.test@", "user:a.test@"]),
            "(/[a-z@:.]{0,6})?(#@a.test)?",
        ))
    ) {
        let [(home, a), (target, b)] = sides.map(|((scheme, usual), host, port, user, path)| {
            let written = port.map(|port| format!(":{port}")).unwrap_or_default();
            let url = format!("{scheme}://{user}{host}{written}{path}").parse().unwrap();
            (url, (scheme, host.to_lowercase(), port.unwrap_or(usual)))
        });
        prop_assert_eq!(Scope::new(Policy::Rotating, &home).covers(&target), a == b);
    }

    #[test]
    fn an_answer_with_any_part_replaced_is_unknown(
        part in select(vec!["", "/programs", "/programs/0", "/programs/0/program", "/programs/0/state",
            "/programs/0/grants", "/programs/0/grants/0", "/programs/0/grants/0/level", "/programs/0/grants/0/source"]),
        replacement in any_json(),
    ) {
        let mut answer: Value = serde_json::from_str(GRANTING).unwrap();
        *answer.pointer_mut(part).unwrap() = replacement;
        prop_assert_eq!(Access::from_answer(answer.to_string().as_bytes()), Access::Unknown);
    }

    #[test]
    fn only_the_whole_answer_grants(length in 0..=GRANTING.len()) {
        let access = Access::from_answer(&GRANTING.as_bytes()[..length]);
        prop_assert_eq!(matches!(access, Access::Granted(_)), length == GRANTING.len());
    }

    #[test]
    fn a_context_with_any_part_replaced_is_refused(
        part in select(vec!["", "/schemaVersion", "/status", "/stale", "/grants", "/grants/0", "/grants/0/level"]),
        replacement in any_json(),
    ) {
        let check = |access: &Value| {
            let context = json!({ "schemaVersion": 1, "entitlements": { "cyber_trusted_access": access } });
            Guard::default().check(json!({ "openai/entitlementContext": context }).as_object().unwrap())
        };
        let grants = json!([{ "level": "tac1", "source": "user" }]);
        let mut access = json!({ "schemaVersion": 1, "status": "granted", "grants": grants, "stale": false });
        prop_assert!(check(&access).is_ok());
        *access.pointer_mut(part).unwrap() = replacement;
        prop_assert!(check(&access).is_err());
    }
}
