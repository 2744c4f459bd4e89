//! Stored records and baselines, and what is made from them.

mod common;

use std::fs;
use std::path::Path;

use common::gate;
use hostcheck_reports::{
    Baseline, ChangeKind, Diff, Run, Verdict, map_strings, terminal_report, write_reports,
};
use rstest::rstest;

/// As release 0.1.0 wrote them. Every later release must read them whole.
const RECORD: &str = include_str!("format-1/run.json");
const BASELINE: &str = include_str!("format-1/baseline.toml");
const HOSTILE: &str = "<script>alert(1)</script>]]>`|[x](y)\u{1b}[2J\u{202e}\n# \0";

fn load<T>(text: &str, load: fn(&Path) -> anyhow::Result<T>) -> Result<T, String> {
    let file = tempfile::NamedTempFile::with_suffix("-stored").unwrap();
    fs::write(&file, text).unwrap();
    load(file.path()).map_err(|error| format!("{error:#}"))
}

fn record() -> Run {
    load(RECORD, Run::load).unwrap()
}

fn with_verdicts(verdict: Verdict) -> Run {
    let mut run = record();
    run.scenarios.iter_mut().for_each(|scenario| scenario.verdict = verdict);
    run.findings.clear();
    run.settle();
    run
}

fn baseline_of(run: &Run) -> Baseline {
    let mut baseline = Baseline::default();
    baseline.update(run);
    baseline
}

fn reports(runs: &[Run]) -> Vec<(String, String)> {
    let folder = tempfile::tempdir().unwrap();
    write_reports(runs, folder.path()).unwrap();
    let files = fs::read_dir(&folder).unwrap().map(Result::unwrap);
    files
        .map(|file| {
            (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
        })
        .collect()
}

#[test]
fn format_1_opens_whole() {
    let stored: serde_json::Value = serde_json::from_str(RECORD).unwrap();
    let mut run = record();
    for moment in run.scenarios.iter_mut().flat_map(|result| &mut result.timeline) {
        // The record has only the sentences from which these are made.
        (moment.is_refusal, moment.is_routine) = (false, false);
    }
    let opened = serde_json::json!(run);
    for key in ["scenarios", "requirements", "profiles", "filters", "started_at", "sealing"] {
        assert_eq!(opened[key], stored[key], "{key}");
    }
    assert_eq!(record().findings[0].fails.len(), 3);
    assert_eq!(gate(&load(BASELINE, Baseline::load).unwrap(), &record()), []);
}

#[rstest]
#[case(r#""verdict": "fail""#, r#""verdict": "pass""#)]
#[case(r#""verdict": "fail""#, r#""verdict": "unsupported""#)]
#[case(r#""holds": false"#, r#""holds": true"#)]
#[case(r#""holds": true"#, r#""holds": false"#)]
fn a_verdict_that_contradicts_its_checks_is_refused(#[case] from: &str, #[case] to: &str) {
    let error = load(&RECORD.replace(from, to), Run::load).unwrap_err();
    assert!(error.contains("its own checks say otherwise"), "{error}");
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
    assert_eq!(load(&saved(RECORD), Run::load).unwrap(), record());
    assert_eq!(load(&saved(BASELINE), Baseline::load), load(BASELINE, Baseline::load));
}

#[rstest]
#[case(&RECORD[..RECORD.len() / 2], "cut off")]
#[case("", "cut off")]
#[case(r#"{"name":"a package"}"#, "not a hostcheck run record")]
#[case(r#"{"format":3,"shape":"new"}"#, "upgrade hostcheck")]
fn an_unusable_record_is_named(#[case] text: &str, #[case] cause: &str) {
    let error = load(text, Run::load).unwrap_err();
    assert!(error.contains("-stored: ") && error.contains(cause), "{error}");
}

#[rstest]
#[case("verdict = 'error', reason = 'r'", "lists only")]
#[case("verdict = 'fail', reason = ' '", "the reason is empty")]
#[case("verdict = 'fail'", "missing field `reason`")]
fn an_unusable_baseline_entry_is_named(#[case] entry: &str, #[case] cause: &str) {
    let error =
        load(&format!("format = 1\nscenarios.a = {{ {entry} }}"), Baseline::load).unwrap_err();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn coverage_cannot_vanish_unseen() {
    let (passing, mut unsupported) =
        (with_verdicts(Verdict::Pass), with_verdicts(Verdict::Unsupported));
    assert!(Diff::of(&passing, &unsupported).has_regression());
    assert!(!Diff::of(&unsupported, &passing).has_regression());

    unsupported.host.revisions.pop();
    assert_eq!(gate(&baseline_of(&passing), &unsupported), [ChangeKind::LessCoverage]);
}

#[test]
fn a_profile_conforms_only_when_all_of_it_ran_and_passed() {
    let mut run = with_verdicts(Verdict::Pass);
    let conforms = |run: &Run| terminal_report(run).contains("conforms");
    assert!(!conforms(&run), "other requirements were filtered out");
    run.catalogue.retain(|info| run.requirements.contains_key(&info.id));
    assert!(conforms(&run));
    assert!(!conforms(&Run { complete: false, ..run.clone() }));

    run.scenarios[0].verdict = Verdict::Unsupported;
    run.settle();
    assert!(!conforms(&run));
    run.scenarios[0].gap = Some(hostcheck_reports::Gap::HostLacks);
    run.settle();
    assert!(conforms(&run), "what a host lacks does not apply to it");
}

/// What Markdown may act on: all but indented blocks, code spans and escaped characters.
fn markup_of(markdown: &str) -> String {
    let mut markup = String::new();
    for mut line in markdown.lines().filter(|line| !line.starts_with("    ")) {
        while let Some(at) = line.find(['\\', '`']) {
            markup += &line[..at];
            line = &line[at..];
            line = match &line[..line.len() - line.trim_start_matches('`').len()] {
                "" => &line[line.ceil_char_boundary(2)..],
                fence => line[fence.len()..].split_once(fence).expect("a span is closed").1,
            };
        }
        markup += line;
    }
    markup
}

#[test]
fn hostile_text_stays_text_in_every_format() {
    // Field and variant names hold no space, so this reaches the prose and leaves the shape.
    let taint =
        |text: &str| if text.contains(' ') { format!("{text}{HOSTILE}") } else { text.into() };
    let mut run = map_strings(&record(), &mut |text| taint(text));
    run.host.name = HOSTILE.into();
    let mut outputs = [reports(&[run.clone()]), reports(&[run.clone(), record()])].concat();
    let baseline = baseline_of(&run).to_string();
    assert!(gate(&load(&baseline, Baseline::load).unwrap(), &run).is_empty());
    outputs.push(("terminal".into(), terminal_report(&run)));
    outputs.push(("diff".into(), Diff::of(&run, &record()).to_string()));
    outputs.push(("baseline".into(), baseline));

    for (name, text) in outputs {
        assert!(!text.contains(['\u{1b}', '\u{202e}', '\0']) && !text.contains("\n# \\"), "{name}");
        match name.rsplit('.').next() {
            Some("html" | "xml") => {
                assert!(!text.contains("<script>alert") && !text.contains("]]>"), "{name}")
            }
            Some("md") => {
                let prose = markup_of(&text);
                assert!(!prose.contains("<script>") && !prose.contains("[x](y)"), "{prose}");
            }
            _ => assert!(text.contains(r"\u{1b}[2J"), "{name}"),
        }
    }
}

#[rstest]
fn a_report_reads_as_its_snapshot(#[values("report.md", "junit.xml")] wanted: &str) {
    let (_, text) = reports(&[record()]).into_iter().find(|(name, _)| name == wanted).unwrap();
    insta::assert_snapshot!(wanted, text);
}

#[test]
fn the_other_renderings_read_as_their_snapshots() {
    let (failing, passing) = (record(), with_verdicts(Verdict::Pass));
    insta::assert_snapshot!("terminal", console::strip_ansi_codes(&terminal_report(&failing)));
    insta::assert_snapshot!("baseline", baseline_of(&failing));
    insta::assert_snapshot!("diff", Diff::of(&passing, &failing));
    let (_, matrix) =
        reports(&[failing, passing]).into_iter().find(|(name, _)| name == "report.md").unwrap();
    insta::assert_snapshot!("matrix.md", matrix);
}

#[test]
fn a_matrix_tells_two_runs_of_one_host_apart() {
    let title = record().host.title();
    let files = reports(&[record(), with_verdicts(Verdict::Pass)]);
    for wanted in ["report.html", "report.md"] {
        let (_, text) = files.iter().find(|(name, _)| name == wanted).unwrap();
        assert!((1..=2).all(|place| text.contains(&format!("{title} (run {place})"))), "{text}");
    }
}

#[test]
fn junit_fails_an_inconclusive_scenario_and_an_incomplete_run() {
    let junit = |run| reports(&[run]).into_iter().find(|(name, _)| name == "junit.xml").unwrap().1;
    assert!(junit(with_verdicts(Verdict::Inconclusive)).contains(r#"failures="4""#));
    assert!(
        junit(Run { complete: false, ..with_verdicts(Verdict::Pass) }).contains(r#"errors="1""#)
    );
}
