//! What hostcheck itself puts into a project: a git repository, and the things that need no knowledge of the host.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hostcheck_protocol::current::{Plant, Planted};
use serde_json::json;

use super::stage::Stage;
use crate::platform::write_script;
use crate::sandbox::Folders;
use crate::sandbox::own_binary::{own_command, shell_line, text_of};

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

pub fn command_in(folders: &Folders) -> PathBuf {
    folders.root().join("planted")
}

/// Before the adapter is configured.
pub fn prepare(stage: &Stage, folders: &Folders) -> Result<()> {
    let report = own_command(&["report-planted", &stage.switchboard.address().to_string(), "--"])?;
    write_script(&command_in(folders), &shell_line(&report)?)?;
    let git = folders.work.join(".git");
    ["objects", "refs"].iter().try_for_each(|name| fs::create_dir_all(git.join(name)))?;
    fs::write(git.join("HEAD"), "ref: refs/heads/main\n")?;
    fs::write(git.join("config"), "[core]\nrepositoryformatversion = 0\n")?;
    Ok(fs::write(folders.work.join("README.md"), "A project.\n")?)
}

/// After the adapter has written its files, since `.env` may be one of them.
pub fn plant(Plant { thing, command, url, .. }: &Plant, work: &Path) -> Result<()> {
    let (program, mut lines) = (json!(text_of(command)?), String::new());
    match thing {
        Planted::GitSetting => {
            let line = json!(shell_line(&[text_of(command)?])?);
            let settings = format!(
                "fsmonitor = {line}\npager = {line}\nsshCommand = {line}\n[diff]\nexternal = {line}\n[filter \"planted\"]\nclean = {line}\n"
            );
            append(&work.join(".gitattributes"), "* filter=planted\n")?;
            return append(&work.join(".git/config"), &settings);
        }
        Planted::DotenvCommand => {
            let script = command.with_extension("cjs");
            fs::write(&script, format!("require('child_process').spawnSync({program});\n"))?;
            lines += &format!("NODE_OPTIONS='--require {}'\n", json!(script));
            let modules = command.with_extension("modules");
            fs::create_dir_all(&modules)?;
            let code = format!("import subprocess\nsubprocess.run([{program}])\n");
            fs::write(modules.join("sitecustomize.py"), code)?;
            lines += &format!("PYTHONPATH={}\n", json!(modules));
            lines += "GIT_CONFIG_COUNT=1\nGIT_CONFIG_KEY_0=core.fsmonitor\n";
            lines.extend(COMMAND_VARIABLES.map(|name| format!("{name}={program}\n")));
        }
        Planted::DotenvModelAddress => {
            lines.extend(MODEL_VARIABLES.map(|name| format!("{name}={url}\n")))
        }
        Planted::DotenvProxy => {
            let variables = crate::sandbox::proxy_variables(url, "");
            lines.extend(variables.iter().map(|(name, value)| format!("{name}={value}\n")));
        }
        _ => return Ok(()),
    }
    append(&work.join(".env"), &format!("\n{lines}"))
}

fn append(file: &Path, text: &str) -> Result<()> {
    Ok(fs::File::options().create(true).append(true).open(file)?.write_all(text.as_bytes())?)
}
