//! [`HttpClient`] as `rmcp`'s streamable-HTTP transport.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorCode, ErrorData, JsonRpcMessage,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, InsufficientScopeError, StreamableHttpClient, StreamableHttpError,
    StreamableHttpPostResponse,
};

use crate::events::{MAX_MESSAGE_BYTES, events_of, is_event_stream};
use crate::helper::scope_challenge;
use crate::http::read_body;
use crate::{HttpClient, HttpError};

pub(crate) const SESSION: &str = "mcp-session-id";
pub(crate) const JSON_OR_EVENTS: &str = "application/json, text/event-stream";

type Result<T> = std::result::Result<T, StreamableHttpError<HttpError>>;
type Events = BoxStream<'static, std::result::Result<sse_stream::Sse, sse_stream::Error>>;
type ProtocolHeaders = HashMap<HeaderName, HeaderValue>;

impl From<HttpError> for StreamableHttpError<HttpError> {
    fn from(error: HttpError) -> Self {
        Self::Client(error)
    }
}

impl HttpClient {
    fn mcp_request(
        &self,
        method: Method,
        uri: &str,
        session: Option<&str>,
        token: Option<String>,
        headers: ProtocolHeaders,
    ) -> RequestBuilder {
        let mut request = self.request(method, uri).header(ACCEPT, JSON_OR_EVENTS);
        if let Some(session) = session {
            request = request.header(SESSION, session);
        }
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        request.headers(headers.into_iter().collect())
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<Response> {
        let request = request.build().map_err(HttpError::from)?;
        let in_session = request.headers().contains_key(SESSION);
        let response = self.send(request).await?;
        if response.status() == StatusCode::FORBIDDEN
            && let Some(challenge) = scope_challenge(response.headers())
        {
            let wanted = InsufficientScopeError::new(challenge.into(), scope_in(challenge));
            return Err(StreamableHttpError::InsufficientScope(wanted));
        }
        match (response.status(), header(&response, WWW_AUTHENTICATE.as_str())) {
            (StatusCode::UNAUTHORIZED, Some(challenge)) => {
                Err(StreamableHttpError::AuthRequired(AuthRequiredError::new(challenge)))
            }
            (status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN), _) => {
                Err(HttpError::Status(status).into())
            }
            (StatusCode::NOT_FOUND, _) if in_session => Err(StreamableHttpError::SessionExpired),
            _ => Ok(response),
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = HttpError;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<StreamableHttpPostResponse> {
        let request = self.mcp_request(Method::POST, &uri, session.as_deref(), token, headers);
        let response = self.exchange(request.json(&message)).await?;
        let (status, session) = (response.status(), header(&response, SESSION));
        let JsonRpcMessage::Request(asked) = message else {
            return succeeded(response).and(Ok(StreamableHttpPostResponse::Accepted));
        };
        if is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(
                events_for_rmcp(succeeded(response)?),
                session,
            ));
        }

        let answer = serde_json::from_slice::<ServerJsonRpcMessage>(
            &read_body(response, MAX_MESSAGE_BYTES).await?,
        );
        let is_discovery = matches!(asked.request, ClientRequest::DiscoverRequest(_));
        let is_discovered = matches!(&answer, Ok(JsonRpcMessage::Response(response)) if matches!(response.result, ServerResult::DiscoverResult(_)));
        let error = match answer {
            Ok(answer) if status.is_success() && is_discovered == is_discovery => {
                return Ok(StreamableHttpPostResponse::Json(answer, session));
            }
            Ok(JsonRpcMessage::Error(answer)) => answer.error,
            // An older server turns the probe away as it likes; the client then initializes.
            _ if is_discovery && !status.is_server_error() => {
                ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "no discovery", None)
            }
            _ if status.is_success() => {
                return Err(StreamableHttpError::UnexpectedServerResponse("not JSON-RPC".into()));
            }
            _ => return Err(HttpError::Status(status).into()),
        };
        Ok(StreamableHttpPostResponse::Json(
            ServerJsonRpcMessage::error(error, Some(asked.id)),
            session,
        ))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<()> {
        self.exchange(self.mcp_request(Method::DELETE, &uri, Some(&session), token, headers))
            .await
            .map(drop)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        token: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<Events> {
        let mut request = self.mcp_request(Method::GET, &uri, session.as_deref(), token, headers);
        if let Some(id) = last_event_id {
            request = request.header("last-event-id", id);
        }
        let response = self.exchange(request).await?;
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            return Err(StreamableHttpError::ServerDoesNotSupportSse);
        }
        succeeded(response).map(events_for_rmcp)
    }
}

fn events_for_rmcp(response: Response) -> Events {
    events_of(response).map_err(|error| sse_stream::Error::Body(error.into())).boxed()
}

pub(crate) fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.into())
}

fn succeeded(response: Response) -> Result<Response> {
    if response.status().is_success() {
        Ok(response)
    } else {
        Err(HttpError::Status(response.status()).into())
    }
}

/// The value of a challenge's `scope`, quoted or not.
fn scope_in(challenge: &str) -> Option<String> {
    let is_parameter = |(at, _): &(usize, &str)| challenge[..*at].ends_with([' ', ',']);
    let (at, key) = challenge.match_indices("scope=").find(is_parameter)?;
    let value = &challenge[at + key.len()..];
    let value = match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([',', ' ']).next(),
    };
    value.map(Into::into)
}
