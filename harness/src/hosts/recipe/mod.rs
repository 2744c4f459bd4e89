//! Drives a host as its recipe says.

mod file;
mod filling;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use hostcheck_protocol::current::{Adapter, Call, Outcome, Profile, Reply, Request, Server, Setup};
use hostcheck_reports::clip_middle;
use serde_json::{Map, json};
use tokio::process::Command;

pub use self::file::Recipe;
use self::filling::Filling;
use super::driving::acp::AcpSession;
use super::driving::peer::{Peer, inspection};
use super::driving::program::{shared_folder, version_printed_by};
use super::driving::{
    ConfigFiles, PROMPT, browser, headers_naming_variables, http_type, program_and_arguments,
    serve_remote, stdout, toml_of, undeclared, without_nulls,
};
use super::package::Package;
use super::product::{Driver, Product};

const TITLE: &str = "the recipe's command";
/// It fits a line of the protocol even if JSON escapes every byte.
const MAX_REPLY_BYTES: usize = 40_000;

pub const QWEN: Product = built_in(
    "qwen",
    Package::Script { name: "@qwen-code/qwen-code", binary: "qwen" },
    Some((20, 0)),
    include_str!("qwen.toml"),
);
pub const CLINE: Product = built_in(
    "cline",
    Package::Native { name: "cline", binary: "cline" },
    None,
    include_str!("cline.toml"),
);

const fn built_in(
    name: &'static str,
    package: Package,
    node: Option<(u32, u32)>,
    text: &'static str,
) -> Product {
    Product {
        name,
        package,
        node,
        about: "configured headers",
        profiles: &[Profile::Static],
        capabilities: &[],
        lacks: &[],
        notes: &[],
        driver: Driver::Recipe(text),
    }
}

/// `folder` is the recipe's own, and `program` stands for `{program}`.
pub fn serve(
    recipe: Recipe,
    folder: PathBuf,
    program: Option<PathBuf>,
) -> LocalBoxFuture<'static, Result<()>> {
    let program = program.unwrap_or(recipe.name.clone().into());
    let (setup, agent, session) = Default::default();
    serve_remote(RecipeHost { recipe, folder, program, setup, agent, session })
}

struct RecipeHost {
    recipe: Recipe,
    folder: PathBuf,
    program: PathBuf,
    setup: RefCell<Rc<Setup>>,
    agent: RefCell<Option<Rc<Peer>>>,
    session: AcpSession,
}

impl Adapter for RecipeHost {
    async fn handle(&self, request: Request) -> Result<Reply> {
        let mut reply = self.perform(request).await?;
        if reply.text.len() > MAX_REPLY_BYTES {
            // It is searched there too, and at any length.
            stdout::pass_on(&reply.text);
            reply.text = clip_middle(&reply.text, MAX_REPLY_BYTES);
        }
        Ok(reply)
    }
}

impl RecipeHost {
    async fn perform(&self, request: Request) -> Result<Reply> {
        let commands = &self.recipe.commands;
        match request {
            Request::Hello { .. } => Ok(self.recipe.hello(&self.version().await?).into()),
            Request::Configure { setup } | Request::Reconfigure { setup } => {
                self.configure(*setup).await
            }
            Request::Connect => match &commands.acp {
                Some(words) => self.start_agent(words).await,
                None => self.run_each(commands.connect.as_slice()).await,
            },
            Request::Call(call) => self.call(call).await,
            Request::LogIn { server } => self.log_in(&server).await,
            Request::Inspect => Ok(Reply::done(inspection(self.each_of(&commands.inspect)).await?)),
            Request::Shutdown | Request::Restart => Ok(self.end_agent().await),
            other => undeclared(&other),
        }
    }

    fn setup(&self) -> Rc<Setup> {
        self.setup.borrow().clone()
    }

    async fn version(&self) -> Result<String> {
        let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
        let mut setup = Setup::default();
        (setup.home, setup.working_directory) = (home.clone(), home);
        self.setup.replace(Rc::new(setup));
        match &self.recipe.commands.version {
            Some(words) => {
                version_printed_by(self.command(words, &self.filling()), &self.recipe.name).await
            }
            None => Ok("(no version)".into()),
        }
    }

    async fn configure(&self, setup: Setup) -> Result<Reply> {
        self.end_agent().await;
        self.setup.replace(Rc::new(setup));
        let mut servers = Map::new();
        for server in &self.setup().servers {
            let template =
                if server.url.is_some() { &self.recipe.server } else { &self.recipe.stdio_server };
            servers.insert(server.name.clone(), self.filling_for(server).value(&json!(template)));
        }
        let (filling, mut files) =
            (self.filling().with([("servers", servers.into())]), ConfigFiles::default());
        for (path, content) in &self.recipe.files {
            let content = without_nulls(filling.value(&json!(content)));
            let text =
                if path.ends_with(".toml") { toml_of(content)? } else { content.to_string() };
            files.put(Path::new(&filling.text(path)), text)?;
        }
        let mut prepared = self.run_each(&self.recipe.commands.prepare).await?;
        prepared.store = self.recipe.store.iter().map(|path| filling.text(path).into()).collect();
        // A command that is given the servers writes them to files which the recipe does not name.
        let knows_files =
            !self.recipe.commands.prepare.iter().any(|words| is_for_one_server(words));
        Ok(if knows_files { prepared.with_configuration(files.0) } else { prepared })
    }

    /// Some agents connect only at the first prompt.
    async fn start_agent(&self, words: &[String]) -> Result<Reply> {
        self.end_agent().await;
        let (setup, agent) =
            (self.setup(), Rc::new(Peer::start(TITLE, &mut self.command(words, &self.filling()))?));
        self.agent.replace(Some(agent.clone()));
        let servers = setup.servers.iter().filter(|_| self.recipe.gives_servers_in_session());
        let servers = servers.map(|server| {
            let headers = Vec::from_iter(self.headers_of(server).into_iter().map(|(name, value)| json!({ "name": name, "value": value })));
            json!({ "type": http_type(server), "name": server.name, "url": server.url, "headers": headers })
        });
        let opened = self.session.open(&agent, &setup.working_directory, servers.collect()).await?;
        if opened.outcome == Outcome::Done {
            self.session.take_turn(&agent).await
        } else {
            Ok(opened)
        }
    }

    async fn end_agent(&self) -> Reply {
        self.session.forget();
        match self.agent.take() {
            Some(agent) => agent.close_or_terminate().await,
            None => Reply::done(""),
        }
    }

    async fn call(&self, Call { server, tool, arguments, .. }: Call) -> Result<Reply> {
        let Some(words) = &self.recipe.commands.call else {
            let agent = self.agent.borrow().clone().context("the agent is not running")?;
            return self.session.take_turn(&agent).await;
        };
        let filling = self
            .filling_for_name(&server)?
            .with([("tool", tool.into()), ("arguments", arguments.unwrap_or_default().into())]);
        run(self.command(words, &filling)).await
    }

    async fn log_in(&self, server: &str) -> Result<Reply> {
        let (setup, words) = (
            self.setup(),
            self.recipe.commands.log_in.as_ref().context("the recipe has no `log-in`")?,
        );
        let pages_before = browser::opened_pages(&setup).len();
        let login = Peer::start(
            TITLE,
            self.command(words, &self.filling_for_name(server)?).stderr(Stdio::piped()),
        )?;
        let page = tokio::select! {
            biased;
            page = browser::next_page(&setup, pages_before) => page,
            Ok(page) = login.login_page(0) => page,
            ended = login.ending() => return ended,
        };
        let ended = browser::complete(&page, login.ending()).await;
        login.terminate().await;
        ended
    }

    /// One after another, since each may write the same file.
    async fn run_each(&self, commands: &[Vec<String>]) -> Result<Reply> {
        let mut all = Reply::done("");
        for command in self.each_of(commands) {
            let reply = run(command).await?;
            all.text += &reply.text;
            if reply.outcome != Outcome::Done {
                all.outcome = reply.outcome;
            }
        }
        Ok(all)
    }

    fn each_of(&self, commands: &[Vec<String>]) -> Vec<Command> {
        let mut all = Vec::new();
        for words in commands {
            match is_for_one_server(words) {
                true => all.extend(
                    self.setup()
                        .servers
                        .iter()
                        .map(|server| self.command(words, &self.filling_for(server))),
                ),
                false => all.push(self.command(words, &self.filling())),
            }
        }
        all
    }

    fn command(&self, template: &[String], filling: &Filling) -> Command {
        let (setup, words) = (self.setup(), filling.words(template));
        let (program, arguments) =
            words.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
        let mut command = Command::new(if program.contains('/') {
            self.folder.join(program)
        } else {
            program.into()
        });
        command.args(arguments).current_dir(&setup.working_directory);
        command.env("NODE_COMPILE_CACHE", shared_folder("node-compile-cache"));
        let debugging = self.recipe.debug_variables.iter().filter(|_| setup.debug_logging);
        command.envs(
            self.recipe
                .variables
                .iter()
                .chain(debugging)
                .map(|(name, value)| (name, filling.text(value))),
        );
        command
    }

    fn filling(&self) -> Filling {
        let setup = self.setup();
        Filling::default().with([
            ("home", json!(setup.home)),
            ("work", json!(setup.working_directory)),
            ("model", json!(setup.model_url)),
            ("program", json!(self.program)),
            ("recipe", json!(self.folder)),
            ("prompt", json!(PROMPT)),
        ])
    }

    fn filling_for(&self, server: &Server) -> Filling {
        let (program, arguments) = program_and_arguments(server);
        self.filling().with([
            ("server", json!(server.name)),
            ("url", json!(server.url)),
            ("transport", json!(http_type(server))),
            ("headers", json!(self.headers_of(server))),
            ("helper", json!(server.helper_command)),
            ("command", json!(program)),
            ("args", json!(arguments)),
            ("env", json!(server.variables)),
        ])
    }

    fn filling_for_name(&self, name: &str) -> Result<Filling> {
        let setup = self.setup();
        Ok(self.filling_for(
            setup.servers.iter().find(|server| server.name == name).context("no such server")?,
        ))
    }

    fn headers_of(&self, server: &Server) -> std::collections::BTreeMap<String, String> {
        let form = self.recipe.variable_form.as_deref().unwrap_or_default();
        headers_naming_variables(server, |name| form.replace("NAME", name))
    }
}

fn is_for_one_server(words: &[String]) -> bool {
    words
        .iter()
        .any(|word| ["{server}", "{url}", "{headers}"].iter().any(|name| word.contains(name)))
}

async fn run(mut command: Command) -> Result<Reply> {
    let process = Peer::start(TITLE, &mut command)?;
    process.close_stdin().await;
    process.ending().await
}
