//! The files that a host writes, followed through their changes of name and mode.
//!
//! The tap reports a change before it takes effect. A file's state lasts until its next change, so a
//! snapshot before each change, and one last look, see every state that it was ever in.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use hostcheck_reports::UnseenCause;
use walkdir::WalkDir;

use super::{Channel, Recording, WithoutHoles, stable_name};
use crate::platform;

/// A larger file is no configuration, so its writes are all that is needed of it.
const SMALL_FILE_BYTES: u64 = 256 * 1024;
const MAX_PATHS_READ: usize = 100_000;

/// Who can read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// On Unix.
    pub mode: Option<u32>,
    /// Its own mode, or that of a folder above it, keeps other users out.
    pub is_private: bool,
}

impl Access {
    /// Only the folders below `root` count: hostcheck's own is private, and a user's home need not be.
    pub fn of(path: &Path, root: &Path) -> Self {
        let mut own_parts = path.ancestors().take_while(|part| *part != root);
        Self {
            mode: platform::mode_of(path),
            is_private: own_parts.any(platform::is_closed_to_others),
        }
    }
}

pub struct TrackedFile {
    /// Each that it has had, in order.
    pub names: Vec<PathBuf>,
    pub first_written: Instant,
    /// When it was removed or replaced.
    pub removed: Option<Instant>,
    pub is_appended_to: bool,
    /// The stream that its writes go to.
    stream: Option<(usize, Access)>,
    /// Its access must be read again before the next write.
    may_have_changed_mode: bool,
    /// Since the last snapshot.
    was_written: bool,
    /// Some of its content was only ever recorded as private.
    has_private_bytes: bool,
    /// The kernel copied bytes into it, which the tap does not see.
    has_unrecorded_bytes: bool,
    is_mapped: bool,
}

impl TrackedFile {
    pub fn name(&self) -> &Path {
        self.names.last().expect("a file has a name")
    }
}

pub struct Files {
    pub all: Vec<TrackedFile>,
    /// When each path was first opened for reading alone, whether or not it existed.
    pub read: HashMap<PathBuf, Instant>,
    /// When a file that these processes had written was first read while others could not read it.
    pub read_while_private: HashMap<PathBuf, Instant>,
    /// The paths that were opened to be read and changed in place, as a database is.
    pub updated: HashSet<PathBuf>,
    live: BTreeMap<PathBuf, usize>,
    root: PathBuf,
    recording: Recording,
}

impl Files {
    pub(super) fn new(root: &Path, recording: Recording) -> Self {
        let (all, read, read_while_private, updated, live) = Default::default();
        Self { all, read, read_while_private, updated, live, root: root.into(), recording }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn is_tracked(&self, path: &Path) -> bool {
        self.live.contains_key(path)
    }

    pub(super) fn track(&mut self, path: &Path) -> usize {
        if let Some(&file) = self.live.get(path) {
            return file;
        }
        self.all.push(TrackedFile {
            names: vec![path.into()],
            first_written: Instant::now(),
            removed: None,
            is_appended_to: false,
            stream: None,
            may_have_changed_mode: true,
            was_written: false,
            has_private_bytes: false,
            has_unrecorded_bytes: false,
            is_mapped: false,
        });
        self.live.insert(path.into(), self.all.len() - 1);
        self.all.len() - 1
    }

    pub(super) fn note_read(&mut self, path: PathBuf) {
        if self.is_tracked(&path)
            && !self.read_while_private.contains_key(&path)
            && Access::of(&path, &self.root).is_private
        {
            self.read_while_private.insert(path.clone(), Instant::now());
        }
        if self.read.len() < MAX_PATHS_READ {
            self.read.entry(path).or_insert_with(Instant::now);
        }
    }

    pub fn is_read(&self, path: &Path) -> bool {
        self.read.contains_key(path) || self.updated.contains(path)
    }

    /// Each file that began under another name, with that stable name. A rotated log is left out.
    pub fn renamed(&self) -> impl Iterator<Item = (usize, String)> {
        let is_renamed = |file: &TrackedFile| file.names.len() > 1 && !file.is_appended_to;
        let renamed = self.all.iter().enumerate().filter(move |(_, file)| is_renamed(file));
        renamed.map(|(number, file)| (number, stable_name(&file.names[0], &self.root)))
    }

    /// The stable name of each draft, with that of the file which it became.
    pub fn drafts(&self) -> Vec<(String, String)> {
        let last_names = HashSet::<_>::from_iter(self.all.iter().map(TrackedFile::name));
        let mut drafts = Vec::new();
        for (file, draft) in self.renamed() {
            let (from, to) = (&self.all[file].names[0], &self.all[file].names[1]);
            // A name that the host looks for, or fills again, is a file's own, and the rename made a backup.
            let was_looked_for =
                self.read.get(from).is_some_and(|&at| at < self.all[file].first_written);
            let is_own_name = was_looked_for || last_names.contains(from.as_path());
            // In another folder, it may have other readers.
            if !is_own_name && from.parent() == to.parent() {
                drafts.push((draft, stable_name(to, &self.root)));
            }
        }
        drafts
    }

    /// The stream for a write to `path`. Each access has its own.
    pub(super) fn stream_for(&mut self, path: &Path) -> usize {
        let file = self.track(path);
        let tracked = &mut self.all[file];
        tracked.was_written = true;
        let access = match tracked.stream {
            Some((stream, _)) if !tracked.may_have_changed_mode => return stream,
            _ => Access::of(path, &self.root),
        };
        tracked.may_have_changed_mode = false;
        tracked.has_private_bytes |= access.is_private;
        let same = tracked.stream.filter(|&(_, before)| before == access).map(|(stream, _)| stream);
        let to = Channel::File { file, access, is_snapshot: false };
        let stream = same.unwrap_or_else(|| self.recording.begin(to));
        tracked.stream = Some((stream, access));
        stream
    }

    /// For a copy by the kernel, and for a new link to another file's content.
    pub(super) fn note_copy_into(&mut self, path: &Path) {
        let file = self.track(path);
        (self.all[file].has_unrecorded_bytes, self.all[file].was_written) = (true, true);
    }

    pub(super) fn note_mapping(&mut self, path: &Path) {
        if let Some(&file) = self.live.get(path) {
            self.all[file].is_mapped = true;
        }
    }

    /// Before `path`, which may be a folder, gets another mode.
    pub(super) fn before_change(&mut self, path: &Path) {
        for (_, file) in self.at_or_below(path) {
            self.snapshot(file);
        }
    }

    pub(super) fn before_truncation(&mut self, path: &Path) {
        if let Some(&file) = self.live.get(path) {
            self.snapshot(file);
            self.all[file].stream = None;
        }
    }

    pub(super) fn before_removal(&mut self, path: &Path) {
        if let Some(file) = self.live.remove(path) {
            self.snapshot(file);
            self.all[file].removed = Some(Instant::now());
        }
    }

    pub(super) fn before_rename(&mut self, from: &Path, to: &Path) {
        self.before_removal(to);
        self.track(from);
        for (path, file) in self.at_or_below(from) {
            self.snapshot(file);
            let below = path.components().skip(from.components().count());
            let moved = PathBuf::from_iter(to.components().chain(below));
            self.all[file].names.push(moved.clone());
            self.live.remove(&path);
            self.live.insert(moved, file);
        }
    }

    pub(super) fn before_exchange(&mut self, first: &Path, second: &Path) {
        let files = [self.track(first), self.track(second)];
        for (file, new_name) in files.into_iter().zip([second, first]) {
            self.snapshot(file);
            self.all[file].names.push(new_name.into());
            self.live.insert(new_name.into(), file);
        }
    }

    fn at_or_below(&self, top: &Path) -> Vec<(PathBuf, usize)> {
        let below = self.live.range(top.to_owned()..).take_while(|(path, _)| path.starts_with(top));
        below.map(|(path, &file)| (path.clone(), file)).collect()
    }

    /// The destination of a snapshot, if one would show more than has been recorded.
    fn wanted_snapshot(&mut self, file: usize, at_any_size: bool) -> Option<Channel> {
        let tracked = &mut self.all[file];
        tracked.may_have_changed_mode = true;
        let about = tracked.name().symlink_metadata().ok()?;
        if !about.is_file() || about.len() == 0 {
            return None;
        }
        let access = Access::of(tracked.name(), &self.root);
        let is_widened = tracked.has_private_bytes && !access.is_private;
        let has_news = tracked.was_written
            && (about.len() <= SMALL_FILE_BYTES || tracked.has_unrecorded_bytes);
        (tracked.was_written, tracked.has_private_bytes) = (false, access.is_private);
        let is_wanted = at_any_size || is_widened || has_news || tracked.is_mapped;
        is_wanted.then_some(Channel::File { file, access, is_snapshot: true })
    }

    fn snapshot(&mut self, file: usize) {
        let Some(to) = self.wanted_snapshot(file, false) else { return };
        let (tracked, stream) = (&self.all[file], self.recording.begin(to));
        let copy = || -> std::io::Result<()> {
            let (mut content, mut block) = (WithoutHoles(File::open(tracked.name())?), Vec::new());
            while (&mut content).take(SMALL_FILE_BYTES).read_to_end(&mut block)? > 0
                && !self.recording.has_failed()
            {
                self.recording.append(stream, &block);
                block.clear();
            }
            Ok(())
        };
        if copy().is_err_and(|error| error.kind() != std::io::ErrorKind::NotFound) {
            self.recording
                .miss(UnseenCause::UnreadableFile, stable_name(tracked.name(), &self.root));
        }
    }

    /// The last look. It covers mapped memory, and the scratch folder where there is no tap.
    pub(super) fn close(&mut self) -> Self {
        for entry in WalkDir::new(self.root.clone()).min_depth(1).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.path_is_symlink() => {
                    let target = entry.path().read_link().unwrap_or_default();
                    let stream = self.stream_for(entry.path());
                    self.recording.append(stream, target.as_os_str().as_encoded_bytes());
                }
                Ok(entry) => _ = self.track(entry.path()),
                Err(error) => {
                    let place = stable_name(error.path().unwrap_or(&self.root), &self.root);
                    self.recording.miss(UnseenCause::UnreadableFile, place);
                }
            }
        }
        for (path, file) in std::mem::take(&mut self.live) {
            if let Some(to) = self.wanted_snapshot(file, path.starts_with(&self.root)) {
                self.recording.refer_to(&path, to);
            }
        }
        let empty = Self::new(&self.root, self.recording.clone());
        std::mem::replace(self, empty)
    }
}
