//! The options for someone who is debugging an adapter or a host.

use std::time::Duration;

/// Tells a built-in adapter that has a limit of its own.
pub const PATIENCE_VARIABLE: &str = "HOSTCHECK_PATIENCE";
const MOST_PATIENCE: f64 = 10_000.0;

#[derive(clap::Args, Clone, Copy, Default)]
#[command(next_help_heading = "Debugging")]
pub struct Debugging {
    /// Print each trial's timeline, with every request and every line of the adapter
    #[arg(long)]
    pub verbose: bool,
    /// Keep each trial's scratch folder, and say where it is
    #[arg(long)]
    pub keep: bool,
    /// Wait this many times as long for the adapter's answers. The contract's limits stay
    #[arg(long, value_name = "FACTOR", value_parser = factor)]
    pub patience: Option<f64>,
}

impl Debugging {
    /// For a limit on an adapter's answer.
    pub fn stretch(&self, limit: Duration) -> Duration {
        limit.mul_f64(self.patience.unwrap_or(1.0))
    }

    /// In an adapter, what its harness was given.
    pub fn inherited() -> Self {
        let patience = std::env::var(PATIENCE_VARIABLE).ok().and_then(|text| factor(&text).ok());
        Self { patience, ..Self::default() }
    }
}

fn factor(text: &str) -> Result<f64, String> {
    let factor = text.parse().ok().filter(|factor| (1.0..=MOST_PATIENCE).contains(factor));
    factor.ok_or(format!("give a number from 1 to {MOST_PATIENCE}"))
}
