//! Reading a baseline, and writing it again from a run.

use hostcheck_reports::ChangeKind::{NewDoubt, NewFinding};
use hostcheck_reports::{Exposure, FileMode, Finding, Run, SecretKind, Severity, Verdict};
use rstest::rstest;

use crate::{FORMAT_2, IDS, baseline_of, gate, known, leak, parse, run_of, set, updated};

#[test]
fn writing_again_keeps_reasons_comments_and_what_did_not_run() {
    let partly = updated(parse(FORMAT_2).unwrap(), &run_of(&IDS[..2], &known()));
    let whole = run_of(&IDS, &known());
    assert_eq!(gate(&partly, &whole), []);
    let migrated = updated(partly.clone(), &whole);
    for kept in ["# Ours.", "# See the ticket.", "# Soon.", "TICKET-1", "TICKET-2", "TICKET-3"] {
        assert!(
            partly.to_string().contains(kept) && migrated.to_string().contains(kept),
            "{kept}\n{migrated}"
        );
    }
    assert!(
        migrated.accept.len() == 2 && migrated.accept.iter().all(|entry| entry.is_exact()),
        "{migrated}"
    );
    assert_eq!(updated(migrated.clone(), &whole), migrated);
    let emptied = updated(migrated, &run_of(&IDS, &[]));
    assert!(emptied.accept.is_empty() && emptied.to_string().contains("# Soon."));
}

#[rstest]
#[case("cases = ['1']\nplace = 'x'", "line 2: in the entry for `a.a`, `secret` and `place` need")]
#[case("", "accepts nothing")]
#[case("way_out = 'fil'", "line 5")]
fn a_bad_entry_is_named(#[case] keys: &str, #[case] cause: &str) {
    let error =
        parse(&format!("format = 3\n[[accept]]\nrequirement = 'a.a'\nreason = 'r'\n{keys}"))
            .unwrap_err();
    assert!(format!("{error:#}").contains(cause), "{error:#}");
}

#[test]
fn a_migration_from_part_of_a_run_leaves_no_catch_all() {
    let partly = updated(parse(FORMAT_2).unwrap(), &run_of(&IDS[..2], &known()));
    let other = Finding { secret: Some(SecretKind::AccessToken), ..leak("b.b/1", false) };
    assert_eq!(gate(&partly, &run_of(&IDS, &[known(), vec![other]].concat())), [NewFinding]);
}

#[test]
fn an_old_record_does_not_widen_a_baseline() {
    let baseline = baseline_of(&run_of(&IDS, &known()[..1]));
    let vague = Finding { secret: None, way_out: None, place: None, ..leak("a.a/1", true) };
    let mut old = Run { lacks_capabilities: true, ..run_of(&IDS, &[vague]) };
    old.host.capabilities.clear();
    assert_eq!(updated(baseline.clone(), &old), baseline);
}

#[test]
fn a_comment_stays_with_its_entry_wherever_it_stands() {
    let text = "format = 3 # A.\n# B.\n[[accept]] # C.\nrequirement = 'b.b'\n# D.\ncheck = 'tool-called'\ncases = [\n# E.\n'2', # F.\n]\nreason = '# no comment'\n# G.\n[[unseen]]\ncause = 'bypass'\nplace = 'a'\nreason = 'r'";
    let written = updated(parse(text).unwrap(), &run_of(&IDS, &known())).to_string();
    for part in [
        "# A.\nformat",
        "# B.\n# C.\n# D.\n# E.\n# F.\n[[accept]]\nrequirement = \"b.b\"",
        "# G.\n[[unseen]]",
    ] {
        assert!(written.contains(part), "{written}");
    }
}

#[test]
fn a_pattern_keeps_its_own_limits_and_covers_the_side_of_its_cases() {
    let with_mode = |place: &str, mode, fails_it| Finding {
        place: Some(place.into()),
        exposure: Exposure { mode: Some(FileMode(mode)), ..Exposure::default() },
        ..leak("a.a/1", fails_it)
    };
    let first = with_mode("home/a.log", 0o600, true);
    let written = baseline_of(&run_of(&IDS, std::slice::from_ref(&first))).to_string();
    let pattern = parse(&written.replace("home/a.log", "home/*")).unwrap();
    assert_eq!(gate(&pattern, &run_of(&IDS, &[first, with_mode("home/b.log", 0o600, false)])), []);

    let wider = [with_mode("home/a.log", 0o644, true), with_mode("home/b.log", 0o644, true)];
    let rewritten = updated(pattern, &run_of(&IDS, &wider[..1]));
    assert_eq!(gate(&rewritten, &run_of(&IDS, &wider)), [NewFinding]);
}

#[rstest]
#[case("The situation under test never arose. It slept.", "reached.helper", true)]
#[case("The situation under test never arose. It slept.", "control.tool-called", false)]
#[case("TICKET-1", "control.tool-called", true)]
fn an_earlier_inconclusive_entry_is_held_to_its_reason(
    #[case] reason: &str,
    #[case] unmet: &str,
    #[case] is_accepted: bool,
) {
    let mut run = run_of(&IDS, &[]);
    run.scenarios[0].unmet = Some(unmet.into());
    set(&mut run, "a.a/1", Verdict::Inconclusive, None);
    let entry = format!(
        "requirement = 'a.a'\nverdict = 'inconclusive'\ncases = ['1']\nreason = '{reason}'"
    );
    let baseline = parse(&format!("format = 3\n[[accept]]\n{entry}")).unwrap();
    assert_eq!(gate(&baseline, &run).is_empty(), is_accepted);
    let narrowed = updated(baseline, &run).accept.remove(0);
    assert_eq!((narrowed.check.as_deref(), narrowed.reason == reason), (Some(unmet), is_accepted));
}

#[rstest]
#[case("core", 1)]
#[case("project", 2)]
fn only_a_run_of_all_its_profiles_narrows_a_leak(#[case] profile: &str, #[case] kept: usize) {
    let in_files = |files| {
        let exposure = Exposure { files: Some(files), ..Exposure::default() };
        run_of(&IDS, &[Finding { exposure, ..leak("a.a/1", true) }])
    };
    let later = Run { profiles: vec![profile.into()], ..in_files(1) };
    assert_eq!(updated(baseline_of(&in_files(2)), &later).accept[0].exposure.files, Some(kept));
}

#[rstest]
#[case("core", Severity::Low)]
#[case("project", Severity::High)]
fn only_such_a_run_lowers_a_severity(#[case] profile: &str, #[case] kept: Severity) {
    let graded = |severity| run_of(&IDS, &[Finding { severity, ..leak("a.a/1", true) }]);
    let later = Run { profiles: vec![profile.into()], ..graded(Severity::Low) };
    let baseline = updated(baseline_of(&graded(Severity::High)), &later);
    assert_eq!(baseline.accept[0].severity, Some(kept));
}

#[test]
fn a_closing_comment_stays_at_the_end() {
    let run = run_of(&IDS, &known());
    let baseline = parse(&format!("{}\n# Ours.\n", baseline_of(&run))).unwrap();
    for run in [run, run_of(&IDS, &[])] {
        assert!(updated(baseline.clone(), &run).to_string().ends_with("\n# Ours.\n"));
    }
}

#[test]
fn an_accepted_leak_does_not_excuse_a_trial_that_broke_off() {
    let whole = run_of(&IDS, &[leak("a.a/1", true)]);
    let mut broken = whole.clone();
    broken.scenarios[0].unmet = Some("ran-to-end".into());
    broken.scenarios[0].cause = Some("It leaked, and ended.".into());
    assert_eq!(gate(&baseline_of(&whole), &broken), [NewDoubt]);
    assert_eq!(gate(&baseline_of(&broken), &broken), []);
    assert_eq!(gate(&baseline_of(&broken), &whole), []);
    assert_eq!(updated(baseline_of(&broken), &whole), baseline_of(&whole));
}

#[test]
fn entries_that_split_one_leak_are_not_told_of_a_new_one() {
    let entry = |case: u8, files: u8| {
        format!(
            "[[accept]]\nrequirement = 'a.a'\nreason = 'r'\nway_out = 'file'\ncases = ['{case}']\nexposure.files = {files}\n"
        )
    };
    let split = parse(&format!("format = 4\n{}{}", entry(1, 1), entry(2, 2))).unwrap();
    let exposure = Exposure { files: Some(2), ..Exposure::default() };
    let run = run_of(&IDS, &[leak("a.a/1", true), Finding { exposure, ..leak("a.a/2", true) }]);
    assert!(split.compare(&run)[0].text.contains("the entry for a.a/1 lists a narrower one"));
}
