//! Gives an adapter the `start_copy` request: a second adapter of its kind drives the second copy.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
use hostcheck_protocol::current::{Adapter, Outcome, Reply, Request};

pub trait Copyable: Adapter + Sized {
    /// An adapter for the same home and configuration, whose host `restart` will start.
    fn for_same_home(&self) -> Result<Self>;
}

pub struct WithCopy<A> {
    first: A,
    second: RefCell<Option<Rc<A>>>,
}

impl<A> WithCopy<A> {
    pub fn new(first: A) -> Self {
        Self { first, second: RefCell::default() }
    }
}

impl<A: Copyable> Adapter for WithCopy<A> {
    async fn handle(&self, request: Request) -> Result<Reply> {
        use Request::*;
        if matches!(request, StartCopy | Shutdown | Restart | Reconfigure { .. } | TrustProject)
            && let Some(second) = self.second.take()
        {
            // Each copy may take nearly as long to end as the answer may take.
            if matches!(request, Shutdown) {
                let both = futures::try_join!(self.first.handle(Shutdown), second.handle(Shutdown));
                return both.map(|(of_first, _)| of_first);
            }
            second.handle(Shutdown).await?;
        }
        match request {
            StartCopy => {
                let second = Rc::new(self.first.for_same_home()?);
                self.second.replace(Some(second.clone()));
                match second.handle(Restart).await? {
                    started if started.outcome == Outcome::Done => second.handle(Connect).await,
                    refusal => Ok(refusal),
                }
            }
            Call(call) if call.in_copy => {
                let second = self.second.borrow().clone().context("no second copy was started")?;
                second.handle(Call(call)).await
            }
            other => self.first.handle(other).await,
        }
    }
}

impl Copyable for hostcheck_flawed_host::FlawedHost {
    fn for_same_home(&self) -> Result<Self> {
        Ok(self.clone())
    }
}
