//! What differs between operating systems.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod family;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod kernel;
#[cfg(target_os = "linux")]
mod seccomp;

pub use family::{
    CAN_SIGNAL, end_group, ending_signals, give_owner_all_rights, group_is_alive, helper_line,
    in_own_group, is_closed_to_others, may_read_stdin, mode_of, open_file_limit, raise_file_limit,
    send_signal, shell, with_usual_umask, write_script,
};
pub use kernel::{
    adopt_orphans, available_memory, count_zombies, end_descendants, enter_network_namespace,
    exec_with_etc, has_orphans, leads_nowhere, reap_orphans, runnable_threads, skip_hole,
    take_name_servers_place,
};

#[cfg(not(target_os = "linux"))]
pub use kernel::{Parent, spawn_tapped};
#[cfg(target_os = "linux")]
pub use seccomp::{Parent, spawn_tapped};

/// Whether Rust's TLS clients take their roots from `SSL_CERT_FILE`, and not from the system alone.
pub const READS_CERTIFICATE_FILE: bool = cfg!(all(unix, not(target_vendor = "apple")));
