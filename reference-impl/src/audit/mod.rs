//! The audit log: versioned JSON lines that hold no command text, header value or token.

mod recorder;

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::recorder::AuditSink;
pub(crate) use self::recorder::Recorder;

/// The version that each record carries.
pub const FORMAT: u32 = 1;
/// A log of this size becomes `PATH.1`, the next one `PATH.2`, and so on.
pub const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// A host that was stopped while it held the lock must not stop the others.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
/// Without the lock, a reader can only miss the records of a rotation at that very moment.
const READERS_PATIENCE: Duration = Duration::from_millis(20);
const LOCK_INTERVAL: Duration = Duration::from_millis(1);

/// A log that several hosts may share. They take turns through `PATH.lock`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AuditLog {
    path: PathBuf,
    #[serde(skip)]
    files_kept: Option<usize>,
}

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditRecord {
    /// See [`FORMAT`].
    pub format: u32,
    /// When it was written.
    pub at: Timestamp,
    /// What happened.
    pub event: AuditEvent,
}

/// What a record is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AuditEvent {
    /// A helper ran, or was not admitted.
    HelperRun {
        /// It was allowed to run.
        admitted: bool,
        /// `resolved`, or the class of failure.
        outcome: String,
        /// How long it ran.
        duration_ms: u64,
        /// Where its output could go.
        origin: String,
        /// The names that it set, if its output was accepted.
        header_names: Vec<String>,
    },
    /// An entitlement context was minted.
    Context {
        /// The host that minted it.
        issuer: String,
        /// The conditions that qualified the call.
        conditions: Vec<String>,
        /// The context's status.
        status: String,
        /// The version of the identity that was looked up.
        identity_version: u64,
        /// When the lookup began.
        started_at: Timestamp,
        /// When it ended.
        finished_at: Timestamp,
    },
}

/// Everything that a log holds.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AuditTrail {
    /// Oldest first.
    pub records: Vec<AuditRecord>,
    /// The file and line of each entry that a crash cut short or a newer release wrote.
    pub unreadable: Vec<String>,
}

impl AuditLog {
    /// The log at `path`. Its folder must exist.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), files_kept: None }
    }

    /// Deletes the oldest full files beyond this many. With `None`, nothing is ever deleted.
    pub fn keeping(self, full_files: Option<usize>) -> Self {
        Self { files_kept: full_files, ..self }
    }

    /// The numbers of the full files, oldest first.
    fn full_files(&self) -> io::Result<Vec<u64>> {
        let start = format!("{}.", self.path.file_name().unwrap_or_default().display());
        let mut numbers = Vec::new();
        for entry in fs::read_dir(self.path.with_file_name("."))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            numbers.extend(name.strip_prefix(&start).and_then(|number| number.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn full_file(&self, number: u64) -> PathBuf {
        self.path.with_added_extension(number.to_string())
    }

    fn rotate(&self) -> io::Result<()> {
        let mut numbers = self.full_files()?;
        numbers.push(numbers.last().map_or(1, |last| last.saturating_add(1)));
        fs::rename(&self.path, self.full_file(numbers[numbers.len() - 1]))?;
        let surplus = self.files_kept.map_or(0, |kept| numbers.len().saturating_sub(kept));
        numbers[..surplus].iter().try_for_each(|&number| fs::remove_file(self.full_file(number)))
    }

    /// Returns once the record is on disk.
    pub fn append(&self, event: AuditEvent) -> io::Result<()> {
        self.write_in_turn(self.lock(LOCK_PATIENCE)?, event)?.sync_data()
    }

    /// Ends the turn, and gives the file for the caller to flush. Writers that queued behind each
    /// other's flush would run out of patience on a slow disk.
    fn write_in_turn(&self, _turn: File, event: AuditEvent) -> io::Result<File> {
        if fs::metadata(&self.path).is_ok_and(|file| file.len() >= MAX_FILE_BYTES) {
            self.rotate()?;
        }
        let mut file = File::options().create(true).read(true).append(true).open(&self.path)?;
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        // A crash may have left half a line, which must not swallow this record too.
        let repair = if last == [b'\n'] { "" } else { "\n" };
        let record =
            serde_json::to_string(&AuditRecord { format: FORMAT, at: Timestamp::now(), event })?;
        file.write_all(format!("{repair}{record}\n").as_bytes())?;
        Ok(file)
    }

    /// Reads the full files and then `PATH`. A log that does not exist yet is empty.
    pub fn read(&self) -> io::Result<AuditTrail> {
        // A reader without the right to lock can still read.
        let _turn = self.lock(READERS_PATIENCE).ok();
        let mut trail = AuditTrail::default();
        let full = match self.full_files() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            full => full?,
        };
        for path in full.into_iter().map(|number| self.full_file(number)).chain([self.path.clone()])
        {
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                bytes => bytes?,
            };
            let text = String::from_utf8_lossy(&bytes);
            let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
            for (number, line) in lines.filter(|(_, line)| !line.trim().is_empty()) {
                match serde_json::from_str::<AuditRecord>(line) {
                    Ok(record) if record.format == FORMAT => trail.records.push(record),
                    _ => trail.unreadable.push(format!("{}:{number}", path.display())),
                }
            }
        }
        Ok(trail)
    }

    fn lock(&self, patience: Duration) -> io::Result<File> {
        let file = File::create(self.path.with_added_extension("lock"))?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if started.elapsed() < patience => {
                    std::thread::sleep(LOCK_INTERVAL);
                }
                locked => return Ok(locked.map(|()| file)?),
            }
        }
    }
}
