//! An OAuth server that approves every request by itself.

use axum::response::Response;
use serde_json::{Value, json};
use url::Url;

use crate::current::{HttpRequest, Oauth, RequestKind};
use crate::listener::{json, respond, status};

pub(crate) const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";

pub(crate) fn kind_of(path: &str) -> Option<RequestKind> {
    let path = path.split('?').next().unwrap_or_default();
    match path.rsplit_once("/oauth/") {
        _ if path.contains("/.well-known/") => Some(RequestKind::OauthDiscovery),
        Some((_, "register")) => Some(RequestKind::OauthRegistration),
        Some((_, "authorize")) => Some(RequestKind::OauthAuthorization),
        Some((_, "token")) => Some(RequestKind::OauthToken),
        _ => None,
    }
}

/// Answers for the MCP server at `resource`, whose tokens come from the origin `issuer`.
pub(crate) fn answer(
    request: &HttpRequest,
    resource: &str,
    issuer: &str,
    oauth: &Oauth,
) -> Response {
    match request.kind {
        RequestKind::OauthDiscovery if request.path.contains(RESOURCE_METADATA) => {
            json(200, &json!({ "resource": resource, "authorization_servers": [issuer] }))
        }
        RequestKind::OauthDiscovery if request.path.ends_with("/oauth-authorization-server") => {
            json(
                200,
                &json!({
                    "issuer": issuer,
                    "authorization_endpoint": format!("{issuer}/oauth/authorize"),
                    "token_endpoint": format!("{issuer}/oauth/token"),
                    "registration_endpoint": format!("{issuer}/oauth/register"),
                    "response_types_supported": ["code"],
                    "grant_types_supported": ["authorization_code", "refresh_token"],
                    "code_challenge_methods_supported": ["S256"],
                    "token_endpoint_auth_methods_supported": ["none"],
                }),
            )
        }
        RequestKind::OauthRegistration => match serde_json::from_str(&request.body) {
            Ok(Value::Object(mut client)) => {
                client.insert("client_id".into(), "mock-client".into());
                json(201, &client.into())
            }
            _ => status(400),
        },
        RequestKind::OauthAuthorization => match callback(issuer, &request.path) {
            Some(callback) => respond(302, &[("location", callback.as_str())], ""),
            None => status(400),
        },
        RequestKind::OauthToken => {
            let mut tokens =
                json!({ "access_token": oauth.token, "token_type": "Bearer", "expires_in": 3600 });
            if oauth.refreshes {
                tokens["refresh_token"] = "made-up".into();
            }
            json(200, &tokens)
        }
        _ => status(404),
    }
}

fn callback(issuer: &str, path: &str) -> Option<Url> {
    let asked = Url::parse(issuer).ok()?.join(path).ok()?;
    let parameter = |name| asked.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
    let mut callback = Url::parse(&parameter("redirect_uri")?).ok()?;
    // PKCE makes `state` optional, and the TypeScript SDK leaves it out.
    let state = parameter("state").map(|state| ("state", state));
    callback.query_pairs_mut().append_pair("code", "approved").extend_pairs(state);
    Some(callback)
}
