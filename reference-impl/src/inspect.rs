//! Views of a host that are safe to show, since the types that they hold print no secret.

use serde::Serialize;
use serde_json::Value;

use crate::audit::AuditTrail;
use crate::helper::{Boundaries, HelperCommand, Status};
use crate::{Error, Host};

/// One server's settings.
#[derive(Debug, Serialize)]
pub struct ServerView<'a> {
    name: &'a str,
    transport: &'static str,
    enabled: bool,
    /// Without the rest of the URL, which may hold a key.
    origin: Option<String>,
    environment: &'a str,
    plugin: Option<&'a str>,
    header_names: Vec<&'a str>,
    bearer_token_env: Option<&'a str>,
    headers_helper: Option<&'a HelperCommand>,
}

impl Host {
    /// A server's settings, with its helper as `<redacted>`.
    pub fn describe<'a>(&'a self, name: &'a str) -> Result<ServerView<'a>, Error> {
        let (server, _) = self.server(name)?;
        Ok(ServerView {
            name,
            transport: if server.url.is_some() { "streamable_http" } else { "stdio" },
            enabled: self.check_enabled(name).is_ok(),
            origin: server.url.as_ref().map(|url| url.origin().ascii_serialization()),
            environment: self.config.environment_of(server),
            plugin: server.plugin.as_deref(),
            header_names: (server
                .headers
                .keys()
                .chain(server.header_env.iter().map(|(name, _)| name)))
            .map(http::HeaderName::as_str)
            .collect(),
            bearer_token_env: server.bearer_token_env.as_deref(),
            headers_helper: server.headers_helper.as_ref(),
        })
    }

    /// What last became of a server's helper in this host.
    pub fn status(&self, name: &str) -> Result<Status, Error> {
        Ok(self
            .declarations(name)?
            .map(|boundaries| boundaries.observability.status())
            .unwrap_or_default())
    }

    /// The five boundaries of a server's helper, if it has one.
    pub fn declarations(&self, name: &str) -> Result<Option<&Boundaries>, Error> {
        Ok(self.server(name)?.1.boundaries.as_ref())
    }

    /// The audit log's records, from every host that shares it.
    pub fn audit_trail(&self) -> Result<AuditTrail, Error> {
        self.audit_log
            .as_ref()
            .ok_or(Error::NotConfigured("`audit_log`"))?
            .read()
            .map_err(Error::Audit)
    }
}

/// Renders a view's JSON as indented lines, with control characters escaped.
pub fn as_text(view: &Value) -> String {
    let mut text = String::new();
    write_block(&mut text, view, "");
    text
}

fn write_block(text: &mut String, value: &Value, indent: &str) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                *text += &format!("{indent}{}:", key.escape_debug());
                if let Some(line) = one_line(field) {
                    *text += &format!(" {line}\n");
                } else {
                    text.push('\n');
                    write_block(text, field, &format!("{indent}  "));
                }
            }
        }
        Value::Array(items) if one_line(value).is_none() => {
            for (index, item) in items.iter().enumerate() {
                text.extend((index > 0).then_some('\n'));
                write_block(text, item, indent);
            }
        }
        _ => *text += &format!("{indent}{}\n", one_line(value).unwrap_or_default()),
    }
}

fn one_line(value: &Value) -> Option<String> {
    match value {
        Value::Object(_) => None,
        Value::Array(items) if !items.is_empty() => {
            Some(items.iter().map(one_line).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Value::Array(_) | Value::Null => Some("-".into()),
        Value::String(text) => Some(text.escape_debug().to_string()),
        other => Some(other.to_string()),
    }
}
