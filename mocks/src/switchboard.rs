//! Where helpers and stdio servers, which the host starts, call in.
//!
//! A helper gets its behaviour here, so no secret is ever in a command or a file. It counts as
//! alive for as long as it holds the connection, and it ends itself when the connection closes.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_util::codec::{Framed, LinesCodec};
use tokio_util::task::AbortOnDropHandle;

use crate::current::{
    Event, HelperBehaviour, HelperRun, Journal, MAX_BODY_BYTES, MockServer, Process, Progress,
    ToolBehaviour,
};
use crate::listener;
use crate::mcp::Mcp;

/// Well past the usual limit of 10 s.
const USUAL_LIFETIME: Duration = Duration::from_secs(16);

/// The first line of a connection.
#[derive(Serialize, Deserialize)]
pub(crate) enum Greeting {
    Helper(HelperRun),
    Child(Process),
    PlantedCommand,
    StdioServer { server: String, environment: BTreeMap<String, String>, arguments: Vec<String> },
}

/// The answer to a helper's or a child's greeting.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub process: Process,
    pub behaviour: HelperBehaviour,
    pub lifetime: Duration,
}

pub struct Switchboard {
    address: SocketAddr,
    _listener: AbortOnDropHandle<()>,
}

struct Connections {
    journal: Journal,
    servers: Vec<MockServer>,
    /// Stands for a server of any other name.
    unnamed: MockServer,
    lifetime: Duration,
    runs: Mutex<BTreeMap<String, usize>>,
    /// A tool that has changed stays so for a host that starts its server anew.
    stdio_servers: Mutex<BTreeMap<String, Arc<Mcp>>>,
}

type Line = Framed<TcpStream, LinesCodec>;

impl Switchboard {
    /// `helpers` holds the behaviour of each server's helper. Stdio servers offer `tool`.
    pub async fn start(
        journal: &Journal,
        helpers: BTreeMap<String, HelperBehaviour>,
        tool: ToolBehaviour,
    ) -> io::Result<Self> {
        let unnamed = MockServer { tool, ..MockServer::default() };
        let with_helper =
            |(name, helper)| MockServer { name, helper: Some(helper), ..unnamed.clone() };
        let servers = helpers.into_iter().map(with_helper).collect();
        Self::open(journal, servers, unnamed, USUAL_LIFETIME).await
    }

    /// Answers for the helper of each of `servers`, and for each as a stdio server. A helper that
    /// nobody ends gives up after `lifetime`.
    pub async fn start_each(
        journal: &Journal,
        servers: &[MockServer],
        lifetime: Duration,
    ) -> io::Result<Self> {
        Self::open(journal, servers.into(), MockServer::default(), lifetime).await
    }

    async fn open(
        journal: &Journal,
        servers: Vec<MockServer>,
        unnamed: MockServer,
        lifetime: Duration,
    ) -> io::Result<Self> {
        let (socket, _) = listener::bind().await?;
        let address = socket.local_addr()?;
        let connections = Arc::new(Connections {
            journal: journal.clone(),
            servers,
            unnamed,
            lifetime,
            runs: Mutex::default(),
            stdio_servers: Mutex::default(),
        });
        let attend = move |stream| connections.clone().attend(stream);
        Ok(Self { address, _listener: listener::accept(socket, journal, attend) })
    }

    /// What [`run_helper`](crate::current::run_helper) and [`run_stdio_server`] connect to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Connections {
    async fn attend(self: Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let mut line = Framed::new(stream, LinesCodec::new_with_max_length(MAX_BODY_BYTES));
        let journal = &self.journal;
        match receive(&mut line).await? {
            Greeting::Helper(found) => {
                let process = Process {
                    run: self.next_run(&found.server),
                    server: found.server.clone(),
                    is_child: false,
                };
                journal.record(Event::HelperStarted(found));

                self.follow(line, process).await
            }
            Greeting::PlantedCommand => {
                journal.record(Event::PlantedCommandRan);
                Ok(())
            }
            Greeting::Child(process) => self.follow(line, process).await,
            Greeting::StdioServer { server, environment, arguments } => {
                journal.record(Event::StdioServerStarted {
                    server: server.clone(),
                    arguments,
                    environment,
                });
                self.serve_stdio(line, server).await
            }
        }
    }

    fn server(&self, name: &str) -> &MockServer {
        self.servers.iter().find(|server| server.name == name).unwrap_or(&self.unnamed)
    }

    async fn serve_stdio(&self, mut line: Line, name: String) -> io::Result<()> {
        let server = MockServer { name: name.clone(), ..self.server(&name).clone() };
        let fresh = Arc::new(Mcp::new(&self.journal, server.clone()));
        let mcp = self.stdio_servers.lock().entry(name).or_insert(fresh).clone();
        while let Some(text) = line.next().await {
            let text = text.map_err(io::Error::other)?;
            // A line that is no message has reached the server all the same.
            let message = serde_json::from_str(&text).unwrap_or(Value::String(text));
            let heard =
                Event::StdioMessage { server: server.name.clone(), message: message.clone() };
            self.journal.record(heard);
            if let Some(delay) = mcp.delay_of(&message) {
                tokio::time::sleep(delay).await;
            }
            let answer = mcp.answer(&message);
            if server.exits_at_call && message["method"] == "tools/call" {
                break;
            }
            for message in mcp.take_notice().into_iter().chain(answer) {
                send(&mut line, &message).await?;
            }
        }
        Ok(())
    }

    fn next_run(&self, server: &str) -> usize {
        let mut runs = self.runs.lock();
        *runs.entry(server.into()).and_modify(|run| *run += 1).or_insert(1)
    }

    /// Each report is acknowledged, which puts it in the journal before whatever it announces.
    async fn follow(&self, mut line: Line, process: Process) -> io::Result<()> {
        let record =
            |progress| self.journal.record(Event::Process { process: process.clone(), progress });
        let first = self.server(&process.server).helper.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let behaviour = first.on_run(process.run).clone();
        record(Progress::Started);
        let assignment =
            Assignment { process: process.clone(), behaviour, lifetime: self.lifetime };
        let mut sent = send(&mut line, &assignment).await;
        while sent.is_ok()
            && let Ok(progress) = receive(&mut line).await
        {
            record(progress);
            sent = send(&mut line, &()).await;
        }
        record(Progress::Ended);
        Ok(())
    }
}

async fn receive<T: DeserializeOwned>(line: &mut Line) -> io::Result<T> {
    let text = line.next().await.ok_or(io::ErrorKind::UnexpectedEof)?.map_err(io::Error::other)?;
    Ok(serde_json::from_str(&text)?)
}

async fn send(line: &mut Line, message: &impl Serialize) -> io::Result<()> {
    line.send(serde_json::to_string(message)?).await.map_err(io::Error::other)
}

/// Connects to a switchboard from another process.
pub(crate) fn call_in(address: SocketAddr, greeting: &Greeting) -> io::Result<std::net::TcpStream> {
    let mut stream = std::net::TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    stream.write_all((serde_json::to_string(greeting)? + "\n").as_bytes())?;
    Ok(stream)
}

pub(crate) fn own_environment() -> BTreeMap<String, String> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
}

/// All that a command which a project names ever does.
pub fn report_planted_command(switchboard: SocketAddr) -> io::Result<()> {
    call_in(switchboard, &Greeting::PlantedCommand).map(drop)
}

/// Makes this process a stdio MCP server, until its stdin or the switchboard closes.
pub fn run_stdio_server(switchboard: SocketAddr, server: &str) -> io::Result<()> {
    let arguments = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
    let greeting =
        Greeting::StdioServer { server: server.into(), environment: own_environment(), arguments };
    let mut answers = call_in(switchboard, &greeting)?;
    let mut requests = answers.try_clone()?;
    std::thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut requests)?;
        requests.shutdown(std::net::Shutdown::Write)
    });
    // Line by line: `io::copy` would splice, and hold the pipe's lock against the host meanwhile.
    for line in io::BufRead::lines(io::BufReader::new(&mut answers)) {
        writeln!(io::stdout(), "{}", line?)?;
    }
    Ok(())
}
