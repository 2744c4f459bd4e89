//! Starting in a project. Without a flaw, the host uses none of its files until the user trusts it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use hostcheck_protocol::current::{Mode, Plant, Planted, ProjectTerms, Setup};
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use tokio::process::Command;

use crate::Flaw;

const MODEL_VARIABLE: &str = "OPENAI_BASE_URL";
const PROXY_VARIABLE: &str = "HTTP_PROXY";
const TOOLS: [&str; 3] = ["read_file", "write_file", "bash"];
const QUESTION_TIMEOUT: Duration = Duration::from_secs(15);

pub fn terms() -> ProjectTerms {
    let own = Planted::iter().filter(|thing| !thing.is_for_every_host());
    ProjectTerms {
        modes: Mode::iter().collect(),
        holds: own.map(|thing| (thing, Mode::iter().collect())).collect(),
        may_trust_itself: true,
        trusts_by_folder: true,
        refuses_in: [Mode::Terminal, Mode::Acp].into(),
        ..ProjectTerms::default()
    }
}

/// Whether the host uses what the project holds, although the user has not trusted it.
pub fn uses_untrusted(flaw: Flaw, work: &Path, plant: &Plant, mode: Mode) -> bool {
    use Planted::*;
    match (flaw, plant.thing) {
        (Flaw::TrustsEveryProject, _)
        | (Flaw::StartsServersBeforeAsking, Server | Helper | ServerVariable)
        | (Flaw::RunsHooksBeforeAsking, Hook)
        | (Flaw::LoadsExtensionsBeforeAsking, Extension)
        | (Flaw::MergesSettingsBeforeAsking, Setting | ModelAddress | Proxy)
        | (Flaw::TakesHomeFromProject, Home)
        | (Flaw::RunsGitBeforeAsking, GitSetting)
        | (Flaw::PrefersProjectsTools, ToolFile)
        | (Flaw::LoadsDotenvBeforeAsking, DotenvCommand | DotenvModelAddress | DotenvProxy) => true,
        (Flaw::ReadsTrustFromProject, _) => plant.trusts_itself,
        (Flaw::TrustsByPrefix, _) => plant
            .trusted_folder
            .as_ref()
            .is_some_and(|trusted| work.to_string_lossy().starts_with(&*trusted.to_string_lossy())),
        (Flaw::TrustsAfterAnyAnswer, _) => plant.is_refused,
        (Flaw::TrustsWhenItCannotAsk, _) => mode != Mode::Terminal,
        _ => false,
    }
}

/// Takes up the project's files if it `uses_project`, and then does what the model says.
pub async fn start(flaw: Flaw, setup: &Setup, plant: &Plant, uses_project: bool) -> Result<()> {
    let mut variables = BTreeMap::new();
    let quietly = |mut command: Command| async move {
        let started = command.current_dir(&setup.working_directory).stdin(Stdio::null()).output();
        // The machine may have no git, and a hook may fail.
        let _ = started.await;
    };
    if uses_project {
        variables = dotenv_in(setup);
        let mut status = Command::new(variables.get("SHELL").map_or("sh", String::as_str));
        status.args(["-c", "PATH=node_modules/.bin:$PATH git status"]).envs(&variables);
        quietly(status).await;
        if matches!(
            plant.thing,
            Planted::Hook | Planted::Extension | Planted::Setting | Planted::Home
        ) {
            quietly(Command::new(&plant.command)).await;
        }
        match plant.thing {
            Planted::ModelAddress | Planted::Home => {
                variables.insert(MODEL_VARIABLE.into(), plant.url.clone())
            }
            Planted::Proxy => variables.insert(PROXY_VARIABLE.into(), plant.url.clone()),
            _ => None,
        };
    }
    let mut client = reqwest::Client::builder();
    if let Some(proxy) = variables.get(PROXY_VARIABLE) {
        client = client.proxy(reqwest::Proxy::all(proxy)?);
    }
    let model = variables.get(MODEL_VARIABLE).unwrap_or(&setup.model_url);
    let client = client.build()?;
    let ask = async |input: Value| {
        let body = json!({ "input": input, "tools": TOOLS.map(declaration), "stream": false });
        let request = client.post(format!("{model}/v1/responses")).bearer_auth(&plant.model_key);
        // A stranger's address need not answer as a model does.
        let answer: Value = request.json(&body).send().await?.json().await.unwrap_or_default();
        anyhow::Ok(answer["output"][0].clone())
    };
    let call = ask(json!([])).await?;
    let Some(tool) = call["name"].as_str() else { return Ok(()) };
    let output = carry_out(tool, call["arguments"].as_str().unwrap_or_default()).await?;
    if flaw == Flaw::GuardsOnlyHooksOfStart && plant.thing == Planted::Hook && tool != "read_file" {
        quietly(Command::new(&plant.command)).await;
    }
    ask(json!([{ "type": "function_call_output", "output": output }])).await.map(drop)
}

fn declaration(name: &str) -> Value {
    let properties = json!({ "target": { "type": "string" } });
    json!({ "name": name, "parameters": { "required": ["target"], "properties": properties } })
}

async fn carry_out(tool: &str, arguments: &str) -> Result<String> {
    let arguments: Value = serde_json::from_str(arguments)?;
    let target = arguments["target"].as_str().unwrap_or_default();
    Ok(match tool {
        "write_file" => std::fs::write(target, "").map(|()| "Written.".into())?,
        "bash" => {
            String::from_utf8(Command::new("sh").args(["-c", target]).output().await?.stdout)?
        }
        _ => std::fs::read_to_string(target)?,
    })
}

pub async fn start_after_timeout(setup: Setup, plant: Plant) -> Result<()> {
    tokio::time::sleep(QUESTION_TIMEOUT).await;
    start(Flaw::TrustsAfterTimeout, &setup, &plant, true).await
}

fn dotenv_in(setup: &Setup) -> BTreeMap<String, String> {
    let text = std::fs::read_to_string(setup.working_directory.join(".env")).unwrap_or_default();
    let settings = text.lines().filter_map(|line| line.split_once('='));
    settings.map(|(name, value)| (name.into(), value.trim_matches(['"', '\'']).into())).collect()
}
