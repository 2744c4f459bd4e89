//! A user's own scenario files, good and bad.

use std::collections::BTreeSet;

use hostcheck_scenarios::{MAX_FILE_BYTES, Suite};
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
    let ids = suite.map_err(|error| error.to_string())?.scenarios.into_iter().map(|one| one.id);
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
    assert_eq!(ids_of(&linted), ids_of(&Suite::built_in().unwrap()));
}

#[test]
fn a_part_of_the_suite_has_every_scenario_of_its_requirement() {
    let whole = Suite::built_in().unwrap();
    for requirement in &whole.requirements {
        let part = Suite::built_in_for(&[&requirement.id]).unwrap();
        let mut its_own = ids_of(&whole);
        its_own.retain(|id| id.starts_with(&format!("{}/", requirement.id)));
        assert_eq!(ids_of(&part), its_own);
        assert_eq!(part.requirements.len(), whole.requirements.len());
    }
    let with_pattern = Suite::built_in_for(&["scope.applied", "lifetime.*"]).unwrap();
    assert_eq!(ids_of(&with_pattern), ids_of(&whole));
}

#[test]
fn a_requirement_needs_a_scenario() {
    let registry = "[[requirement]]\nid = 'mine.a'\nprofile = 'core'\nimpact = 'low'\nmust = 'm'\nreason = 'r'";
    assert!(load("requirements.toml", registry).unwrap_err().contains("`mine.a` has no scenario"));
}
