//! A thread that waits in a system call: its memory, its descriptors and its paths.
//!
//! All of it is read through `/proc`, which containers allow where they refuse `pidfd_getfd`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::seccomp_notif;
use rustix::fs::readlinkat_raw;
use rustix::path::DecInt;

use super::calls::PathAt;

const PAGE_BYTES: u64 = 4096;
const WORD_BYTES: u64 = 8;
/// Far more than the kernel lets a program be given.
const MAX_STRINGS: u64 = 1 << 18;
const MAX_SPANS: u64 = libc::UIO_MAXIOV as u64;
const THREADS_REMEMBERED: usize = 5;

/// An address in the caller's memory, and a length.
pub type Span = (u64, u64);

/// What a descriptor has open.
pub enum Opened {
    Socket(u64),
    Path(PathBuf),
    /// A pipe, an event counter or a file without a name. Only those who hold it can read it.
    Unnamed,
}

impl Opened {
    fn of_link(text: &[u8]) -> io::Result<Self> {
        if let Some(number) =
            text.strip_prefix(b"socket:[").and_then(|rest| rest.strip_suffix(b"]"))
        {
            return Ok(Self::Socket(
                String::from_utf8_lossy(number).parse().map_err(io::Error::other)?,
            ));
        }
        let has_name = text.starts_with(b"/") && !text.ends_with(b" (deleted)");
        Ok(if has_name { Self::Path(OsStr::from_bytes(text).into()) } else { Self::Unnamed })
    }
}

/// Open files in `/proc` of the threads that called last, which are likely to call next.
#[derive(Default)]
pub struct Handles {
    memory: Recent,
    /// The folders of their descriptors. A lookup from there is twice as fast.
    descriptors: Recent,
}

/// One file for each of a few threads, the latest last.
#[derive(Default)]
struct Recent(Vec<(u32, File)>);

impl Recent {
    /// A kept file is of no use once its process has ended, so it is opened anew when `read` fails.
    fn with<T>(
        &mut self,
        thread: u32,
        entry: &str,
        mut read: impl FnMut(&File) -> io::Result<T>,
    ) -> io::Result<T> {
        let kept =
            self.0.iter().position(|(known, _)| *known == thread).map(|at| self.0.remove(at).1);
        let (value, file) = match kept.and_then(|file| Some((read(&file).ok()?, file))) {
            Some(found) => found,
            None => {
                let file = File::open(format!("/proc/{thread}/{entry}"))?;
                (read(&file)?, file)
            }
        };
        self.0.drain(..self.0.len().saturating_sub(THREADS_REMEMBERED - 1));
        self.0.push((thread, file));
        Ok(value)
    }
}

pub struct Caller<'a> {
    pub call: &'a seccomp_notif,
    handles: &'a mut Handles,
}

/// Whether the error comes of a bad argument, or of a process that has gone.
pub fn is_callers_own(error: &io::Error) -> bool {
    use libc::*;
    error.raw_os_error().is_none_or(|number| {
        matches!(
            number,
            ENOENT
                | ESRCH
                | EIO
                | EFAULT
                | EINVAL
                | ENOTDIR
                | ENAMETOOLONG
                | ELOOP
                | ENODATA
                | EOPNOTSUPP
        )
    })
}

impl<'a> Caller<'a> {
    pub fn new(call: &'a seccomp_notif, handles: &'a mut Handles) -> Self {
        Self { call, handles }
    }

    pub fn argument(&self, index: usize) -> u64 {
        self.call.data.args[index]
    }

    pub fn proc(&self, entry: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{entry}", self.call.pid).into()
    }

    pub fn descriptor(&self, argument: usize) -> PathBuf {
        self.proc(format_args!("fd/{}", self.argument(argument) as i32))
    }

    pub fn opened(&mut self, argument: usize) -> io::Result<Opened> {
        let number = DecInt::new(self.argument(argument) as i32);
        self.handles.descriptors.with(self.call.pid, "fd", |folder| {
            let mut buffer = [MaybeUninit::uninit(); libc::PATH_MAX as usize];
            Opened::of_link(readlinkat_raw(folder, number.as_c_str(), &mut buffer)?.0)
        })
    }

    pub fn program_name(&self) -> String {
        let program = fs::read_link(self.proc("exe")).unwrap_or("a process".into());
        program.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn parent(&self) -> Option<u32> {
        let stat = procfs::process::Process::new(self.call.pid.cast_signed()).ok()?.stat().ok()?;
        Some(stat.ppid.cast_unsigned())
    }

    /// The device number of its controlling terminal.
    pub fn terminal(&self) -> Option<i32> {
        let stat = procfs::process::Process::new(self.call.pid.cast_signed()).ok()?.stat().ok()?;
        (stat.tty_nr != 0).then_some(stat.tty_nr)
    }

    /// After an `exec` the same thread has other memory.
    pub fn forget_memory(&mut self) {
        self.handles.memory.0.retain(|(thread, _)| *thread != self.call.pid);
    }

    pub fn read(&mut self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.handles
            .memory
            .with(self.call.pid, "mem", |memory| memory.read_exact_at(buffer, address))
    }

    pub fn overwrite(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        File::options().write(true).open(self.proc("mem"))?.write_all_at(bytes, address)
    }

    pub fn words_at<const COUNT: usize>(&mut self, address: u64) -> io::Result<[u64; COUNT]> {
        let mut words = [[0; WORD_BYTES as usize]; COUNT];
        self.read(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    /// An array of `iovec`.
    pub fn spans_at(&mut self, address: u64, count: u64) -> io::Result<Vec<Span>> {
        let mut spans = Vec::new();
        for index in 0..count.min(MAX_SPANS) {
            let [start, length] = self.words_at(address.wrapping_add(index * 2 * WORD_BYTES))?;
            spans.push((start, length));
        }
        Ok(spans)
    }

    pub fn string_at(&mut self, start: u64) -> io::Result<Vec<u8>> {
        let (mut text, mut buffer) = (Vec::new(), [0; 512]);
        loop {
            // The next page may not exist.
            let at = start.wrapping_add(text.len() as u64);
            let size = buffer.len().min((PAGE_BYTES - at % PAGE_BYTES) as usize);
            self.read(at, &mut buffer[..size])?;
            let end = buffer[..size].iter().position(|&byte| byte == 0);
            text.extend_from_slice(&buffer[..end.unwrap_or(size)]);
            if end.is_some() {
                return Ok(text);
            }
        }
    }

    pub fn strings_at(&mut self, list: u64) -> io::Result<Vec<Vec<u8>>> {
        let mut strings = Vec::new();
        for index in (0..MAX_STRINGS).take_while(|_| list != 0) {
            match self.words_at(list.wrapping_add(index * WORD_BYTES))? {
                [0] => break,
                [start] => strings.push(self.string_at(start)?),
            }
        }
        Ok(strings)
    }

    /// Absolute, and with its links not followed yet.
    pub fn path(&mut self, PathAt { folder, path }: PathAt) -> io::Result<PathBuf> {
        let text = self.string_at(self.argument(path))?;
        self.absolute(Path::new(OsStr::from_bytes(&text)), folder)
    }

    pub fn absolute(&self, path: &Path, folder: Option<usize>) -> io::Result<PathBuf> {
        // To hostcheck these would mean its own process.
        for (own, callers) in [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")] {
            if let Ok(rest) = path.strip_prefix(own) {
                return Ok(self.proc(callers).join(rest));
            }
        }
        let base = match folder {
            _ if path.is_absolute() => return Ok(path.into()),
            Some(folder) if self.argument(folder) as i32 != libc::AT_FDCWD => {
                self.descriptor(folder)
            }
            _ => self.proc("cwd"),
        };
        Ok(fs::read_link(base)?.components().chain(path.components()).collect())
    }
}

/// The name that a descriptor would show, for a file that need not exist. A last link is not followed.
pub fn real_name(path: &Path) -> Option<PathBuf> {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => Some(folder.canonicalize().ok()?.join(name)),
        None => path.canonicalize().ok(),
    }
}

/// The same, with a last link followed.
pub fn real_file(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| real_name(path))
}
