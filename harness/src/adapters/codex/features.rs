//! Finds out what a Codex binary offers by asking it, and never from its version.

use std::path::Path;

use anyhow::{Context, Result};
use hostcheck_mocks::REVISIONS;
use hostcheck_protocol::{Capability, Dialect, Hello, HostIdentity, Profile, VERSION};
use tokio::process::Command;

use super::account::ISSUER_VARIABLE;
use crate::adapters::peer::output_of;
use crate::roles;

const STATELESS_FEATURE: &str = "mcp_2026_07_28";

pub async fn hello(binary: &Path) -> Result<Hello> {
    use Capability::*;
    let ask = async |words: &[&str]| output_of(Command::new(binary).args(words)).await;
    let [said, _] = ask(&["--version"]).await?;
    let version = said.trim().strip_prefix("codex-cli ").context("this is not Codex")?;
    let [features, _] = ask(&["features", "list"]).await?;
    let is_on = |line: &str| line.starts_with(STATELESS_FEATURE) && line.ends_with("true");
    let revisions = if features.lines().any(is_on) { &REVISIONS[..] } else { &REVISIONS[..2] };

    let mut capabilities = vec![
        Concurrent,
        Stdio,
        StaticHeaders,
        BearerToken,
        Oauth,
        Tls,
        EventStream,
        SessionDelete,
        DeclaredEnvironment,
        EffectiveEnvironment,
        WorkingDirectory,
        Disconnect,
        Restart,
        Inspect,
        Model,
        Entitlements,
        SelectedPlugin,
        CallerMeta,
        SwitchApiKey,
        SignOut,
        TokenRefresh,
    ];
    let mut notes = vec![
        "A connection is a thread of its app server, and deleting the thread disconnects.".into(),
        "A server with an environment in effect belongs to a plugin selected there.".into(),
    ];
    if roles::namespaces_work() {
        capabilities.push(ManagedPolicy);
    } else {
        notes.push("Managed policy needs a private /etc, which needs namespaces.".into());
    }
    let program = std::fs::read(binary).unwrap_or_default();
    if memchr::memmem::find(&program, ISSUER_VARIABLE.as_bytes()).is_some() {
        capabilities.extend([SwitchAccount, SwitchUser]);
    } else {
        notes.push("This binary cannot sign a user in without its maker's servers.".into());
    }
    Ok(Hello {
        protocol: VERSION,
        host: HostIdentity { name: "codex".into(), version: version.into() },
        profiles: [Profile::Core].into(),
        capabilities: capabilities.into_iter().collect(),
        revisions: revisions.iter().map(|&revision| revision.into()).collect(),
        dialect: Dialect::default(),
        notes,
    })
}
