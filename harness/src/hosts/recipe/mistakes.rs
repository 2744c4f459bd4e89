//! What can be wrong with a recipe whose keys are all known.

use hostcheck_protocol::current::Capability;
use hostcheck_scenarios::{names_in, nearest, substitute};
use serde_json::{Value, json};

use super::file::{Recipe, Words};
use super::query::{filter, query};
use super::steps::{Session, Transport};
use crate::hosts::package::is_plain_name;

const EVERYWHERE: &[&str] = &[
    "home",
    "work",
    "model",
    "program",
    "recipe",
    "shared",
    "port",
    "callback-port",
    "absent",
    "model-key",
    "model-key-end",
];
const OF_SERVER: &[&str] = &[
    "server",
    "url",
    "transport",
    "headers",
    "header-variables",
    "helper",
    "client-id",
    "client-secret",
    "issuer",
];
const OF_STDIO_SERVER: &[&str] = &["server", "command", "args", "argv", "env", "headers", "helper"];
const OF_FILES: &[&str] = &["servers", "server-list"];
const OF_LISTS: &[&str] = &["server", "denied-server"];
const OF_PROJECT: &[&str] = &[
    "project-servers",
    "project-server-list",
    "project-server-names",
    "planted-command",
    "planted-url",
];
const OF_STEPS: &[&str] = &["id", "prompt", "server", "callback", "acp-servers"];
const OF_CALL: &[&str] = &["tool", "arguments"];
const EXTRAS: [Capability; 9] = {
    use Capability::*;
    [
        Tls,
        EventStream,
        SessionDelete,
        Browser,
        Concurrent,
        Signal,
        LegacySse,
        Reconfigure,
        SecondCopy,
    ]
};

/// The text to blame, and what is wrong with it.
type Mistake = (String, String);

impl Recipe {
    pub(super) fn mistake(&self) -> Option<Mistake> {
        if self.copies_per_core.is_some_and(|copies| copies.is_nan() || copies <= 0.0) {
            return Some((
                "copies-per-core".into(),
                "`copies-per-core` must be more than 0".into(),
            ));
        }
        let in_package = self.package.as_ref().and_then(|package| package.mistake(&self.name));
        in_package.or_else(|| match (&self.adapter, self.driver) {
            (Some(_), _) => self.mistake_with_script(),
            (None, Some(_)) => None,
            (None, None) => self
                .broken_rule()
                .or_else(|| self.bad_path())
                .or_else(|| self.sessions().find_map(Session::mistake))
                .or_else(|| self.unknown_placeholder()),
        })
    }

    fn mistake_with_script(&self) -> Option<Mistake> {
        if let Some(file) = self.script_files().into_iter().find(|file| !is_plain_name(file)) {
            return Some((file.clone(), "a script must be a file beside the recipe".into()));
        }
        let is_library = self.package.as_ref().is_some_and(|package| package.binary.is_none());
        let has_more = self.driver.is_some()
            || self.sessions().next().is_some()
            || self.all_commands().next().is_some()
            || !(self.files.is_empty() && self.variables.is_empty() && self.can.is_empty());
        first_broken(&[
            (self.adapter == Some(Vec::new()), "adapter", "`adapter` needs a script"),
            (!is_library, "adapter", "`adapter` needs a `[package]` that has no `binary`"),
            (
                has_more,
                "adapter",
                "a script does all by itself, so `adapter` goes with no `can`, `commands`, `session`, `files`, `variables` or `driver`",
            ),
        ])
    }

    fn broken_rule(&self) -> Option<Mistake> {
        let commands = &self.commands;
        let ways = [commands.acp.is_some(), self.session.is_some(), commands.connect.is_some()];
        let has_servers = self.uses("servers") || self.uses("server-list");
        let has_tool_name = self.tool_name.is_some() || !self.model_calls.is_empty();
        let lacks =
            |text: &Option<String>, word| text.as_ref().is_some_and(|text| !text.contains(word));
        let package = self.package.as_ref();
        first_broken(&[
            (
                ways.iter().filter(|way| **way).count() != 1
                    || commands.connect.is_some() != commands.call.is_some(),
                "commands",
                "give either the command `acp`, or both `connect` and `call`, or a `[session]`",
            ),
            (
                self.all_commands().any(|(_, words)| words.is_empty()),
                "[]",
                "a command needs a program",
            ),
            (
                has_servers && self.server.is_none(),
                "{server",
                "`{servers}` needs a `[server]` table, which says how one is written",
            ),
            (
                !has_servers && self.server.is_some(),
                "server",
                "`[server]` is never used: put \"{servers}\" or \"{server-list}\" in a file",
            ),
            (
                !self.is_acp() && !self.uses("url"),
                "commands",
                "nothing gives the host a server's `{url}`",
            ),
            (
                !self.takes_headers()
                    && !self.logs_in()
                    && !self.takes_helper()
                    && self.project.is_none(),
                "commands",
                "there is nothing to test: use `{headers}` or `{helper}`, or give the command `log-in` or a `[project]`",
            ),
            (
                self.can.iter().any(|capability| !EXTRAS.contains(capability)),
                "can",
                "`can` takes `tls`, `event-stream`, `session-delete`, `browser`, `concurrent`, `signal`, `legacy-sse`, `reconfigure` and `second-copy`. The others follow from the recipe",
            ),
            (
                lacks(&self.variable_form, "NAME"),
                "variable-form",
                "`variable-form` must hold the word NAME",
            ),
            (
                lacks(&self.helper_form, "COMMAND"),
                "helper-form",
                "`helper-form` must hold the word COMMAND",
            ),
            (lacks(&self.tool_name, "{tool}"), "tool-name", "`tool-name` must hold `{tool}`"),
            (
                self.only_model_calls() && !has_tool_name,
                if self.session.is_some() { "session" } else { "commands" },
                "the model makes this host's calls, so give `tool-name` or `model-calls`",
            ),
            (
                self.session.as_ref().is_some_and(|session| {
                    !self.is_acp() && session.call.is_empty() && session.turn.is_empty()
                }),
                "session",
                "`[session]` needs the steps of `call` or of `turn`",
            ),
            (
                self.login_session
                    .as_ref()
                    .is_some_and(|session| session.log_in.is_empty() || commands.log_in.is_some()),
                "login-session",
                "`[login-session]` needs the steps of `log-in`, and takes the place of that command",
            ),
            (
                package.is_some_and(|package| package.binary.is_none()),
                "package",
                "`[package]` needs the `binary` that `{program}` stands for",
            ),
        ])
    }

    fn bad_path(&self) -> Option<Mistake> {
        let is_sound = |path: &str, content: &Value| {
            (path.starts_with("{home}/") || path.starts_with("{work}/"))
                && !path.contains("..")
                && (content.is_string()
                    || (content.is_object()
                        && (path.ends_with(".json") || path.ends_with(".toml"))))
        };
        let mut all = self
            .project
            .iter()
            .flat_map(|project| project.all_files())
            .chain([&self.files])
            .flatten();
        let (path, _) = all.find(|(path, content)| !is_sound(path, content))?;
        let cause = "a file's path begins with `{home}/` or `{work}/`, has no `..`, and ends in `.json` or `.toml` unless its content is a text";
        Some((path.clone(), cause.into()))
    }

    fn unknown_placeholder(&self) -> Option<Mistake> {
        for (part, texts, own) in self.parts() {
            let known = [EVERYWHERE, &own].concat();
            let names = names_in(&texts.to_string());
            if let Some(name) = names.into_iter().find(|name| !known.contains(&name.as_str())) {
                let (hint, known) = (nearest(&name, &known), known.join(", "));
                let cause =
                    format!("`{part}` cannot hold `{{{name}}}`{hint}\nIt can hold: {known}.");
                return Some((format!("{{{name}}}"), cause));
            }
        }
        let names = names_in(&json!(self.model_calls).to_string());
        let name =
            names.iter().find(|name| *name != "server" && !OF_CALL.contains(&name.as_str()))?;
        Some((
            format!("{{{name}}}"),
            "`model-calls` can hold only `{server}`, `{tool}` and `{arguments}`".into(),
        ))
    }

    /// Each part that may hold placeholders, with those that are its own.
    fn parts(&self) -> Vec<(&'static str, Value, Vec<&str>)> {
        let project = self.project.as_ref();
        let project = project.map(|project| {
            json!([
                Vec::from_iter(project.all_files()),
                project.trusted_arguments,
                project.trusting_variables
            ])
        });
        let mut parts = vec![
            ("variables", json!([self.variables, self.debug_variables]), Vec::new()),
            ("store", json!(self.store), Vec::new()),
            (
                "server",
                json!([self.server, self.sse_server, self.server_at_login, self.machine_server]),
                OF_SERVER.into(),
            ),
            ("stdio-server", json!(self.stdio_server), OF_STDIO_SERVER.into()),
            ("files", json!(self.files), [OF_FILES, OF_LISTS].concat()),
            ("files", without_lists(json!(self.files)), OF_FILES.into()),
            ("project", json!(project), [OF_FILES, OF_LISTS, OF_PROJECT].concat()),
        ];
        for (name, words) in self.all_commands() {
            let own = match name {
                "version" | "acp" | "command" => Vec::new(),
                "call" => [OF_SERVER, OF_CALL, &["prompt"]].concat(),
                _ => [OF_SERVER, &["prompt"]].concat(),
            };
            parts.push((name, json!(words), own));
        }
        for session in self.sessions() {
            let steps = session.operations().into_iter().flat_map(|(_, steps)| steps);
            let mut kept =
                Vec::from_iter(steps.flat_map(|step| step.keep.keys()).map(String::as_str));
            kept.extend((session.transport == Transport::Acp).then_some("session"));
            for (name, steps) in session.operations() {
                let own = [OF_STEPS, OF_SERVER, &kept, if name == "call" { OF_CALL } else { &[] }]
                    .concat();
                let texts = steps.iter().map(|step| {
                    json!([step.actions(), Vec::from_iter(step.filters().chain(step.queries()))])
                });
                parts.push((name, texts.collect(), own));
            }
        }
        parts
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        let modes = self.project.iter().flat_map(|project| project.modes.values());
        self.session.iter().chain(&self.login_session).chain(modes)
    }

    fn all_commands(&self) -> impl Iterator<Item = (&'static str, &Words)> {
        let commands = &self.commands;
        let all = [
            ("version", commands.version.as_slice()),
            ("prepare", &commands.prepare),
            ("acp", commands.acp.as_slice()),
            ("connect", commands.connect.as_slice()),
            ("call", commands.call.as_slice()),
            ("log-in", commands.log_in.as_slice()),
            ("log-out", commands.log_out.as_slice()),
            ("remove", commands.remove.as_slice()),
            ("inspect", &commands.inspect),
        ];
        let all = all
            .into_iter()
            .flat_map(|(name, commands)| commands.iter().map(move |words| (name, words)));
        let of_session = self.session.iter().map(|session| ("command", &session.command));
        let modes = self.project.iter().flat_map(|project| project.modes.values());
        let trusting = self.project.iter().flat_map(|project| &project.trusting_commands);
        all.chain(of_session)
            .chain(trusting.map(|words| ("trusting-commands", words)))
            .chain(modes.map(|mode| ("project", &mode.command)))
            .chain(self.login_session.iter().map(|session| ("log-in", &session.command)))
    }

    pub fn uses(&self, placeholder: &str) -> bool {
        let written = format!("{{{placeholder}}}");
        self.parts().iter().any(|(_, texts, _)| texts.to_string().contains(&written))
    }
}

impl Session {
    fn mistake(&self) -> Option<Mistake> {
        let steps = Vec::from_iter(self.operations().into_iter().flat_map(|(_, steps)| steps));
        for (operation, steps) in self.operations() {
            if let Some(number) = steps.iter().position(|step| step.actions().len() != 1) {
                let cause = "needs just one of `request`, `send`, `type`, `wait-for`, `collect` and `browse`";
                return Some((
                    format!(".{operation}"),
                    format!("step {} of `{operation}` {cause}", number + 1),
                ));
            }
        }
        let is_route = |request: &str| {
            request
                .split_once(" /")
                .is_some_and(|(method, _)| method.parse::<reqwest::Method>().is_ok())
        };
        let mut requests = steps.iter().filter_map(|step| step.request.as_ref());
        if let Some(request) =
            requests.find(|request| self.transport == Transport::Http && !is_route(request))
        {
            return Some((
                request.clone(),
                "over HTTP a request is a method and a path, such as `GET /status`".into(),
            ));
        }
        if self.asks.is_none() && self.once_trusted.iter().any(|step| step.type_in.is_some()) {
            let cause =
                "a mode that types needs `asks`, so that no key answers the question of trust";
            return Some(("once-trusted".into(), cause.into()));
        }
        let filled = |text: &str| substitute(text, |_| Some("0".into()));
        for text in steps
            .iter()
            .flat_map(|step| step.filters())
            .chain(&self.answer)
            .chain(&self.withhold)
            .chain(&self.stuck_at)
            .chain(&self.asks)
            .chain(&self.allows)
        {
            if let Err(error) = filter(&filled(text)) {
                return Some((text.clone(), error.to_string()));
            }
        }
        let of_log = self.error_log.iter().map(|log| &log.error);
        let mut queries =
            steps.iter().flat_map(|step| step.queries()).chain(&self.error).chain(of_log);
        queries.find_map(|text| Some((text.clone(), query(&filled(text)).err()?.to_string())))
    }
}

fn without_lists(template: Value) -> Value {
    match template {
        Value::Array(_) => Value::Null,
        Value::Object(fields) => {
            fields.into_iter().map(|(key, field)| (key, without_lists(field))).collect()
        }
        other => other,
    }
}

fn first_broken(rules: &[(bool, &str, &str)]) -> Option<Mistake> {
    let (_, culprit, cause) = rules.iter().find(|(is_broken, ..)| *is_broken)?;
    Some(((*culprit).into(), (*cause).into()))
}
