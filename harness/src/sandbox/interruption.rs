//! Ctrl-C and SIGTERM, turned into a flag so that a run can clean up before it ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::platform;

pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The default never comes.
#[derive(Clone, Default)]
pub struct Interruption(Arc<AtomicBool>);

impl Interruption {
    /// It starts no thread, since a process with two cannot enter a user namespace.
    pub fn watch() -> std::io::Result<Self> {
        let flag = Arc::<AtomicBool>::default();
        for signal in platform::ending_signals() {
            signal_hook::flag::register(signal, flag.clone())?;
        }
        Ok(Self(flag))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub async fn comes(&self) {
        while !self.has_come() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
