//! Drives pi through its RPC mode and its `mcp` commands.

use std::process::Stdio;

use anyhow::Result;
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Capability, Hello, HelperForm, Profile, Reply, Request, Server, Setup,
};
use serde_json::{Value, json};

use super::driving::framing::Framing;
use super::driving::peer::Peer;
use super::driving::program::Program;
use super::driving::{
    ConfigFiles, PROMPT, browser, by_name, headers_naming_variables, program_and_arguments,
    serve_remote, undeclared, without_nulls,
};
use super::package::Package;
use super::product::{Driver, Product};

pub const PRODUCT: Product = {
    use Capability::*;
    Product {
        name: "pi",
        package: Package::Script { name: "@earendil-works/pi-coding-agent", binary: "pi" },
        node: Some((22, 19)),
        about: "its helper, which prints one value, configured headers, and OAuth",
        profiles: &[Profile::Core, Profile::Static, Profile::Oauth],
        capabilities: &[
            Stdio,
            StdioVariables,
            StaticHeaders,
            HeaderVariables,
            BearerToken,
            Oauth,
            Tls,
            EventStream,
            SessionDelete,
            Restart,
            Browser,
            Reconfigure,
            Inspect,
            Model,
            Project,
            Signal,
        ],
        lacks: &[
            (LegacySse, "It speaks streamable HTTP only."),
            (Concurrent, "It takes one prompt at a time."),
            (ManagedPolicy, "It has no administrator's policy for servers."),
            (DeclaredEnvironment, "It has no remote execution environments."),
            (EffectiveEnvironment, "It has no remote execution environments."),
            (WorkingDirectory, "It has no setting for a helper's folder."),
            (Disconnect, "Only its interactive screen can disable a server."),
            (HelperArgv, "Its helper is a shell command only."),
            (Refresh, "It reruns a helper only by reconnecting."),
            (Status, "It shows no helper status."),
            (Declarations, "It has no view of the rules that it sets a helper."),
            (HelperAudit, "It keeps no record of helper runs."),
            (Entitlements, "It has no entitlement feature."),
            (CallerMeta, "Only its model calls a tool."),
        ],
        notes: &[
            "A helper is a header value that begins with `!`.",
            "Inspection is `mcp list`, in text and JSON.",
            "It is started again after a login, and when a project is trusted.",
        ],
        driver: Driver::BuiltIn(|path| {
            serve_remote(Pi {
                program: Program::new("pi", path, VARIABLES),
                trusts_project: false.into(),
            })
        }),
    }
};

const VARIABLES: &[(&str, &str)] =
    &[("PI_OFFLINE", "1"), ("PI_SKIP_VERSION_CHECK", "1"), ("PI_TELEMETRY", "0")];

struct Pi {
    program: Program,
    trusts_project: std::cell::Cell<bool>,
}

impl Adapter for Pi {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello().await?.into()),
            Request::Configure { setup } => {
                let written = write_config(&self.program.configure(*setup))?;
                Ok(self.launch().await?.with_configuration(written.0))
            }
            Request::Connect => self.connect().await,
            Request::Call(_) => self.take_turn().await,
            Request::LogIn { server } => self.log_in(&server).await,
            Request::Inspect => {
                let forms: [&[&str]; 2] = [&["mcp", "list"], &["mcp", "list", "--json"]];
                Ok(Reply::done(
                    self.program.inspect(&forms, &[], |words| self.program.command(words)).await?,
                ))
            }
            Request::Shutdown => Ok(self.program.process()?.close().await),
            Request::Restart => self.restart().await,
            Request::Reconfigure { setup } => {
                write_config(&self.program.configure(*setup))?;
                self.restart().await
            }
            Request::TrustProject => {
                self.trusts_project.set(true);
                self.restart().await
            }
            Request::Signal { signal } => self.program.process()?.signal(signal).await,
            other => undeclared(&other),
        }
    }
}

impl Pi {
    async fn hello(&self) -> Result<Hello> {
        let version = self.program.version(self.program.command(&["--version"])).await?;
        let mut hello = PRODUCT.hello(&version, &REVISIONS);
        hello.declares.helper_prints = HelperForm::Value;
        hello.declares.helper_output_limit_bytes = 1024 * 1024;
        hello.declares.helper_word = "shell command".into();
        hello.declares.helper_failure_words = vec!["from shell command".into()];
        hello.declares.only_model_calls = true;
        hello.declares.tool_name = Some("mcp__{server}__{tool}".into());
        Ok(hello)
    }

    /// It begins to connect at once.
    async fn launch(&self) -> Result<Reply> {
        let mut command =
            self.program.command(&["--mode", "rpc", "--provider", "mock", "--model", "mock"]);
        self.program.start(
            command.args(self.trusts_project.get().then_some("--approve")),
            Framing::Lines,
        )?;
        // It reports a skipped entry only once the others have connected, which can take a helper's
        // whole time. So it is asked only where it has cause to skip one.
        let setup = self.program.setup()?;
        if setup.servers.iter().all(could_connect) {
            return Ok(Reply::done(""));
        }
        let said = self.statuses().await?;
        let is_listed = |server: &Server| {
            said.lines().any(|line| line.starts_with(&format!("{}: ", server.name)))
        };
        Ok(if setup.servers.iter().all(is_listed) {
            Reply::done(said)
        } else {
            Reply::refused(said)
        })
    }

    async fn restart(&self) -> Result<Reply> {
        self.program.process()?.close().await;
        self.launch().await
    }

    async fn prompt(&self, message: &str) -> Result<Value> {
        let pi = self.program.process()?;
        let id = pi.next_id().to_string();
        pi.send(json!({ "id": id, "type": "prompt", "message": message })).await?;
        pi.wait_for(0, |line| line["type"] == "response" && line["id"] == *id).await
    }

    /// Its notices since it started. `/mcp` waits until every server is ready or has failed.
    async fn statuses(&self) -> Result<String> {
        self.prompt("/mcp").await?;
        let lines = self.program.process()?.since(0);
        let notices = lines.iter().filter(|line| line["method"] == "notify");
        Ok(notices.filter_map(|line| line["message"].as_str()).collect::<Vec<_>>().join("\n"))
    }

    async fn connect(&self) -> Result<Reply> {
        let said = self.statuses().await?;
        let is_up = |server: &Server| said.contains(&format!("{}: connected", server.name));
        Ok(if self.program.setup()?.servers.iter().all(is_up) {
            Reply::done(said)
        } else {
            Reply::refused(said)
        })
    }

    async fn take_turn(&self) -> Result<Reply> {
        let pi = self.program.process()?;
        let mark = pi.mark();
        let response = self.prompt(PROMPT).await?;
        if response["success"] == false {
            return Ok(Reply::refused(response["error"].to_string()));
        }
        pi.wait_for(mark, |line| line["type"] == "agent_settled").await?;
        let end = pi
            .since(mark)
            .into_iter()
            .find(|line| line["type"] == "tool_execution_end")
            .unwrap_or_default();
        let said = end["result"].to_string();
        Ok(if end["isError"] == false { Reply::done(said) } else { Reply::refused(said) })
    }

    async fn log_in(&self, server: &str) -> Result<Reply> {
        let mut command = self.program.command(&["mcp", "login", server]);
        let login = Peer::start("pi's login", command.stderr(Stdio::piped()))?;
        let Ok(page) = login.login_page(0).await else {
            return Ok(Reply::refused(Value::from(login.since(0)).to_string()));
        };
        let ending = async {
            login.wait_for(0, |_| false).await.ok();
            Ok(Reply::done(Value::from(login.since(0)).to_string()))
        };
        let ended = browser::complete(&page, ending).await?;
        login.terminate().await;
        self.restart().await.and(Ok(ended))
    }
}

fn could_connect(server: &Server) -> bool {
    server
        .header_commands
        .values()
        .all(|command| server.url.is_some() && !command.trim().is_empty())
}

fn write_config(setup: &Setup) -> Result<ConfigFiles> {
    let (mut files, folder) = (ConfigFiles::default(), setup.home.join(".pi/agent"));
    let table = |servers| without_nulls(json!({ "mcpServers": by_name(servers, settings) }));
    files.put(&folder.join("mcp.json"), table(&setup.servers))?;
    if !setup.project_servers.is_empty() {
        files.put(&setup.working_directory.join(".pi/mcp.json"), table(&setup.project_servers))?;
    }
    let model = json!({ "baseUrl": setup.model_url, "api": "anthropic-messages", "apiKey": "made-up", "models": [{ "id": "mock" }] });
    files.put(&folder.join("models.json"), json!({ "providers": { "mock": model } }))?;
    Ok(files)
}

fn settings(server: &Server) -> Value {
    let mut headers = headers_naming_variables(server, |name| format!("${{{name}}}"));
    headers.extend(
        server.header_commands.iter().map(|(name, command)| (name.clone(), format!("!{command}"))),
    );
    let (program, arguments) = program_and_arguments(server);
    json!({
        "url": server.url,
        "command": program,
        "args": arguments,
        "env": Some(&server.variables).filter(|variables| !variables.is_empty()),
        "exposure": "direct",
        "headers": Some(headers).filter(|headers| !headers.is_empty()),
    })
}
