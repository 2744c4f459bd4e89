//! A user's own scenario files, good and bad.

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
fn a_requirement_needs_a_scenario() {
    let registry = "[[requirement]]\nid = 'mine.a'\nprofile = 'core'\nimpact = 'low'\nmust = 'm'\nreason = 'r'";
    assert!(load("requirements.toml", registry).unwrap_err().contains("`mine.a` has no scenario"));
}
