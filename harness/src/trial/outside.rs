//! What a host does beyond its mocks and its scratch folders, as the tap tells it.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use hostcheck_mocks::current::{Event, HttpRequest, Journal, Sink};
use hostcheck_reports::WayOut;

use super::files::FileSearch;
use super::places::without_random_parts;
use super::watch::SightingLog;
use crate::judge::Exit;
use crate::sandbox::{Litter, Sandbox, Start, Tap, platform};

/// The mocks that are processes report their own environment.
const MOCK_ROLES: [&str; 2] = ["print-headers", "stdio-server"];
const NO_FILES: [&str; 3] = ["/proc", "/sys", "/dev"];
const MAX_COMMANDS: usize = 64;
const MAX_FILES: usize = 10_000;

pub struct Outside {
    files: Arc<Mutex<FileSearch>>,
    log: SightingLog,
    scratch: PathBuf,
    litter: Arc<Litter>,
    /// The adapter's process, and its environment, which any program may inherit as it is.
    adapter: OnceLock<(u32, HashSet<Vec<u8>>)>,
    /// For each program that the adapter started, the variables that it added and the arguments.
    commands: Mutex<Vec<Vec<String>>>,
    written: Mutex<BTreeSet<PathBuf>>,
    missed: Mutex<BTreeSet<String>>,
    sink: Option<Sink>,
    requests: Journal,
}

impl Outside {
    pub async fn new(
        log: SightingLog,
        files: Arc<Mutex<FileSearch>>,
        scratch: &Path,
        sandbox: &Sandbox,
    ) -> io::Result<Self> {
        // Telemetry is bulky.
        let requests = Journal::for_trials(8);
        let sink = if sandbox.can_divert { Some(Sink::start(&requests).await?) } else { None };
        let (adapter, commands, written, missed) = Default::default();
        Ok(Self {
            files,
            log,
            scratch: scratch.into(),
            litter: sandbox.litter.clone(),
            adapter,
            commands,
            written,
            missed,
            sink,
            requests,
        })
    }

    pub fn written(&self) -> BTreeSet<PathBuf> {
        self.written
            .lock()
            .expect("no holder panics")
            .iter()
            .flat_map(|file| file.canonicalize())
            .collect()
    }

    pub fn commands(&self) -> Vec<Vec<String>> {
        self.commands.lock().expect("no holder panics").clone()
    }

    pub fn unsearched(&self) -> Vec<String> {
        self.missed.lock().expect("no holder panics").iter().cloned().collect()
    }

    pub fn search_requests(&self) {
        for entry in self.requests.entries() {
            match entry.event {
                Event::Request(request) => self.search(&request),
                _ => self.miss("a request to an outside address, where the host refused hostcheck's certificate"),
            }
        }
        if self.requests.overflowed() {
            self.miss("the later requests to outside addresses, which were too many");
        }
    }

    fn search(&self, request: &HttpRequest) {
        let host = request.header("host").next().unwrap_or("an outside address");
        if request.method == "INVALID" || request.status == Some(413) {
            self.miss(&format!("a request to {host}, which was too long or no HTTP/1"));
        }
        let mut bytes =
            format!("{} {:?}\n{}", request.path, request.headers, request.body).into_bytes();
        match request.header("content-encoding").next() {
            // Many clients leave out the zlib header that this name calls for.
            Some("deflate") => bytes.extend([0x78, 0x9c]),
            None | Some("identity" | "gzip" | "zstd") => {}
            Some(other) => self.miss(&format!("a request to {host}, whose body is in `{other}`")),
        }
        bytes.extend(&request.binary_body);
        let detail = format!("{} {host}{}", request.method, request.path);
        self.log.search(
            Exit { place: Some(host.into()), ..Exit::new(WayOut::OutsideAddress, detail) },
            &bytes,
        );
    }

    fn miss(&self, what: &str) {
        self.missed.lock().expect("no holder panics").insert(what.into());
    }
}

impl Tap for Outside {
    fn starts(&self, Start { process, parent, program, arguments, environment }: &Start) {
        let (adapter, given) =
            self.adapter.get_or_init(|| (*process, environment.iter().cloned().collect()));
        // A search of PATH asks for each folder in turn.
        if !program.exists() {
            return;
        }
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let exit = |way| Exit {
            place: Some(without_random_parts(&name)),
            ..Exit::new(way, format!("that of {name}"))
        };
        let line = arguments.join(&b' ');
        self.log.search(exit(WayOut::CommandLine), &line);
        let line = String::from_utf8_lossy(&line);
        if !MOCK_ROLES.iter().any(|role| line.contains(role)) {
            let added = environment.iter().filter(|variable| !given.contains(*variable));
            let mut commands = self.commands.lock().expect("no holder panics");
            if *parent == Some(*adapter) && commands.len() < MAX_COMMANDS {
                let words = added.clone().chain(arguments);
                commands.push(words.map(|word| String::from_utf8_lossy(word).into()).collect());
            }
            drop(commands);
            self.log.search(
                exit(WayOut::ChildEnvironment),
                &Vec::from_iter(added.cloned()).join(&b'\n'),
            );
        }
    }

    fn writes(&self, file: PathBuf) {
        let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
        let Some(file) = folder.zip(file.file_name()).map(|(folder, name)| folder.join(name))
        else {
            return;
        };
        let is_device =
            NO_FILES.iter().any(|root| file.starts_with(root)) && !file.starts_with("/dev/shm");
        // A folder that is renamed is searched whole, and one that exists already is not the host's.
        if is_device || file.is_dir() || (file.starts_with(&self.scratch) && !file.is_symlink()) {
            return;
        }
        self.litter.note_write(&file);
        let mut written = self.written.lock().expect("no holder panics");
        match written.len() < MAX_FILES {
            true => _ = written.insert(file),
            false => self.miss("the later files outside the scratch folders, which were too many"),
        }
    }

    fn removes(&self, file: &Path) {
        let Ok(file) = file.canonicalize() else { return };
        if file.starts_with(&self.scratch)
            || self.written.lock().expect("no holder panics").contains(&file)
        {
            let holders = self.files.lock().expect("no holder panics").search_before_removal(&file);
            holders.into_iter().for_each(|(exit, found)| self.log.note(exit, found));
        }
    }

    fn diverts(&self, to: SocketAddr) -> Option<u16> {
        self.sink.as_ref().filter(|_| platform::leads_nowhere(to)).map(|sink| sink.port)
    }

    fn missed(&self, cause: &io::Error) {
        self.miss(&format!("what one of the host's processes did ({cause})"));
    }
}
