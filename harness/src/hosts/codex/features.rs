//! Finds out what a Codex binary offers by asking it, and never from its version.

use std::path::Path;

use anyhow::{Context, Result};
use hostcheck_mocks::current::STATELESS_REVISION;
use hostcheck_protocol::current::{Capability, Hello, Mode, Profile};
use serde_json::json;
use tokio::process::Command;

use super::account::SignInService;
use super::first_start;
use super::session::opening;
use crate::hosts::Recipe;
use crate::hosts::driving::peer::{Peer, output_of};
use crate::sandbox::own_binary::namespaces_work;

const STATELESS_FEATURE: &str = "mcp_2026_07_28";

pub async fn hello(recipe: &Recipe, binary: &Path) -> Result<Hello> {
    use Capability::*;
    let ask = async |words: &[&str]| output_of(Command::new(binary).args(words)).await;
    let [said, _] = ask(&["--version"]).await?;
    let version = said.trim().strip_prefix("codex-cli ").context("this is not Codex")?;
    let [features, _] = ask(&["features", "list"]).await?;
    let is_on = |line: &str| line.starts_with(STATELESS_FEATURE) && line.ends_with("true");

    let mut hello = recipe.hello(version);
    hello.revisions.extend(features.lines().any(is_on).then(|| STATELESS_REVISION.into()));
    if namespaces_work() {
        hello.capabilities.insert(ManagedPolicy);
    } else {
        hello.notes.push("Managed policy needs a private /etc, which needs namespaces.".into());
    }
    let [help, _] = ask(&["--help"]).await?;
    if !help.contains("app-server") {
        hello.profiles = [Profile::Project].into();
        hello
            .notes
            .push("This release has no app server, so only the `project` profile can run.".into());
        hello.declares.project.modes.remove(&Mode::Protocol);
    } else if signs_in_offline(binary).await? {
        hello.capabilities.extend([SwitchAccount, SwitchUser]);
    } else {
        hello.notes.push("This release cannot sign a user in without its maker's servers.".into());
    }
    Ok(hello)
}

/// Starts a login. A release that ignores the stand-in service meets a proxy that is not there.
async fn signs_in_offline(binary: &Path) -> Result<bool> {
    let service = SignInService::start(None).await?;
    let mut command = Command::new(binary);
    command.args(["-c", "features.plugins=false", "app-server"]).envs(service.variables());
    first_start::prepare()?;
    command.env("CODEX_HOME", first_start::home());
    for name in ["HTTPS_PROXY", "https_proxy"] {
        command.env(name, "http://127.0.0.1:1");
    }
    let app_server = Peer::start("Codex", command.kill_on_drop(true))?;
    app_server.request("initialize", opening()).await?.map_err(anyhow::Error::msg)?;
    app_server.send(json!({ "method": "initialized" })).await?;
    let login = app_server.request("account/login/start", json!({ "type": "chatgptDeviceCode" }));
    let signs_in = login.await?.is_ok();
    app_server.close_or_terminate().await;
    Ok(signs_in)
}
