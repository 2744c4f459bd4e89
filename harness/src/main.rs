//! `hostcheck`: the command line, the runner, the judge and the built-in adapters.
//!
//! A scenario becomes a [`stage`] of mocks. [`drive`] takes its steps over a [`link`] to an
//! adapter, the mocks fill a journal, the [`judge`] reads it, and the [`runner`] gives the verdict.

mod adapters;
mod cli;
mod commands;
mod drive;
mod handshake;
mod interruption;
mod judge;
mod link;
mod npm;
mod plan;
mod platform;
mod progress;
mod roles;
mod runner;
mod schedule;
mod seal;
mod stage;
mod subject;
mod timeline;
mod trial;
mod values;

use std::process::ExitCode;

use clap::Parser;
use hostcheck_reports::visible;

use crate::commands::Exit;

fn main() -> ExitCode {
    let exit = cli::Cli::parse().command.execute().unwrap_or_else(|error| {
        let lines: Vec<_> = format!("{error:#}").lines().map(visible).collect();
        eprintln!("{} {}", console::style("error:").for_stderr().red().bold(), lines.join("\n"));
        Exit::Broken
    });
    ExitCode::from(exit as u8)
}
