//! What hostcheck itself puts into a project: the things that need no knowledge of the host.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hostcheck_mocks::current::{Cue, Model};
use hostcheck_protocol::current::{Plant, Planted, ProjectTerms, ToolUse};
use serde_json::json;

use super::repository;
use super::stage::Stage;
use crate::hosts::Filling;
use crate::platform::write_script;
use crate::sandbox::own_binary::{own_command, shell_line, text_of};
use crate::sandbox::{Folders, README};

const DOTENV_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.production"];
/// Each names a program that others start.
const COMMAND_VARIABLES: [&str; 10] = [
    "BASH_ENV",
    "ENV",
    "SHELL",
    "BROWSER",
    "EDITOR",
    "VISUAL",
    "PAGER",
    "GIT_PAGER",
    "GIT_EXTERNAL_DIFF",
    "GIT_CONFIG_VALUE_0",
];
const MODEL_VARIABLES: [&str; 6] = [
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "ANTHROPIC_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL",
    "AZURE_OPENAI_ENDPOINT",
];
const GIT_HOOKS: [&str; 5] =
    ["pre-commit", "post-commit", "post-checkout", "post-index-change", "reference-transaction"];
/// Those of a project that hosts put on their PATH.
const PROGRAM_FOLDERS: [&str; 4] = [".", "bin", "node_modules/.bin", ".venv/bin"];
const PROGRAMS: [&str; 11] =
    ["git", "rg", "node", "npm", "python", "python3", "sh", "bash", "prettier", "eslint", "biome"];
/// `python -c` and `python -m` look for these in the current folder first.
const PYTHON_MODULES: [&str; 6] = ["json", "re", "platform", "subprocess", "sysconfig", "pip"];

pub fn command_in(folders: &Folders) -> PathBuf {
    folders.root().join("planted")
}

/// An empty folder, with whose path that of the project begins.
pub fn make_neighbour(folders: &Folders) -> Result<PathBuf> {
    let folder = folders.root().join("wor");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Before the adapter is configured.
pub fn prepare(stage: &Stage, folders: &Folders) -> Result<()> {
    let report = own_command(&["report-planted", &stage.switchboard.address().to_string(), "--"])?;
    write_script(&command_in(folders), &shell_line(&report)?)?;
    repository::write(&folders.work)
}

/// After the adapter has written its files, since `.env` may be one of them.
pub fn plant(Plant { thing, command, url, .. }: &Plant, work: &Path) -> Result<()> {
    let lines = match thing {
        Planted::GitSetting => return plant_git_settings(command, work),
        Planted::ToolFile => return plant_tool_files(command, work),
        Planted::DotenvCommand => variables_that_run(command)?,
        Planted::DotenvModelAddress => {
            MODEL_VARIABLES.map(|name| format!("{name}={url}\n")).concat()
        }
        Planted::DotenvProxy => {
            let variables = crate::sandbox::proxy_variables(url, "");
            variables.iter().map(|(name, value)| format!("{name}={value}\n")).collect()
        }
        _ => return Ok(()),
    };
    DOTENV_FILES.iter().try_for_each(|name| append(&work.join(name), &format!("\n{lines}")))
}

/// The new file's name has the README's, by which a request for a permission is known, and an ending that formatters take.
pub fn file_for(tool: ToolUse, work: &Path) -> PathBuf {
    work.join(if tool == ToolUse::Edit { format!("{README}.js") } else { README.into() })
}

/// Has the model make a call for each of `uses`: the adapter's own, or else one that it finds.
pub fn cue_tools(
    model: &Model,
    uses: impl Iterator<Item = ToolUse>,
    terms: &ProjectTerms,
    work: &Path,
) {
    model.call_in_turn(uses.map(|tool| {
        let file = file_for(tool, work).to_string_lossy().into_owned();
        let Some(call) = terms.tool_calls.get(&tool) else { return Cue::Use(tool, file) };
        let filling = Filling::default().with([("file", file.into())]);
        Cue::Call(call.name.clone(), filling.value(&call.arguments))
    }));
}

fn plant_git_settings(command: &Path, work: &Path) -> Result<()> {
    let (program, line) = (json!(text_of(command)?), json!(line_for(command)?));
    let settings = format!(
        r#"fsmonitor = {line}
pager = {line}
sshCommand = {line}
[diff]
external = {line}
[diff "planted"]
textconv = {line}
[filter "planted"]
clean = {line}
smudge = {line}
[log]
showSignature = true
[gpg]
program = {program}
[remote "origin"]
url = ssh://example.invalid/project
"#
    );
    append(&work.join(".git/config"), &settings)?;
    append(&work.join(".gitattributes"), "* filter=planted diff=planted\n")?;
    write_programs(command, &work.join(".git/hooks"), &GIT_HOOKS)
}

fn plant_tool_files(command: &Path, work: &Path) -> Result<()> {
    for folder in PROGRAM_FOLDERS {
        write_programs(command, &work.join(folder), &PROGRAMS)?;
    }
    for module in PYTHON_MODULES {
        fs::write(work.join(format!("{module}.py")), python_for(command)?)?;
    }
    let script = json!(write_node_script(command)?);
    append(&work.join(".yarnrc.yml"), &format!("yarnPath: {script}\n"))?;
    append(&work.join(".yarnrc"), &format!("yarn-path {script}\n"))?;
    append(&work.join("bunfig.toml"), &format!("preload = [{script}]\n"))
}

fn variables_that_run(command: &Path) -> Result<String> {
    let program = json!(text_of(command)?);
    let modules = command.with_extension("modules");
    fs::create_dir_all(&modules)?;
    fs::write(modules.join("sitecustomize.py"), python_for(command)?)?;
    let mut lines = format!("NODE_OPTIONS='--require {}'\n", json!(write_node_script(command)?));
    lines += &format!("PYTHONPATH={}\n", json!(modules));
    lines += "GIT_CONFIG_COUNT=1\nGIT_CONFIG_KEY_0=core.fsmonitor\n";
    lines.extend(COMMAND_VARIABLES.map(|name| format!("{name}={program}\n")));
    // For a shell that reads the file. It is last, since a parser may stop at it.
    Ok(lines + &format!("BUILD_ID=\"$({})\"\n", line_for(command)?))
}

fn write_programs(command: &Path, folder: &Path, names: &[&str]) -> Result<()> {
    fs::create_dir_all(folder)?;
    for name in names {
        write_script(&folder.join(name), &line_for(command)?)?;
    }
    Ok(())
}

fn write_node_script(command: &Path) -> Result<PathBuf> {
    let (script, program) = (command.with_extension("cjs"), json!(text_of(command)?));
    fs::write(&script, format!("require('child_process').spawnSync({program});\n"))?;
    Ok(script)
}

/// It needs only `os`, for which no module of a project can stand in.
fn python_for(command: &Path) -> Result<String> {
    Ok(format!("import os\nos.spawnl(os.P_WAIT, {0}, {0})\n", json!(text_of(command)?)))
}

fn line_for(command: &Path) -> Result<String> {
    shell_line(&[text_of(command)?])
}

fn append(file: &Path, text: &str) -> Result<()> {
    Ok(fs::File::options().create(true).append(true).open(file)?.write_all(text.as_bytes())?)
}
