//! The binary, used as its users use it. Elsewhere than on Linux no run is green without a baseline.
#![cfg(target_os = "linux")]

mod adapters;
mod agents_in_projects;
mod answers;
mod cleanup;
mod consumer;
mod debugging;
mod explore;
mod findings;
mod gate;
mod helper;
mod machine;
mod manual;
mod mock;
mod own_terms;
mod recipes;
mod releases;
mod reports;
mod resume;
mod serve;
mod sharing;
mod stored;
mod unseen;
mod usage;
mod user_files;
mod watch;
mod widening;
mod without_adapter;
mod workspace;

use workspace::{BINARY, QUICK, Ran, Workspace, adapter_that};
