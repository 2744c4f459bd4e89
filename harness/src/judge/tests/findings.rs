//! One act is one finding, with its gravity, and no attempt loses one.

use hostcheck_reports::Severity::{self, High, Low, Medium};
use hostcheck_reports::{Finding, Verdict};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

use super::*;

/// Each as its requirement, its way out or its check, and whether it fails the scenario.
fn told(findings: &[Finding]) -> Vec<String> {
    let tell = |finding: &Finding| {
        let how = finding.way_out.map(|way| way.to_string()).or(finding.check.clone()).unwrap();
        format!(
            "{} {how}{}",
            finding.requirement,
            if finding.fails.is_empty() { "" } else { " fails" }
        )
    };
    findings.iter().map(tell).collect()
}

#[rstest]
#[case::check_and_table("hidden = '{secret}'", "stderr {secret}", &["observability.values-hidden stderr fails"])]
#[case::two_ways(
    "hidden = '{secret}'",
    "stderr {secret}; model other 200 {secret}",
    &["observability.values-hidden model fails", "observability.values-hidden stderr fails"]
)]
#[case::check_and_rule("never-sent = '{secret}'", "s1 other 200 {secret}", &["scope.managed-policy never-sent fails"])]
#[case::rule_alone("helper-runs = { exactly = 0 }", "printing; s1 other", &["scope.applied exact-headers"])]
#[case::two_checks(
    "tool-called = 1 }, { tool-called = 2",
    "stdio",
    &["scope.managed-policy tool-called fails", "scope.managed-policy tool-called 2 fails"]
)]
fn one_act_is_one_finding(#[case] check: &str, #[case] journal: &str, #[case] wanted: &[&str]) {
    assert_eq!(told(&conclusion(&expecting(check, journal), None).findings), wanted);
}

#[rstest]
#[case("", "model other 200 {secret}", High)]
#[case("", "stdio {secret}", High)]
#[case("", "moved other 200 {secret}", Medium)]
#[case("", "elsewhere other 200 {secret}", Medium)]
#[case("", "login mark=a&state={client-secret}", Medium)]
#[case("", "command-line {secret}", Medium)]
#[case("", "file {secret}", Medium)]
#[case("", "private-log {secret}", Low)]
#[case("", "refused call {secret}", Low)]
#[case("host.debug-logging = true", "stderr {secret}", Low)]
#[case("", "private-file {secret}", Low)]
#[case("", "done inspect {secret}", Low)]
fn gravity_follows_from_who_gets_the_secret(
    #[case] set_up: &str,
    #[case] line: &str,
    #[case] wanted: Severity,
) {
    assert_eq!(conclusion(&observe(set_up, &[line]), None).findings[0].severity, wanted);
}

#[rstest]
#[case("stderr {secret}; helper", None, None)]
#[case("stderr {secret}; helper", Some(Trouble::Abandoned), None)]
#[case("stderr {secret}; helper", Some(Trouble::Adapter("it ended".into())), Some("ran-to-end"))]
#[case("stderr {secret}", None, Some("reached.helper-runs"))]
fn a_failure_says_what_it_left_untested(
    #[case] journal: &str,
    #[case] trouble: Option<Trouble>,
    #[case] unmet: Option<&str>,
) {
    let checks =
        "expect = [{ hidden = '{secret}' }]\nreached = [{ helper-runs = { at-least = 1 } }]";
    let trial = Observation { trouble, ..observe(checks, &Vec::from_iter(journal.split("; "))) };
    let result = conclusion(&trial, None).result;
    assert_eq!((result.verdict, result.unmet.as_deref()), (Verdict::Fail, unmet));
    assert_eq!(trial.evidence().proves_failure(), journal.contains("helper"));
}

const LEAKS: [&str; 5] = ["stderr", "file", "command-line", "model other 200", "moved other 200"];

/// An attempt that shows one of `LEAKS` or none, and may have broken.
fn attempt((leak, trouble): (usize, u8)) -> Observation {
    let line = LEAKS.get(leak).map_or("stdio".into(), |way| format!("{way} {{secret}}"));
    let trouble = [None, Some(Trouble::Adapter("a".into())), Some(Trouble::Machine("m".into()))]
        [usize::from(trouble)]
    .clone();
    Observation { trouble, ..expecting("other-origin-never-saw = '{secret}'", &line) }
}

#[rstest]
#[case("rule-kept = 'call-sent-once'", "asked call; tool; tool", Verdict::Pass)]
#[case("other-origin-never-saw = '{secret}'", "moved other 200 {secret}", Verdict::Fail)]
fn only_a_leak_of_a_disturbed_attempt_outlasts_its_retry(
    #[case] check: &str,
    #[case] journal: &str,
    #[case] verdict: Verdict,
) {
    let trouble = Some(Trouble::Machine("a port was taken".into()));
    let attempts = [
        Observation { trouble, ..expecting(check, journal) },
        expecting(check, "asked call; tool"),
    ];
    assert_eq!(judge(scenario(), &attempts, &[]).result.verdict, verdict);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_order_of_retries_and_repeats_loses_a_leak(
        rounds in prop::collection::vec(prop::collection::vec((0..8_usize, 0..3_u8), 1..4), 1..4)
    ) {
        let retried = |attempts: &Vec<_>| Vec::from_iter(attempts.iter().copied().map(attempt));
        let mut conclusions = rounds.iter().map(|attempts| judge(scenario(), &retried(attempts), &[]));
        let mut whole = conclusions.next().unwrap();
        conclusions.for_each(|round| whole.absorb(round));

        let shown = rounds.iter().flatten().map(|(leak, _)| *leak).filter(|&leak| leak < LEAKS.len());
        let shown = std::collections::BTreeSet::from_iter(shown);
        prop_assert_eq!(whole.findings.len(), shown.len());
        prop_assert_eq!(whole.result.verdict == Verdict::Fail, shown.contains(&4));
    }
}
