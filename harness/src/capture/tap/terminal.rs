//! The terminal that a host finds at `/dev/tty`, so that a run without one shows the same leaks.

use std::fs::Metadata;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use rustix::fs::{fstat, major, minor};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

const FLAGS: OpenptFlags = OpenptFlags::RDWR.union(OpenptFlags::NOCTTY).union(OpenptFlags::CLOEXEC);
/// A file's times come from a coarser clock than the launch's.
const CLOCK_TICK: Duration = Duration::from_millis(20);

pub struct Terminal {
    /// Its master, and the device number of its other end. Made when it is first asked for.
    own: Option<(OwnedFd, u64)>,
    launched: SystemTime,
}

impl Terminal {
    pub fn new() -> Self {
        Self { own: None, launched: SystemTime::now() - CLOCK_TICK }
    }

    pub fn open(&mut self) -> io::Result<OwnedFd> {
        if let Some((master, _)) = &self.own {
            return Ok(ioctl_tiocgptpeer(master, FLAGS)?);
        }
        let master = openpt(FLAGS)?;
        unlockpt(&master)?;
        let device = ioctl_tiocgptpeer(&master, FLAGS)?;
        // Nobody types, so a read ends at once and a prompt does not hang the host.
        let mut settings = tcgetattr(&device)?;
        settings.local_modes -= LocalModes::ICANON;
        settings.special_codes[SpecialCodeIndex::VMIN] = 0;
        tcsetattr(&device, OptionalActions::Now, &settings)?;
        self.own = Some((master, fstat(&device)?.st_rdev));
        Ok(device)
    }

    /// Whether a person may read what is written to this character device.
    pub fn is_read_by_a_person(&self, device: &Metadata) -> bool {
        let number = device.rdev();
        match (major(number), minor(number)) {
            _ if self.own.as_ref().is_some_and(|(_, own)| *own == number) => true,
            // A pseudo-terminal that was made during the launch joins two of the host's processes.
            (136..=143, _) => {
                SystemTime::UNIX_EPOCH
                    + Duration::new(device.ctime() as u64, device.ctime_nsec() as u32)
                    < self.launched
            }
            // The kernel's log, virtual consoles, serial lines, `/dev/tty` and `/dev/console`.
            (1, 11) | (4, _) | (5, 0 | 1) => true,
            _ => false,
        }
    }
}

/// Whether a process's controlling terminal is another than the one in which hostcheck runs.
pub fn is_made_for_host(terminal: Option<i32>) -> bool {
    let own = procfs::process::Process::myself().and_then(|process| process.stat());
    terminal.zip(own.ok()).is_some_and(|(terminal, own)| terminal != own.tty_nr)
}
