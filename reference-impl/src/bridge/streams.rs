//! The server's event streams: one that carries a request's answer, and the session's own.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use futures::StreamExt;
use http::{Method, StatusCode};
use reqwest::Response;
use serde_json::Value;
use tokio::time::sleep;

use super::message::Message;
use super::relay::Relay;
use super::session::Session;
use super::trouble::Trouble;
use crate::events::{events_of, is_event_stream};

const USUAL_RETRY: Duration = Duration::from_secs(1);
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// After a refusal that does not look as if it would pass.
const RARE_RETRY: Duration = Duration::from_secs(60);
/// For this long an answer is asked for while every try fails.
const PATIENCE: Duration = Duration::from_secs(120);

/// Where and when a stream can be resumed.
#[derive(Default)]
struct Bookmark {
    event: Option<String>,
    retry: Option<Duration>,
    failures: u32,
}

impl Bookmark {
    fn pause(&self, longest: Duration) -> Duration {
        let asked = self.retry.unwrap_or(USUAL_RETRY).max(SHORTEST_RETRY);
        (asked.min(USUAL_RETRY) * 2_u32.pow(self.failures.saturating_sub(1).min(12)))
            .min(longest)
            .max(asked)
    }
}

impl Relay {
    /// The request is never sent again, since its tool may have acted.
    pub async fn answer_in_stream(
        &self,
        first: Response,
        id: &Value,
        session: &Session,
    ) -> Result<Message, Trouble> {
        let (mut bookmark, mut next, mut last_contact) =
            (Bookmark::default(), Ok(first), Instant::now());
        loop {
            let trouble = match next {
                Ok(stream) => {
                    bookmark.failures = 0;
                    let ending = self.follow(stream, Some(id), &mut bookmark).await;
                    last_contact = Instant::now();
                    match ending {
                        Ok(answer) => return Ok(answer),
                        Err(trouble) => trouble,
                    }
                }
                Err(trouble) => {
                    bookmark.failures += 1;
                    trouble
                }
            };
            let can_resume = bookmark.event.is_some() && session.revision.is_some();
            if !can_resume || !trouble.may_pass() || last_contact.elapsed() > PATIENCE {
                return Err(Trouble::Lost(trouble.into()));
            }
            if bookmark.failures == 1 {
                self.output.note(&format!(
                    "cannot resume an answer's stream, and will try again: {trouble}"
                ));
            }
            sleep(bookmark.pause(LONGEST_RETRY)).await;
            next = self.open_stream(&bookmark, session).await;
        }
    }

    /// Follows the GET stream of each session that opens.
    pub async fn listen(&self) -> Infallible {
        self.session_opened.notified().await;
        loop {
            let session = self.state().session.clone();
            tokio::select! {
                () = self.listen_in(&session) => self.session_opened.notified().await,
                () = self.session_opened.notified() => {}
            }
        }
    }

    /// Ends only if the server has no such stream.
    async fn listen_in(&self, session: &Session) {
        let mut bookmark = Bookmark::default();
        loop {
            let trouble = match self.open_stream(&bookmark, session).await {
                Ok(stream) => {
                    if std::mem::take(&mut bookmark.failures) > 0 {
                        self.output.note("the server's stream is open again");
                    }
                    // With no request to answer, it can only end in some trouble.
                    let _ = self.follow(stream, None, &mut bookmark).await;
                    sleep(bookmark.pause(LONGEST_RETRY)).await;
                    continue;
                }
                Err(Trouble::Refused(StatusCode::METHOD_NOT_ALLOWED, _))
                    if bookmark.event.is_none() =>
                {
                    return;
                }
                Err(trouble) => trouble,
            };
            bookmark.failures += 1;
            if bookmark.failures == 1 {
                self.output.note(&format!(
                    "cannot open the server's stream, and will try again: {trouble}"
                ));
            }
            let mut longest = if trouble.may_pass() { LONGEST_RETRY } else { RARE_RETRY };
            if matches!(trouble, Trouble::SessionGone) && !self.is_known(session).await {
                longest = LONGEST_RETRY;
                let _ = self.reopen(session).await;
            } else if !trouble.may_pass() && bookmark.failures > 1 {
                // The server may have forgotten that event.
                bookmark.event = None;
            }
            sleep(bookmark.pause(longest)).await;
        }
    }

    async fn open_stream(
        &self,
        bookmark: &Bookmark,
        session: &Session,
    ) -> Result<Response, Trouble> {
        let mut request = session.onto(self.gateway.request(Method::GET));
        if let Some(event) = &bookmark.event {
            request = request.header("last-event-id", event);
        }
        let response = self.gateway.send(request, &self.output).await?;
        if response.status().is_success() && is_event_stream(&response) {
            return Ok(response);
        }
        Err(self.read(response).await?.into_trouble(session))
    }

    /// Passes each message on, until the answer to `id` comes.
    async fn follow(
        &self,
        stream: Response,
        id: Option<&Value>,
        bookmark: &mut Bookmark,
    ) -> Result<Message, Trouble> {
        let mut events = events_of(stream);
        while let Some(event) = events.next().await.transpose()? {
            bookmark.retry = event.retry.map(Duration::from_millis).or(bookmark.retry);
            bookmark.event = event.id.or(bookmark.event.take());
            let messages = Message::all_in(&event.data.unwrap_or_default()).unwrap_or_default();
            if let Some(answer) = self.pass_on_all_but_answer(messages, id).await {
                return answer;
            }
        }
        Err(Trouble::StreamEnded)
    }
}
