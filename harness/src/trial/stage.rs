//! Everything that one trial's host meets: its mocks, and the entries of its configuration.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Result;
use hostcheck_mocks::current::{
    Destination, FIRST_SESSION, HttpServers, Journal, MockServer, PRE_REGISTERED_CLIENT, Proxy,
    Switchboard,
};
use hostcheck_protocol::current::{HelperForm, OauthClient, Plugin, Server};
use hostcheck_scenarios::{Check, CommandForm, Membership, ServerName, Transport, Trial};
use tokio::net::TcpSocket;
use url::Url;

use super::commands::{CRASH, ShellHelper, print_headers, stdio_server};
use super::{Target, timing};
use crate::judge::{FIRST_ACCOUNT, MARKER, Values};
use crate::platform::write_script;
use crate::sandbox::own_binary::{self, shell_line, text_of};
use crate::sandbox::{Folders, Sandbox, proxy_variables};

pub struct Stage {
    /// With its placeholders filled in.
    pub trial: Trial,
    pub journal: Journal,
    pub values: Values,
    pub servers: HttpServers,
    pub switchboard: Switchboard,
    /// Bound, so that no other mock takes it.
    closed_port: TcpSocket,
    proxy: Option<Proxy>,
    helper_form: HelperForm,
    /// How many servers the host has been given before this trial's.
    offset: usize,
}

impl Stage {
    pub async fn build(
        trial: &Trial,
        journal: Journal,
        offset: usize,
        target: &Target,
        folders: &Folders,
        sandbox: &Sandbox,
    ) -> Result<Self> {
        let dialect = &target.hello.dialect;
        let mut values = Values::for_trial(trial, &sandbox.passed);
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
        let mut trial = values.fill(trial);
        for check in &mut trial.reached {
            if let Check::InspectionShows(text) = check
                && let Ok(ServerName(number)) = text.clone().try_into()
            {
                *text = ServerName(offset + number).into();
            }
        }

        let mocks: Vec<_> = trial
            .server_names()
            .map(|name| mock_of(&trial, name, offset, &values, target))
            .collect();
        let servers = HttpServers::start_each(&journal, &mocks).await?;
        let origin = servers.origin(&mocks[0].name);
        values.define("origin", &origin);
        values.show_as("origin", &origin);
        let proxy = match trial.host.no_proxy {
            Some(_) => Some(Proxy::start(&journal, &servers).await?),
            None => None,
        };

        let closed_port = TcpSocket::new_v4()?;
        closed_port.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        Ok(Self {
            closed_port,
            switchboard: Switchboard::start_each(&journal, &mocks, timing::helper_lifetime(&trial))
                .await?,
            trial: values.fill(&trial),
            journal,
            values,
            servers,
            proxy,
            helper_form: target.hello.declares.helper_prints,
            offset,
        })
    }

    /// What the host calls it. The mocks and the checks know it by the trial's own name.
    pub fn hosts_name(&self, name: ServerName) -> ServerName {
        self.in_launch(self.trial.entry_name_of(name))
    }

    /// Unique among the servers of all trials in the launch.
    pub fn in_launch(&self, ServerName(number): ServerName) -> ServerName {
        ServerName(self.offset + number)
    }

    /// The words by which the host's output can speak of this trial: its servers' names and ports.
    pub fn telling_words(&self) -> Vec<String> {
        let mut words = Vec::new();
        for name in self.trial.server_names() {
            words.push(self.hosts_name(name).into());
            words.extend(
                self.servers.origin(&name.to_string()).rsplit(':').next().map(String::from),
            );
        }
        words
    }

    /// What the host's environment holds beyond that of every trial.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.trial.host.variables.clone();
        if let Some((proxy, exempt)) = self.proxy.as_ref().zip(self.trial.host.no_proxy.as_ref()) {
            variables.extend(proxy_variables(&proxy.url(), exempt));
        }
        for name in self.trial.server_names() {
            let config = self.trial.config_of(name);
            variables.extend(
                config.bearer.clone().map(|token| (bearer_variable(self.in_launch(name)), token)),
            );
            for (number, (_, value)) in (1..).zip(headers_for(name, &config.header_variables)) {
                variables.insert(header_variable(self.in_launch(name), number), value);
            }
        }
        variables
    }

    pub fn issuer_ports(&self) -> impl Iterator<Item = u16> {
        let issuers =
            self.trial.server_names().filter_map(|name| self.servers.issuer(&name.to_string()));
        issuers.filter_map(|issuer| url::Url::parse(&issuer).ok()?.port())
    }

    /// An entry that sets only a URL, at another origin.
    pub fn moved(&self, name: &str) -> Server {
        let mut server = Server::default();
        server.name = name.into();
        server.url = Some(self.servers.url_at(name, Destination::OtherOrigin));
        server
    }

    pub fn server(
        &self,
        name: ServerName,
        folders: &Folders,
        scripts: &mut Vec<PathBuf>,
    ) -> Result<Server> {
        let (config, switchboard) = (self.trial.config_of(name), self.switchboard.address());
        let mut server = Server::default();
        server.name = name.into();
        match config.transport {
            transport if config.has_first_url && transport.has_url() => {
                let mut url = Url::parse(&self.servers.url(&ServerName::FIRST.to_string()))?;
                if let Some(query) = &self.trial.behaviour_of(name).query {
                    url.set_query(Some(query));
                }
                server.url = Some(url.into());
            }
            Transport::ClosedPort => {
                server.url = Some(format!("http://{}/mcp", self.closed_port.local_addr()?))
            }
            Transport::CrashingProgram => {
                server.argv =
                    Some([stdio_server(switchboard, &server.name)?, vec![CRASH.into()]].concat())
            }
            Transport::Http => server.url = Some(self.servers.url(&server.name)),
            // A host may try a project's program with arguments of its own, such as `--version`.
            Transport::Stdio if self.trial.plant.is_some() => {
                let program = folders.root().join(format!("server-{name}"));
                write_script(&program, &shell_line(&stdio_server(switchboard, &server.name)?)?)?;
                server.argv = Some(vec![text_of(&program)?, "serve".into()]);
            }
            Transport::Stdio | Transport::ExitingProgram => {
                let mock = self.trial.mock_of(name).to_string();
                server.argv = Some(stdio_server(switchboard, &mock)?)
            }
            // By the mock's arguments the capture knows a launcher, such as `nice`, for this server's.
            Transport::MissingProgram => {
                let mut argv = stdio_server(switchboard, &server.name)?;
                argv[0] = text_of(&folders.root().join("missing"))?;
                server.argv = Some(argv);
            }
        }
        if self.trial.helper_of(name).is_some() {
            let marker = &self.values.secret(MARKER);
            let argv = &print_headers(switchboard, &server.name, marker)?;
            if config.command == CommandForm::Argv {
                server.helper_argv = Some([&argv[..], &config.arguments].concat());
            } else {
                let helper = ShellHelper { server: &server.name, argv, marker, folders, scripts };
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
            server.header_variables.insert(header, header_variable(self.in_launch(name), number));
        }
        server.bearer_token_variable =
            config.bearer.as_ref().map(|_| bearer_variable(self.in_launch(name)));
        server.variables = headers_for(name, &config.variables).collect();
        server.is_legacy_sse = self.trial.behaviour_of(name).legacy_sse.is_some();
        if let Some((url, password)) = server.url.as_mut().zip(config.url_password.as_ref()) {
            *url = url.replacen("://", &format!("://user:{password}@"), 1);
        }
        server.oauth_client = self.client_of(name);
        server.name = self.hosts_name(name).into();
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

    /// For the issuer that its server names as the entry is written.
    fn client_of(&self, name: ServerName) -> Option<OauthClient> {
        let oauth = self.trial.behaviour_of(name).oauth.as_ref();
        let oauth = oauth.filter(|oauth| oauth.has_configured_client())?;
        let (config, owner) = (self.trial.config_of(name), self.trial.issuer_owner(name));
        let (number, issuer) = self.servers.current_issuer(&owner.to_string())?;
        let issuers_own = self.values.issuer_secrets(owner)[number].client_secret.clone();
        Some(OauthClient {
            id: config.client_id.clone().unwrap_or(PRE_REGISTERED_CLIENT.into()),
            secret: config.client_secret.clone().unwrap_or(issuers_own),
            issuer,
            is_machine: oauth.is_for_machine(),
        })
    }
}

fn mock_of(
    trial: &Trial,
    name: ServerName,
    offset: usize,
    values: &Values,
    target: &Target,
) -> MockServer {
    let mut mock = MockServer::named(name);
    mock.title = Some(ServerName(offset + name.0).into());
    mock.behaviour = trial.behaviour_of(name).clone();
    // A stdio server with no revision speaks whichever the host does.
    if trial.config_of(name).transport.has_url() {
        mock.behaviour.revision.get_or_insert_with(|| target.usual_revision().into());
    }
    mock.issuer_secrets = values.issuer_secrets(name);
    mock.exits_at_call = trial.config_of(name).transport == Transport::ExitingProgram;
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
