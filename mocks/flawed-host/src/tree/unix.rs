//! Ends a helper's descendants.

use std::process::ExitStatus;
use std::{fs, io};

use hostcheck_protocol::current as protocol;
use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use crate::Flaw;

const MARK_VARIABLE: &str = "HELPER_TREE";

pub fn raise(signal: protocol::Signal) -> io::Result<()> {
    let signal = if signal == protocol::Signal::Int { Signal::INT } else { Signal::TERM };
    Ok(kill_process(getpid(), signal)?)
}

pub fn end_helpers_on_signal() -> io::Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals = signal(kind)?;
        tokio::spawn(async move {
            signals.recv().await;
            end_marked(&host_mark());
            std::process::exit(1);
        });
    }
    Ok(())
}

/// The start of each of this host's marks.
fn host_mark() -> String {
    format!("helper-of-{}-", std::process::id())
}

fn end_marked(mark: &str) {
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let id = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        let environment = fs::read(entry.path().join("environ")).unwrap_or_default();
        if let Some(id) = id.filter(|_| String::from_utf8_lossy(&environment).contains(mark)) {
            let _ = kill_process(id, Signal::KILL);
        }
    }
}

pub struct Tree {
    flaw: Flaw,
    /// Taken once the tree has been dealt with.
    group: Option<Pid>,
    /// In the environment of every descendant, also one that leaves the group.
    mark: String,
}

impl Tree {
    pub fn spawn(mut command: Command, flaw: Flaw) -> io::Result<(Child, Self)> {
        if flaw != Flaw::SharesProcessGroup {
            command.process_group(0);
        }
        #[cfg(target_os = "linux")]
        if flaw == Flaw::TakesOrphanForHelper {
            rustix::process::set_child_subreaper(Some(getpid()))?;
        }
        let mark = format!("{}{}", host_mark(), uuid::Uuid::new_v4());
        let child = command.env(MARK_VARIABLE, &mark).spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok((child, Self { flaw, group, mark }))
    }

    pub async fn wait(&mut self, helper: &mut Child) -> io::Result<ExitStatus> {
        if self.flaw == Flaw::TakesOrphanForHelper {
            tokio::select! {
                status = helper.wait() => return status,
                _ = async { signal(SignalKind::child()).ok()?.recv().await } => self.end(),
            }
        }
        helper.wait().await
    }

    pub fn helper_exited(&mut self) {
        match self.flaw {
            Flaw::LeavesTreeOnExit => self.group = None,
            Flaw::WaitsForPipesToClose => {}
            _ => self.end(),
        }
    }

    fn end(&mut self) {
        let Some(group) = self.group.take() else { return };
        let _ = match self.flaw {
            Flaw::KillsOnlyChild => Ok(()),
            Flaw::SendsOnlySigterm => kill_process_group(group, Signal::TERM),
            Flaw::KillsOnlyGroup => kill_process_group(group, Signal::KILL),
            _ => {
                end_marked(&self.mark);
                kill_process_group(group, Signal::KILL)
            }
        };
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.end();
    }
}
