//! A set-up as the files in Claude Code's home.

use anyhow::Result;
use hostcheck_protocol::current::{ManagedPolicy, Server, Setup};
use serde_json::{Value, json};

use crate::hosts::driving::{
    ConfigFiles, by_name, headers_naming_variables, http_type, program_and_arguments, without_nulls,
};
use crate::sandbox::own_binary::text_of;

/// Local scope, since a helper in user scope runs in `~/.claude` whatever the working folder. Local
/// scope needs a trusted folder, so beside a project the user's own servers are in user scope.
pub fn write(setup: &Setup, trusts_project: bool) -> Result<ConfigFiles> {
    let mut files = ConfigFiles::default();
    let (own, project) =
        (by_name(&setup.servers, settings), by_name(&setup.project_servers, settings));
    let folder = text_of(&setup.working_directory)?;
    let config = if project.is_empty() {
        json!({ "projects": { folder: { "hasTrustDialogAccepted": true, "mcpServers": own } } })
    } else {
        let approved = Vec::from_iter(project.keys());
        let trust = json!({ folder: { "hasTrustDialogAccepted": true, "enabledMcpjsonServers": approved } });
        files.put(
            &setup.working_directory.join(".mcp.json"),
            without_nulls(json!({ "mcpServers": project })),
        )?;
        json!({ "mcpServers": own, "projects": trusts_project.then_some(trust) })
    };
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
    let (program, arguments) = program_and_arguments(server);
    json!({
        "type": http_type(server).unwrap_or("stdio"),
        "url": server.url,
        "command": program,
        "args": arguments,
        "env": Some(&server.variables).filter(|variables| !variables.is_empty()),
        "headers": Some(headers).filter(|headers| !headers.is_empty()),
        "headersHelper": server.helper_command,
    })
}
