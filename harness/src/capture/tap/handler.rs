//! Records one held system call, and decides how it ends.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use hostcheck_reports::UnseenCause;

use super::Answer;
use super::caller::{Caller, Opened, Span, real_file, real_name};
use super::calls::{Call, OpenFlags, PathAt, Target, call_of};
use super::terminal::Terminal;
use crate::capture::network::Route;
use crate::capture::places::without_random_parts;
use crate::capture::processes::Mark;
use crate::capture::programs::Start;
use crate::capture::{Channel, Files, Recording, Tables};

const COPY_BYTES: u64 = 256 * 1024;

/// What the tap keeps between the calls of one launch.
pub struct Session {
    mark: Mark,
    terminal: Terminal,
    /// What `PR_GET_DUMPABLE` answers.
    seems_dumpable: bool,
    buffer: Vec<u8>,
}

impl Session {
    pub fn new(mark: Mark) -> Self {
        Self { mark, terminal: Terminal::new(), seems_dumpable: true, buffer: Vec::new() }
    }
}

pub struct Handler<'a> {
    pub caller: Caller<'a>,
    pub(in crate::capture) tables: &'a mut Tables,
    pub recording: &'a Recording,
    pub session: &'a mut Session,
}

/// Where a write to a descriptor goes.
enum Outlet {
    /// To another of the host's processes, to a mock, or nowhere.
    Inside,
    File(PathBuf),
    Other(Channel, Route),
}

impl Handler<'_> {
    pub(super) fn handle(&mut self) -> io::Result<Answer> {
        let Some(call) = call_of(&self.caller.call.data) else {
            self.caller.forget_memory();
            self.miss(UnseenCause::ForeignProgram);
            return Ok(Answer::Continue);
        };
        let arguments = self.caller.call.data.args;
        match call {
            Call::Write => return self.write(|_| Ok(vec![(arguments[1], arguments[2])])),
            Call::WriteVector => {
                return self.write(|caller| caller.spans_at(arguments[1], arguments[2]));
            }
            Call::SendTo => return self.send_to(),
            Call::SendMessage => return self.send_message(arguments[1], arguments[2]),
            Call::SendMessages => return self.send_messages(),
            Call::Connect => return self.connect(),
            Call::Open(path, flags) => return self.open(path, flags),
            Call::Control => return self.control(),
            Call::Bind => self.bind()?,
            Call::Copy(to) => match self.outlet(to)? {
                Outlet::Inside => {}
                Outlet::File(path) => self.tables.files.note_copy_into(&path),
                Outlet::Other(to, _) if self.tables.network.is_hosts_own(&to) => {}
                Outlet::Other(..) => self.miss(UnseenCause::Bypass),
            },
            Call::Map if arguments[3] as i32 & libc::MAP_ANONYMOUS != 0 => {}
            Call::Map => {
                if let Opened::Path(path) = self.caller.opened(4)? {
                    self.tables.files.note_mapping(&path);
                }
            }
            Call::Create(path) => self.tell_files(path, |files, path| _ = files.track(path))?,
            Call::Symlink(path) => {
                if let Some(path) = self.name(path)? {
                    let target = self.caller.string_at(arguments[0])?;
                    self.recording.append(self.tables.files.stream_for(&path), &target);
                }
            }
            Call::Link(path) => self.tell_files(path, Files::note_copy_into)?,
            Call::Remove(path) => self.tell_files(path, Files::before_removal)?,
            Call::Rename(from, to) => self.rename(from, to)?,
            Call::Truncate(target) => {
                let shrinks =
                    |path: &PathBuf| path.metadata().is_ok_and(|about| about.len() > arguments[1]);
                if let Some(path) = self.file(target)?.filter(shrinks) {
                    self.tables.files.before_truncation(&path);
                }
            }
            Call::ChangeMode(target) => {
                if let Some(path) = self.file(target)? {
                    self.tables.files.before_change(&path);
                }
            }
            Call::SetAttribute(target) => {
                if let Some(path) = self.file(target)? {
                    let stream = self.tables.files.stream_for(&path);
                    self.record(stream, &[(arguments[2], arguments[3])])?;
                    // An access list is an attribute too.
                    self.tables.files.before_change(&path);
                }
            }
            Call::Start(program) => {
                let read = self.start(program);
                self.caller.forget_memory();
                read?;
            }
            Call::Enqueue(skipped) => {
                let to = Channel::Local { name: "a message queue".into(), channel: 0 };
                self.record(
                    self.recording.stream_to(to),
                    &[(arguments[1].wrapping_add(skipped), arguments[2])],
                )?;
            }
            Call::ShareMemory => self.miss(UnseenCause::Bypass),
        }
        Ok(Answer::Continue)
    }

    pub(super) fn miss(&self, cause: UnseenCause) {
        self.recording.miss(cause, without_random_parts(&self.caller.program_name()));
    }

    fn name(&mut self, path: PathAt) -> io::Result<Option<PathBuf>> {
        Ok(real_name(&self.caller.path(path)?))
    }

    fn tell_files(&mut self, path: PathAt, note: fn(&mut Files, &Path)) -> io::Result<()> {
        if let Some(path) = self.name(path)? {
            note(&mut self.tables.files, &path);
        }
        Ok(())
    }

    fn file(&mut self, target: Target) -> io::Result<Option<PathBuf>> {
        Ok(match target {
            Target::Path(path) => real_file(&self.caller.path(path)?),
            Target::Descriptor => match self.caller.opened(0)? {
                Opened::Path(path) => Some(path),
                Opened::Socket(_) | Opened::Unnamed => None,
            },
        })
    }

    fn outlet(&mut self, argument: usize) -> io::Result<Outlet> {
        let path = match self.caller.opened(argument)? {
            Opened::Unnamed => return Ok(Outlet::Inside),
            Opened::Socket(socket) => {
                return Ok(match self.tables.network.peers.get(&socket) {
                    Some((Some(to), route)) => Outlet::Other(to.clone(), *route),
                    _ => Outlet::Inside,
                });
            }
            Opened::Path(path) if self.tables.files.is_tracked(&path) => {
                return Ok(Outlet::File(path));
            }
            Opened::Path(path) => path,
        };
        let about = fs::metadata(self.caller.descriptor(argument))?;
        let kind = about.file_type();
        Ok(if kind.is_char_device() && self.session.terminal.is_read_by_a_person(&about) {
            Outlet::Other(Channel::Terminal, Route::Swallow)
        } else if kind.is_fifo() && !self.tables.files.is_read(&path) {
            Outlet::Other(Channel::Local { name: path, channel: 0 }, Route::Pass)
        } else if kind.is_file() && !is_kernels(&path) {
            Outlet::File(path)
        } else {
            Outlet::Inside
        })
    }

    /// For a write to the descriptor in the first argument.
    pub(super) fn write(
        &mut self,
        spans: impl FnOnce(&mut Caller<'_>) -> io::Result<Vec<Span>>,
    ) -> io::Result<Answer> {
        let (stream, route) = match self.outlet(0)? {
            Outlet::Inside => return Ok(Answer::Continue),
            Outlet::File(path) => (self.tables.files.stream_for(&path), Route::Pass),
            Outlet::Other(to, route) => (self.recording.stream_to(to), route),
        };
        let spans = spans(&mut self.caller)?;
        let size = self.record(stream, &spans)?;
        Ok(if route == Route::Swallow { Answer::Return(size) } else { Answer::Continue })
    }

    /// Gives the number of bytes.
    pub(super) fn record(&mut self, stream: usize, spans: &[Span]) -> io::Result<i64> {
        let size = spans.iter().fold(0, |size: u64, (_, length)| size.saturating_add(*length));
        for &(start, length) in spans.iter().filter(|_| self.recording.has_room_for(size)) {
            for offset in (0..length).step_by(COPY_BYTES as usize) {
                let (buffer, size) =
                    (&mut self.session.buffer, COPY_BYTES.min(length - offset) as usize);
                buffer.resize(buffer.len().max(size), 0);
                self.caller.read(start.wrapping_add(offset), &mut buffer[..size])?;
                self.recording.append(stream, &buffer[..size]);
            }
        }
        Ok(size as i64)
    }

    fn open(&mut self, path: PathAt, flags: OpenFlags) -> io::Result<Answer> {
        let flags = match flags {
            OpenFlags::Argument(index) => self.caller.argument(index) as i32,
            OpenFlags::How => self.caller.words_at::<1>(self.caller.argument(2))?[0] as i32,
            #[cfg(target_arch = "x86_64")]
            OpenFlags::Creat => libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
        };
        let (path, access) = (self.caller.path(path)?, flags & libc::O_ACCMODE);
        let closes_on_exec = flags & libc::O_CLOEXEC != 0;
        // A host that was started on a pseudo-terminal asks that one for its size and its keys.
        if path == Path::new("/dev/tty")
            && !super::terminal::is_made_for_host(self.caller.terminal())
        {
            return Ok(Answer::Open { file: self.session.terminal.open()?, closes_on_exec });
        }
        if let Some(settings) = &self.tables.network.resolver_settings
            && path == Path::new("/etc/resolv.conf")
            && access == libc::O_RDONLY
        {
            return Ok(Answer::Open { file: File::open(settings)?.into(), closes_on_exec });
        }
        let files = &mut self.tables.files;
        if access == libc::O_RDONLY {
            // Most reads are of the host's own code, for which following each link would cost too much.
            let real = path.starts_with(files.root()).then(|| real_file(&path)).flatten();
            files.note_read(real.unwrap_or(path));
            return Ok(Answer::Continue);
        }
        // A name such as `/dev/stderr` would lead to hostcheck's own.
        let is_device = path.starts_with("/dev") && !path.starts_with("/dev/shm");
        let Some(path) = real_file(&path).filter(|path| !is_device && !is_kernels(path)) else {
            return Ok(Answer::Continue);
        };
        let begins_anew = flags & (libc::O_TRUNC | libc::O_EXCL) != 0;
        if access == libc::O_RDWR && !begins_anew && flags & libc::O_APPEND == 0 {
            files.updated.insert(path.clone());
        }
        if path.metadata().map_or(flags & libc::O_CREAT != 0, |about| about.is_file()) {
            if flags & libc::O_TRUNC != 0 {
                files.before_truncation(&path);
            }
            let file = files.track(&path);
            files.all[file].is_appended_to |= flags & libc::O_APPEND != 0;
        }
        Ok(Answer::Continue)
    }

    fn rename(&mut self, from: PathAt, to: PathAt) -> io::Result<()> {
        let Some((from, to)) = self.name(from)?.zip(self.name(to)?) else { return Ok(()) };
        let has_flags = i64::from(self.caller.call.data.nr) == libc::SYS_renameat2;
        let flags = if has_flags { self.caller.argument(4) as u32 } else { 0 };
        let files = &mut self.tables.files;
        if flags & libc::RENAME_EXCHANGE != 0 {
            files.before_exchange(&from, &to);
        } else if will_rename(&from, &to, flags) {
            files.before_rename(&from, &to);
        }
        Ok(())
    }

    fn start(&mut self, program: PathAt) -> io::Result<()> {
        let (path, thread) = (self.caller.path(program)?, self.caller.call.pid);
        let is_adapter = self.tables.programs.adapter.is_none();
        // A search of PATH asks for each folder in turn. A descriptor's file may have no name.
        let is_by_descriptor =
            program.folder.is_some() && self.caller.argument(4) as i32 & libc::AT_EMPTY_PATH != 0;
        let exists = is_by_descriptor
            || path.exists()
            || self.caller.proc(format_args!("root{}", path.display())).exists();
        if !exists && !is_adapter {
            return Ok(());
        }
        let environment = self.caller.strings_at(self.caller.argument(program.path + 2))?;
        if is_adapter {
            self.session.mark.put_on(thread);
            self.tables.programs.note_adapter(thread, &environment);
        }
        let start = Start {
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            arguments: self.caller.strings_at(self.caller.argument(program.path + 1))?,
            environment,
            is_by_adapter: self.caller.parent() == self.tables.programs.adapter,
        };
        self.tables.programs.note_start(start);
        Ok(())
    }

    fn control(&mut self) -> io::Result<Answer> {
        let (option, value) = (self.caller.argument(0) as i32, self.caller.argument(1));
        Ok(match option {
            // A process that is not dumpable cannot be read by an ordinary user. It only thinks that it is not.
            libc::PR_SET_DUMPABLE => {
                self.session.seems_dumpable = value != 0;
                if value == 0 { Answer::Return(0) } else { Answer::Continue }
            }
            libc::PR_GET_DUMPABLE if !self.session.seems_dumpable => Answer::Return(0),
            libc::PR_SET_NAME => {
                let mut name = self.caller.string_at(value)?;
                name.truncate(15);
                self.read_title(name)?;
                Answer::Continue
            }
            _ => Answer::Continue,
        })
    }

    /// Programs that write over their arguments also set their name, which is when this is read.
    fn read_title(&mut self, name: Vec<u8>) -> io::Result<()> {
        if self.tables.programs.adapter.is_some() {
            let line = fs::read(self.caller.proc("cmdline"))?;
            let words = line.split(|&byte| byte == 0).map(Vec::from).chain([name]);
            self.tables.programs.note_title(&self.caller.program_name(), words.collect());
        }
        Ok(())
    }
}

fn is_kernels(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/sys")
}

/// The usual reasons for which a rename fails.
fn will_rename(from: &Path, to: &Path, flags: u32) -> bool {
    use std::os::unix::fs::MetadataExt;
    let device_of = |path: &Path| Some(path.parent()?.metadata().ok()?.dev());
    from != to
        && from.symlink_metadata().is_ok()
        && device_of(from) == device_of(to)
        && (flags & libc::RENAME_NOREPLACE == 0 || to.symlink_metadata().is_err())
}
