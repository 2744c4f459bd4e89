//! The system calls by which bytes can leave a process, and which argument of each says what.

use libc::*;

/// A path in the argument `path`, perhaps relative to the folder that the argument `folder` has open.
#[derive(Clone, Copy)]
pub struct PathAt {
    pub folder: Option<usize>,
    pub path: usize,
}

#[derive(Clone, Copy)]
pub enum Target {
    Path(PathAt),
    /// In the first argument.
    Descriptor,
}

#[derive(Clone, Copy)]
pub enum OpenFlags {
    Argument(usize),
    /// In the structure that the third argument points to.
    How,
    #[cfg(target_arch = "x86_64")]
    Creat,
}

#[derive(Clone, Copy)]
pub enum Call {
    Write,
    WriteVector,
    SendTo,
    SendMessage,
    SendMessages,
    /// The kernel moves bytes to the descriptor in this argument.
    Copy(usize),
    Map,
    Open(PathAt, OpenFlags),
    Create(PathAt),
    Symlink(PathAt),
    Link(PathAt),
    Rename(PathAt, PathAt),
    Remove(PathAt),
    Truncate(Target),
    ChangeMode(Target),
    SetAttribute(Target),
    Connect,
    Bind,
    Start(PathAt),
    Control,
    /// With the length of what stands before the message's text.
    Enqueue(u64),
    ShareMemory,
}

/// Spares the tap the calls that their arguments show to be of no interest.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    HasAny(u32, c_int),
    HasNone(u32, c_int),
    IsAmong(u32, &'static [u32]),
}

const fn plain(path: usize) -> PathAt {
    PathAt { folder: None, path }
}

const fn at(folder: usize) -> PathAt {
    PathAt { folder: Some(folder), path: folder + 1 }
}

const NO_CONTENT: c_int = O_DIRECTORY | O_PATH;
const CONTROLS: &[u32] = &[PR_SET_DUMPABLE as u32, PR_GET_DUMPABLE as u32, PR_SET_NAME as u32];
/// The same on every architecture, and newer than some C libraries.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;

/// A queue that the kernel works off would bypass the tap. Programs fall back to the plain calls.
pub const REFUSED: [c_long; 3] = [SYS_io_uring_setup, SYS_io_setup, SETXATTRAT];

pub const CALLS: &[(c_long, When, Call)] = {
    use Call::*;
    use When::*;
    &[
        (SYS_write, Always, Write),
        (SYS_pwrite64, Always, Write),
        (SYS_writev, Always, WriteVector),
        (SYS_pwritev, Always, WriteVector),
        (SYS_pwritev2, Always, WriteVector),
        (SYS_vmsplice, Always, WriteVector),
        (SYS_sendto, Always, SendTo),
        (SYS_sendmsg, Always, SendMessage),
        (SYS_sendmmsg, Always, SendMessages),
        (SYS_sendfile, Always, Copy(0)),
        (SYS_splice, Always, Copy(2)),
        (SYS_tee, Always, Copy(1)),
        (SYS_copy_file_range, Always, Copy(2)),
        (SYS_ioctl, IsAmong(1, &[FICLONE as u32, FICLONERANGE as u32]), Copy(0)),
        (SYS_mmap, HasAny(3, MAP_SHARED), Map),
        (SYS_openat, HasNone(2, NO_CONTENT), Open(at(0), OpenFlags::Argument(2))),
        (SYS_openat2, Always, Open(at(0), OpenFlags::How)),
        (SYS_mkdirat, Always, Create(at(0))),
        (SYS_symlinkat, Always, Symlink(at(1))),
        (SYS_linkat, Always, Link(at(2))),
        (SYS_renameat2, Always, Rename(at(0), at(2))),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        (if cfg!(target_arch = "x86_64") { 264 } else { 38 }, Always, Rename(at(0), at(2))), // renameat
        (SYS_unlinkat, Always, Remove(at(0))),
        (SYS_truncate, Always, Truncate(Target::Path(plain(0)))),
        (SYS_ftruncate, Always, Truncate(Target::Descriptor)),
        (SYS_fchmod, Always, ChangeMode(Target::Descriptor)),
        (SYS_fchmodat, Always, ChangeMode(Target::Path(at(0)))),
        (FCHMODAT2, Always, ChangeMode(Target::Path(at(0)))),
        (SYS_setxattr, Always, SetAttribute(Target::Path(plain(0)))),
        (SYS_lsetxattr, Always, SetAttribute(Target::Path(plain(0)))),
        (SYS_fsetxattr, Always, SetAttribute(Target::Descriptor)),
        (SYS_connect, Always, Connect),
        (SYS_bind, Always, Bind),
        (SYS_execve, Always, Start(plain(0))),
        (SYS_execveat, Always, Start(at(0))),
        (SYS_prctl, IsAmong(0, CONTROLS), Control),
        (SYS_mq_timedsend, Always, Enqueue(0)),
        (SYS_msgsnd, Always, Enqueue(size_of::<c_long>() as u64)),
        (SYS_shmget, HasAny(2, 0o044), ShareMemory),
        #[cfg(target_arch = "x86_64")]
        (SYS_open, HasNone(1, NO_CONTENT), Open(plain(0), OpenFlags::Argument(1))),
        #[cfg(target_arch = "x86_64")]
        (SYS_creat, Always, Open(plain(0), OpenFlags::Creat)),
        #[cfg(target_arch = "x86_64")]
        (SYS_mkdir, Always, Create(plain(0))),
        #[cfg(target_arch = "x86_64")]
        (SYS_symlink, Always, Symlink(plain(1))),
        #[cfg(target_arch = "x86_64")]
        (SYS_link, Always, Link(plain(1))),
        #[cfg(target_arch = "x86_64")]
        (SYS_rename, Always, Rename(plain(0), plain(1))),
        #[cfg(target_arch = "x86_64")]
        (SYS_unlink, Always, Remove(plain(0))),
        #[cfg(target_arch = "x86_64")]
        (SYS_chmod, Always, ChangeMode(Target::Path(plain(0)))),
    ]
};

/// As seccomp names it. On any other architecture every call is foreign, and the probe fails.
pub const OWN_ARCHITECTURE: u32 =
    if cfg!(target_arch = "aarch64") { 0xc000_00b7 } else { 0xc000_003e };
/// Set in the number of an x32 program's calls, which have the architecture of x86-64.
pub const X32_BIT: u32 = 0x4000_0000;

/// `None` for a call of a program that is built for another architecture.
pub fn call_of(data: &seccomp_data) -> Option<Call> {
    let known = CALLS.iter().find(|(number, ..)| *number == c_long::from(data.nr));
    known.filter(|_| data.arch == OWN_ARCHITECTURE).map(|&(.., call)| call)
}
