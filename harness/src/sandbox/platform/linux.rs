//! Namespaces, ownership of every descendant, and the machine's load, on Linux.

#![allow(unsafe_code, reason = "unshare and the interface ioctl have no safe wrapper")]

use std::convert::Infallible;
use std::io::Seek;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use rustix::mount::{MountPropagationFlags, mount_bind, mount_change};
use rustix::process::{
    Pid, Signal, WaitOptions, getegid, geteuid, getpid, kill_process, set_child_subreaper, waitpid,
};
use rustix::thread::{UnshareFlags, unshare_unsafe};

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

/// Call it once the other threads have ended, which hands their children to the main one.
pub fn end_descendants() {
    let end = |child: &Pid| {
        kill_process(*child, Signal::KILL).is_ok()
            && waitpid(Some(*child), WaitOptions::empty()).is_ok()
    };
    // Each round's grandchildren are the next round's children.
    while main_threads_children().into_iter().filter(end).count() > 0 {}
}

/// Orphans fall to the main thread. Adapters are started by other threads, which wait for them.
fn main_threads_children() -> Vec<Pid> {
    let list = fs::read_to_string(format!("/proc/self/task/{}/children", std::process::id()));
    let list = list.unwrap_or_default();
    list.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

/// Whether a descendant that lost its parent is still alive.
pub fn has_orphans() -> bool {
    reap_orphans();
    !main_threads_children().is_empty()
}

/// In bytes: the machine's, or what a container's limit leaves if that is less.
pub fn available_memory() -> Option<u64> {
    let number_after = |file: &str, key: &str| -> Option<u64> {
        let text = fs::read_to_string(file).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(key))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    let machine = 1024 * number_after("/proc/meminfo", "MemAvailable:")?;
    let Some(limit) = number_after("/sys/fs/cgroup/memory.max", "") else { return Some(machine) };
    Some(machine.min(limit.saturating_sub(number_after("/sys/fs/cgroup/memory.stat", "anon ")?)))
}

/// On the whole machine, at this moment.
pub fn runnable_threads() -> Option<usize> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split([' ', '/']).nth(3)?.parse().ok()
}

/// Inside the network namespace. A port that the kernel hands out is a mock's or the host's own,
/// even while it is closed.
pub fn leads_nowhere(address: SocketAddr) -> bool {
    const FIRST_HANDED_OUT: u16 = 32768;
    const LISTENING: &str = "0A";
    let (ip, port) = (address.ip().to_canonical(), format!(":{:04X}", address.port()));
    let is_listener = |line: &str| matches!(Vec::from_iter(line.split_whitespace())[..], [_, own, _, LISTENING, ..] if own.ends_with(&port));
    let lists_it = |table| fs::read_to_string(table).is_ok_and(|all| all.lines().any(is_listener));
    let is_local = ip.is_loopback() || ip.is_unspecified();
    !is_local
        || (address.port() < FIRST_HANDED_OUT
            && !["/proc/net/tcp", "/proc/net/tcp6"].into_iter().any(lists_it))
}

/// Inside the network namespace, listens where programs look for their name server.
pub fn take_name_servers_place() -> io::Result<UdpSocket> {
    let settings = fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let named = |line: &str| line.strip_prefix("nameserver")?.trim().parse().ok();
    let address: Ipv4Addr = settings.lines().find_map(named).unwrap_or(Ipv4Addr::LOCALHOST);
    if !address.is_loopback() {
        let socket = UdpSocket::bind("0.0.0.0:0")?;
        // SAFETY: all zeroes is a valid `ifreq`, and it outlives the call that reads it.
        let result = unsafe {
            let mut alias: libc::ifreq = std::mem::zeroed();
            alias.ifr_name[..4].copy_from_slice(&b"lo:1".map(|letter| letter as _));
            alias.ifr_ifru.ifru_addr.sa_family = libc::AF_INET as _;
            alias.ifr_ifru.ifru_addr.sa_data[2..6]
                .copy_from_slice(&address.octets().map(|part| part as _));
            libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFADDR as _, &alias)
        };
        if result != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    UdpSocket::bind((address, 53))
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
    let is_zombie = |id: &&u32| {
        fs::read_to_string(format!("/proc/{id}/status"))
            .is_ok_and(|all| all.contains("\nState:\tZ"))
    };
    Some(ids.iter().filter(is_zombie).count())
}
