//! Takes a trial's steps.

use std::time::Duration;

use anyhow::Result;
use hostcheck_mocks::{Entry, RequestKind, TOOL_NAME};
use hostcheck_protocol::{Call, Caller, Capability, Hello, Outcome, Request};
use hostcheck_scenarios::{CallSpec, Check, RequestCount, Step};
use tokio::time::{sleep, timeout};

use crate::judge::Evidence;
use crate::link::{Link, Ticket};
use crate::schedule::Turn;
use crate::stage::Stage;

const CONFIGURE_LIMIT: Duration = Duration::from_secs(15);
/// Past the 16 s at which a helper gives up, so a host without a time limit still gets to answer.
const ANSWER_LIMIT: Duration = Duration::from_secs(30);
const WAIT_LIMIT: Duration = Duration::from_secs(8);
const QUIET: Duration = Duration::from_millis(500);

pub struct Driver<'a> {
    pub stage: &'a mut Stage,
    pub link: &'a mut Link,
    pub hello: &'a Hello,
    pub turn: &'a Turn,
    pub started: Vec<Ticket>,
}

impl Driver<'_> {
    pub async fn drive(mut self) -> Result<()> {
        let configure = Request::Configure { setup: Box::new(self.stage.setup()?) };
        let mut is_shut_down = false;
        if self.link.ask(configure, CONFIGURE_LIMIT).await? == Outcome::Done {
            for step in self.stage.trial.steps.clone() {
                is_shut_down |= matches!(step, Step::Shutdown | Step::EndSession);
                self.take(step).await?;
            }
        }
        self.turn.give_up();
        self.wait_for_processes().await;
        self.stage.journal.record(hostcheck_mocks::Event::StepsEnded);
        if !is_shut_down {
            self.link.ask(Request::Shutdown, ANSWER_LIMIT).await?;
        }
        Ok(())
    }

    async fn take(&mut self, step: Step) -> Result<()> {
        let (servers, usual_call) =
            (self.stage.trial.server_names(), self.stage.trial.call.clone());
        match step {
            Step::Connect => self.ask(Request::Connect).await?,
            Step::StartConnect => self.start(Request::Connect).await?,
            Step::Call => self.call_each(&usual_call).await?,
            Step::CallWith(call) => self.call_each(&call).await?,
            Step::StartCall => self.start(self.call(&servers[0], &usual_call)).await?,
            Step::Calls(count) => {
                for server in servers.iter().cycle().take(count) {
                    self.start(self.call(server, &usual_call)).await?;
                }
                self.finish().await?;
            }
            Step::Finish => self.finish().await?,
            Step::LogIn => self.ask_each(|server| Request::LogIn { server }).await?,
            Step::Refresh => self.ask_each(|server| Request::Refresh { server }).await?,
            Step::Inspect => self.ask(Request::Inspect).await?,
            Step::Switch(who) => {
                let account = self.stage.account(who);
                self.ask(Request::SwitchAccount { account }).await?;
            }
            Step::Disconnect => self.ask(Request::Disconnect).await?,
            Step::Shutdown => self.ask(Request::Shutdown).await?,
            Step::EndSession => self.end_session().await?,
            Step::Restart => self.ask(Request::Restart).await?,
            Step::WaitFor(check) => self.wait_for(&check).await,
            Step::Settle => self.settle().await,
            Step::Release => self.stage.backend.release(),
            Step::DropStream => self.stage.servers.drop_streams(),
        }
        Ok(())
    }

    /// A host that sends DELETE in the background may exit before it is sent, or before a
    /// redirect is followed. One that only disconnects stays to do both.
    async fn end_session(&mut self) -> Result<()> {
        if self.hello.capabilities.contains(&Capability::Disconnect) {
            self.ask(Request::Disconnect).await?;
            let (on, at_least) = (Some(RequestKind::Delete), Some(1));
            self.wait_for(&Check::Requests(RequestCount { on, at_least, ..Default::default() }))
                .await;
            self.settle().await;
        }
        self.ask(Request::Shutdown).await?;
        self.settle().await;
        Ok(())
    }

    async fn ask(&mut self, request: Request) -> Result<()> {
        self.link.ask(request, self.answer_limit()).await.map(drop)
    }

    /// A host may run its helpers one after another.
    fn answer_limit(&self) -> Duration {
        let trial = &self.stage.trial;
        let helpers = trial.server_names().into_iter().filter_map(|name| trial.helper_of(&name));
        let waits = helpers.map(|helper| Duration::from_millis(helper.waits_ms));
        ANSWER_LIMIT + waits.sum::<Duration>()
    }

    async fn ask_each(&mut self, request: impl Fn(String) -> Request) -> Result<()> {
        for server in self.stage.trial.server_names() {
            self.ask(request(server)).await?;
        }
        Ok(())
    }

    async fn call_each(&mut self, call: &CallSpec) -> Result<()> {
        for server in self.stage.trial.server_names() {
            self.ask(self.call(&server, call)).await?;
        }
        Ok(())
    }

    async fn start(&mut self, request: Request) -> Result<()> {
        self.started.push(self.link.send(request).await?);
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        for ticket in std::mem::take(&mut self.started) {
            self.link.answer(ticket, self.answer_limit()).await?;
        }
        Ok(())
    }

    /// Also cues the model, if the call is its to make.
    fn call(&self, server: &str, call: &CallSpec) -> Request {
        let by = self.stage.trial.caller(call, &self.hello.capabilities);
        let CallSpec { arguments, meta, .. } = call.clone();
        if by == Caller::Model {
            self.stage.model.call_next(server, &arguments.clone().unwrap_or_default().into());
        }
        Request::Call(Call { server: server.into(), tool: TOOL_NAME.into(), arguments, meta, by })
    }

    fn evidence<'e>(&'e self, entries: &'e [Entry]) -> Evidence<'e> {
        Evidence { entries, dialect: &self.hello.dialect, values: &self.stage.values }
    }

    async fn until(&self, check: &Check, limit: Duration) -> bool {
        let held = self.stage.journal.until(|entries| self.evidence(entries).judge(check).holds);
        timeout(limit, held).await.is_ok()
    }

    /// The turn is kept for a moment, since the steps after a short wait may read a clock.
    async fn wait_for(&self, check: &Check) {
        if !self.until(check, QUIET).await {
            self.turn.give_up();
            self.until(check, WAIT_LIMIT - QUIET).await;
        }
    }

    async fn settle(&self) {
        self.turn.give_up();
        let count = || self.stage.journal.read(<[Entry]>::len);
        let quiet = async {
            let mut before = None;
            while before.replace(count()) != Some(count()) {
                sleep(QUIET).await;
            }
        };
        let _ = timeout(WAIT_LIMIT, quiet).await;
    }

    /// A process may take a while to end, and must be judged before the harness ends it.
    async fn wait_for_processes(&self) {
        let journal = &self.stage.journal;
        for check in &self.stage.trial.expect {
            let due = journal.read(|entries| self.evidence(entries).due(check, journal.now_ms()));
            if let Some((awaited, limit)) = due {
                self.until(awaited, limit).await;
            }
        }
    }
}
