//! The local page. It holds the made-up secrets and can end the session, so it answers only itself.

use axum::extract::{Path, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use tokio::sync::{mpsc, watch};

use super::guide::Row;

const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; frame-ancestors 'none'";

#[derive(Clone, Default, Serialize)]
pub struct View {
    /// The names of some hosts, and the configuration for them.
    pub forms: Vec<(&'static str, String)>,
    pub rows: Vec<Row>,
    /// Once the session is over: its result in a line, and its report as HTML.
    pub ending: Option<(String, String)>,
}

/// What the person says, on the page or in the terminal.
pub enum Word {
    /// The host will go no further with the server at this place.
    Refused(usize),
    Finish,
}

#[derive(Clone)]
struct Shared {
    view: watch::Receiver<View>,
    words: mpsc::UnboundedSender<Word>,
}

pub fn router(
    port: u16,
    view: watch::Receiver<View>,
    words: mpsc::UnboundedSender<Word>,
) -> Router {
    let tell = |shared: Shared, word| match shared.words.send(word) {
        Ok(()) => StatusCode::NO_CONTENT,
        Err(_) => StatusCode::GONE,
    };
    Router::new()
        .route("/", get(async || Html(include_str!("page.html"))))
        .route(
            "/state",
            get(async |State(shared): State<Shared>| Json(shared.view.borrow().clone())),
        )
        .route(
            "/refused/{place}",
            post(async move |State(shared), Path(place)| tell(shared, Word::Refused(place))),
        )
        .route("/finish", post(async move |State(shared)| tell(shared, Word::Finish)))
        .layer(middleware::from_fn_with_state(port, only_from_itself))
        .with_state(Shared { view, words })
}

async fn only_from_itself(State(port): State<u16>, request: Request, next: Next) -> Response {
    if !is_from_itself(&request, port) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let guards = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    (guards, next.run(request).await).into_response()
}

/// `Host` stops a name that was rebound to loopback, and `Origin` stops another page's form or script.
fn is_from_itself(request: &Request, port: u16) -> bool {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let own = header(HOST).filter(|host| {
        ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{port}"))
    });
    own.is_some_and(|host| match header(ORIGIN) {
        Some(origin) => origin == format!("http://{host}"),
        None => request.method() == Method::GET,
    })
}
