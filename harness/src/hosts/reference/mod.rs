//! Drives the reference through its configuration file and its public library.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
use futures::future::join_all;
use hostcheck_mocks::current::PROMPT;
use hostcheck_protocol::current::{
    Account, Adapter, Call, Caller, Capability, Dialect, Hello, ManagedPolicy, OauthClient,
    Planted, Policy, Profile, Reply, Request, Server, Setup, ToolUse,
};
use hostcheck_reference::config::PROJECT_FILE;
use hostcheck_reference::entitlement::Identity;
use hostcheck_reference::inspect::as_text;
use hostcheck_reference::{Config, Host};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use crate::hosts::driving::second_copy::Copyable;
use crate::hosts::driving::{ConfigFiles, browser, by_name, toml_of, undeclared};
use crate::platform;

const CONFIG_FILE: &str = "config.toml";

pub struct Reference {
    policy: Policy,
    dialect: Dialect,
    setup: RefCell<Setup>,
    host: RefCell<Option<Rc<Host>>>,
}

impl Adapter for Reference {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match &request {
            Request::Hello { .. } => return Ok(self.hello().into()),
            Request::Configure { setup } => {
                self.setup.replace((**setup).clone());
                let written = self.write_config(setup, false)?;
                return Ok(self.launch().with_configuration(written.0));
            }
            Request::Reconfigure { setup } => {
                let host = self.host.take();
                join_all(host.iter().map(|host| host.disconnect())).await;
                self.setup.replace((**setup).clone());
                self.write_config(setup, false)?;
                return Ok(self.launch());
            }
            Request::Restart => {
                let host = self.host.take();
                join_all(host.iter().map(|host| host.disconnect())).await;
                return Ok(self.launch());
            }
            Request::TrustProject => {
                self.write_config(&self.setup.borrow(), true)?;
                return Ok(self.launch());
            }
            // The library sets no handler, so this process ends as any that embeds it would.
            Request::Signal { signal } => platform::send_signal(std::process::id(), *signal)?,
            _ => {}
        }
        let host = self.host.borrow().clone();
        let Some(host) = host else { return Ok(Reply::refused("the host is not running")) };
        Ok(match request {
            Request::Connect => {
                let results = join_all(host.servers().map(|name| host.connect(name))).await;
                let errors =
                    results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string()));
                Reply::from_errors(&errors.collect::<Vec<_>>())
            }
            Request::Call(Call { by: Caller::Model, .. }) => reply(host.ask(PROMPT).await),
            Request::Call(Call { server, tool, arguments, meta, .. }) => {
                let result = host.call(&server, &tool, arguments, meta.unwrap_or_default()).await;
                reply(result.map(|result| json!(result).to_string()))
            }
            Request::LogIn { server } => {
                let user = async |address: String| {
                    if let Some(browser) = std::env::var_os("BROWSER").filter(|_| cfg!(unix)) {
                        let opened =
                            tokio::process::Command::new(browser).arg(&address).status().await;
                        opened.map_err(|error| error.to_string())?;
                    }
                    browser::approve(&address).await.map_err(|error| error.to_string())
                };
                reply(host.log_in(&server, user).await.map(|()| ""))
            }
            Request::LogOut { server } => reply(host.log_out(&server).await.map(|()| "")),
            Request::Inspect => inspect(&host)?,
            Request::Refresh { server } => reply(host.refresh(&server).await.map(|()| "")),
            Request::SwitchAccount { account } => {
                host.accounts().switch(serde_json::from_value::<Identity>(identity(&account))?);
                Reply::done("")
            }
            Request::Disconnect | Request::Shutdown => {
                host.disconnect().await;
                Reply::done("")
            }
            Request::Signal { .. } => Reply::done(""),
            other => undeclared(&other)?,
        })
    }
}

impl Copyable for Reference {
    fn for_same_home(&self) -> Result<Self> {
        let (dialect, setup) = (self.dialect.clone(), self.setup.clone());
        Ok(Self { policy: self.policy, dialect, setup, host: RefCell::default() })
    }
}

impl Reference {
    pub fn new(policy: Policy, renamed: bool) -> Self {
        let other_names = Dialect {
            request_key: "example.test/needs".into(),
            context_key: "example.test/access".into(),
            entitlement: "lab_access".into(),
            lookup_path: "/v2/access".into(),
            account_header: "x-tenant".into(),
        };
        let dialect = if renamed { other_names } else { Dialect::default() };
        Self { policy, dialect, setup: RefCell::default(), host: RefCell::default() }
    }

    fn hello(&self) -> Hello {
        let policy = json!(self.policy);
        let mut hello = Hello::new("reference", env!("CARGO_PKG_VERSION"));
        hello.profiles = Profile::iter().filter(|&profile| profile != Profile::Consumer).collect();
        hello.capabilities = Capability::iter()
            .filter(|&capability| capability != Capability::Signal || platform::CAN_SIGNAL)
            .filter(|&capability| capability != Capability::Browser || cfg!(unix))
            .filter(|&capability| capability != Capability::Tls || platform::READS_CERTIFICATE_FILE)
            .collect();
        for (lacked, reason) in [
            (Capability::LegacySse, "It speaks streamable HTTP only."),
            (Capability::RemoveServer, "It has no command that changes its configuration."),
        ] {
            hello.capabilities.remove(&lacked);
            hello.declares.lacks.insert(lacked, reason.into());
        }
        for thing in [
            Planted::Hook,
            Planted::Extension,
            Planted::Setting,
            Planted::ModelAddress,
            Planted::Proxy,
            Planted::Home,
        ] {
            hello
                .declares
                .project
                .lacks
                .insert(thing, "Its project file holds only servers.".into());
        }
        let only_of_servers = |tool| (tool, "Its model has only the tools of its servers.".into());
        hello.declares.project.lacks_tools =
            [ToolUse::Edit, ToolUse::Command].map(only_of_servers).into();
        hello.revisions = hostcheck_mocks::current::REVISIONS.map(Into::into).into();

        hello.dialect = self.dialect.clone();
        hello.notes = vec![format!("Its helper policy is {policy}, unless a scenario sets one.")];
        hello
    }

    fn write_config(&self, setup: &Setup, trusts_project: bool) -> Result<ConfigFiles> {
        let mut files = ConfigFiles::default();
        let named = |keep: fn(&Server) -> bool| {
            setup.servers.iter().filter(move |server| keep(server)).map(|server| &server.name)
        };
        let disabled: Vec<_> = named(|s| s.managed_policy == Some(ManagedPolicy::Denies)).collect();
        let managed = json!({ "format": 1, "disabled_servers": disabled });
        files.put(&setup.home.join("managed.toml"), toml_of(managed)?)?;

        if !setup.project_servers.is_empty() {
            let project =
                json!({ "format": 1, "servers": by_name(&setup.project_servers, settings) });
            files.put(&setup.working_directory.join(PROJECT_FILE), toml_of(project)?)?;
        }
        let config = json!({
            "format": 1,
            "policy": setup.policy.unwrap_or(self.policy),
            "working_directory": setup.working_directory,
            "audit_log": "audit.jsonl",
            "token_store": "tokens",
            "managed_policy": "managed.toml",
            "environment": setup.servers.iter().find_map(|server| server.effective_environment),
            "environments": { "remote": { "launcher": ["env"] } },
            "plugins": { "installed": "installed", "selected": "selected" },
            "trusted_projects": trusts_project.then_some([&setup.working_directory]),
            "servers": by_name(&setup.servers, settings),
            "account": setup.account.as_ref().map(identity),
            "entitlements": { "backend_url": setup.backend_url, "dialect": self.dialect },
            "model": { "url": format!("{}/v1/responses", setup.model_url), "name": "mock" },
        });
        files.put(&setup.home.join(CONFIG_FILE), toml_of(config)?)?;
        std::env::set_current_dir(&setup.home)?;
        Ok(files)
    }

    fn launch(&self) -> Reply {
        let config =
            Config::load(&self.setup.borrow().home.join(CONFIG_FILE)).map_err(anyhow::Error::from);
        let host = config.and_then(|config| Ok(Host::new(config)?));
        reply(host.map(|host| self.host.replace(Some(Rc::new(host)))).map(|_| ""))
    }
}

fn reply(result: Result<impl Into<String>, impl ToString>) -> Reply {
    result.map_or_else(|error| Reply::refused(error.to_string()), Reply::done)
}

fn settings(server: &Server) -> Value {
    let client = |OauthClient { id, secret, issuer, is_machine }: &OauthClient| json!({ "client_id": id, "client_secret": secret, "issuer": issuer, "machine": is_machine });
    let helper =
        server.helper_command.as_ref().map_or(json!(server.helper_argv), |line| json!(line));

    json!({
        "url": server.url,
        "command": server.argv,
        "env": server.variables,
        "headers_helper": helper,
        "headers": server.headers,
        "header_env": server.header_variables,
        "bearer_token_env": server.bearer_token_variable,
        "environment": server.declared_environment,
        "plugin": server.plugin,
        "oauth": server.oauth_client.as_ref().map(client),
    })
}

fn identity(account: &Account) -> Value {
    match account {
        Account::ApiKey { .. } => json!({ "kind": "api_key" }),
        other => json!(other),
    }
}

/// The views that the `hostcheck-reference` command prints, in both of its forms.
fn inspect(host: &Host) -> Result<Reply> {
    let (mut views, mut status, mut declarations) = (Vec::new(), Vec::new(), None);
    for name in host.servers() {
        views.extend([json!(host.describe(name)?), json!(host.declarations(name)?)]);
        status.push(host.status(name)?);
        declarations = declarations.or(host.declarations(name)?);
    }
    let trail = json!(host.audit_trail()?);
    let records = trail["records"].as_array().context("the trail has no records")?;
    let of_kind = |kind: &str| {
        let flat = |record: &Value| {
            let mut event = record["event"].clone();
            event["at"] = record["at"].clone();
            event
        };
        records.iter().map(flat).filter(|event| event["kind"] == kind).collect::<Value>()
    };
    let shown = json!({
        "status": status,
        "declarations": declarations,
        "helper_audit": of_kind("helper_run"),
        "entitlement_audit": of_kind("context"),
    });
    views.extend([json!(status), trail]);
    let text: String = views.iter().map(|view| format!("{}{view}\n", as_text(view))).collect();
    Ok(Reply::done(text).with_shown(serde_json::from_value(shown)?))
}
