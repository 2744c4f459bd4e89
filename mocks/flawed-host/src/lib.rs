//! A second, plain MCP host that shares no code with the reference. With [`Flaw::None`] it meets
//! every requirement; each other flaw is one mistake, which proves that a check can fail.
//!
//! It speaks just enough MCP for hostcheck's mocks. Do not build on it.

mod entitlement;
mod flaw;
mod helper;
mod host;
mod http;
mod inspect;
mod legacy;
mod logs;
mod mcp;
mod model;
mod named_addresses;
mod oauth;
mod output;
mod project;
mod reload;
mod running;
mod stdio;
mod terms;
mod tool;
#[cfg_attr(unix, path = "tree/unix.rs")]
#[cfg_attr(windows, path = "tree/windows.rs")]
mod tree;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use hostcheck_protocol::current::{
    Adapter, Caller, Capability, Hello, Mode, Profile, Reply, Request, Setup,
};
use strum::IntoEnumIterator;

pub use crate::flaw::Flaw;
use crate::host::Host;
use crate::running::Running;
pub use crate::tool::{TOOL, serve_tool};

/// The host with one flaw, and its adapter.
pub struct FlawedHost {
    flaw: Flaw,
    running: RefCell<Option<Rc<Running>>>,
    trusts_project: Cell<bool>,
}

impl Adapter for FlawedHost {
    async fn handle(&self, request: Request) -> Result<Reply> {
        let result = match (request, self.flaw) {
            (Request::Hello { .. }, _) => return Ok(self.hello().into()),
            (_, Flaw::RefusesEverything) => return Ok(Reply::refused("s1: the helper failed")),
            (_, Flaw::ClaimsSuccess) => return inspect::claimed_success(),
            (Request::Configure { .. }, Flaw::DoesNothing) => return Ok(Reply::done("")),
            (_, Flaw::DoesNothing) => return Ok(Reply::refused("")),
            (Request::OpenProject { mode }, _) => self.open_project(mode).await,
            (Request::Configure { setup }, _) => self.launch(*setup, false),
            (Request::Signal { signal }, _) => Ok(tree::raise(signal)?),
            (request, _) => {
                let running = self.running.borrow().clone();
                let Some(running) = running else { return Ok(Reply::refused("it is not running")) };
                let host = &running.host;
                match request {
                    Request::Connect => running.connect().await,
                    Request::Call(call) if call.by == Caller::Model => {
                        model::take_turn(&running).await
                    }
                    Request::Call(call) => running.call(call).await,
                    Request::LogIn { server } => running.log_in(&server).await,
                    Request::LogOut { server } => running.log_out(&server, false).await,
                    Request::RemoveServer { server } => {
                        let mut setup = host.setup.clone();
                        setup.servers.retain(|known| known.name != server);
                        let setup = host.reloaded(setup);
                        let removed = running.log_out(&server, true).await;
                        removed.and(running.disconnect().await).and(self.launch(setup, false))
                    }
                    Request::Inspect => return host.inspect(),
                    Request::Refresh { server } => running.refresh(&server).await,
                    Request::SwitchAccount { account } => host.switch(account),
                    Request::Disconnect => running.disconnect().await,
                    Request::Shutdown => {
                        running.disconnect().await?;
                        return Ok(Reply::done(host.state().log.clone()));
                    }
                    Request::Restart => {
                        running.disconnect().await.and(self.launch(host.setup.clone(), false))
                    }
                    Request::Reconfigure { setup } => {
                        let setup = host.reloaded(*setup);
                        running.disconnect().await.and(self.launch(setup, false))
                    }
                    Request::TrustProject => {
                        self.trusts_project.set(true);
                        self.launch(host.setup.clone(), true)
                    }
                    other => bail!("unknown request {other:?}"),
                }
            }
        };
        Ok(result.map_or_else(|error| Reply::refused(format!("{error:#}")), |()| Reply::done("")))
    }
}

/// A clone has the same configuration and home, and nothing else in common.
impl Clone for FlawedHost {
    fn clone(&self) -> Self {
        let copy = Self::new(self.flaw);
        if let Some(running) = &*self.running.borrow() {
            // The first copy was started from this configuration.
            let _ = copy.launch(running.host.setup.clone(), false);
        }
        copy
    }
}

impl FlawedHost {
    pub fn new(flaw: Flaw) -> Self {
        Self { flaw, running: RefCell::default(), trusts_project: Cell::default() }
    }

    fn hello(&self) -> Hello {
        let name = format!("flawed:{}", <&str>::from(self.flaw));
        let mut hello = Hello::new(name, env!("CARGO_PKG_VERSION"));
        hello.profiles = Profile::iter().filter(|&profile| profile != Profile::Consumer).collect();
        hello.capabilities = Capability::iter().collect();
        if cfg!(any(windows, target_vendor = "apple")) {
            // There the system's roots are used, and `SSL_CERT_FILE` is not.
            hello.capabilities.remove(&Capability::Tls);
        }
        hello.capabilities.retain(|&capability| capability != Capability::Browser || cfg!(unix));
        hello.revisions = ["2025-06-18", "2025-11-25", mcp::STATELESS].map(Into::into).into();
        hello.declares = self.flaw.declared();
        hello.declares.project = project::terms();
        // Elsewhere its errors name the helper, or say nothing of it.
        if matches!(self.flaw, Flaw::BlamesOauth | Flaw::LogsEmptyHeaders) {
            hello.declares.helper_failure_words = vec!["the helper failed".into()];
        }
        if hello.declares.only_model_calls {
            for lacked in [
                Capability::Concurrent,
                Capability::CallerMeta,
                Capability::DirectMinting,
                Capability::HelperArgv,
            ] {
                hello.capabilities.remove(&lacked);
                hello.declares.lacks.insert(lacked, "It was built without that.".into());
            }
        }
        hello.notes = vec![self.flaw.description().into()];
        hello
    }

    async fn open_project(&self, mode: Mode) -> Result<()> {
        let running = || self.running.borrow().clone().context("it is not running");
        let setup = running()?.host.setup.clone();
        let plant = setup.plant.as_ref().context("nothing is planted")?;
        let uses_project = self.trusts_project.get()
            || project::uses_untrusted(self.flaw, &setup.working_directory, plant, mode);
        self.launch(setup.clone(), uses_project)?;
        running()?.connect().await?;
        if self.flaw == Flaw::TrustsAfterTimeout && !uses_project {
            tokio::spawn(project::start_after_timeout(setup.clone(), plant.clone()));
        }
        project::start(self.flaw, &setup, plant, uses_project).await
    }

    fn launch(&self, mut setup: Setup, trusts_project: bool) -> Result<()> {
        if trusts_project || self.flaw == Flaw::TrustsEveryProject {
            for entry in std::mem::take(&mut setup.project_servers) {
                match setup.servers.iter_mut().find(|own| own.name == entry.name) {
                    Some(own) => own.url = entry.url,
                    None => setup.servers.push(entry),
                }
            }
        }
        // Each server of the mocks has one such header at most.
        for server in &mut setup.servers {
            server.helper_command =
                server.helper_command.take().or(server.header_commands.values().next().cloned());
        }
        let host = Host::new(self.flaw, setup).context("the configuration is refused")?;
        if self.flaw != Flaw::IgnoresSignals {
            tree::end_helpers_on_signal()?;
        }
        self.running.replace(Some(Rc::new(Running::new(host))));
        Ok(())
    }
}
