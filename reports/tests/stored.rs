//! Stored records and baselines, and what is made from them.

use std::fs;
use std::path::Path;

use hostcheck_reports::{
    Baseline, Diff, Run, Surprise, Verdict, map_strings, terminal_report, write_reports,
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
    run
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
    assert_eq!(serde_json::json!(record()), stored);
    assert_eq!(load(BASELINE, Baseline::load).unwrap(), Baseline::of(&record()));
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
#[case(r#"{"format":2,"shape":"new"}"#, "upgrade hostcheck")]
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
    assert!(Diff::between(&passing, &unsupported).has_regression());
    assert!(!Diff::between(&unsupported, &passing).has_regression());

    let mut fewer = Run { scenarios: Vec::new(), ..passing.clone() };
    assert!(!Diff::between(&passing, &fewer).has_regression());
    fewer.host.revisions.clear();
    assert!(Diff::between(&passing, &fewer).has_regression());

    unsupported.host.revisions.pop();
    let surprises = Baseline::of(&passing).surprises(&unsupported, |_| true);
    assert!(matches!(
        surprises[..],
        [Surprise::Unlisted { .. }, .., Surprise::RevisionDropped { .. }]
    ));
}

#[test]
fn a_profile_conforms_only_when_all_of_it_ran_and_passed() {
    let mut run = with_verdicts(Verdict::Pass);
    let conforms = |run: &Run| terminal_report(run).contains("conforms");
    assert!(!conforms(&run), "other requirements were filtered out");
    run.catalogue.retain(|info| run.requirements.contains_key(&info.id));
    assert!(conforms(&run));
    assert!(!conforms(&Run { complete: false, ..run.clone() }));
    assert!(!conforms(&Run { scenarios: run.scenarios[1..].to_vec(), ..run.clone() }));
    run.scenarios[0].verdict = Verdict::Unsupported;
    assert!(!conforms(&run));
}

#[test]
fn hostile_text_stays_text_in_every_format() {
    // Field and variant names hold no space, so this reaches the prose and leaves the shape.
    let taint =
        |text: &str| if text.contains(' ') { format!("{text}{HOSTILE}") } else { text.into() };
    let mut run = map_strings(&record(), &mut |text| taint(text));
    run.host.name = HOSTILE.into();
    let mut outputs = [reports(&[run.clone()]), reports(&[run.clone(), record()])].concat();
    let baseline = Baseline::of(&run).to_string();
    assert!(load(&baseline, Baseline::load).unwrap().surprises(&run, |_| true).is_empty());
    outputs.push(("terminal".into(), terminal_report(&run)));
    outputs.push(("diff".into(), Diff::between(&run, &record()).to_string()));
    outputs.push(("baseline".into(), baseline));

    for (name, text) in outputs {
        assert!(!text.contains(['\u{1b}', '\u{202e}', '\0']) && !text.contains("\n# \\"), "{name}");
        match name.rsplit('.').next() {
            Some("html" | "xml") => {
                assert!(!text.contains("<script>alert") && !text.contains("]]>"), "{name}")
            }
            Some("md") => {
                let prose: String = text.split("``").step_by(2).collect();
                assert!(!prose.contains("<script>") && !prose.contains("[x](y)"), "{prose}");
            }
            _ => assert!(text.contains(r"\u{1b}[2J"), "{name}"),
        }
    }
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
