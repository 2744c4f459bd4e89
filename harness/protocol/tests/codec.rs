//! Seeded property tests of the reply decoder.

use hostcheck_protocol::current::{Outcome, Reply};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_reply_survives_the_wire_as_one_line(
        id: u64,
        text in "(?s).{0,40}",
        outcome in select(vec![Outcome::Done, Outcome::Refused, Outcome::Broken]),
    ) {
        let mut reply = Reply::new(outcome, text);
        reply.id = id;
        let line = serde_json::to_string(&reply).unwrap();
        prop_assert!(!line.contains('\n'));
        prop_assert_eq!(Reply::decode(&line), Ok(reply));
    }

    #[test]
    fn a_cut_off_reply_is_refused(at: Index) {
        let line = r#"{"id":1,"outcome":"done","text":"a"}"#;
        prop_assert!(Reply::decode(&line[..at.index(line.len())]).is_err());
    }

    #[test]
    fn an_error_quotes_no_value(
        field in select(vec!["id", "outcome", "hello", "shown"]),
        secret in "tok[a-f0-9]{12}",
    ) {
        let mut reply = json!({ "id": 1, "outcome": "done" });
        reply[field] = secret.as_str().into();
        let error = Reply::decode(&reply.to_string()).unwrap_err();
        prop_assert!(!error.contains(&secret), "{}", error);
    }
}
