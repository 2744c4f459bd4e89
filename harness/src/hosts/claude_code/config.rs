//! A set-up as the files in Claude Code's home.

use anyhow::Result;
use hostcheck_protocol::current::{ManagedPolicy, Server, Setup};
use serde_json::{Map, Value, json};

use crate::hosts::driving::{ConfigFiles, headers_naming_variables, without_nulls};
use crate::sandbox::own_binary::text_of;

/// Local scope, since a helper in user scope runs in `~/.claude` whatever the working folder.
pub fn write(setup: &Setup) -> Result<ConfigFiles> {
    let mut files = ConfigFiles::default();
    let servers = setup.servers.iter().map(|server| (server.name.clone(), settings(server)));
    let folder =
        json!({ "hasTrustDialogAccepted": true, "mcpServers": servers.collect::<Map<_, _>>() });
    let config = json!({ "projects": { text_of(&setup.working_directory)?: folder } });
    files.put(&setup.home.join(".claude.json"), without_nulls(config))?;

    let denied = (setup.servers.iter())
        .filter(|server| server.managed_policy == Some(ManagedPolicy::Denies))
        .map(|server| json!({ "serverName": server.name }));
    let allowed = setup.servers.iter().map(|server| format!("mcp__{}", server.name));
    let settings = json!({
        "deniedMcpServers": denied.collect::<Value>(),
        "permissions": { "allow": allowed.collect::<Value>() },
    });
    files.put(&setup.home.join(".claude/settings.json"), settings)?;
    Ok(files)
}

fn settings(server: &Server) -> Value {
    let headers = headers_naming_variables(server, |name| format!("${{{name}}}"));
    let (program, arguments) = server.argv.as_deref().and_then(<[_]>::split_first).unzip();
    json!({
        "type": if server.url.is_some() { "http" } else { "stdio" },
        "url": server.url,
        "command": program,
        "args": arguments,
        "headers": Some(headers).filter(|headers| !headers.is_empty()),
        "headersHelper": server.helper_command,
    })
}
