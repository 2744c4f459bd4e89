//! A user's own scenario files, good and bad.

use std::collections::BTreeSet;

use hostcheck_scenarios::{Defect, MAX_FILE_BYTES, Suite};
use rstest::rstest;

const GOOD: &str = r#"format = 1
requirement = "scope.applied"
why = "An example."
each.name = ["X-One", "X-Two"]
steps = ["connect", "call"]
helper.prints = { "{name}" = "{secret}" }
reached = [{ tool-called = 1 }]
expect = [{ server-saw = "{secret}" }]
"#;

fn load(name: &str, text: &str) -> Result<Vec<String>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    let suite = Suite::built_in().unwrap().with_folder(folder.path());
    let ids =
        suite.map_err(|error| error.to_string())?.scenarios.into_iter().map(|scenario| scenario.id);
    Ok(ids.filter(|id| id.contains("/mine")).collect())
}

fn ids_of(suite: &Suite) -> BTreeSet<&str> {
    suite.scenarios.iter().map(|scenario| scenario.id.as_str()).collect()
}

#[rstest]
#[case::clean(GOOD.into())]
#[case::saved_on_windows(format!("\u{feff}\r\n{}", GOOD.replace('\n', "\r\n\r\n")))]
fn each_makes_a_scenario_for_each_value(#[case] text: String) {
    assert_eq!(
        load("mine.toml", &text).unwrap(),
        ["scope.applied/mine-x-one", "scope.applied/mine-x-two"]
    );
}

#[rstest]
#[case("format = 1", "format = 2", "mine.toml:1:", "reads `format = 1` only")]
#[case("scope.applied", "scope.aplied", "mine.toml:2:", "did you mean `scope.applied`?")]
#[case("\"call\"", "\"cal\"", "mine.toml:5:", "did you mean `call`?")]
#[case("helper.prints", "helper.print", "mine.toml:6:", "did you mean `prints`?")]
#[case("\"{name}\"", "\"{nme}\"", "mine.toml:6:", "did you mean `name`?")]
#[case("server-saw", "server-sew", "mine.toml:8:", "did you mean `server-saw`?")]
#[case("tool-called = 1", "tool-called = \"one\"", "mine.toml:7:", "expected usize")]
#[case(
    "reached = [{ tool-called = 1 }]",
    "",
    "mine.toml:8:",
    "a host that does nothing could pass"
)]
#[case("saw = \"{secret}\"", "saw = \"{secret-other}\"", "mine.toml:8:", "never uses")]
#[case("server-saw = \"{secret}\"", "never-sent = \"secret\"", "mine.toml:8:", "needs a secret")]
#[case("tool-called = 1", "helper-runs = {}", "mine.toml:7:", "asks for nothing")]
#[case("\"call\"", "\"reconfigure\"", "mine.toml:5:", "goes with one `reconfigure` step")]
#[case(
    "helper.prints",
    "config.present = 'after-edit'\nhelper.prints",
    "mine.toml:5:",
    "goes with"
)]
#[case("helper.prints", "config.client-secret = 'a'\nhelper.prints", "mine.toml:", "`lax` issuer")]
#[case("server-saw", "withdrawn", "mine.toml:8:", "and `connect` after it")]
#[case(
    "helper.prints",
    "servers = 2\nown.s2.config.has-first-name = true\nhelper.prints",
    "mine.toml:7:",
    "one name at a time"
)]
#[case("why =", "control.expect = [{ tool-called = 1 }]\nwhy =", "mine.toml:3:", "does not differ")]
#[case("\"An example.\"", "\"An example.", "mine.toml:3:", "")]
fn a_mistake_is_pointed_at(
    #[case] from: &str,
    #[case] to: &str,
    #[case] place: &str,
    #[case] cause: &str,
) {
    let error = load("mine.toml", &GOOD.replace(from, to)).unwrap_err();
    assert!(error.contains(place) && error.contains(cause), "{error}");
}

#[test]
fn input_past_a_limit_is_refused() {
    let values = format!("{:?}", (0..7).collect::<Vec<_>>());
    let wide = format!("{GOOD}each.a = {values}\neach.b = {values}\neach.c = {values}");
    assert!(load("mine.toml", &wide).unwrap_err().contains("more than 256 scenarios"));
    let long = GOOD.to_owned() + &"\n".repeat(MAX_FILE_BYTES as usize);
    assert!(load("mine.toml", &long).unwrap_err().contains("larger than"));
}

#[test]
fn the_built_in_files_meet_the_rules_for_a_users_own() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/suite");
    let linted = Suite::default().with_folder(folder.as_ref()).unwrap();
    let built_in = Suite::built_in().unwrap();
    let mut written = ids_of(&built_in);
    written.retain(|id| !id.starts_with("oauth.kept/pairs-"));
    assert_eq!(ids_of(&linted), written);
    assert_eq!(
        linted
            .scenarios
            .iter()
            .find(|scenario| scenario.defect.is_some())
            .map(|scenario| &scenario.id),
        None
    );
}

#[test]
fn a_requirement_needs_a_scenario() {
    let registry = "[[requirement]]\nid = 'mine.a'\nprofile = 'core'\nimpact = 'low'\nmust = 'm'\nreason = 'r'";
    assert!(load("requirements.toml", registry).unwrap_err().contains("`mine.a` has no scenario"));
}

#[rstest]
#[case("{ answers = { to = 'conect', were = ['done'] } }", true, "did you mean `connect`?")]
#[case("{ requests = { server = 'one', at-least = 1 } }", true, "`one` names no server")]
#[case(
    "{ tool-called = 1 }, { requests = { server = 's2', exactly = 0 } }",
    false,
    "`servers` is 1"
)]
#[case("{ never-sent = '{secret}' }, { tool-called = 0 }", false, "only absences")]
fn what_an_earlier_release_let_through_loads_with_its_defect(
    #[case] reached: &str,
    #[case] is_meaningless: bool,
    #[case] cause: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let text = GOOD.replace("{ tool-called = 1 }", reached);
    std::fs::write(folder.path().join("mine.toml"), text).unwrap();
    let suite = Suite::built_in().unwrap().with_folder(folder.path()).unwrap();
    let defect = suite.scenarios.into_iter().find_map(|scenario| scenario.defect).unwrap();
    assert_eq!(matches!(defect, Defect::Meaningless(_)), is_meaningless);
    assert!(
        defect.to_string().contains("mine.toml:") && defect.to_string().contains(cause),
        "{defect}"
    );
}

#[test]
fn each_sample_is_a_scenario() {
    let suite = Suite::built_in().unwrap();
    for requirement in &suite.requirements {
        let id = requirement.sample.as_ref().map(|case| format!("{}/{case}", requirement.id));
        assert!(id.as_ref().is_none_or(|id| ids_of(&suite).contains(id.as_str())), "{id:?}");
    }
}

/// A host may have two ways to log in, and a control proves nothing about the other.
#[test]
fn a_trial_logs_in_the_way_that_its_control_does() {
    for scenario in Suite::built_in().unwrap().scenarios {
        let Some(control) = &scenario.control else { continue };
        assert_eq!(scenario.trial.watches_browser(), control.watches_browser(), "{}", scenario.id);
    }
}

#[test]
fn each_lie_names_a_rule_that_exists() {
    for fault in hostcheck_mocks::current::IssuerFault::all() {
        let lie = fault.lie();
        let rule = serde_json::from_value::<Option<hostcheck_scenarios::Rule>>(serde_json::json!(
            lie.rule
        ));
        assert!(rule.is_ok_and(|rule| rule.is_some() || lie.forbids.is_none()), "{}", fault.name());
    }
}

#[test]
fn a_users_id_survives_a_later_built_in_one_of_the_same_name() {
    let folder = tempfile::tempdir().unwrap();
    let registry = "[[requirement]]\nid = 'scope.oauth-token'\nprofile = 'core'\nimpact = 'low'\nmust = 'm'\nreason = 'r'";
    std::fs::write(folder.path().join("requirements.toml"), registry).unwrap();
    let mine = GOOD.replace("scope.applied", "scope.oauth-token");
    std::fs::write(folder.path().join("mine.toml"), mine).unwrap();
    let suite = Suite::built_in().unwrap().with_folder(folder.path()).unwrap();
    assert!(ids_of(&suite).contains("scope.oauth-token/mine-x-one"));
    assert!(suite.warnings[0].contains("`scope.oauth-token` is built in"));
}

#[test]
fn a_folder_is_read_as_people_really_keep_one() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    std::fs::create_dir(folder.path().join(".history")).unwrap();
    let own = "id = 'own.rule'\nprofile = 'core'\nimpact = 'low'\nmust = 'M.'\nreason = 'R.'";
    write("Requirements.toml", &format!("format = 1\n[[requirement]]\n{own}"));
    write("MINE.TOML", &GOOD.replace("scope.applied", "own.rule"));
    write(".history/old.toml", "no TOML");
    write("._MINE.toml", "\0\u{5}");
    let suite = Suite::built_in().unwrap().with_folder(folder.path()).unwrap();
    assert_eq!(ids_of(&suite).iter().filter(|id| id.starts_with("own.rule/")).count(), 2);
}

#[test]
fn utf_16_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let wide =
        format!("\u{feff}{GOOD}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    std::fs::write(folder.path().join("mine.toml"), wide).unwrap();
    let error = Suite::built_in().unwrap().with_folder(folder.path()).err().unwrap().to_string();
    assert!(error.contains("mine.toml") && error.contains("UTF-16"), "{error}");
}
