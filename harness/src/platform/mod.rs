//! What differs between operating systems.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod family;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod kernel;

pub use family::{
    CAN_SIGNAL, end_group, ending_signals, free_bytes, give_owner_all_rights, group_is_alive,
    helper_line, in_own_group, is_closed_to_others, may_read_stdin, mode_of, open_file_limit,
    raise_file_limit, send_signal, shell, with_usual_umask, write_script,
};
pub use kernel::{
    adopt_orphans, available_memory, count_zombies, end_descendants, end_process,
    end_unstarted_siblings, enter_network_namespace, exec_with_etc, has_orphans, holds_socket,
    is_port_taken, listening_sockets, mark_process, marked_processes, own_mark, reap_orphans,
    runnable_threads, skip_hole, wants_a_core,
};

/// Whether Rust's TLS clients take their roots from `SSL_CERT_FILE`, and not from the system alone.
pub const READS_CERTIFICATE_FILE: bool = cfg!(all(unix, not(target_vendor = "apple")));

#[derive(PartialEq)]
pub struct ListeningSocket {
    pub address: std::net::SocketAddr,
    pub is_tcp: bool,
    pub inode: u64,
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
