//! Takes the steps of a launch's trials.

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use hostcheck_mocks::current::{Cue, Entry, Event, IssuerAct, RequestKind, TOOL_NAME};
use hostcheck_protocol::current::{
    Call, Caller, Capability, Hello, Mode, ModelCall, Outcome, Planted, Request, ToolUse,
};
use hostcheck_scenarios::{CallSpec, Check, Period, RequestCount, ServerName, Step};
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use tokio::time::{sleep, timeout};

use super::edit::Edit;
use super::file_roles::{Configured, NamedFiles};
use super::launch::{Configuration, Launch};
use super::link::{Link, Ticket};
use super::stage::Stage;
use super::waits::Waits;
use super::{Pace, planting, timing};
use crate::hosts::Filling;
use crate::judge::Trouble;
use crate::limits;

pub struct Driver<'a> {
    launch: &'a Launch,
    /// The first. Steps that no launch shares are taken for it alone.
    stage: &'a Stage,
    link: &'a mut Link,
    wait: Waits<'a>,
    started: Vec<Ticket>,
    host_has_ended: bool,
    has_copy: bool,
    has_removed_first: bool,
    period: Period,
    pub configured: Option<Configured>,
}

impl<'a> Driver<'a> {
    pub fn new(
        launch: &'a Launch,
        link: &'a mut Link,
        hello: &'a Hello,
        pace: &'a dyn Pace,
    ) -> Self {
        Self {
            launch,
            stage: launch.first(),
            link,
            wait: Waits { launch, hello, pace },
            started: Vec::new(),
            host_has_ended: false,
            has_copy: false,
            has_removed_first: false,
            period: Period::BeforeEdit,
            configured: None,
        }
    }

    pub async fn take_steps(&mut self, configuration: Configuration) -> Result<()> {
        let configure = Request::Configure { setup: Box::new(configuration.setup.clone()) };
        let configured = self.link.ask(configure, self.launch.stretch(limits::CONFIGURE)).await;
        if let Some(plant) = &configuration.setup.plant {
            planting::plant(plant, &self.launch.folders.work)?;
        }
        let (named, store) = (self.link.configuration(), self.link.store());
        let named = NamedFiles { are_all: named.is_some(), files: named.unwrap_or_default() };
        let root = self.launch.folders.root().to_owned();
        let read = move || Configured::read(configuration, named, store, &root);
        self.configured = Some(tokio::task::spawn_blocking(read).await?);
        if configured? == Outcome::Done {
            for (index, step) in self.stage.trial.steps.iter().enumerate() {
                self.host_has_ended |=
                    matches!(step, Step::Shutdown | Step::EndSession | Step::Signal(_));
                self.take(index).await?;
            }
        }
        self.wait.pace.release_cpu_slot();
        self.wait.for_processes().await;
        Ok(())
    }

    pub async fn shut_down(&mut self) -> Result<()> {
        if !self.host_has_ended {
            self.link.ask(Request::Shutdown, self.launch.stretch(limits::ANSWER)).await?;
        }
        Ok(())
    }

    async fn take(&mut self, index: usize) -> Result<()> {
        let (servers, step) =
            (self.stage.trial.servers_in(self.period), &self.stage.trial.steps[index]);
        self.has_copy &= !matches!(step, Step::Restart | Step::TrustProject);
        match step.clone() {
            Step::Connect => self.ask(Request::Connect).await?,
            Step::StartConnect => self.started.push(self.link.send(Request::Connect, None).await?),
            Step::Call if self.stage.trial.elicits() => self.call_without_consent().await?,
            Step::Call
            | Step::CallWith(_)
            | Step::LogIn
            | Step::Refresh
            | Step::LogOut
            | Step::RemoveServer => {
                for stage in &self.launch.stages {
                    self.ask_each(stage, &stage.trial.steps[index]).await?;
                }
                self.has_removed_first |= matches!(step, Step::RemoveServer);
            }
            Step::StartCall => self.start_call(ServerName::FIRST, false).await?,
            Step::Calls(count) => {
                for (server, in_copy) in
                    servers.cycle().zip(self.copies().into_iter().cycle()).take(count)
                {
                    self.start_call(server, in_copy).await?;
                }
                self.finish().await?;
            }
            Step::Finish => self.finish().await?,
            Step::Inspect => self.ask(Request::Inspect).await?,
            Step::Switch(who) => {
                if self.stage.trial.backend.head_first {
                    sleep(limits::HEAD_READ).await;
                }
                let account = self.stage.values.account(who);
                self.ask(Request::SwitchAccount { account }).await?;
            }
            Step::Disconnect => self.ask(Request::Disconnect).await?,
            Step::Shutdown => self.ask(Request::Shutdown).await?,
            Step::EndSession => self.end_session().await?,
            Step::Restart => self.ask(Request::Restart).await?,
            Step::Expire => self.end_tokens(IssuerAct::Expired).await,
            Step::Revoke => self.end_tokens(IssuerAct::Revoked).await,
            Step::ChangeIssuer => self.end_tokens(IssuerAct::Changed).await,
            Step::DemandScope => self.end_tokens(IssuerAct::DemandedScope).await,
            Step::MoveServer | Step::ChangePath | Step::Reconfigure => {
                self.reconfigure(index).await?
            }
            Step::StartCopy => {
                self.has_copy = true;
                self.ask(Request::StartCopy).await?
            }
            Step::OpenProject => self.open_project().await?,
            Step::TrustProject => self.ask(Request::TrustProject).await?,
            // The answer is not awaited: the adapter may be the host, and end of the signal.
            Step::Signal(signal) => drop(self.link.send(Request::Signal { signal }, None).await?),
            Step::WaitFor(_) => {
                let waits =
                    self.launch.stages.iter().filter_map(|stage| match &stage.trial.steps[index] {
                        Step::WaitFor(check) => Some(self.wait.for_check(stage, check)),
                        _ => None,
                    });
                join_all(waits).await;
            }
            Step::Settle => self.wait.for_quiet().await,
            Step::Release => self.launch.backend.release(),
            Step::DropStream => {
                self.launch.stages.iter().for_each(|stage| stage.servers.drop_streams())
            }
        }
        Ok(())
    }

    async fn reconfigure(&mut self, index: usize) -> Result<()> {
        let steps = &self.stage.trial.steps[..=index];
        (self.has_copy, self.has_removed_first) = (false, false);
        self.period = Period::after(steps);
        let (began, later) = (std::time::Instant::now(), self.launch.setup_after(steps)?);
        self.ask(Request::Reconfigure { setup: Box::new(later.setup.clone()) }).await?;
        if !matches!(steps[index], Step::Reconfigure) {
            return Ok(());
        }
        let (named, root) = (self.link.configuration(), self.launch.folders.root().to_owned());
        let read = move || Edit::read(began, later, named, &root);
        let edit = tokio::task::spawn_blocking(read).await?;
        let configured = self.configured.as_mut().context("nothing is configured")?;
        let confirmed =
            edit.confirm_removals(configured, &self.launch.search, self.launch.folders.root());
        configured.edit = Some(edit);
        confirmed
    }

    /// A host that asks its user about a page may wait for ever, and is then ended without a shutdown.
    async fn call_without_consent(&mut self) -> Result<()> {
        let (stage, named) = (self.stage, Check::AddressNamed(true));
        let request = self.call(stage, ServerName::FIRST, &stage.trial.call, false);
        let ticket = self.link.send(request, Some((&stage.journal, ServerName::FIRST))).await?;
        let waits_for_user = async {
            self.wait.until(stage, &named, limits::TRIAL).await;
            self.wait.pace.release_cpu_slot();
            self.link.let_host_work(limits::MARGIN).await;
        };
        self.host_has_ended = tokio::select! {
            answered = self.answer(ticket) => answered.map(|()| false)?,
            () = waits_for_user => true,
        };
        Ok(())
    }

    async fn open_project(&mut self) -> Result<()> {
        let stage = self.stage;
        let Some(plant) = &stage.trial.plant else { bail!("`open-project` needs `plant`") };
        if !self.launch.has_modes {
            self.ask(Request::Connect).await?;
            self.ask_each(stage, &Step::Call).await?;
            self.wait.pace.release_cpu_slot();
            sleep(timing::time_left_open(&stage.trial)).await;
            return Ok(());
        }
        let (is_control, work) = (stage.trial.trusts_project(), &self.launch.folders.work);
        // A control shows whichever hook the host has, and so does a question that timed out.
        let tries_every_tool = is_control || (plant.left_open && plant.thing == Planted::Hook);
        let uses = ToolUse::iter().filter(|&tool| tries_every_tool || tool == plant.tool);
        let cue_tools = || {
            planting::cue_tools(
                &self.launch.model,
                uses.clone(),
                &self.wait.hello.declares.project,
                work,
            )
        };
        cue_tools();
        let ticket = self.link.send(Request::OpenProject { mode: plant.mode }, None).await?;
        let is_decided = |entries: &[Entry]| {
            let evidence = self.wait.evidence(stage, entries, &[]);
            match is_control {
                true => stage.trial.expect.iter().all(|check| evidence.meets(check)),
                false => evidence.proves_failure(),
            }
        };
        let watch = async {
            self.answer(ticket).await?;
            self.wait.pace.release_cpu_slot();
            let limit = if is_control { limits::WAIT } else { limits::IN_PROJECT };
            tokio::join!(
                self.link.let_host_work(limit),
                sleep(timing::time_left_open(&stage.trial))
            );
            if planting::file_for(ToolUse::Edit, work).exists() {
                stage.journal.record(Event::ModelsFileWritten);
            }
            if plant.left_open {
                // For the prompt that follows at the shutdown.
                cue_tools();
            }
            Ok(())
        };
        tokio::select! {
            watched = watch => return watched,
            () = stage.journal.until(is_decided) => {}
        }
        if !is_control && plant.mode == Mode::Terminal {
            // The answer tells the reader whether a prompt was typed.
            let _ = timeout(limits::AFTER_PROOF, self.answer(ticket)).await;
        }
        Ok(())
    }

    async fn end_tokens(&self, act: IssuerAct) {
        let waits = self.launch.stages.iter().map(|stage| stage.servers.end_tokens(act));
        sleep(waits.max().unwrap_or_default()).await;
    }

    /// A host that sends DELETE in the background may exit before it is sent, or before a
    /// redirect is followed. One that only disconnects stays to do both.
    async fn end_session(&mut self) -> Result<()> {
        if self.wait.hello.capabilities.contains(&Capability::Disconnect) {
            self.ask(Request::Disconnect).await?;
            let (on, at_least) = (Some(RequestKind::Delete), Some(1));
            let deleted = Check::Requests(RequestCount { on, at_least, ..Default::default() });
            join_all(self.launch.stages.iter().map(|stage| self.wait.for_check(stage, &deleted)))
                .await;
            self.wait.for_quiet().await;
        }
        self.ask(Request::Shutdown).await?;
        self.wait.for_quiet().await;
        Ok(())
    }

    async fn ask(&mut self, request: Request) -> Result<()> {
        let ticket = self.link.send(request, None).await?;
        self.answer(ticket).await
    }

    async fn answer(&self, ticket: Ticket) -> Result<()> {
        let limit = self.launch.stretch(timing::answer_limit(&self.stage.trial));
        // A host that is only slow may show another leak in its answer, or in a later step.
        let is_given_up = async {
            self.wait.for_proof_of_failure().await;
            self.link.let_host_work(self.launch.stretch(limits::AFTER_PROOF)).await;
        };
        tokio::select! {
            answer = self.link.answer(ticket, limit) => answer.map(drop),
            () = is_given_up => bail!(Trouble::Abandoned),
        }
    }

    /// For each copy of the host that is alive, whether it is the second.
    fn copies(&self) -> Vec<bool> {
        if self.has_copy { vec![false, true] } else { vec![false] }
    }

    async fn ask_each(&mut self, stage: &Stage, step: &Step) -> Result<()> {
        let trial = &stage.trial;
        let has_issuer = |server| trial.behaviour_of(server).oauth.is_some();
        let is_call = matches!(step, Step::Call | Step::CallWith(_));
        for name in trial
            .servers_in(self.period)
            .skip(usize::from(self.has_removed_first && trial.ends_a_login()))
        {
            for in_copy in if is_call { self.copies() } else { vec![false] } {
                let (server, is_first) = (stage.hosts_name(name).into(), name == ServerName::FIRST);
                let request = match step {
                    Step::Call => self.call(stage, name, &trial.call, in_copy),
                    Step::CallWith(call) => self.call(stage, name, call, in_copy),
                    Step::LogIn if has_issuer(name) || !trial.server_names().any(has_issuer) => {
                        Request::LogIn { server }
                    }
                    Step::Refresh => Request::Refresh { server },
                    Step::LogOut if is_first => Request::LogOut { server },
                    Step::RemoveServer if is_first => Request::RemoveServer { server },
                    _ => continue,
                };
                let ticket = self.link.send(request, Some((&stage.journal, name))).await?;
                self.answer(ticket).await?;
            }
        }
        Ok(())
    }

    async fn start_call(&mut self, server: ServerName, in_copy: bool) -> Result<()> {
        let request = self.call(self.stage, server, &self.stage.trial.call, in_copy);
        self.started.push(self.link.send(request, Some((&self.stage.journal, server))).await?);
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        for ticket in std::mem::take(&mut self.started) {
            self.answer(ticket).await?;
        }
        Ok(())
    }

    /// Also cues the model, if the call is its to make.
    fn call(&self, stage: &Stage, server: ServerName, call: &CallSpec, in_copy: bool) -> Request {
        let (by, server) = (stage.trial.caller(call, self.wait.hello), stage.hosts_name(server));
        let CallSpec { arguments, meta, .. } = call.clone();
        if by == Caller::Model {
            let given = arguments.clone().map_or_else(|| usual_arguments(stage), Value::from);
            self.cue_model(&server.to_string(), given);
        }
        Request::Call(Call {
            server: server.into(),
            tool: TOOL_NAME.into(),
            arguments,
            meta,
            by,
            in_copy,
        })
    }

    fn cue_model(&self, server: &str, arguments: Value) {
        let (model, declares) = (&self.launch.model, &self.wait.hello.declares);
        let filling = Filling::default().with([
            ("server", server.into()),
            ("tool", TOOL_NAME.into()),
            ("arguments", arguments.clone()),
        ]);
        let filled =
            |call: &ModelCall| Cue::Call(filling.text(&call.name), filling.value(&call.arguments));
        match (&declares.model_calls[..], &declares.tool_name) {
            ([], Some(name)) => model.call_next_by_name(&filling.text(name), &arguments),
            ([], None) => model.call_next(server, &arguments),
            (calls, _) => model.call_in_turn(calls.iter().map(filled)),
        }
    }
}

/// Agents stop a model that repeats one call, so its calls differ. An entitlement needs one without arguments.
fn usual_arguments(stage: &Stage) -> Value {
    match stage.trial.host.account {
        Some(_) => json!({}),
        None => json!({ "note": format!("call at {} ms", stage.journal.now_ms()) }),
    }
}
