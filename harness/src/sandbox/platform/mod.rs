//! What differs between operating systems.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod family;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod kernel;

pub use family::{
    CAN_SIGNAL, ENDING_SIGNALS, end_group, helper_line, in_own_group, raise_file_limit,
    send_signal, write_script,
};
pub use kernel::{
    adopt_orphans, command_line, count_zombies, end_descendants, enter_network_namespace,
    exec_with_etc, is_process, newest_process_id, reap_orphans, runnable_threads, skip_hole,
};
