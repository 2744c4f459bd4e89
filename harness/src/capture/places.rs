//! Names a file or a program so that the same one has the same name in every run.

use std::path::{Path, PathBuf};

use hostcheck_scenarios::ServerName;

pub const RANDOM: &str = "#";

/// Relative to the trial's folder or, after `./`, to the user's, with `#` for each part that looks random.
pub fn stable_name(path: &Path, root: &Path) -> String {
    let in_users_folder =
        || Some(Path::new(".").join(path.strip_prefix(std::env::current_dir().ok()?).ok()?));
    let relative = path.strip_prefix(root).ok().map(Path::to_owned).or_else(in_users_folder);
    let name = relative.as_deref().unwrap_or(path).to_string_lossy().replace('\\', "/");
    // Some hosts name a folder after the path of the project.
    let flattened = root.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    // In a baseline a star would match any name.
    let name = name.replace(&flattened, RANDOM).replace('*', RANDOM);
    Vec::from_iter(database_of(&name).split('/').map(without_random_parts)).join("/")
}

const JOURNAL_ENDINGS: [&str; 2] = ["-wal", "-journal"];

/// The database to which a journal of SQLite's belongs, and any other file itself. Whether a row is
/// still in the journal is a matter of timing.
pub fn database_of(name: &str) -> &str {
    JOURNAL_ENDINGS.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name)
}

/// A file, and the journals that it has if it is a database.
pub fn with_journals(path: &Path) -> impl Iterator<Item = PathBuf> {
    [""].into_iter().chain(JOURNAL_ENDINGS).map(move |end| {
        let mut name = path.as_os_str().to_owned();
        name.push(end);
        name.into()
    })
}

pub fn without_random_parts(name: &str) -> String {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '#';
    // Python's temporary names are `tmp` and eight characters, of which any may be an underscore.
    let is_pythons = |part: &str| part.len() == 11 && part.starts_with("tmp") && part.contains('_');
    let parts = name.split('.').map(|part| if is_pythons(part) { "tmpabcdefgh" } else { part });
    let letters = Vec::from_iter(Vec::from_iter(parts).join(".").chars());
    let (mut stable, mut follows_tmp) = (String::new(), false);
    for piece in letters.chunk_by(|&a, &b| is_in_word(a) == is_in_word(b)).map(String::from_iter) {
        if !piece.starts_with(is_in_word) {
            stable += &piece;
            continue;
        }
        let before = stable.trim_end_matches(|c| !is_in_word(c));
        let is_suffix_of_id = before.ends_with(RANDOM) && piece.contains(char::is_uppercase);
        let is_temporary = follows_tmp && (piece.len() >= 6 || !stable.ends_with('.'));
        if looks_random(&piece) || is_suffix_of_id || is_temporary {
            // The parts of a date or a UUID are one.
            match before.strip_suffix(RANDOM) {
                Some(start) => stable = format!("{start}{RANDOM}"),
                None => stable += RANDOM,
            }
        } else {
            stable += &piece;
        }
        follows_tmp |= piece.starts_with("tmp");
    }
    stable
}

fn looks_random(word: &str) -> bool {
    let has_inner_capital = word[1..].contains(char::is_uppercase);
    // Such as `v1`, `oauth2` or `s3upload`.
    let is_numbered_word = word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.matches(char::is_numeric).count() == 1
        && !word.contains(char::is_uppercase);
    // A server has another name in a shared launch.
    ServerName::try_from(word.to_owned()).is_ok()
        || word.contains('#')
        || (word.contains(char::is_numeric) && !is_numbered_word)
        || (word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit()))
        || (word.len() >= 6 && has_inner_capital)
        || (word.len() > 3 && word.starts_with("tmp"))
}

#[cfg(test)]
#[rstest::rstest]
#[case("home/debug.log", "home/debug.log")]
#[case("home/*", "home/#")]
#[case("home/state.db-wal", "home/state.db")]
#[case("home/logs-s1/a", "home/logs-#/a")]
#[case("home/v1/oauth2.txt", "home/v1/oauth2.txt")]
#[case("home/logs/2026-12-29T10-11-12.345Z.jsonl", "home/logs/#.jsonl")]
#[case("home/run-019b6c1e-abcd-7f00-beef-0123456789ab.sh", "home/run-#.sh")]
#[case("home/1767087000_Zeaqs_cli.json", "home/#_cli.json")]
#[case("tmp/tmp.kQzWpLmnbv", "tmp/tmp.#")]
#[case("tmp/tmpab_cdefg.json", "tmp/#.json")]
#[case("tmp/tmp_bcdefgh.json", "tmp/#.json")]
#[case("tmp/tmpabcdefg_", "tmp/#")]
#[case("home/cache/-scratch-a-b-work/crash.txt", "home/cache/#-work/crash.txt")]
fn only_random_parts_are_removed(#[case] path: &str, #[case] name: &str) {
    let root = Path::new("/scratch/a.b");
    assert_eq!(stable_name(&root.join(path), root), name);
}
