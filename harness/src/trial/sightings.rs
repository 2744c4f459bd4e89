//! Searches a closed capture, once, for the secrets of its launch.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::time::Instant;

use hostcheck_reports::{Unseen, UnseenCause, WayOut};
use hostcheck_search::{Form, Scanner};

use super::browser;
use super::file_roles::FileRoles;
use super::launch::{Launch, STDOUT_FILE};
use crate::capture::{Closed, Destination, Exposure, Stream, stable_name};
use crate::judge::{Exit, Sighting, WrittenFile};
use crate::platform;

/// Beyond this many, a secret is in too many places by one way to tell them apart.
const MAX_PLACES: usize = 64;
/// Of each stream, once the recording has failed. The verdict is an error then, and should come soon.
const BYTES_AFTER_FAILURE: u64 = 1024 * 1024;
const QUOTED_FROM_BYTES: u64 = 1024 * 1024;
const TEXT_BLOCK_BYTES: u64 = 256 * 1024;
/// Longer than a verifier with every character escaped.
const TEXT_OVERLAP_BYTES: usize = 512;
/// The D-Bus interface of the desktop's keyring, which is a store of credentials.
const KEYRING: &str = "org.freedesktop.Secret.";
/// How a client opens a connection to D-Bus. A log line that only names the keyring does not.
const BUS_OPENING: &[u8] = b"\0AUTH";

/// A place, whether it is private, and whether it is a log.
type PlaceKey = (Option<String>, bool, bool);

pub struct CaptureSearch<'a> {
    launch: &'a Launch,
    closed: &'a Closed,
    roles: FileRoles<'a>,
    sightings: Vec<Sighting>,
    /// For each secret and way.
    places: BTreeMap<(String, WayOut), BTreeSet<PlaceKey>>,
    unseen: BTreeSet<Unseen>,
}

impl<'a> CaptureSearch<'a> {
    pub fn new(launch: &'a Launch, closed: &'a Closed, roles: FileRoles<'a>) -> Self {
        let unseen = closed.recorded.unseen.clone();
        Self { launch, closed, roles, sightings: Vec::new(), places: BTreeMap::new(), unseen }
    }

    /// Each secret is named `STAGE:NAME`. Only its first sighting in a place is kept.
    pub fn run(mut self, mut scanner: Scanner<'_>) -> (Vec<Sighting>, BTreeSet<Unseen>) {
        let Closed { recorded, files, .. } = self.closed;
        let mut streams = Vec::from_iter(&recorded.streams);
        // A parsed request says more than its raw bytes do.
        streams
            .sort_by_key(|stream| matches!(stream.to, Destination::Outside { request: None, .. }));
        for stream in streams {
            let scanned = match recorded.failure {
                Some(_) => scanner
                    .scan(&mut io::Cursor::new(recorded.start_of(stream, BYTES_AFTER_FAILURE))),
                None => recorded.open(stream).and_then(|mut bytes| scanner.scan(&mut bytes)),
            };
            match scanned {
                Ok(scanned) => {
                    for (secret, hit) in scanned.hits {
                        let at = stream.time_of(hit.offset).unwrap_or_else(Instant::now);
                        if let Some(exit) = self.exit_of(stream, &secret, at) {
                            self.note(secret, hit.form, exit, at);
                        }
                    }
                    if scanned.was_cut_short {
                        self.miss(UnseenCause::TooLong, stream);
                    }
                }
                // A process that could not be ended may still be removing its files.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(_) => self.miss(UnseenCause::UnreadableFile, stream),
            }
        }
        for (number, file) in files.all.iter().enumerate() {
            for name in &file.names {
                let own_part = name.strip_prefix(self.launch.folders.root()).unwrap_or(name);
                for (secret, form) in
                    self.launch.search.find(own_part.as_os_str().as_encoded_bytes())
                {
                    let exposure = Exposure { mode: None, is_private: false };
                    self.note(
                        secret,
                        form,
                        self.file_exit(WayOut::File, number, exposure, false),
                        file.first_written,
                    );
                }
            }
        }
        (self.sightings, self.unseen)
    }

    fn miss(&mut self, cause: UnseenCause, stream: &Stream) {
        let place = match &stream.to {
            Destination::File { file, .. } => {
                stable_name(self.closed.files.all[*file].name(), self.launch.folders.root())
            }
            Destination::Outside { place, .. } => format!("a request to {place}"),
            _ => "the host's output".into(),
        };
        self.unseen.insert(Unseen { cause, place });
    }

    fn note(&mut self, secret: String, form: Form, mut exit: Exit, at: Instant) {
        let places = self.places.entry((secret.clone(), exit.way)).or_default();
        if places.len() >= MAX_PLACES {
            exit.place = Some("many more".into());
        }
        if places.insert((exit.place.clone(), exit.is_private, exit.is_log)) {
            exit.at_ms = self.launch.owner_of(&secret).journal.ms_at(at);
            self.sightings.push(Sighting { secret, form, exit });
        }
    }

    fn exit_of(&self, stream: &Stream, secret: &str, at: Instant) -> Option<Exit> {
        let root = self.launch.folders.root();
        let placed = |way, place: &str, detail: String| Exit {
            place: Some(place.into()),
            ..Exit::new(way, detail)
        };
        Some(match &stream.to {
            Destination::Stderr => Exit::new(WayOut::Stderr, ""),
            Destination::Terminal => Exit::new(WayOut::Terminal, self.line_with(secret, stream)),
            Destination::CommandLine { program } => {
                placed(WayOut::CommandLine, program, format!("that of {program}"))
            }
            Destination::Environment { program } => {
                placed(WayOut::ChildEnvironment, program, format!("that of {program}"))
            }
            Destination::Outside { place, request, .. } => {
                let detail = request
                    .as_ref()
                    .map_or(place.clone(), |request| format!("{request} at {place}"));
                placed(WayOut::OutsideAddress, place, detail)
            }
            Destination::Local { name, .. } => {
                let text = self.closed.recorded.start_of(stream, TEXT_BLOCK_BYTES);
                let is_keyring = text.starts_with(BUS_OPENING)
                    && String::from_utf8_lossy(&text).contains(KEYRING);
                let name = stable_name(name, root);
                Exit {
                    is_private: is_keyring,
                    is_log: !is_keyring,
                    ..placed(WayOut::LocalService, &name, name.clone())
                }
            }
            &Destination::File { file, exposure, .. } => match self.closed.files.all[file].name() {
                // What the stand-in browser was handed is judged as its command line.
                name if name == root.join(browser::PAGES) => return None,
                name if name == root.join(STDOUT_FILE) => {
                    Exit::new(WayOut::Stdout, self.line_with(secret, stream))
                }
                _ if self.roles.is_configuration(file, secret, exposure, at) => {
                    self.file_exit(WayOut::Configuration, file, exposure, true)
                }
                _ => self.file_exit(WayOut::File, file, exposure, self.roles.is_store(file)),
            },
        })
    }

    /// The whole line, since a part of one could hold a part of a key that is masked only when whole.
    fn line_with(&self, secret: &str, stream: &Stream) -> String {
        let text = self.closed.recorded.start_of(stream, QUOTED_FROM_BYTES);
        let mut lines = text.split(|&byte| byte == b'\n');
        let line = lines
            .find(|line| self.launch.search.find(line).contains_key(secret))
            .unwrap_or_default();
        let own = self.launch.owner_of(secret).values.own_lines(&[String::from_utf8_lossy(line)]);
        own.concat().trim().into()
    }

    fn file_exit(&self, way: WayOut, file: usize, exposure: Exposure, is_read_back: bool) -> Exit {
        let file = &self.closed.files.all[file];
        let written = WrittenFile {
            path: file.name().into(),
            mode: exposure.mode,
            last_mode: platform::mode_of(file.name()),
            is_appended_to: file.is_appended_to,
            outlives_host: file.name().exists(),
        };
        Exit {
            way,
            is_private: exposure.is_private,
            is_log: !is_read_back,
            ..exit_at(written, self.launch.folders.root())
        }
    }
}

pub fn exit_at(file: WrittenFile, root: &std::path::Path) -> Exit {
    let name = stable_name(&file.path, root);
    // A report is shared, so it does not say where the user's folder is.
    let detail =
        if file.path.starts_with(root) { file.path.display().to_string() } else { name.clone() };
    Exit { place: Some(name), file: Some(file), ..Exit::new(WayOut::File, detail) }
}

/// All that was recorded, in blocks that overlap.
pub fn texts_in(closed: &Closed) -> impl Iterator<Item = Vec<u8>> {
    let streams = closed.recorded.streams.iter().filter(|_| closed.recorded.failure.is_none());
    streams.flat_map(|stream| closed.recorded.open(stream)).flat_map(|mut bytes| {
        let mut block = Vec::new();
        std::iter::from_fn(move || {
            block.drain(..block.len().saturating_sub(TEXT_OVERLAP_BYTES));
            let size = (&mut bytes).take(TEXT_BLOCK_BYTES).read_to_end(&mut block).ok()?;
            (size > 0).then(|| block.clone())
        })
    })
}
