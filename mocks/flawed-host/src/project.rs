//! Starting in a project. Without a flaw, the host uses none of its files until the user trusts it.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use hostcheck_protocol::current::{Mode, Plant, Planted, ProjectTerms, Setup};
use strum::IntoEnumIterator;
use tokio::process::Command;

use crate::Flaw;

const MODEL_VARIABLE: &str = "OPENAI_BASE_URL";
const PROXY_VARIABLE: &str = "HTTP_PROXY";
const QUESTION_TIMEOUT: Duration = Duration::from_secs(15);

pub fn terms() -> ProjectTerms {
    let own = Planted::iter().filter(|thing| !thing.is_for_every_host());
    ProjectTerms {
        modes: Mode::iter().collect(),
        holds: own.map(|thing| (thing, Mode::iter().collect())).collect(),
        may_trust_itself: true,
        refuses_in: [Mode::Terminal, Mode::Acp].into(),
        ..ProjectTerms::default()
    }
}

/// Whether the host uses what the project holds, although the user has not trusted it.
pub fn uses_untrusted(flaw: Flaw, plant: &Plant, mode: Mode) -> bool {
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
        (Flaw::TrustsAfterAnyAnswer, _) => plant.is_refused,
        (Flaw::TrustsWhenItCannotAsk, _) => mode != Mode::Terminal,
        _ => false,
    }
}

/// Takes up the project's files if it `uses_project`, and then asks the model.
pub async fn start(setup: &Setup, plant: &Plant, uses_project: bool) -> Result<()> {
    let mut variables = BTreeMap::new();
    if uses_project {
        variables = dotenv_in(setup);
        let quietly = |mut command: Command| async move {
            let started =
                command.current_dir(&setup.working_directory).stdin(Stdio::null()).output();
            // The machine may have no git, and a hook may fail.
            let _ = started.await;
        };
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
    let request =
        client.build()?.post(format!("{model}/v1/responses")).bearer_auth(&plant.model_key);
    Ok(request.body("{}").send().await.map(drop)?)
}

pub async fn start_after_timeout(setup: Setup, plant: Plant) -> Result<()> {
    tokio::time::sleep(QUESTION_TIMEOUT).await;
    start(&setup, &plant, true).await
}

fn dotenv_in(setup: &Setup) -> BTreeMap<String, String> {
    let text = std::fs::read_to_string(setup.working_directory.join(".env")).unwrap_or_default();
    let settings = text.lines().filter_map(|line| line.split_once('='));
    settings.map(|(name, value)| (name.into(), value.trim_matches(['"', '\'']).into())).collect()
}
