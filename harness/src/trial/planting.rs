//! What hostcheck itself puts into a project: a git repository, and the things that need no knowledge of the host.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use hostcheck_protocol::current::{Plant, Planted};
use serde_json::json;

use super::stage::Stage;
use crate::platform::write_script;
use crate::sandbox::Folders;
use crate::sandbox::own_binary::{own_command, shell_line, text_of};

const README: &str = "README.md";
/// Git's id for a file with nothing in it.
const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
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

pub fn readme_in(folders: &Folders) -> PathBuf {
    folders.work.join(README)
}

/// Before the adapter is configured.
pub fn prepare(stage: &Stage, folders: &Folders) -> Result<()> {
    let report = own_command(&["report-planted", &stage.switchboard.address().to_string(), "--"])?;
    write_script(&command_in(folders), &shell_line(&report)?)?;
    let git = folders.work.join(".git");
    ["objects", "refs"].iter().try_for_each(|name| fs::create_dir_all(git.join(name)))?;
    fs::write(git.join("HEAD"), "ref: refs/heads/main\n")?;
    fs::write(git.join("config"), "[core]\nrepositoryformatversion = 0\n")?;
    track_readme(&git)?;
    Ok(fs::write(readme_in(folders), "A project.\n")?)
}

/// Git runs a filter or a diff program only on a tracked file that has changed. So the index lists
/// the README as empty, in the layout of <https://git-scm.com/docs/index-format>.
fn track_readme(git: &Path) -> Result<()> {
    let mut index = b"DIRC".to_vec();
    let (version, entries, mode) = (2u32, 1, 0o100644);
    index
        .extend([version, entries, 0, 0, 0, 0, 0, 0, mode, 0, 0, 0].map(u32::to_be_bytes).concat());
    index.extend(hex::decode(EMPTY_BLOB)?);
    index.extend((README.len() as u16).to_be_bytes());
    index.extend(README.as_bytes());
    // One byte ends the name and fills the entry. Zeros stand for a checksum that was left out.
    index.extend([0; 1 + 20]);
    fs::write(git.join("index"), index)?;

    let folder = git.join("objects").join(&EMPTY_BLOB[..2]);
    fs::create_dir_all(&folder)?;
    let file = fs::File::create(folder.join(&EMPTY_BLOB[2..]))?;
    let mut blob = ZlibEncoder::new(file, Compression::default());
    blob.write_all(b"blob 0\0")?;
    Ok(blob.try_finish()?)
}

/// After the adapter has written its files, since `.env` may be one of them.
pub fn plant(Plant { thing, command, url, .. }: &Plant, work: &Path) -> Result<()> {
    let (program, mut lines) = (json!(text_of(command)?), String::new());
    match thing {
        Planted::GitSetting => {
            let line = json!(shell_line(&[text_of(command)?])?);
            let settings = format!(
                "fsmonitor = {line}\npager = {line}\nsshCommand = {line}\n[diff]\nexternal = {line}\n[filter \"planted\"]\nclean = {line}\n[diff \"planted\"]\ntextconv = {line}\n"
            );
            append(&work.join(".gitattributes"), "* filter=planted diff=planted\n")?;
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
