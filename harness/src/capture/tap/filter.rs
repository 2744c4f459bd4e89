//! The seccomp filter, made from the table of calls.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::calls::{CALLS, OWN_ARCHITECTURE, REFUSED, When, X32_BIT};

/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

const NOTIFY: sock_filter = step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0);
const ALLOW: sock_filter = step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
const NO_SUCH_CALL: sock_filter =
    step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0);

/// A jump skips `if_true` or `if_false` steps.
const fn step(code: u32, k: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: if_true, jf: if_false, k }
}

fn load(offset: u32) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

fn steps_for(when: When) -> Vec<sock_filter> {
    let argument = |index: u32| load(ARGUMENTS + 8 * index);
    let has_any = |bits: i32| step(BPF_JMP | BPF_JSET, bits as u32, 0, 1);
    match when {
        When::Always => vec![NOTIFY],
        When::HasAny(index, bits) => vec![argument(index), has_any(bits), NOTIFY, ALLOW],
        When::HasNone(index, bits) => vec![argument(index), has_any(bits), ALLOW, NOTIFY],
        When::IsAmong(index, values) => {
            let mut steps = vec![argument(index)];
            for &value in values {
                steps.extend([step(BPF_JMP | BPF_JEQ, value, 0, 1), NOTIFY]);
            }
            steps.push(ALLOW);
            steps
        }
    }
}

fn program() -> Vec<sock_filter> {
    let mut steps =
        vec![load(ARCHITECTURE), step(BPF_JMP | BPF_JEQ, OWN_ARCHITECTURE, 1, 0), NOTIFY];
    steps.extend([load(NUMBER), step(BPF_JMP | BPF_JSET, X32_BIT, 0, 1), NOTIFY]);
    let tapped = CALLS.iter().map(|&(number, when, _)| (number, steps_for(when)));
    for (number, then) in tapped.chain(REFUSED.map(|number| (number, vec![NO_SUCH_CALL]))) {
        steps.push(step(BPF_JMP | BPF_JEQ, number as u32, 0, then.len() as u8));
        steps.extend(then);
    }
    steps.push(ALLOW);
    steps
}

/// Puts the filter on this thread, and gives the descriptor on which its calls arrive.
pub fn install() -> io::Result<OwnedFd> {
    rustix::thread::set_no_new_privs(true)?;
    let mut steps = program();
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
