//! `hostcheck`. Each folder uses only those that come after it here:
//!
//! [`commands`] reads the command line. [`helper_check`] tries a user's own helper. [`explore`]
//! generates cases, and [`run`] chooses scenarios and schedules them. A [`trial`] stages mocks and
//! drives an adapter. The [`judge`] turns what it observed into a verdict. [`hosts`] holds the
//! built-in adapters, and [`sandbox`] keeps all of it off the machine. [`capture`] records what leaves
//! a host's processes, and [`platform`] holds what differs between operating systems.

mod capture;
mod commands;
mod explore;
mod helper_check;
mod hosts;
mod judge;
mod limits;
mod platform;
mod run;
mod sandbox;
mod serve;
mod trial;

use std::process::ExitCode;

use clap::Parser;
use hostcheck_reports::visible;

use crate::commands::{Cli, Exit};

fn main() -> ExitCode {
    let exit = Cli::parse().command.execute().unwrap_or_else(|error| {
        let lines: Vec<_> = format!("{error:#}").lines().map(visible).collect();
        let label = console::style("error:").for_stderr().red().bold();
        sandbox::say(format_args!("{label} {}", lines.join("\n")));
        Exit::Broken
    });
    ExitCode::from(exit as u8)
}
