//! `mock`: one mock on its own, for people who test in their own framework.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_mocks::current::{
    Backend, HttpServers, Journal, MAX_JOURNAL_BYTES, MockServer, Model, Switchboard, ToolBehaviour,
};
use hostcheck_protocol::current::Dialect;
use hostcheck_scenarios::nearest;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::print;
use crate::sandbox::Interruption;
use crate::sandbox::own_binary::{on_one_thread, shell_line};
use crate::trial::{print_headers, stdio_server};

const NAMED_BEHAVIOURS: &str = include_str!("mock-behaviours.toml");
const SERVER_NAME: &str = "s1";
/// Gives a request's answer time to join its entry.
const PRINT_INTERVAL: Duration = Duration::from_millis(50);

const EXAMPLES: &str = "\
The first line of output is JSON with the mock's `url`, or the `command` for a host to run.
Each later line is an entry of its journal. Ctrl-C ends it.

Examples:
  hostcheck mock                                  list the named behaviours
  hostcheck mock server redirects-away
  hostcheck mock helper leaves-child --set 'waits-ms = 500'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Mock {
    kind: Option<MockKind>,
    #[arg(default_value = "plain")]
    behaviour: String,
    /// Change a key of the behaviour, written as in a scenario file
    #[arg(long = "set", value_name = "TOML", value_parser = str::parse::<toml::Table>)]
    changes: Vec<toml::Table>,
}

#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum MockKind {
    /// A streamable-HTTP MCP server, with a second origin and an OAuth server
    Server,
    /// A stdio MCP server
    Stdio,
    /// A headers helper
    Helper,
    /// The entitlement backend; a line on stdin lets a held answer go
    Backend,
    /// The scripted model
    Model,
}

#[derive(Deserialize)]
struct Named {
    about: String,
    #[serde(default)]
    is: toml::Table,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ModelBehaviour {
    /// The server whose tool the first answer calls.
    calls: Option<String>,
}

impl Mock {
    pub fn execute(self) -> Result<()> {
        let all: BTreeMap<MockKind, BTreeMap<String, Named>> = toml::from_str(NAMED_BEHAVIOURS)?;
        let Some(kind) = self.kind else {
            return all.iter().try_for_each(|(kind, named)| {
                named.iter().try_for_each(|(name, Named { about, .. })| {
                    print(format_args!("{:<8} {name:<22} {about}\n", kind.to_string()))
                })
            });
        };
        let name = &self.behaviour;
        let Some(named) = all[&kind].get(name) else {
            let hint = nearest(name, all[&kind].keys());
            bail!("the {kind} has no behaviour `{name}`{hint}\n`hostcheck mock` lists them all");
        };
        let mut behaviour = named.is.clone();
        behaviour.extend(self.changes.into_iter().flatten());
        on_one_thread(serve(kind, behaviour, Interruption::watch()?))?
    }
}

async fn serve(kind: MockKind, behaviour: toml::Table, interruption: Interruption) -> Result<()> {
    let (journal, tool) = (Journal::default(), ToolBehaviour::default());
    let follow = |address| follow(address, &journal, &interruption);
    match kind {
        MockKind::Server => {
            let mut server = MockServer::named(SERVER_NAME);
            server.behaviour = read(behaviour)?;
            let servers = HttpServers::start_each(&journal, &[server]).await?;
            let authority = hostcheck_mocks::current::authority_pem();
            follow(json!({ "url": servers.url(SERVER_NAME), "authority": authority })).await
        }
        MockKind::Stdio => {
            let board = Switchboard::start(&journal, BTreeMap::new(), read(behaviour)?).await?;
            follow(command(&stdio_server(board.address(), SERVER_NAME)?)?).await
        }
        MockKind::Helper => {
            let helpers = [(SERVER_NAME.into(), read(behaviour)?)].into();
            let board = Switchboard::start(&journal, helpers, tool).await?;
            follow(command(&print_headers(board.address(), SERVER_NAME, "marker")?)?).await
        }
        MockKind::Backend => {
            let path = Dialect::default().lookup_path;
            let backend = Backend::start(&journal, read(behaviour)?, &path, Vec::new()).await?;
            let release = async {
                if let Ok(Some(_)) = BufReader::new(tokio::io::stdin()).lines().next_line().await {
                    backend.release();
                }
                std::future::pending().await
            };
            tokio::select! {
                result = follow(json!({ "url": backend.url(), "lookup_path": path })) => result,
                never = release => never,
            }
        }
        MockKind::Model => {
            let model = Model::start(&journal).await?;
            if let Some(server) = read::<ModelBehaviour>(behaviour)?.calls {
                model.call_next(&server, &json!({}));
            }
            follow(json!({ "url": model.url() })).await
        }
    }
}

fn read<T: serde::de::DeserializeOwned>(behaviour: toml::Table) -> Result<T> {
    behaviour.try_into().context("--set")
}

fn command(argv: &[String]) -> Result<Value> {
    Ok(json!({ "command": shell_line(argv)?, "argv": argv }))
}

/// Unlike other commands it fails when stdout closes, since nothing else would end it.
async fn follow(address: Value, journal: &Journal, interruption: &Interruption) -> Result<()> {
    let (mut out, mut printed) = (std::io::stdout(), 0);
    writeln!(out, "{address}")?;
    loop {
        let is_last_round = interruption.has_come();
        let count = journal.read(<[_]>::len);
        tokio::time::sleep(PRINT_INTERVAL).await;
        for entry in journal.read(|entries| entries[printed..count].to_vec()) {
            writeln!(out, "{}", json!(entry))?;
        }
        printed = count;
        ensure!(!journal.overflowed(), "the journal is full at {MAX_JOURNAL_BYTES} bytes");
        if is_last_round {
            return Ok(());
        }
    }
}
