//! The tap on Linux: a seccomp filter holds each start, write and connection until it has been read.

#![allow(unsafe_code, reason = "seccomp's notifications have no safe wrapper")]

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use libc::{c_long, seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{SocketType, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use tokio::process::{Child, Command};

use crate::sandbox::{Start, Tap};

const PAGE_BYTES: u64 = 4096;
/// Far more than the kernel lets a program be given.
const MAX_STRINGS: u64 = 1 << 18;
const WRITE_FLAGS: u32 = (libc::O_WRONLY | libc::O_RDWR) as u32;

/// Which arguments of a system call say what.
#[derive(Clone, Copy)]
enum Act {
    Start { folder: Option<usize>, path: usize },
    Write { folder: Option<usize>, path: usize, flags: Option<u32> },
    Remove { folder: Option<usize>, path: usize },
    Connect,
}

const ACTS: &[(c_long, Act)] = &[
    (libc::SYS_execve, Act::Start { folder: None, path: 0 }),
    (libc::SYS_execveat, Act::Start { folder: Some(0), path: 1 }),
    (libc::SYS_connect, Act::Connect),
    (libc::SYS_unlinkat, Act::Remove { folder: Some(0), path: 1 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Act::Remove { folder: None, path: 0 }),
    (libc::SYS_openat, Act::Write { folder: Some(0), path: 1, flags: Some(2) }),
    (libc::SYS_renameat2, Act::Write { folder: Some(2), path: 3, flags: None }),
    (libc::SYS_linkat, Act::Write { folder: Some(2), path: 3, flags: None }),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    (
        if cfg!(target_arch = "x86_64") { 264 } else { 38 },
        Act::Write { folder: Some(2), path: 3, flags: None },
    ), // renameat
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Act::Write { folder: None, path: 0, flags: Some(1) }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Act::Write { folder: None, path: 0, flags: None }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Act::Write { folder: None, path: 1, flags: None }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Act::Write { folder: None, path: 1, flags: None }),
];

/// Keeps the thread alive whose child the process is. Without it, that would be reaped as an orphan.
pub struct Parent(#[allow(dead_code)] mpsc::Sender<()>);

/// A filter stays on a thread and its descendants for good, so the process gets a thread of its own.
pub fn spawn_tapped(mut command: Command, tap: Arc<dyn Tap>) -> io::Result<(Child, Parent)> {
    let runtime = tokio::runtime::Handle::current();
    let ((give_listener, listener), (give_child, child)) = (mpsc::channel(), mpsc::channel());
    let (parent, dropped) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || listener.recv().map(|listener| supervise(&listener, &*tap)))?;
    std::thread::Builder::new().spawn(move || {
        let _inside = runtime.enter();
        let spawned = install_filter().and_then(|listener| {
            give_listener.send(listener).map_err(io::Error::other)?;
            command.spawn()
        });
        drop(command);
        let _ = give_child.send(spawned);
        let _ = dropped.recv();
    })?;
    Ok((child.recv().map_err(io::Error::other)??, Parent(parent)))
}

fn install_filter() -> io::Result<OwnedFd> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0);
    let notify = step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0);
    let allow = step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0);
    let mut steps = vec![load(0)];
    for &(number, act) in ACTS {
        let then = match act {
            Act::Write { flags: Some(argument), .. } => {
                vec![
                    load(16 + 8 * argument),
                    step(BPF_JMP | BPF_JSET, WRITE_FLAGS, 1),
                    notify,
                    allow,
                ]
            }
            _ => vec![notify],
        };
        steps.push(step(BPF_JMP | BPF_JEQ, number as u32, then.len() as u8));
        steps.extend(then);
    }
    steps.push(allow);

    rustix::thread::set_no_new_privs(true)?;
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // Some kernels would otherwise slow the host down with a guard against speculation.
    let usual = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // From Linux 5.19, a signal need not interrupt a call that is being read.
    for flags in [usual | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, usual] {
        // SAFETY: the program outlives the call, and the descriptor that it gives is new.
        unsafe {
            let listener =
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
            if listener >= 0 {
                return Ok(OwnedFd::from_raw_fd(listener as _));
            }
        }
    }
    Err(io::Error::last_os_error())
}

/// Ends when the last process under the filter has.
fn supervise(listener: &OwnedFd, tap: &dyn Tap) {
    loop {
        let mut wanted = [PollFd::new(listener, PollFlags::IN)];
        if poll(&mut wanted, None).is_err() {
            continue;
        }
        if !wanted[0].revents().contains(PollFlags::IN) {
            return;
        }
        // SAFETY: all zeroes is a valid notification, and the kernel asks for that.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: here and below, each request goes with the type that it takes.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }
            != 0
        {
            continue;
        }
        let read = Caller::of(&call).and_then(|caller| caller.tell(tap));
        let (error, flags) = match read {
            Ok(Some(error)) => (-error, 0),
            _ => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let mut answer = seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: as above.
        let was_waiting = unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer)
        } == 0;
        // Any other error, such as a bad pointer, fails the call itself too.
        if let Err(cause) = read
            && was_waiting
            && cause.kind() == io::ErrorKind::PermissionDenied
        {
            tap.missed(&cause);
        }
    }
}

/// A thread that waits in a system call.
struct Caller<'a> {
    call: &'a seccomp_notif,
    memory: File,
}

impl<'a> Caller<'a> {
    fn of(call: &'a seccomp_notif) -> io::Result<Self> {
        Ok(Self { call, memory: File::open(format!("/proc/{}/mem", call.pid))? })
    }

    fn parent(&self) -> Option<u32> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.call.pid)).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    }

    /// Gives the call's error number, or 0, if it was made in the caller's place.
    fn tell(&self, tap: &dyn Tap) -> io::Result<Option<i32>> {
        let arguments = self.call.data.args;
        match ACTS.iter().find(|(number, _)| *number == c_long::from(self.call.data.nr)) {
            Some(&(_, Act::Start { folder, path })) => tap.starts(&Start {
                process: self.call.pid,
                parent: self.parent(),
                program: self.path(folder, path)?,
                arguments: self.strings_at(arguments[path + 1])?,
                environment: self.strings_at(arguments[path + 2])?,
            }),
            Some(&(_, Act::Write { folder, path, .. })) => tap.writes(self.path(folder, path)?),
            Some(&(_, Act::Remove { folder, path })) => tap.removes(&self.path(folder, path)?),
            Some((_, Act::Connect)) => {
                if let Some(to) = self.address_at(arguments[1])?
                    && let Some(port) = tap.diverts(to)
                {
                    return self.connect_to_loopback(to, port);
                }
            }
            None => {}
        }
        Ok(None)
    }

    fn path(&self, folder: Option<usize>, path: usize) -> io::Result<PathBuf> {
        let (arguments, id) = (self.call.data.args, self.call.pid);
        let text = self.string_at(arguments[path])?;
        let path = Path::new(OsStr::from_bytes(&text));
        let base = match folder.map(|at| arguments[at] as i32) {
            _ if path.is_absolute() => return Ok(path.into()),
            None | Some(libc::AT_FDCWD) => format!("/proc/{id}/cwd"),
            Some(descriptor) => format!("/proc/{id}/fd/{descriptor}"),
        };
        Ok(fs::read_link(base)?.join(path))
    }

    fn string_at(&self, start: u64) -> io::Result<Vec<u8>> {
        let (mut text, mut page) = (Vec::new(), [0; PAGE_BYTES as usize]);
        loop {
            // The next page may not exist.
            let at = start + text.len() as u64;
            let part = &mut page[(at % PAGE_BYTES) as usize..];
            self.memory.read_exact_at(part, at)?;
            let end = part.iter().position(|&byte| byte == 0);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
    }

    fn strings_at(&self, list: u64) -> io::Result<Vec<Vec<u8>>> {
        let (mut strings, mut pointer) = (Vec::new(), [0; size_of::<usize>()]);
        for index in (0..MAX_STRINGS).take_while(|_| list != 0) {
            self.memory.read_exact_at(&mut pointer, list + index * size_of::<usize>() as u64)?;
            match usize::from_ne_bytes(pointer) {
                0 => break,
                start => strings.push(self.string_at(start as u64)?),
            }
        }
        Ok(strings)
    }

    fn address_at(&self, start: u64) -> io::Result<Option<SocketAddr>> {
        let (mut head, mut long) = ([0; 8], [0; 16]);
        self.memory.read_exact_at(&mut head, start)?;
        let [family_0, family_1, port_0, port_1, short @ ..] = head;
        let address = match u16::from_ne_bytes([family_0, family_1]).into() {
            libc::AF_INET => IpAddr::from(short),
            libc::AF_INET6 => {
                self.memory.read_exact_at(&mut long, start + 8).map(|()| long.into())?
            }
            _ => return Ok(None),
        };
        Ok(Some((address, u16::from_be_bytes([port_0, port_1])).into()))
    }

    fn connect_to_loopback(&self, wanted: SocketAddr, port: u16) -> io::Result<Option<i32>> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.call.pid))?;
        let group = status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok());
        let process = pidfd_open(
            group.and_then(Pid::from_raw).ok_or(io::ErrorKind::NotFound)?,
            PidfdFlags::empty(),
        )?;
        let socket = pidfd_getfd(process, self.call.data.args[0] as _, PidfdGetfdFlags::empty())?;
        if sockopt::socket_type(&socket)? != SocketType::STREAM {
            return Ok(None);
        }
        let mut loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
        if wanted.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, false)?;
            loopback = Ipv4Addr::LOCALHOST.to_ipv6_mapped().into();
        }
        let connected = rustix::net::connect(&socket, &SocketAddr::new(loopback, port));
        Ok(Some(connected.err().map_or(0, |error| error.raw_os_error())))
    }
}
