//! The append-only list of what left: streams of bytes, each with its destination.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hostcheck_reports::{Unseen, UnseenCause};
use parking_lot::Mutex;
use tempfile::SpooledTempFile;
use tokio_util::sync::CancellationToken;

use super::Access;
use crate::platform;

/// For one launch.
const MAX_BYTES: u64 = 512 * 1024 * 1024;
/// The rest goes to a file without a name.
const BYTES_IN_MEMORY: usize = 1024 * 1024;
/// What a stream counts towards the limit, however short it is.
const BYTES_PER_STREAM: u64 = 2048;
/// Shorter writes that follow each other this closely are kept as one.
const SHORT_WRITE: (u64, Duration) = (256, Duration::from_millis(2));

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Stderr,
    Terminal,
    /// `file` is its number in [`super::Files`]. A snapshot is its whole content at one moment.
    File {
        file: usize,
        access: Access,
        is_snapshot: bool,
    },
    CommandLine {
        program: String,
    },
    Environment {
        program: String,
    },
    /// An address that is no mock. A loopback `port` may yet turn out to be the host's own.
    Outside {
        place: String,
        request: Option<String>,
        port: Option<u16>,
    },
    /// A Unix socket, a named pipe or a message queue. `channel` tells connections apart.
    Local {
        name: PathBuf,
        channel: u64,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the host wrote more than {} MiB, which is more than hostcheck records", MAX_BYTES >> 20)]
    TooMuch,
    #[error("the temporary folder cannot be written ({0}): make room, or set TMPDIR to another")]
    NoRoom(io::Error),
}

pub struct Stream {
    pub to: Channel,
    source: Source,
}

enum Source {
    Spool(Vec<Chunk>),
    /// A file as the host left it.
    Disk(PathBuf, Instant),
}

/// One write.
struct Chunk {
    at: Instant,
    in_spool: u64,
    in_stream: u64,
    length: u64,
}

/// Clones share one recording.
#[derive(Clone)]
pub struct Recording {
    state: Arc<Mutex<State>>,
    failed: CancellationToken,
}

struct State {
    /// `None` once closed.
    spool: Option<BufWriter<SpooledTempFile>>,
    spool_bytes: u64,
    streams: Vec<Stream>,
    by_destination: HashMap<Channel, usize>,
    unseen: BTreeSet<Unseen>,
    failure: Option<Failure>,
}

/// A recording that has been closed, and can be read.
pub struct Recorded {
    pub streams: Vec<Stream>,
    pub unseen: BTreeSet<Unseen>,
    pub failure: Option<Failure>,
    spool: Mutex<SpooledTempFile>,
}

impl Recording {
    pub(super) fn new(scratch: &Path) -> Self {
        let spool = BufWriter::new(tempfile::spooled_tempfile_in(BYTES_IN_MEMORY, scratch));
        let (streams, by_destination, unseen) = Default::default();
        let state = State {
            spool: Some(spool),
            spool_bytes: 0,
            streams,
            by_destination,
            unseen,
            failure: None,
        };
        Self { state: Arc::new(Mutex::new(state)), failed: CancellationToken::new() }
    }

    /// A new stream, and its number.
    pub(super) fn begin(&self, to: Channel) -> usize {
        self.add(Stream { to, source: Source::Spool(Vec::new()) })
    }

    /// A stream that is read from `file` once the recording is closed.
    pub(super) fn refer_to(&self, file: &Path, to: Channel) {
        self.add(Stream { to, source: Source::Disk(file.into(), Instant::now()) });
    }

    fn add(&self, stream: Stream) -> usize {
        let has_room = self.has_room_for(0);
        let streams = &mut self.state.lock().streams;
        if !has_room {
            return usize::MAX;
        }
        streams.push(stream);
        streams.len() - 1
    }

    /// The one stream that takes all that goes to `to`.
    pub fn stream_to(&self, to: Channel) -> usize {
        if let Some(&stream) = self.state.lock().by_destination.get(&to) {
            return stream;
        }
        let stream = self.begin(to.clone());
        self.state.lock().by_destination.insert(to, stream);
        stream
    }

    /// If not, the recording has failed.
    pub(super) fn has_room_for(&self, bytes: u64) -> bool {
        let used = {
            let state = self.state.lock();
            state.spool_bytes + BYTES_PER_STREAM * state.streams.len() as u64
        };
        if used.saturating_add(bytes) > MAX_BYTES {
            self.fail(Failure::TooMuch);
        }
        !self.failed.is_cancelled()
    }

    pub fn append(&self, stream: usize, bytes: &[u8]) {
        if !bytes.is_empty() && self.has_room_for(bytes.len() as u64) {
            let appended = self.state.lock().append(stream, bytes);
            appended.unwrap_or_else(|error| self.fail(Failure::NoRoom(error)));
        }
    }

    pub(super) fn miss(&self, cause: UnseenCause, place: impl Into<String>) {
        self.state.lock().unseen.insert(Unseen { cause, place: place.into() });
    }

    pub(super) fn fail(&self, failure: Failure) {
        self.state.lock().failure.get_or_insert(failure);
        self.failed.cancel();
    }

    pub fn has_failed(&self) -> bool {
        self.failed.is_cancelled()
    }

    pub async fn fails(&self) {
        self.failed.cancelled().await;
    }

    pub(super) fn close(&self) -> Recorded {
        let state = &mut *self.state.lock();
        let mut spool = state.spool.take().expect("a recording is closed once");
        let unflushed = spool.flush().err().map(Failure::NoRoom);
        Recorded {
            streams: std::mem::take(&mut state.streams),
            unseen: std::mem::take(&mut state.unseen),
            failure: state.failure.take().or(unflushed),
            spool: Mutex::new(spool.into_parts().0),
        }
    }
}

impl State {
    fn append(&mut self, stream: usize, bytes: &[u8]) -> io::Result<()> {
        let (Some(spool), Some(Stream { source: Source::Spool(chunks), .. })) =
            (&mut self.spool, self.streams.get_mut(stream))
        else {
            return Ok(());
        };
        spool.write_all(bytes)?;
        let (at, in_spool, length) = (Instant::now(), self.spool_bytes, bytes.len() as u64);
        self.spool_bytes += length;
        match chunks.last_mut() {
            Some(last)
                if last.in_spool + last.length == in_spool
                    && length < SHORT_WRITE.0
                    && at - last.at < SHORT_WRITE.1 =>
            {
                last.length += length;
            }
            last => {
                let in_stream = last.map_or(0, |last| last.in_stream + last.length);
                chunks.push(Chunk { at, in_spool, in_stream, length });
            }
        }
        Ok(())
    }
}

fn chunk_at(chunks: &[Chunk], offset: u64) -> Option<&Chunk> {
    chunks.get(chunks.partition_point(|chunk| chunk.in_stream + chunk.length <= offset))
}

impl Stream {
    /// When the byte at `offset` left.
    pub fn time_of(&self, offset: u64) -> Option<Instant> {
        match &self.source {
            Source::Spool(chunks) => chunk_at(chunks, offset).map(|chunk| chunk.at),
            Source::Disk(_, at) => Some(*at),
        }
    }

    /// The offset at which the second write begins, if there is one.
    pub fn second_write(&self) -> Option<u64> {
        match &self.source {
            Source::Spool(chunks) => Some(chunks.get(1)?.in_stream),
            Source::Disk(..) => None,
        }
    }
}

pub trait Bytes: Read + Seek {}

impl<T: Read + Seek> Bytes for T {}

impl Recorded {
    pub fn open<'a>(&'a self, stream: &'a Stream) -> io::Result<Box<dyn Bytes + 'a>> {
        Ok(match &stream.source {
            Source::Spool(chunks) => {
                Box::new(ChunkReader { spool: &self.spool, chunks, offset: 0 })
            }
            Source::Disk(file, _) => Box::new(WithoutHoles(File::open(file)?)),
        })
    }

    /// Its first `most` bytes, or as many as can be read.
    pub fn start_of(&self, stream: &Stream, most: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        let _ = self.open(stream).and_then(|all| all.take(most).read_to_end(&mut bytes));
        bytes
    }
}

/// Gives one write at a time.
struct ChunkReader<'a> {
    spool: &'a Mutex<SpooledTempFile>,
    chunks: &'a [Chunk],
    offset: u64,
}

impl Read for ChunkReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(chunk) = chunk_at(self.chunks, self.offset) else { return Ok(0) };
        let (mut spool, skipped) = (self.spool.lock(), self.offset - chunk.in_stream);
        spool.seek(SeekFrom::Start(chunk.in_spool + skipped))?;
        let size = (&mut *spool).take(chunk.length - skipped).read(buffer)?;
        self.offset += size as u64;
        Ok(size)
    }
}

impl Seek for ChunkReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let size = self.chunks.last().map_or(0, |last| last.in_stream + last.length);
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(by) => size.saturating_add_signed(by),
            SeekFrom::Current(by) => self.offset.saturating_add_signed(by),
        };
        Ok(self.offset)
    }
}

/// A hole of a sparse file holds nothing, however large it is.
pub struct WithoutHoles(pub File);

impl Read for WithoutHoles {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        platform::skip_hole(&self.0)?;
        self.0.read(buffer)
    }
}

impl Seek for WithoutHoles {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
