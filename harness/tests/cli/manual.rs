//! The manual says what the program does.

use std::fs;
use std::path::{Path, PathBuf};

use rstest::rstest;

use crate::Workspace;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A block marked `file=NAME` is saved. Each line of a plain `sh` block is run, and must exit
/// with 0 unless it ends in `# exits N`. A block marked `sh manual` needs the network, a
/// toolchain or a signal, so its `hostcheck` lines are only parsed.
#[rstest]
fn the_commands_work(
    #[values(
        "README.md",
        "docs/running.md",
        "docs/debugging.md",
        "docs/ci.md",
        "docs/helpers.md",
        "docs/tools.md",
        "docs/hosts.md",
        "docs/adapters.md",
        "docs/scenarios.md",
        "docs/mocks.md",
        "docs/watch.md",
        "docs/explore.md",
        "docs/serve.md",
        "docs/recipes.md",
        "docs/advisories.md"
    )]
    page: &str,
) {
    let (workspace, text, mut commands) =
        (Workspace::new(), fs::read_to_string(in_project(page)).unwrap(), 0);
    for block in text.split("```").skip(1).step_by(2) {
        let (kind, body) = block.split_once('\n').unwrap();
        if let Some((_, name)) = kind.split_once("file=") {
            workspace.write(name, body);
        }
        for line in
            body.lines().filter(|line| kind.starts_with("sh") && line.starts_with("hostcheck "))
        {
            let code = line.rsplit_once("exits ").map_or(0, |(_, code)| code.parse().unwrap());
            let words = line.split(['>', '#', '&']).next().unwrap();
            match kind {
                "sh" => workspace.run(line).gives(code, ""),
                _ => workspace
                    .run(&format!("{} --help", words.split(" -- ").next().unwrap()))
                    .gives(0, "Usage"),
            };
            commands += 1;
        }
    }
    assert!(commands > 0);
}

#[rstest]
#[case("list --markdown", "requirements.md")]
#[case("schema scenario", "schemas/scenario.json")]
#[case("schema requirements", "schemas/requirements.json")]
#[case("schema baseline", "schemas/baseline.json")]
#[case("schema recipe", "schemas/recipe.json")]
#[case("schema run", "schemas/run.json")]
#[case("schema adapter-request", "schemas/adapter-request.json")]
#[case("schema adapter-reply", "schemas/adapter-reply.json")]
fn a_generated_page_is_current(#[case] words: &str, #[case] page: &str) {
    let stored = fs::read_to_string(in_project("docs").join(page)).unwrap();
    let is_current = Workspace::new().run(&format!("hostcheck {words}")).said == stored;
    assert!(is_current, "run: hostcheck {words} > docs/{page}");
}

#[test]
fn every_capability_check_and_step_is_described() {
    let names = |schema: &str, of: &str| {
        let schema = fs::read_to_string(in_project("docs/schemas").join(schema)).unwrap();
        let schema: serde_json::Value = serde_json::from_str(&schema).unwrap();
        let variants = schema["$defs"][of]["oneOf"].as_array().unwrap().clone();
        variants.into_iter().flat_map(|variant| {
            let listed = variant["enum"].as_array().or(variant["required"].as_array()).cloned();
            listed.unwrap_or_else(|| vec![variant["const"].clone()])
        })
    };
    for (schema, of, page) in [
        ("adapter-reply.json", "Capability", "docs/adapters.md"),
        ("scenario.json", "Check", "docs/scenarios.md"),
        ("scenario.json", "Step", "docs/scenarios.md"),
    ] {
        let text = fs::read_to_string(in_project(page)).unwrap();
        for name in names(schema, of) {
            assert!(text.contains(&format!("`{}`", name.as_str().unwrap())), "{page} lacks {name}");
        }
    }
}
