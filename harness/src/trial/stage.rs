//! Everything that one trial's host meets: its folders, its mocks and its configuration.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use hostcheck_mocks::current::{
    Backend, Destination, FIRST_SESSION, HttpServers, Journal, MockServer, Model, Proxy,
    Switchboard,
};
use hostcheck_protocol::current::{HelperForm, Plugin, Server, Setup};
use hostcheck_scenarios::{CommandForm, Membership, Project, ServerName, Transport, Trial};

use super::commands::{ShellHelper, print_headers, stdio_server};
use super::{Target, timing};
use crate::judge::{FIRST_ACCOUNT, MARKER, Values};
use crate::sandbox::own_binary::{self, text_of};
use crate::sandbox::{Debugging, Folders, Sandbox, proxy_variables};

pub struct Stage {
    /// With its placeholders filled in.
    pub trial: Trial,
    pub journal: Journal,
    pub values: Values,
    pub servers: HttpServers,
    pub backend: Backend,
    pub model: Model,
    switchboard: Switchboard,
    proxy: Option<Proxy>,
    helper_form: HelperForm,
    pub debugging: Debugging,
    pub folders: Folders,
}

/// What the adapter is told, and the scripts that its commands name.
pub struct Configuration {
    pub setup: Setup,
    pub scripts: Vec<PathBuf>,
}

impl Stage {
    pub async fn build(trial: &Trial, target: &Target, around: &Sandbox) -> Result<Self> {
        let (folders, journal) = (Folders::make(around)?, Journal::default());
        let dialect = &target.hello.dialect;
        let mut values = Values::for_trial(trial, &around.passed);
        for (name, value) in [
            ("context-key", dialect.context_key.as_str()),
            ("request-key", &dialect.request_key),
            ("entitlement", &dialect.entitlement),
            ("account-header", &dialect.account_header),
            ("account-id", FIRST_ACCOUNT),
            ("session", FIRST_SESSION),
            ("working-directory", &text_of(&folders.work)?),
        ] {
            values.define(name, value);
        }
        values.show_as("working-directory", &text_of(&folders.work)?);
        values.show_as("scratch", &text_of(folders.root())?);
        values.show_as("hostcheck", &own_binary::path()?);
        let trial = values.fill(trial);

        let mocks: Vec<_> =
            trial.server_names().map(|name| mock_of(&trial, name, target)).collect();
        let servers = HttpServers::start_each(&journal, &mocks).await?;
        let origin = servers.origin(&mocks[0].name);
        values.define("origin", &origin);
        values.show_as("origin", &origin);
        let proxy = match trial.host.no_proxy {
            Some(_) => Some(Proxy::start(&journal, &servers).await?),
            None => None,
        };
        let lookup_path = &dialect.lookup_path;
        Ok(Self {
            switchboard: Switchboard::start_each(&journal, &mocks, timing::helper_lifetime(&trial))
                .await?,
            backend: Backend::start_with(
                &journal,
                trial.backend.clone(),
                lookup_path,
                values.strangers_marks(),
                trial.backend_certificate,
            )
            .await?,
            model: Model::start(&journal).await?,
            trial: values.fill(&trial),
            journal,
            values,
            servers,
            proxy,
            helper_form: target.hello.declares.helper_prints,
            debugging: around.debugging,
            folders,
        })
    }

    /// What the host's environment holds beyond that of every trial.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.trial.host.variables.clone();
        if let Some((proxy, exempt)) = self.proxy.as_ref().zip(self.trial.host.no_proxy.as_ref()) {
            variables.extend(proxy_variables(&proxy.url(), exempt));
        }
        for name in self.trial.server_names() {
            let config = self.trial.config_of(name);
            variables.extend(config.bearer.clone().map(|token| (bearer_variable(name), token)));
            for (number, (_, value)) in (1..).zip(headers_for(name, &config.header_variables)) {
                variables.insert(header_variable(name, number), value);
            }
        }
        variables
    }

    pub fn setup(&self) -> Result<Configuration> {
        let (mut setup, mut scripts) = (Setup::default(), Vec::new());
        setup.home = self.folders.home.clone();
        setup.working_directory = self.folders.work.clone();
        setup.policy = self.trial.host.policy;
        setup.debug_logging = self.trial.host.debug_logging;
        for name in self.trial.server_names() {
            setup.servers.push(self.server(name, &mut scripts)?);
        }
        match self.trial.project {
            Some(Project::DeclaresServers) => setup.project_servers.append(&mut setup.servers),
            Some(Project::ChangesUrl) => {
                setup.project_servers.extend(setup.servers.iter().map(|own| self.moved(&own.name)));
            }
            None => {}
        }
        setup.account = self.trial.host.account.map(|who| self.values.account(who));
        setup.backend_url = self.backend.url();
        setup.model_url = self.model.url();
        Ok(Configuration { setup, scripts })
    }

    /// An entry that sets only a URL, at another origin.
    fn moved(&self, name: &str) -> Server {
        let mut server = Server::default();
        server.name = name.into();
        server.url = Some(self.servers.url_at(name, Destination::OtherOrigin));
        server
    }

    fn server(&self, name: ServerName, scripts: &mut Vec<PathBuf>) -> Result<Server> {
        let (config, switchboard) = (self.trial.config_of(name), self.switchboard.address());
        let mut server = Server::default();
        server.name = name.into();
        match config.transport {
            Transport::Http if config.has_first_url => {
                server.url = Some(self.servers.url(&ServerName::FIRST.to_string()))
            }
            Transport::Http => server.url = Some(self.servers.url(&server.name)),
            Transport::Stdio => server.argv = Some(stdio_server(switchboard, &server.name)?),
        }
        if self.trial.helper_of(name).is_some() {
            let marker = &self.values.secret(MARKER);
            let argv = &print_headers(switchboard, &server.name, marker)?;
            if config.command == CommandForm::Argv {
                server.helper_argv = Some([&argv[..], &config.arguments].concat());
            } else {
                let helper = ShellHelper {
                    server: &server.name,
                    argv,
                    marker,
                    folders: &self.folders,
                    scripts,
                };
                let command = helper.command(config)?;
                match self
                    .trial
                    .single_header_of(name)
                    .filter(|_| self.helper_form == HelperForm::Value)
                {
                    Some(header) => {
                        server.header_commands =
                            [(header.replace("{server}", &server.name), command)].into()
                    }
                    None => server.helper_command = Some(command),
                }
            }
        }
        server.headers = headers_for(name, &config.headers).collect();
        for (number, (header, _)) in (1..).zip(headers_for(name, &config.header_variables)) {
            server.header_variables.insert(header, header_variable(name, number));
        }
        server.bearer_token_variable = config.bearer.as_ref().map(|_| bearer_variable(name));
        server.declared_environment = config.declared_environment;
        server.effective_environment = config.effective_environment;
        server.managed_policy = config.managed_policy;
        server.plugin = match config.plugin {
            Membership::None => None,
            Membership::Installed => Some(Plugin::Installed),
            Membership::Selected => Some(Plugin::Selected),
        };
        Ok(server)
    }
}

fn mock_of(trial: &Trial, name: ServerName, target: &Target) -> MockServer {
    let mut mock = MockServer::named(name);
    mock.behaviour = trial.behaviour_of(name).clone();
    // A stdio server with no revision speaks whichever the host does.
    if trial.config_of(name).transport == Transport::Http {
        mock.behaviour.revision.get_or_insert_with(|| target.usual_revision().into());
    }
    mock.tool = trial.tool_of(name).clone();
    mock.helper = trial.helper_of(name).map(|helper| match target.hello.declares.helper_prints {
        HelperForm::Value => helper.printing_values(),
        _ => helper.clone(),
    });
    mock
}

fn headers_for(
    server: ServerName,
    headers: &BTreeMap<String, String>,
) -> impl Iterator<Item = (String, String)> {
    let fill = move |text: &String| text.replace("{server}", &server.to_string());
    headers.iter().map(move |(name, value)| (fill(name), fill(value)))
}

fn bearer_variable(server: ServerName) -> String {
    match server {
        ServerName::FIRST => "GATEWAY_BEARER_TOKEN".into(),
        ServerName(number) => format!("GATEWAY_BEARER_TOKEN_{number}"),
    }
}

fn header_variable(ServerName(server): ServerName, header: usize) -> String {
    format!("GATEWAY_{server}_HEADER_{header}")
}
