//! The gate, `diff` and the merging of runs, on records that are made up here.

#[path = "../common/mod.rs"]
mod common;
mod updating;

use common::gate;
use hostcheck_protocol::current::{Capability, HelperForm};
use hostcheck_reports::ChangeKind::{self, *};
use hostcheck_reports::{
    Baseline, Coverage, Diff, Finding, Gap, Host, RequirementInfo, Run, ScenarioResult, Sealing,
    SecretKind, Severity, Shard, Unseen, UnseenCause, Verdict, WayOut, merge_shards,
    requirement_of,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rstest::rstest;

/// The host is held to `a.a` and `b.b`, and not to `c.c`.
const IDS: [&str; 5] = ["a.a/1", "a.a/2", "b.b/1", "b.b/2", "c.c/1"];

fn leak(id: &str, fails_it: bool) -> Finding {
    Finding {
        requirement: "a.a".into(),
        severity: Severity::High,
        secret: Some(SecretKind::HelperOutput),
        way_out: Some(WayOut::File),
        place: Some("home/debug.log".into()),
        did: "It leaked.".into(),
        ..Finding::in_scenario(id, fails_it)
    }
}

fn fault(id: &str) -> Finding {
    let (requirement, check) = (requirement_of(id).into(), Some("tool-called".into()));
    Finding { requirement, check, did: "It erred.".into(), ..Finding::in_scenario(id, true) }
}

/// Each of `ids` ran, and passed unless a finding fails it.
fn run_of(ids: &[&str], findings: &[Finding]) -> Run {
    let host = Host {
        name: "mine".into(),
        claims: vec!["core".into()],
        revisions: vec!["2025-11-25".into()],
        capabilities: [Capability::Tls].into(),
        ..Host::default()
    };
    let mut run =
        Run { profiles: vec!["core".into()], ..Run::new(host, Sealing::Unsealed, String::new()) };
    for id in ["a.a", "b.b", "c.c"] {
        let profiles = if id == "c.c" { Vec::new() } else { run.profiles.clone() };
        run.catalogue.push(RequirementInfo {
            scenarios: 2,
            ..RequirementInfo::new(id.into(), String::new(), profiles)
        });
    }
    run.coverage.extend(IDS.map(|id| (id.into(), Coverage::NotChosen)));
    run.filters.extend((ids.len() < IDS.len()).then(|| "some".into()));
    run.findings = Finding::deduplicate(
        findings.iter().filter(|finding| ids.contains(&&*finding.example)).cloned(),
    );
    for &id in ids {
        let fails = run.findings.iter().any(|finding| finding.fails.contains(id));
        let verdict = if fails { Verdict::Fail } else { Verdict::Pass };
        run.scenarios.push(ScenarioResult::new(id.into(), requirement_of(id).into(), verdict));
    }
    run.settle();
    run
}

fn known() -> Vec<Finding> {
    vec![leak("a.a/1", true), leak("b.b/1", false), fault("b.b/2")]
}

fn parse(text: &str) -> anyhow::Result<Baseline> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    Baseline::load(file.path())
}

/// As it is after it was saved.
fn updated(mut baseline: Baseline, run: &Run) -> Baseline {
    baseline.update(run);
    parse(&baseline.to_string()).unwrap()
}

fn baseline_of(run: &Run) -> Baseline {
    updated(Baseline::default(), run)
}

fn set(run: &mut Run, id: &str, verdict: Verdict, gap: Option<Gap>) {
    let result = run.scenarios.iter_mut().find(|result| result.id == id).unwrap();
    (result.verdict, result.gap) = (verdict, gap);
    run.settle();
}

#[rstest]
#[case::other_way(Finding { way_out: Some(WayOut::Model), ..leak("a.a/1", true) }, true)]
#[case::other_place(Finding { place: Some("tmp/crash".into()), ..leak("a.a/1", true) }, true)]
#[case::other_secret(Finding { secret: Some(SecretKind::AccessToken), ..leak("a.a/1", true) }, true)]
#[case::other_requirement(Finding { requirement: "b.b".into(), ..leak("b.b/1", false) }, true)]
#[case::graver(Finding { severity: Severity::Critical, ..leak("a.a/1", true) }, true)]
#[case::other_check(Finding { check: Some("header".into()), ..fault("b.b/2") }, true)]
#[case::other_case(leak("a.a/2", true), true)]
#[case::looked_for_now(leak("b.b/1", true), true)]
#[case::other_family(leak("c.c/1", false), true)]
#[case::same_family(leak("b.b/2", false), false)]
#[case::no_leak_and_not_claimed(fault("c.c/1"), false)]
fn a_finding_is_accepted_only_as_it_was(#[case] added: Finding, #[case] is_red: bool) {
    let (before, after) = (run_of(&IDS, &known()), run_of(&IDS, &[known(), vec![added]].concat()));
    assert_eq!(gate(&baseline_of(&before), &after), Vec::from_iter(is_red.then_some(NewFinding)));
}

#[test]
fn diff_takes_every_new_finding_for_a_regression() {
    let (before, after) = (run_of(&IDS, &[]), run_of(&IDS, &[fault("c.c/1")]));
    assert!(Diff::of(&before, &after).has_regression());
    let fixed = Diff::of(&after, &before);
    assert!(!fixed.has_regression() && !fixed.is_empty() && Diff::of(&after, &after).is_empty());
}

#[rstest]
#[case::capability(|run: &mut Run| run.host.capabilities.clear(), LessCoverage)]
#[case::revision(|run: &mut Run| run.host.revisions.clear(), LessCoverage)]
#[case::profile(|run: &mut Run| (run.host.claims, run.profiles) = (Vec::new(), Vec::new()), LessCoverage)]
#[case::form(|run: &mut Run| run.host.helper_prints = HelperForm::Value, LessCoverage)]
#[case::limits(|run: &mut Run| run.host.own_limits.push("more".into()), Mismatch)]
#[case::host(|run: &mut Run| run.host.name.push('2'), Mismatch)]
#[case::doubt(|run: &mut Run| set(run, "a.a/2", Verdict::Inconclusive, None), NewDoubt)]
#[case::error(|run: &mut Run| set(run, "a.a/2", Verdict::Error, None), NewError)]
#[case::unseen(|run: &mut Run| run.scenarios[0].note_unseen([Unseen { cause: UnseenCause::TooLong, place: "a".into() }]), NewDoubt)]
fn less_than_before_is_red(#[case] change: fn(&mut Run), #[case] wanted: ChangeKind) {
    let (before, mut after) = (run_of(&IDS, &known()), run_of(&IDS, &known()));
    change(&mut after);
    assert_eq!(gate(&baseline_of(&before), &after), [wanted]);
    assert_eq!(Diff::of(&before, &after).has_regression(), wanted != Mismatch);
    assert_eq!(
        gate(&baseline_of(&after), &after),
        Vec::from_iter((wanted == NewError).then_some(NewError))
    );
}

#[test]
fn an_entry_that_no_longer_happens_is_red_if_it_had_its_chance() {
    let baseline = baseline_of(&run_of(&IDS, &known()));
    assert_eq!(gate(&baseline, &run_of(&IDS, &known()[..2])), [Gone]);
    assert_eq!(gate(&baseline, &run_of(&IDS, &known()[1..])), [Gone]);
    assert_eq!(gate(&baseline, &run_of(&IDS[1..3], &[])), []);

    let on_the_side = baseline_of(&run_of(&IDS, &known()[1..2]));
    assert_eq!(gate(&on_the_side, &run_of(&IDS[2..4], &[])), [Gone]);
    assert_eq!(gate(&on_the_side, &run_of(&IDS[2..3], &[])), []);

    let mut untested = run_of(&IDS, &known()[..2]);
    set(&mut untested, "b.b/2", Verdict::Unsupported, Some(Gap::HostLacks));
    assert_eq!(gate(&baseline, &untested), [LessCoverage]);
    let renamed = parse(&baseline.to_string().replace(r#"["2"]"#, r#"["2", "3"]"#)).unwrap();
    assert_eq!(gate(&renamed, &run_of(&IDS, &known())), [Mismatch]);
}

#[test]
fn diff_sees_a_scenario_that_is_no_longer_judged() {
    let (whole, mut lacking) = (run_of(&IDS, &[]), run_of(&IDS, &[]));
    set(&mut lacking, "a.a/1", Verdict::Unsupported, Some(Gap::AdapterCannot));
    for less in [lacking, run_of(&IDS[1..], &[])] {
        assert!(
            Diff::of(&whole, &less).has_regression() && !Diff::of(&less, &whole).has_regression()
        );
    }
}

const FORMAT_2: &str = r#"# Ours.
format = 2
host = "mine"
profiles = ["core"]
[scenarios]
# See the ticket.
"a.a/1" = { verdict = "fail", reason = "TICKET-1" }
"a.a/watch:file" = { verdict = "fail", reason = "TICKET-2" } # Soon.
"b.b/2" = { verdict = "fail", reason = "TICKET-3" }
"#;

#[test]
fn an_earlier_format_accepts_what_it_lists_and_no_more() {
    let baseline = parse(FORMAT_2).unwrap();
    assert_eq!(gate(&baseline, &run_of(&IDS, &known())), []);
    let on_stderr = |id| Finding { way_out: Some(WayOut::Stderr), ..leak(id, false) };
    for added in [fault("a.a/2"), on_stderr("a.a/1"), on_stderr("b.b/2")] {
        assert_eq!(gate(&baseline, &run_of(&IDS, &[known(), vec![added]].concat())), [NewFinding]);
    }
    let fixed = run_of(&IDS, &known()[2..]);
    assert_eq!(gate(&baseline, &fixed), [Gone, Gone]);
    assert_eq!(gate(&baseline, &Run { profiles: Vec::new(), ..fixed }), [Gone]);
}

fn any_finding() -> impl Strategy<Value = Finding> {
    let ways = select(&[None, Some(WayOut::File), Some(WayOut::Stderr)][..]);
    let severities = select(&[Severity::Medium, Severity::High][..]);
    (select(&IDS[..4]), ways, severities, any::<bool>(), "[ab]").prop_map(
        |(id, way_out, severity, fails, place)| match way_out {
            Some(_) => Finding { way_out, severity, place: Some(place), ..leak(id, fails) },
            None => Finding { check: Some(place), severity, ..fault(id) },
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_order_of_shards_and_reruns_loses_a_finding(
        findings in prop::collection::vec(any_finding(), 0..8),
        order in Just(IDS.to_vec()).prop_shuffle(),
        count in 1..4_usize,
    ) {
        let shard = |index: usize| {
            let ids = Vec::from_iter(order.iter().copied().skip(index).step_by(count));
            let shard = Some(Shard { index: (count - index) as u16, count: count as u16 });
            Run { shard, filters: Vec::new(), ..run_of(&ids, &findings) }
        };
        let (whole, mut merged) = (run_of(&IDS, &findings), merge_shards((0..count).map(shard).collect()).unwrap().remove(0));
        prop_assert_eq!((&merged.findings, &merged.coverage), (&whole.findings, &whole.coverage));

        let mut broken = run_of(&order[..count], &[]);
        order[..count].iter().for_each(|id| set(&mut broken, id, Verdict::Error, None));
        for rerun in [broken, run_of(&order[..count], &findings)] {
            merged.replace_with(rerun);
            let sightings = |run: &Run| std::collections::BTreeSet::from_iter(
                run.findings.iter().map(|finding| (finding.cause(), finding.scenarios.clone(), finding.fails.clone())),
            );
            prop_assert!(sightings(&merged) == sightings(&whole));
        }
    }

    #[test]
    fn adding_a_finding_never_leaves_the_gate_green(findings in prop::collection::vec(any_finding(), 0..6), added in any_finding()) {
        let before = run_of(&IDS, &findings);
        let baseline = baseline_of(&before);
        prop_assert_eq!(gate(&baseline, &before), []);

        // The same cause, no graver, in the same scenario or on the side of the same family.
        let is_repeat = before.findings.iter().any(|finding| {
            let mut on_the_side = finding.scenarios.difference(&finding.fails).map(|id| requirement_of(id));
            let is_there = finding.fails.contains(&added.example)
                || (added.fails.is_empty() && on_the_side.any(|family| family == requirement_of(&added.example)));
            finding.cause() == added.cause() && finding.severity >= added.severity && is_there
        });
        let after = run_of(&IDS, &[findings, vec![added]].concat());
        prop_assert_eq!(gate(&baseline, &after).is_empty(), is_repeat);
        prop_assert_eq!(Diff::of(&before, &after).has_regression(), !is_repeat);
    }
}

#[rstest]
#[case("home/*.log", true)]
#[case("tmp/*", false)]
#[case("home/debug.lo?", false)]
fn only_a_star_is_a_wildcard(#[case] place: &str, #[case] is_accepted: bool) {
    let run = run_of(&IDS, &known()[..1]);
    let baseline = parse(&baseline_of(&run).to_string().replace("home/debug.log", place)).unwrap();
    assert_eq!(gate(&baseline, &run).is_empty(), is_accepted);
}

#[test]
fn an_entry_without_a_cause_accepts_a_fault_of_its_own_requirement_only() {
    let baseline = parse(FORMAT_2).unwrap();
    let on_the_side = |requirement: &str| {
        let finding = Finding {
            requirement: requirement.into(),
            fails: [].into(),
            check: Some("rule".into()),
            ..fault("a.a/2")
        };
        let mut run = run_of(&IDS, &[known(), vec![finding]].concat());
        run.catalogue[2].profiles.push("core".into());
        gate(&baseline, &run)
    };
    assert_eq!((on_the_side("b.b"), on_the_side("c.c")), (vec![], vec![NewFinding]));
}

#[test]
fn an_entry_is_gone_although_something_else_is_seen_there() {
    let other = Finding { check: Some("header".into()), ..fault("b.b/2") };
    let both = baseline_of(&run_of(&IDS, &[fault("b.b/2"), other.clone()]));
    assert_eq!(gate(&both, &run_of(&IDS, &[other])), [Gone]);

    let doubting = |ids: &[&str], findings: &[Finding]| {
        let mut run = run_of(&IDS, findings);
        ids.iter().for_each(|id| set(&mut run, id, Verdict::Inconclusive, None));
        run
    };
    let baseline = baseline_of(&doubting(&["a.a/1", "a.a/2"], &[]));
    assert_eq!(gate(&baseline, &doubting(&["a.a/1"], &[])), [Gone]);
    assert_eq!(gate(&baseline, &doubting(&["a.a/1"], &[fault("a.a/2")])), [NewFinding]);

    let mut renamed = run_of(&IDS, &[]);
    renamed.coverage.retain(|id, _| requirement_of(id) == "b.b");
    assert_eq!(gate(&baseline_of(&run_of(&IDS, &known()[1..2])), &renamed), [Gone]);
}

#[rstest]
#[case("b.b", &[Gone])]
#[case("*", &[Gone])]
#[case("b.*", &[])]
fn a_leak_may_come_and_go_under_a_pattern(#[case] also_in: &str, #[case] changes: &[ChangeKind]) {
    let written = baseline_of(&run_of(&IDS, &[leak("b.b/1", false)])).to_string();
    let baseline = parse(&written.replace("[\"b.b\"]", &format!("[\"{also_in}\"]"))).unwrap();
    assert_eq!(gate(&baseline, &run_of(&IDS, &[])), changes);
}

#[test]
fn a_host_that_no_longer_logs_in_is_red() {
    let logging_in = |logs_in| Run { logs_in, ..run_of(&IDS, &[]) };
    let baseline = baseline_of(&logging_in(Some(true)));
    assert_eq!(
        (gate(&baseline, &logging_in(None)), gate(&baseline, &logging_in(Some(false)))),
        (vec![], vec![LessCoverage])
    );
}

#[test]
fn diff_tells_of_a_finding_on_the_side_that_is_gone() {
    let (before, after) = (run_of(&IDS[2..3], &known()), run_of(&IDS[2..3], &[]));
    assert!(!Diff::of(&before, &after).is_empty());
}
