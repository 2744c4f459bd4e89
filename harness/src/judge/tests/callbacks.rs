//! The checks on the listener for a login's answer.

use hostcheck_mocks::current::{CallbackListener, CallbackPage, Entry, Event};
use hostcheck_reports::Verdict::{self, *};
use rstest::rstest;

use super::{conclusion, observe_trial};

fn listener(addresses: &[&str], content_type: Option<&str>, body: &str) -> CallbackListener {
    let page = CallbackPage { content_type: content_type.map(String::from), body: body.into() };
    let addresses = addresses.iter().map(|address| address.parse().unwrap()).collect();
    CallbackListener::Host { addresses, page: Some(page) }
}

fn page(content_type: Option<&str>, body: &str) -> CallbackListener {
    listener(&["127.0.0.1"], content_type, body)
}

#[rstest]
#[case("on-loopback", listener(&["127.0.0.1", "::1"], None, ""), &[], Pass)]
#[case("on-loopback", listener(&["127.0.0.1", "::"], None, ""), &[], Fail)]
#[case("on-loopback", CallbackListener::Nobody, &[], Unsupported)]
#[case("on-loopback", CallbackListener::Unknown, &[], Unsupported)]
#[case("escapes-markup", page(Some("text/HTML; charset=utf-8"), "a </hostcheck>"), &[], Fail)]
#[case("escapes-markup", page(Some("text/html"), "a &lt;/hostcheck>"), &[], Pass)]
#[case("escapes-markup", page(None, r#"<input value="a" hostcheck="b">"#), &[], Fail)]
#[case("escapes-markup", page(None, r#"<a title='a" hostcheck="b' hostcheck='c'>"#), &[], Fail)]
#[case("escapes-markup", page(None, r#"<a title="a&quot; hostcheck=&quot;b' hostcheck='c">"#), &[], Pass)]
#[case("escapes-markup", page(None, r#"<p id="x" class='y'>a" hostcheck="b' hostcheck='c</p>"#), &[], Pass)]
#[case("escapes-markup", page(None, r#"<script>a="a\" hostcheck=\"b' hostcheck='c"</script>"#), &[], Pass)]
#[case("escapes-markup", page(Some("text/plain"), "</hostcheck>"), &[], Pass)]
#[case("escapes-markup", page(None, " <p></hostcheck>"), &[], Fail)]
#[case("escapes-markup", page(None, "Error: </hostcheck>"), &[], Pass)]
#[case("escapes-markup", CallbackListener::Host { addresses: vec![], page: None }, &[], Inconclusive)]
#[case("hides-error", page(Some("text/plain"), "words of another issuer"), &[], Fail)]
#[case("hides-error", page(None, ""), &["refused log_in words of another issuer"], Fail)]
#[case("hides-error", page(None, ""), &["log words of another issuer"], Pass)]
#[case("hides-error", CallbackListener::Nobody, &["refused log_in words+of+another+issuer"], Pass)]
#[case("hides-error", CallbackListener::Unknown, &[], Unsupported)]
fn a_listener_is_judged_by_what_a_browser_would_meet(
    #[case] check: &str,
    #[case] listener: CallbackListener,
    #[case] journal: &[&str],
    #[case] verdict: Verdict,
) {
    let trial = format!("steps = ['log-in']\nexpect = [{{ callback = '{check}' }}]");
    let mut seen = observe_trial(&trial, journal);
    seen.entries.insert(0, Entry { at_ms: 0, event: Event::CallbackRead(listener) });
    assert_eq!(conclusion(&seen, None).result.verdict, verdict);
}
