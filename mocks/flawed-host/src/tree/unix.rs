//! Ends a helper's descendants.

use std::process::ExitStatus;
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use crate::Flaw;

const MARK_VARIABLE: &str = "HELPER_TREE";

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
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        }
        let mark = uuid::Uuid::new_v4().to_string();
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
                for process in self.marked() {
                    let _ = kill_process(process, Signal::KILL);
                }
                kill_process_group(group, Signal::KILL)
            }
        };
    }

    fn marked(&self) -> impl Iterator<Item = Pid> {
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
            let process = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let environment = fs::read(entry.path().join("environ")).ok()?;
            String::from_utf8_lossy(&environment).contains(&self.mark).then_some(process)
        })
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.end();
    }
}
