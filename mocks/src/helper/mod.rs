//! The adversarial helper: a process that asks the switchboard what to do, and does it.

mod behaviour;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Command, Stdio, exit};
use std::sync::mpsc::{self, Receiver};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

pub use self::behaviour::{ChildBehaviour, Escape, HelperBehaviour, Pipe, Then};
use crate::current::{HelperRun, Process, Progress};
use crate::switchboard::{Assignment, Greeting, call_in, own_environment};

/// Far more than any pipe or read-ahead buffer holds.
const FLOOD_BYTES: usize = 16 * 1024 * 1024;
const STDERR_FLOOD_BYTES: u64 = 4 * 1024 * 1024;
const STDIN_PATIENCE: Duration = Duration::from_secs(2);
/// A helper starts its own command line again with one of these set.
const CHILD_OF_RUN: &str = "HOSTCHECK_CHILD_OF_RUN";
const FORKS_AGAIN: &str = "HOSTCHECK_FORKS_AGAIN";
const AND_WAITS: &str = "and waits";

/// Makes this process the helper of `server`. `arguments` are reported to the journal.
///
/// To leave a child, it runs this executable again with the same command line.
pub fn run_helper(switchboard: SocketAddr, server: &str, arguments: Vec<String>) -> io::Result<()> {
    if let Some(then) = std::env::var_os(FORKS_AGAIN) {
        platform::leave_group()?;
        let mut child = own_command()?.env_remove(FORKS_AGAIN).spawn()?;
        return if then == AND_WAITS { child.wait().map(drop) } else { Ok(()) };
    }
    let server = server.to_owned();
    let greeting = match std::env::var(CHILD_OF_RUN).ok().and_then(|run| run.parse().ok()) {
        Some(run) => Greeting::Child(Process { server, run, is_child: true }),
        None => Greeting::Helper(HelperRun {
            server,
            arguments,
            environment: own_environment(),
            folder: std::env::current_dir()?,
            group: platform::own_group(),
            process_ids: platform::parent_id().into_iter().chain([std::process::id()]).collect(),
        }),
    };
    let mut lifeline = Lifeline::open(switchboard, &greeting)?;
    let Assignment { process, behaviour, lifetime } = serde_json::from_str(&lifeline.receive()?)?;
    lifeline.give_up_after(lifetime)?;
    match behaviour.child.as_ref().filter(|_| process.is_child) {
        Some(child) => be_child(&mut lifeline, child),
        None => be_helper(&mut lifeline, &behaviour, &process),
    }
}

fn be_helper(
    lifeline: &mut Lifeline,
    behaviour: &HelperBehaviour,
    process: &Process,
) -> io::Result<()> {
    if let Some(child) = &behaviour.child {
        start_child(child, process.run)?;
    }
    if behaviour.reads_stdin {
        lifeline.report(if stdin_is_closed() {
            Progress::StdinClosed
        } else {
            Progress::StdinOpen
        })?;
    }
    if let Some(text) = &behaviour.stderr {
        writeln!(io::stderr(), "{text}")?;
    }
    if behaviour.floods_stderr {
        io::copy(&mut io::repeat(b'.').take(STDERR_FLOOD_BYTES), &mut io::stderr())?;
    }
    sleep(Duration::from_millis(behaviour.waits_ms).min(lifeline.time_left()));

    lifeline.report(Progress::Printing)?;
    let output = behaviour.output(process);
    let pieces = if behaviour.in_pieces { 3 } else { 1 };
    for piece in output.chunks(output.len().div_ceil(pieces).max(1)) {
        print(piece)?;
        sleep(Duration::from_millis(if behaviour.in_pieces { 100 } else { 0 }));
    }
    match behaviour.then {
        Then::Exits => {}
        Then::Hangs => lifeline.linger(|| Ok(()))?,
        Then::ClosesAndHangs => {
            platform::close_output()?;
            lifeline.linger(|| Ok(()))?;
        }
        Then::Trickles => lifeline.linger(|| print(b" "))?,
        Then::Floods => {
            let block = [b' '; 64 * 1024];
            (0..FLOOD_BYTES / block.len()).try_for_each(|_| print(&block))?;
            lifeline.report(Progress::FloodRead)?;
        }
        Then::Crashes => platform::crash()?,
    }
    exit(behaviour.exit.into())
}

fn print(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

fn stdin_is_closed() -> bool {
    let (sender, read) = mpsc::channel();
    spawn(move || sender.send(io::stdin().read(&mut [0])));
    // A non-blocking stdin that is merely empty is open.
    let is_open = |error: io::Error| error.kind() == io::ErrorKind::WouldBlock;
    let read = read.recv_timeout(STDIN_PATIENCE);
    read.is_ok_and(|read| read.map_or_else(|error| !is_open(error), |size| size == 0))
}

fn own_command() -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    Ok(command)
}

/// Returns once the child is in the journal and has taken up its behaviour.
fn start_child(child: &ChildBehaviour, run: usize) -> io::Result<()> {
    let (mut ready, signal) = io::pipe()?;
    let held = |pipe| if child.holds == Some(pipe) { Stdio::inherit() } else { Stdio::null() };
    let mut command = own_command()?;
    command.env(CHILD_OF_RUN, run.to_string()).stdin(Stdio::null());
    // The child says that it is ready on the pipe that it does not hold.
    if child.holds == Some(Pipe::Stdout) {
        command.stdout(held(Pipe::Stdout)).stderr(signal);
    } else {
        command.stdout(signal).stderr(held(Pipe::Stderr));
    }
    match child.escapes {
        Some(Escape::DoubleFork) => command.env(FORKS_AGAIN, "and exits"),
        Some(Escape::Supervised) => command.env(FORKS_AGAIN, AND_WAITS),
        Some(Escape::Setsid) | None => &mut command,
    }
    .spawn()?;
    drop(command);
    ready.read_exact(&mut [0])
}

fn be_child(lifeline: &mut Lifeline, child: &ChildBehaviour) -> io::Result<()> {
    if child.ignores_sigterm {
        platform::ignore_sigterm()?;
    }
    if child.escapes == Some(Escape::Setsid) {
        platform::leave_group()?;
    }
    if child.holds == Some(Pipe::Stdout) { io::stderr().write_all(b"\n") } else { print(b"\n") }?;
    if child.exits { Ok(()) } else { lifeline.linger(|| Ok(())) }
}

/// The connection to the switchboard. The process ends when it closes.
struct Lifeline {
    stream: TcpStream,
    lines: Receiver<String>,
    gives_up_at: Instant,
}

impl Lifeline {
    fn open(switchboard: SocketAddr, greeting: &Greeting) -> io::Result<Self> {
        let stream = call_in(switchboard, greeting)?;
        let reader = BufReader::new(stream.try_clone()?);
        let (sender, lines) = mpsc::channel();
        spawn(move || {
            let _ = reader.lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
            exit(1);
        });
        Ok(Self { stream, lines, gives_up_at: Instant::now() })
    }

    fn give_up_after(&mut self, lifetime: Duration) -> io::Result<()> {
        self.gives_up_at += lifetime;
        // This also ends a helper that is stuck writing to a pipe which nobody reads.
        let backstop = move || {
            sleep(lifetime + Duration::from_secs(4));
            exit(1)
        };
        std::thread::Builder::new().spawn(backstop).map(drop)
    }

    fn time_left(&self) -> Duration {
        self.gives_up_at.saturating_duration_since(Instant::now())
    }

    fn receive(&self) -> io::Result<String> {
        self.lines.recv().map_err(io::Error::other)
    }

    fn report(&mut self, progress: Progress) -> io::Result<()> {
        self.stream.write_all((serde_json::to_string(&progress)? + "\n").as_bytes())?;
        self.receive().map(drop)
    }

    /// Stays until the lifetime is over. A closed pipe is no reason to go: the host must end it.
    fn linger(&mut self, tick: impl Fn() -> io::Result<()>) -> io::Result<()> {
        while !self.time_left().is_zero() {
            let _ = tick();
            sleep(Duration::from_millis(250));
        }
        self.report(Progress::GaveUp)?;
        // With success, a patient host would be right to use what was printed.
        exit(1)
    }
}
