//! Namespaces, ownership of every descendant, and the machine's load, on Linux.

#![allow(
    unsafe_code,
    reason = "unshare, the interface ioctl and reading a limit have no safe wrapper"
)]

use std::convert::Infallible;
use std::io::Seek;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use procfs::process::{FDTarget, Process, Task};
use procfs::{Current, LoadAverage, Meminfo};
use rustix::mount::{MountPropagationFlags, mount_bind, mount_change};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, getegid, geteuid, getpid, getppid, kill_process,
    prlimit, set_child_subreaper, waitpid,
};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::ListeningSocket;

/// Leaves this process with loopback only. It must have one thread.
pub fn enter_network_namespace() -> io::Result<()> {
    unshare(UnshareFlags::NEWNET)?;
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: all zeroes is a valid `ifreq`, and it outlives the call that reads it.
    let result = unsafe {
        let mut interface: libc::ifreq = std::mem::zeroed();
        interface.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        interface.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &interface)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Becomes `command`, which alone sees the folder `etc` as `/etc`.
pub fn exec_with_etc(etc: &Path, command: &mut Command) -> io::Result<Infallible> {
    unshare(UnshareFlags::NEWNS)?;
    // Without this the mount could propagate back to the machine.
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    mount_bind(etc, "/etc")?;
    Err(command.exec())
}

/// A user namespace is the second choice: inside one, root loses its rights to others' files.
fn unshare(namespace: UnshareFlags) -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: the table of file descriptors stays shared.
    let enter = |flags| unsafe { unshare_unsafe(flags) };
    if enter(namespace).is_ok() {
        return Ok(());
    }
    enter(namespace | UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// From now on a descendant that loses its parent falls to this process.
pub fn adopt_orphans() {
    let _ = set_child_subreaper(Some(getpid()));
}

/// A host may wait for a process group to empty, which an unreaped orphan would prevent.
pub fn reap_orphans() {
    for orphan in main_threads_children() {
        let _ = waitpid(Some(orphan), WaitOptions::NOHANG);
    }
}

/// Call it once no other thread waits for a child.
pub fn end_descendants() {
    let end = |child: &Pid| {
        kill_process(*child, Signal::KILL).is_ok()
            && waitpid(Some(*child), WaitOptions::empty()).is_ok()
    };
    // Each round's grandchildren are the next round's children.
    while children().into_iter().filter(end).count() > 0 {}
}

/// By their parent's id: a thread that has been joined may not have handed its children on yet.
fn children() -> Vec<Pid> {
    let stats = all_processes().flat_map(|id| Process::new(id.cast_signed())?.stat());
    let own = stats.filter(|stat| stat.ppid.cast_unsigned() == std::process::id());
    own.filter_map(|stat| Pid::from_raw(stat.pid)).collect()
}

/// Orphans fall to the main thread. Adapters are started by other threads, which wait for them.
fn main_threads_children() -> Vec<Pid> {
    let children = Process::myself().and_then(|own| own.task_main_thread()?.children());
    children.into_iter().flatten().filter_map(|id| Pid::from_raw(id.cast_signed())).collect()
}

/// Whether a descendant that lost its parent is still alive.
pub fn has_orphans() -> bool {
    reap_orphans();
    !main_threads_children().is_empty()
}

/// In bytes: the machine's, or what a container's limit leaves if that is less.
pub fn available_memory() -> Option<u64> {
    let machine = Meminfo::current().ok()?.mem_available?;
    Some(machine.min(memory_left_in_container().unwrap_or(u64::MAX)))
}

fn memory_left_in_container() -> Option<u64> {
    let read = |name: &str| fs::read_to_string(Path::new("/sys/fs/cgroup").join(name)).ok();
    let limit: u64 = read("memory.max")?.trim().parse().ok()?;
    let used =
        read("memory.stat")?.lines().find_map(|line| line.strip_prefix("anon ")?.parse().ok());
    Some(limit.saturating_sub(used?))
}

/// On the whole machine, at this moment.
pub fn runnable_threads() -> Option<usize> {
    Some(LoadAverage::current().ok()?.cur as usize)
}

/// Each TCP listener, and each UDP socket that takes datagrams from anyone.
pub fn listening_sockets() -> Vec<ListeningSocket> {
    let mut sockets = Vec::new();
    for socket in procfs::net::tcp().into_iter().chain(procfs::net::tcp6()).flatten() {
        if socket.state == procfs::net::TcpState::Listen {
            sockets.push(ListeningSocket {
                address: socket.local_address,
                is_tcp: true,
                inode: socket.inode,
            });
        }
    }
    for socket in procfs::net::udp().into_iter().chain(procfs::net::udp6()).flatten() {
        if socket.remote_address.port() == 0 {
            sockets.push(ListeningSocket {
                address: socket.local_address,
                is_tcp: false,
                inode: socket.inode,
            });
        }
    }
    sockets
}

pub fn holds_socket(id: u32, inode: u64) -> bool {
    let descriptors = Process::new(id.cast_signed()).and_then(|process| process.fd());
    let mut targets = descriptors.into_iter().flatten().flatten().map(|open| open.target);
    targets.any(|target| matches!(target, FDTarget::Socket(own) if own == inode))
}

/// Binds without listening, which keeps no server from taking the port meanwhile.
pub fn is_port_taken(address: SocketAddr, is_tcp: bool) -> bool {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let kind = if is_tcp { SocketType::STREAM } else { SocketType::DGRAM };
    let bound = net::socket_with(family, kind, SocketFlags::CLOEXEC, None).and_then(|socket| {
        net::sockopt::set_socket_reuseaddr(&socket, is_tcp)?;
        net::bind(&socket, &address)
    });
    bound == Err(rustix::io::Errno::ADDRINUSE)
}

/// The mark is the limit on file locks: Linux ignores it, and hands it down through every fork and exec.
pub fn mark_process(id: u32, mark: u64) {
    let limit = Rlimit { current: Some(mark), maximum: Some(mark) };
    let _ = prlimit(Pid::from_raw(id.cast_signed()), Resource::Locks, limit);
}

pub fn own_mark() -> Option<u64> {
    rustix::process::getrlimit(Resource::Locks).current
}

pub fn marked_processes(is_wanted: impl Fn(u64) -> bool) -> Vec<u32> {
    let has_mark = |&id: &u32| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: with no new limit the call only writes to `limit`.
        let read = unsafe {
            libc::prlimit(id.cast_signed(), libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit)
        };
        read == 0 && is_wanted(limit.rlim_max)
    };
    all_processes().filter(has_mark).collect()
}

fn all_processes() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Waits for the parent's end, and then kills the children of it that still hold our stdin open.
///
/// Those are the ones whose `exec` the tap had not answered. Each has a copy of all the parent's
/// descriptors, the tap's among them, so it would wait for ever.
pub fn end_unstarted_siblings() {
    let parent = getppid();
    while getppid() == parent {
        std::thread::sleep(Duration::from_millis(200));
    }
    // A terminal or a file is shared with strangers.
    let Ok(stdin @ FDTarget::Pipe(_)) =
        Process::myself().and_then(|own| Ok(own.fd_from_fd(0)?.target))
    else {
        return;
    };
    for id in all_processes().filter(|&id| id != std::process::id()) {
        let descriptors = Process::new(id.cast_signed()).and_then(|process| process.fd());
        if descriptors.into_iter().flatten().flatten().any(|open| open.target == stdin) {
            end_process(id, true);
        }
    }
}

pub fn end_process(id: u32, at_once: bool) {
    if let Some(process) = Pid::from_raw(id.cast_signed()) {
        let _ = kill_process(process, if at_once { Signal::KILL } else { Signal::TERM });
    }
}

/// Whether one of its threads is running, or waits for a core or the disk.
pub fn wants_a_core(id: u32) -> bool {
    let threads = Process::new(id.cast_signed()).and_then(|process| process.tasks());
    let is_busy = |thread: Task| thread.stat().is_ok_and(|stat| matches!(stat.state, 'R' | 'D'));
    threads.into_iter().flatten().flatten().any(is_busy)
}

/// Moves past a hole of a sparse file, which holds nothing however large it is.
pub fn skip_hole(mut file: &fs::File) -> io::Result<()> {
    let position = file.stream_position()?;
    if rustix::fs::seek(file, rustix::fs::SeekFrom::Data(position)) == Err(rustix::io::Errno::NXIO)
    {
        file.seek(io::SeekFrom::End(0))?;
    }
    Ok(())
}

pub fn count_zombies(ids: &[u32]) -> Option<usize> {
    let stats = ids.iter().flat_map(|id| Process::new(id.cast_signed())?.stat());
    Some(stats.filter(|stat| stat.state == 'Z').count())
}
