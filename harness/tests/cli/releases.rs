//! Fetching a host's releases, and bisecting them, with a stand-in for npm.

use crate::{BINARY, Workspace};

/// Releases 1.0.0 to 1.0.32 of a bridge that cannot connect. From 1.0.11 on it also logs its
/// headers, and 1.0.16 cannot be fetched.
const NPM: &str = r#"#!/bin/sh
if [ "$1" = view ]; then echo "[$(seq -s, -f '"1.0.%g"' 0 32), \"1.0.5-beta\"]"; exit; fi
[ "$1" = config ] && exit
while [ "$2" != --prefix ]; do shift; done
modules=$3/node_modules version=${1##*@}
echo "$version" >> fetched
[ "$version" = 1.0.16 ] && { echo 'No matching version' >&2; exit 1; }
mkdir -p "$modules/.bin" "$modules/mcp-remote"
cd "$modules/mcp-remote"
echo "{\"name\":\"mcp-remote\",\"version\":\"$version\"}" > package.json
printf '#!/bin/sh\n# It takes --header-file.\n' > main
[ "${version##*.}" -ge 11 ] && echo 'cat "$3" >&2; sleep 0.2' >> main
chmod +x main
ln -s ../mcp-remote/main ../.bin/mcp-remote"#;
const TOOLS: &str = r#"chmod +x npm node; export PATH="$PWD:$PATH" HOSTCHECK_CACHE=cache;"#;
const FILTER: &str = "--filter static.applied/value-literal";

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("npm", NPM);
    workspace.write("node", "#!/bin/sh\necho v26.0.0");
    workspace
}

#[test]
fn bisect_finds_the_change_in_few_runs_and_steps_over_a_broken_release() {
    let workspace = workspace();
    workspace
        .run(&format!("{TOOLS} hostcheck bisect mcp-remote 1.0.0 1.0.32 {FILTER}"))
        .gives(0, "The verdicts change at mcp-remote 1.0.11. 1.0.10 has the old ones.")
        .gives(0, "Stepping over 1.0.16")
        .gives(0, "a new low finding for static.hidden");
    workspace.run("test $(wc -l < fetched) -le 8").gives(0, "");
}

#[test]
fn bisect_says_so_when_both_ends_agree() {
    workspace()
        .run(&format!("{TOOLS} hostcheck bisect mcp-remote 1.0.0 1.0.4 {FILTER}"))
        .gives(1, "give the same verdicts");
}

#[test]
fn a_broken_copy_and_a_killed_fetch_are_cleared_away() {
    let workspace = workspace();
    workspace.write("cache/mcp-remote-1.0.1/node_modules/half", "");
    workspace.write("cache/fetching-killed/half", "");
    workspace
        .run(&format!("{TOOLS} hostcheck run mcp-remote@1.0.1 {FILTER}"))
        .gives(1, "hostcheck run mcp-remote@1.0.1 ");
    assert_eq!(workspace.run("find cache -name half").said, "");
}

#[test]
fn a_release_without_its_platform_package_is_not_kept() {
    let workspace = workspace();
    workspace.run(&format!("{TOOLS} hostcheck run codex@1.0.1")).gives(2, "without a program");
    assert_eq!(workspace.run("ls cache").said, "fetch.lock\n");
}

#[test]
fn npm_and_a_new_enough_node_are_asked_for() {
    let workspace = Workspace::new();
    let run = format!("PATH=$PWD HOSTCHECK_CACHE=cache '{BINARY}' run");
    workspace.run(&format!("{run} codex@9.9.9")).gives(2, "npm is needed");
    workspace
        .run(&format!("{run} mcp-remote"))
        .gives(2, "needs Node 20.18 or later on PATH, and there is none");
    workspace.write("node", "#!/bin/sh\necho v20.9.1");
    workspace.run(&format!("chmod +x node; {run} mcp-remote")).gives(2, "and that is v20.9.1");
}
