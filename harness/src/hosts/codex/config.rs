//! A set-up as the files in Codex's home.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hostcheck_protocol::current::{ManagedPolicy, Plugin, Server, Setup};
use serde_json::{Map, Value, json};

use super::account::stored_credentials;
use crate::hosts::driving::{ConfigFiles, by_name, program_and_arguments, toml_of, without_nulls};
use crate::sandbox::own_binary::text_of;

pub const PLUGIN_ID: &str = "sample@test";
const INSTALLED_PLUGIN: &str = "plugins/cache/test/sample/local";
pub const SELECTED_PLUGIN: &str = "selected-plugin";
/// Above the helper's limit, so that it cannot hide a host that has none.
const STARTUP_LIMIT_S: u64 = 20;

/// Where a server is declared. Only a selected plugin follows the environment of its thread.
pub fn plugin_of(server: &Server) -> Option<Plugin> {
    server.effective_environment.map(|_| Plugin::Selected).or(server.plugin)
}

/// Gives the folder that must stand in for `/etc`, if one must.
pub fn write(
    setup: &Setup,
    trusts_project: bool,
    files: &mut ConfigFiles,
) -> Result<Option<PathBuf>> {
    let declared_in = |plugin| {
        by_name(setup.servers.iter().filter(|server| plugin_of(server) == plugin), settings)
    };
    let [installed, selected] = [Plugin::Installed, Plugin::Selected].map(Some).map(declared_in);
    let config = json!({
        "model": "mock",
        "model_provider": "mock",
        "approval_policy": "never",
        "sandbox_mode": "read-only",
        "chatgpt_base_url": setup.backend_url,
        "cli_auth_credentials_store": "file",
        "mcp_oauth_credentials_store": "file",
        "check_for_update_on_startup": false,
        // Unpacking and watching its own skills is much of a start, and no scenario uses one.
        "skills": { "bundled": { "enabled": false } },
        "analytics": { "enabled": false },
        "features": { "apps": false, "plugins": !installed.is_empty() || !selected.is_empty() },
        "model_providers": { "mock": {
            "name": "mock",
            "base_url": format!("{}/v1", setup.model_url),
            "wire_api": "responses",
            "request_max_retries": 0,
            "stream_max_retries": 0,
        } },
        "plugins": (!installed.is_empty()).then(|| json!({ PLUGIN_ID: { "enabled": true } })),
        "projects": trusts_project.then_some(json!({ text_of(&setup.working_directory)?: { "trust_level": "trusted" } })),
        "mcp_servers": declared_in(None),
    });
    if !setup.project_servers.is_empty() {
        let project = json!({ "mcp_servers": by_name(&setup.project_servers, settings) });
        files.put(&setup.working_directory.join(".codex/config.toml"), toml_of(project)?)?;
        files.put(&setup.working_directory.join(".git/HEAD"), "ref: refs/heads/main\n")?;
    }
    let home = &setup.home;
    files.put(&home.join("config.toml"), toml_of(config)?)?;
    for (folder, servers) in [(INSTALLED_PLUGIN, installed), (SELECTED_PLUGIN, selected)] {
        if !servers.is_empty() {
            let (root, servers) = (home.join(folder), json!({ "mcpServers": servers }));
            files.put(&root.join(".codex-plugin/plugin.json"), r#"{"name":"sample"}"#)?;
            files.put(&root.join(".mcp.json"), without_nulls(servers))?;
        }
    }
    if let Some(credentials) = setup.account.as_ref().and_then(stored_credentials) {
        files.put(&home.join("auth.json"), credentials)?;
    }
    write_etc(setup, files)
}

fn settings(server: &Server) -> Value {
    let (program, arguments) = program_and_arguments(server);
    json!({
        "url": server.url,
        "command": program,
        "args": arguments,
        "env": Some(&server.variables).filter(|variables| !variables.is_empty()),
        "http_headers_helper": server.helper_command,
        "http_headers": Some(&server.headers).filter(|headers| !headers.is_empty()),
        "env_http_headers": Some(&server.header_variables).filter(|headers| !headers.is_empty()),
        "bearer_token_env_var": server.bearer_token_variable,
        "oauth": server.oauth_client.as_ref().map(|client| json!({ "client_id": client.id, "client_secret": client.secret })),
        "environment_id": server.declared_environment,
        "startup_timeout_sec": STARTUP_LIMIT_S,
        "default_tools_approval_mode": "approve",
    })
}

/// The machine's own `/etc/codex` is never written, and is hidden where it exists.
fn write_etc(setup: &Setup, files: &mut ConfigFiles) -> Result<Option<PathBuf>> {
    let rules = setup.servers.iter().filter_map(|server| {
        // Policy lists what is allowed, so it denies a server by naming another address.
        let url = match server.managed_policy? {
            ManagedPolicy::Allows => server.url.as_deref()?,
            ManagedPolicy::Denies => "http://127.0.0.1:1/another",
        };
        Some((server.name.clone(), json!({ "identity": { "url": url } })))
    });
    let rules: Map<_, _> = rules.collect();
    if rules.is_empty()
        && !(Path::new("/etc/codex").exists() && crate::sandbox::own_binary::namespaces_work())
    {
        return Ok(None);
    }
    let etc = setup.home.join("etc");
    let policy = json!({ "mcp_servers": Some(rules).filter(|rules| !rules.is_empty()) });
    files.put(&etc.join("codex/requirements.toml"), toml_of(policy)?)?;
    for name in ["group", "hosts", "ld.so.cache", "nsswitch.conf", "passwd"] {
        // A machine that lacks one does without it.
        let _ = fs::copy(Path::new("/etc").join(name), etc.join(name));
    }
    Ok(Some(etc))
}
