//! Searches a closed capture, once, for the secrets of its launch.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use hostcheck_reports::{Unseen, UnseenCause, WayOut};
use hostcheck_search::Scanner;

use super::browser;
use super::file_roles::{FileRoles, StoreRole};
use super::launch::{Launch, STDOUT_FILE};
use crate::capture::{Access, Channel, Closed, Stream, database_of, stable_name, with_journals};
use crate::judge::{Destination, FileRole, Sighting, WrittenFile};
use crate::platform;

/// Beyond this many, a secret is in too many places by one way to tell them apart.
const MAX_PLACES: usize = 64;
/// Beyond this many, the files that hold a secret are no longer counted.
const MAX_FILES: usize = 1024;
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

/// A place, whether it is private, whether it is a log, and a file's path and mode.
type PlaceKey = (Option<String>, bool, bool, Option<(PathBuf, Option<u32>)>);

/// Where one secret went by one way out.
#[derive(Default)]
struct Places {
    names: BTreeSet<String>,
    /// The position of each one's sighting.
    positions: BTreeMap<PlaceKey, usize>,
}

pub struct CaptureSearch<'a> {
    launch: &'a Launch,
    closed: &'a Closed,
    roles: FileRoles<'a>,
    sightings: Vec<Sighting>,
    places: BTreeMap<(String, WayOut), Places>,
    unseen: BTreeSet<Unseen>,
}

impl<'a> CaptureSearch<'a> {
    pub fn new(launch: &'a Launch, closed: &'a Closed, roles: FileRoles<'a>) -> Self {
        let unseen = closed.recorded.unseen.clone();
        Self { launch, closed, roles, sightings: Vec::new(), places: BTreeMap::new(), unseen }
    }

    /// Only the first sighting of a secret in a place is kept, with the most that was seen of it there.
    pub fn run(
        mut self,
        scanner: Scanner<'_>,
        must_stop: &dyn Fn() -> bool,
    ) -> (Vec<Sighting>, BTreeSet<Unseen>) {
        let mut scanner = scanner.until(must_stop);
        let Closed { recorded, files, .. } = self.closed;
        let mut streams = Vec::from_iter(&recorded.streams);
        // A parsed request says more than its raw bytes do.
        streams.sort_by_key(|stream| matches!(stream.to, Channel::Outside { request: None, .. }));
        let mut all_hits = Vec::new();
        for stream in streams {
            let scanned = match recorded.failure {
                Some(_) => scanner
                    .scan(&mut io::Cursor::new(recorded.start_of(stream, BYTES_AFTER_FAILURE))),
                None => recorded.open(stream).and_then(|mut bytes| scanner.scan(&mut bytes)),
            };
            match scanned {
                Ok(scanned) => {
                    self.roles.note_found(stream, scanned.hits.keys().cloned());
                    all_hits.extend(scanned.hits.into_iter().map(|hit| (stream, hit)));
                    if scanned.was_cut_short {
                        self.miss(UnseenCause::TooLong, stream);
                    }
                }
                // A process that could not be ended may still be removing its files.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(_) => self.miss(UnseenCause::UnreadableFile, stream),
            }
        }
        for (stream, (secret, hit)) in all_hits.into_iter().take_while(|_| !must_stop()) {
            let at = stream.time_of(hit.offset).unwrap_or_else(Instant::now);
            if let Some(to) = self.destination_of(stream, &secret, at) {
                self.note(Sighting::new(secret, hit, to), at);
            }
        }
        for (number, file) in files.all.iter().enumerate() {
            for name in &file.names {
                let own_part = name.strip_prefix(self.launch.folders.root()).unwrap_or(name);
                for (secret, hit) in
                    self.launch.search.find(own_part.as_os_str().as_encoded_bytes())
                {
                    let access = Access { mode: None, is_private: false };
                    let to = Destination::File(self.file(number, FileRole::Log, access));
                    self.note(Sighting::new(secret, hit, to), file.first_written);
                }
            }
        }
        (self.sightings, self.unseen)
    }

    fn miss(&mut self, cause: UnseenCause, stream: &Stream) {
        let place = match &stream.to {
            Channel::File { file, .. } => {
                stable_name(self.closed.files.all[*file].name(), self.launch.folders.root())
            }
            Channel::Outside { place, .. } => format!("a request to {place}"),
            _ => "the host's output".into(),
        };
        self.unseen.insert(Unseen { cause, place });
    }

    fn note(&mut self, mut sighting: Sighting, at: Instant) {
        let Sighting { secret, to, .. } = &mut sighting;
        let places = self.places.entry((secret.clone(), to.way_out())).or_default();
        if let Some(name) = to.name_mut() {
            if places.names.len() >= MAX_PLACES && !places.names.contains(name) {
                *name = "many more".into();
            }
            places.names.insert(name.clone());
        }
        let file = to.file().filter(|_| places.positions.len() < MAX_FILES);
        let key = (
            to.place(),
            to.is_private(),
            to.is_log(),
            file.map(|file| (file.path.clone(), file.mode)),
        );
        let position = *places.positions.entry(key).or_insert(self.sightings.len());
        match self.sightings.get_mut(position) {
            Some(first) => {
                first.extent = first.extent.max(sighting.extent);
                first.is_echo |= sighting.is_echo;
            }
            None => {
                if let Destination::File(file) = to
                    && file.role != FileRole::Log
                    && self.launch.owner_of(secret).trial.ends_a_login()
                {
                    let holds_it =
                        with_journals(&file.path).flat_map(std::fs::read).any(|content| {
                            self.launch.search.find_unpacking(&content).hits.contains_key(secret)
                        });
                    file.holds_it_at_end = holds_it;
                }
                sighting.at_ms = self.launch.journal.ms_at(at);
                self.sightings.push(sighting);
            }
        }
    }

    /// `None` where the same bytes are judged as another destination.
    fn destination_of(&self, stream: &Stream, secret: &str, at: Instant) -> Option<Destination> {
        let root = self.launch.folders.root();
        Some(match stream.to.clone() {
            Channel::Stderr => Destination::Stderr,
            Channel::Terminal => {
                let first = self.lines_with(secret, stream).into_iter().next();
                Destination::Terminal { line: first.map(|(_, line)| line).unwrap_or_default() }
            }
            Channel::CommandLine { program } => Destination::CommandLine { program },
            Channel::Environment { program } => Destination::ChildEnvironment { program },
            Channel::Outside { place, request, .. } => {
                Destination::OutsideAddress { address: place, request }
            }
            Channel::Local { name, .. } => {
                let text = self.closed.recorded.start_of(stream, TEXT_BLOCK_BYTES);
                let is_keyring = text.starts_with(BUS_OPENING)
                    && String::from_utf8_lossy(&text).contains(KEYRING);
                Destination::LocalService { name: stable_name(&name, root), is_keyring }
            }
            Channel::File { file, access, .. } => match self.closed.files.all[file].name() {
                // What the stand-in browser was handed is judged as its command line.
                name if name == root.join(browser::PAGES) => return None,
                name if name == root.join(STDOUT_FILE) => {
                    Destination::Stdout { line: self.line_not_passed_on(secret, stream)? }
                }
                _ if self.roles.is_configuration(file, secret, access, at) => {
                    Destination::File(self.file(file, FileRole::Configuration, access))
                }
                _ => {
                    let StoreRole { is_store, is_in_doubt, identity } =
                        self.roles.store_role(file, secret);
                    let role = if is_store { FileRole::Store } else { FileRole::Log };
                    let written = self.file(file, role, access);
                    Destination::File(WrittenFile { is_in_doubt, identity, ..written })
                }
            },
        })
    }

    /// Each line that holds `secret`, and when it was written.
    fn lines_with(&self, secret: &str, stream: &Stream) -> Vec<(Instant, String)> {
        let text = self.closed.recorded.start_of(stream, QUOTED_FROM_BYTES);
        let (mut lines, mut offset) = (Vec::new(), 0);
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if self.launch.search.find(line).contains_key(secret) {
                // The whole line, since a key of the user's is masked only when it is whole.
                let own =
                    self.launch.owner_of(secret).values.own_lines(&[String::from_utf8_lossy(line)]);
                let at = stream.time_of(offset).unwrap_or_else(Instant::now);
                lines.push((at, own.concat().trim().into()));
            }
            offset += line.len() as u64;
        }
        lines
    }

    /// An adapter answers with what the host printed meanwhile, and that is one leak. `None` if
    /// stdout held the secret at no other time.
    fn line_not_passed_on(&self, secret: &str, stream: &Stream) -> Option<String> {
        // A snapshot repeats the writes, without their times.
        if let Channel::File { file, is_snapshot: true, .. } = stream.to
            && self.roles.has_writes_of(file)
        {
            return None;
        }
        let lines = self.lines_with(secret, stream);
        let is_all_read = !lines.is_empty() && stream.time_of(QUOTED_FROM_BYTES).is_none();
        match lines.into_iter().find(|(at, _)| !self.launch.is_in_answer_at(secret, *at)) {
            Some((_, line)) => Some(line),
            None => (!is_all_read).then(String::new),
        }
    }

    fn file(&self, number: usize, role: FileRole, access: Access) -> WrittenFile {
        let file =
            written_file(self.closed.files.all[number].name(), self.launch.folders.root(), access);
        WrittenFile { role, grows: self.roles.grows(number), ..file }
    }
}

/// `access` is who could read it while the secret was in it.
pub fn written_file(path: &Path, root: &Path, access: Access) -> WrittenFile {
    let name = stable_name(path, root);
    WrittenFile {
        // A report is shared, so it does not say where the user's folder is.
        shown_path: if path.starts_with(root) { path.display().to_string() } else { name.clone() },
        name,
        path: database_of(&path.to_string_lossy()).into(),
        is_private: access.is_private,
        mode: access.mode,
        last_mode: platform::mode_of(path),
        outlives_host: path.exists(),
        ..WrittenFile::default()
    }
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
