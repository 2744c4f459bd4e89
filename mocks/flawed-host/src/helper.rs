//! Runs a helper.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use hostcheck_protocol::current::{Environment, Server};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::timeout;

use crate::Flaw;
use crate::host::{Headers, Host};
use crate::output;
use crate::tree::Tree;

const STDERR_KEPT: u64 = 1024;

/// A class of failure, as the status names it.
type Class = &'static str;

#[derive(Default)]
struct Printed {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

/// Notes a run whose future is dropped.
struct Unfinished<'a>(&'a Host, &'a Server, Instant);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        let Self(host, server, started) = self;
        if host.flaw != Flaw::AuditsOnlyFinishedRuns {
            let _ = host.note_run(server, started.elapsed(), &Err("cancelled"));
        }
    }
}

impl Host {
    /// The headers for a new connection.
    pub async fn first_headers(&self, server: &Server) -> Result<Headers> {
        let file = self.setup.home.join("last-run.json");
        let shared_by = match self.flaw {
            Flaw::SharesOneCache => String::new(),
            Flaw::CachesByOrigin => crate::http::origin_of(server),
            Flaw::RemembersFailure if file.exists() => bail!("the helper failed before"),
            Flaw::RemembersResult if file.exists() => {
                return Ok(serde_json::from_slice(&std::fs::read(file)?)?);
            }
            flaw => {
                let result = self.run_helper(server).await;
                match (&result, flaw) {
                    (Ok(headers), Flaw::RemembersResult) => {
                        std::fs::write(file, serde_json::to_vec(headers)?)?;
                    }
                    (Ok(headers), Flaw::MergesAllOutputs) => {
                        let merged = &mut self.state().merged_headers;
                        merged.extend(headers.clone());
                        return Ok(merged.clone());
                    }
                    (Err(_), Flaw::RemembersFailure) => std::fs::write(file, "")?,
                    (Err(_), Flaw::CarriesOnAfterFailure) => return Ok(Headers::new()),
                    (Err(_), Flaw::BlamesOauth) => bail!("log in with OAuth first"),
                    _ => {}
                }
                return result;
            }
        };
        let cell = self.state().shared_headers.entry(shared_by).or_default().clone();
        cell.get_or_try_init(|| self.run_helper(server)).await.cloned()
    }

    pub async fn rerun_helper(&self, server: &Server) -> Result<Headers> {
        if let Some(flaw) = self.flaw.of_reruns() {
            return Self::new(flaw, self.setup.clone())?.run_helper(server).await;
        }
        let result = self.run_helper(server).await;
        if self.flaw == Flaw::RerunLogsOutput {
            eprintln!("the helper ran again: {}", self.state().last_output);
        }
        result
    }

    async fn run_helper(&self, server: &Server) -> Result<Headers> {
        let Some(command) = self.command(server) else { return Ok(Headers::new()) };
        let (started, mut printed) = (Instant::now(), Printed::default());
        let is_admitted = server.effective_environment != Some(Environment::Remote)
            || self.flaw == Flaw::IgnoresEffectiveEnvironment;
        self.log_command(server)?;
        let unfinished = Unfinished(self, server, started);
        let ran = match is_admitted {
            true => self.execute(command, &mut printed).await,
            false => Err("not_admitted"),
        };
        std::mem::forget(unfinished);
        let is_forgiven = ran == Err("timeout") && self.flaw == Flaw::UsesOutputAfterTimeout;
        let ran = if is_forgiven { Ok(()) } else { ran };
        let result =
            ran.and_then(|()| output::read(self, server, &printed.stdout).ok_or("invalid_output"));
        self.note_run(server, started.elapsed(), &result)?;
        let quoted =
            String::from_utf8_lossy(&[&printed.stdout[..], &printed.stderr].concat()).into_owned();
        self.state().last_output.clone_from(&quoted);
        if self.flaw == Flaw::LogsHelpersStderr {
            eprintln!("helper: {}", String::from_utf8_lossy(&printed.stderr));
        }
        match (result, self.flaw) {
            (Ok(headers), _) => self.log_output(&printed.stdout, &headers).await.and(Ok(headers)),
            (Err(class), Flaw::QuotesCommandInError) => {
                bail!("the helper {:?} failed: {class}", server.helper_command)
            }
            (Err(class), Flaw::EchoesBadOutput) => {
                bail!("the helper failed: {class}: {quoted:.200}")
            }
            (Err(_), Flaw::QuotesStartOfOutput) => {
                bail!("the helper's \"{quoted:.10}\"... is no JSON")
            }
            (Err(class), _) => bail!("the {} failed: {class}", self.flaw.kept().helper_word),
        }
    }

    fn command(&self, server: &Server) -> Option<Command> {
        let shell = |line: &str| vec!["/bin/sh".into(), "-c".into(), line.into()];
        let argv = match (&server.helper_command, &server.helper_argv, self.flaw) {
            (Some(line), _, Flaw::QuotesCommandAgain) => shell(&format!("exec sh -c \"{line}\"")),
            (Some(line), ..) => shell(line),
            (_, Some(argv), Flaw::JoinsArgvForShell) => {
                shell(&format!("'{}' {}", argv[0], argv[1..].join(" ")))
            }
            (_, argv, _) => argv.clone()?,
        };
        let is_passed_on = |name: &str| match self.flaw {
            Flaw::InheritsEnvironment => true,
            Flaw::FiltersEnvironmentByName => !name.contains("SECRET") && !name.contains("TOKEN"),
            Flaw::EmptyEnvironment => false,
            _ => matches!(name, "PATH" | "HOME"),
        };
        let variables =
            std::env::vars_os().filter(|(name, _)| is_passed_on(&name.to_string_lossy()));
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).env_clear().envs(variables);
        if self.flaw == Flaw::GivesVariablesToHelpers {
            command.envs(self.setup.servers.iter().flat_map(|other| &other.variables));
        }
        command.current_dir(match self.flaw {
            Flaw::IgnoresWorkingDirectory => &self.setup.home,
            _ => &self.setup.working_directory,
        });
        command.stdin(if self.flaw == Flaw::LeavesStdinOpen {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Some(command)
    }

    async fn execute(&self, command: Command, printed: &mut Printed) -> Result<(), Class> {
        let flaw = self.flaw;
        let (mut child, mut tree) = Tree::spawn(command, flaw).or(Err("start"))?;
        let _open_stdin = child.stdin.take();
        let (stdout, mut stderr) = child.stdout.take().zip(child.stderr.take()).ok_or("start")?;
        if flaw == Flaw::NeverReaps {
            std::mem::forget(child);
            return timeout(time_limit(flaw), read_stdout(stdout, &mut printed.stdout, flaw))
                .await
                .or(Err("timeout"))?;
        }
        let drain_stderr = async {
            if flaw != Flaw::LeavesStderrUnread {
                let _ = (&mut stderr).take(STDERR_KEPT).read_to_end(&mut printed.stderr).await;
                let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            }
            Ok(())
        };
        let exit = async {
            let limit = match flaw {
                Flaw::NoTimeLimit | Flaw::IdleTimeLimit | Flaw::DeclaresLimitAndWaits => {
                    Duration::MAX
                }
                Flaw::ShortTimeLimit => time_limit(flaw) / 2,
                Flaw::LongTimeLimit => time_limit(flaw) * 2,
                _ => time_limit(flaw),
            };
            let status = timeout(limit, tree.wait(&mut child)).await.or(Err("timeout"))?;
            tree.helper_exited();
            Ok(status.is_ok_and(|status| status.success()))
        };
        let (.., succeeded) =
            tokio::try_join!(read_stdout(stdout, &mut printed.stdout, flaw), drain_stderr, exit)?;
        let complained = flaw == Flaw::FailsOnStderr && !printed.stderr.is_empty();
        if complained || !(succeeded || flaw == Flaw::IgnoresExitStatus) {
            return Err("exit");
        }
        Ok(())
    }
}

fn time_limit(flaw: Flaw) -> Duration {
    Duration::from_millis(flaw.kept().helper_time_limit_ms)
}

async fn read_stdout(
    mut stdout: impl AsyncRead + Unpin,
    output: &mut Vec<u8>,
    flaw: Flaw,
) -> Result<(), Class> {
    let patience = if flaw == Flaw::IdleTimeLimit { time_limit(flaw) } else { Duration::MAX };
    let usual = flaw.kept().helper_output_limit_bytes as usize;
    let limit = match flaw {
        Flaw::NoOutputLimit => usize::MAX,
        Flaw::OutputLimitOffByOne => usual - 1,
        _ => usual,
    };
    while let Ok(1..) = timeout(patience, stdout.read_buf(output)).await.or(Err("timeout"))? {
        if flaw == Flaw::ReadsOnce || (output.len() > limit && flaw != Flaw::ChecksSizeAfterReading)
        {
            break;
        }
    }
    if output.len() > limit { Err("output_limit") } else { Ok(()) }
}
