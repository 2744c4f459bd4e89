//! `--login`: the bridge holds the OAuth tokens, and the host never does.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use url::Url;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use super::Bridge;
use crate::server::json_answer;

/// A server that is its own issuer. It rotates its refresh token, and repeats the token in each answer.
#[derive(Default)]
struct Issuer {
    /// The number of the newest tokens.
    issued: u32,
    is_expired: bool,
    denies: bool,
    wants_more_scope: bool,
    pages: Vec<Url>,
    spent_tokens_seen: usize,
}

impl Issuer {
    fn answer(&mut self, request: &Request, origin: &str) -> ResponseTemplate {
        let ok = |body| ResponseTemplate::new(200).set_body_json(body);
        let token = request.headers.get("authorization").map(|value| value.to_str().unwrap());
        match request.url.path() {
            "/.well-known/oauth-authorization-server" => ok(json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
            })),
            "/register" => ok(json!({ "client_id": "client", "redirect_uris": [] })),
            "/authorize" => {
                let value =
                    |name: &str| request.url.query_pairs().find(|(key, _)| key == name).unwrap().1;
                let outcome = if self.denies { "error=access_denied" } else { "code=made-up-code" };
                self.pages.push(request.url.clone());
                self.wants_more_scope &= !request.url.as_str().contains("write");
                let back = format!("{}?{outcome}&state={}", value("redirect_uri"), value("state"));
                ResponseTemplate::new(302).insert_header("location", back)
            }
            "/token" => {
                let form = String::from_utf8_lossy(&request.body);
                if form.contains("refresh_token=")
                    && !form.contains(&format!("refresh-number-{}", self.issued))
                {
                    self.spent_tokens_seen += 1;
                    return ResponseTemplate::new(400)
                        .set_body_json(json!({ "error": "invalid_grant" }));
                }
                (self.issued, self.is_expired) = (self.issued + 1, false);
                let (access, refresh) = (
                    format!("token-number-{}", self.issued),
                    format!("refresh-number-{}", self.issued),
                );
                ok(json!({ "access_token": access, "refresh_token": refresh, "token_type": "Bearer" }))
                    .set_delay(Duration::from_millis(200))
            }
            path if !path.starts_with("/mcp") => ResponseTemplate::new(404),
            _ if self.is_expired
                || token != Some(&format!("Bearer token-number-{}", self.issued)) =>
            {
                ResponseTemplate::new(401).insert_header("www-authenticate", "Bearer")
            }
            _ if self.wants_more_scope => ResponseTemplate::new(403).insert_header(
                "www-authenticate",
                r#"Bearer error="insufficient_scope", scope="write""#,
            ),
            _ => json_answer(&request.body_json().unwrap_or_default(), json!({ "token": token })),
        }
    }
}

struct World {
    server: MockServer,
    issuer: Arc<Mutex<Issuer>>,
    folder: TempDir,
    /// What stands before the host in the URL.
    user: &'static str,
    path: &'static str,
}

impl World {
    async fn new() -> Self {
        let (server, issuer) =
            (MockServer::builder().start().await, Arc::<Mutex<Issuer>>::default());
        let (shared, origin) = (issuer.clone(), server.uri());
        let respond = move |request: &Request| shared.lock().answer(request, &origin);
        Mock::given(matchers::any()).respond_with(respond).mount(&server).await;
        let folder = tempfile::tempdir().unwrap();
        let browser = folder.path().join("browser");
        std::fs::write(&browser, "#!/bin/sh\nexec curl -sL --noproxy '*' \"$1\"").unwrap();
        std::fs::set_permissions(browser, PermissionsExt::from_mode(0o755)).unwrap();
        Self { server, issuer, folder, user: "", path: "/mcp" }
    }

    fn bridge(&self, options: &[&str]) -> Bridge {
        let [browser, store] =
            ["browser", "tokens"].map(|name| self.folder.path().join(name).display().to_string());
        let url = format!(
            "http://{}{}{}?key=made-up-key-in-the-query",
            self.user,
            self.server.address(),
            self.path
        );
        Bridge::at(&url, &[options, &["--token-store", &store]].concat(), &[("BROWSER", &browser)])
    }

    async fn logged_in() -> Self {
        let world = Self::new().await;
        assert_eq!(world.bridge(&["--login"]).call().await["result"]["token"], "Bearer <redacted>");
        world
    }
}

#[tokio::test]
async fn without_a_login_it_says_how_to_make_one() {
    let world = World::new().await;
    let error = world.bridge(&[]).call().await["error"]["message"].to_string();
    assert!(error.contains("401") && error.contains("`--login`"), "{error}");
    assert!(world.issuer.lock().pages.is_empty());
}

#[tokio::test]
async fn two_later_bridges_share_the_login_and_spend_no_refresh_token_twice() {
    let world = World::logged_in().await;
    let (mut first, mut second) = (world.bridge(&["--login"]), world.bridge(&[]));
    for _ in 0..3 {
        let answers = tokio::join!(first.call(), second.call());
        assert!(answers.0["result"].is_object() && answers.1["result"].is_object(), "{answers:?}");
        world.issuer.lock().is_expired = true;
    }
    let issuer = world.issuer.lock();
    assert_eq!((issuer.pages.len(), issuer.spent_tokens_seen), (1, 0));
    assert_eq!(issuer.issued, 3, "the login, and one refresh for each expiry");
    assert!(!issuer.pages[0].as_str().contains("made-up-key"));
}

#[tokio::test]
async fn a_password_in_the_url_gives_way_to_a_login() {
    let world = World { user: "me:made-up-password@", ..World::new().await };
    assert_eq!(world.bridge(&["--login"]).call().await["result"]["token"], "Bearer <redacted>");
}

#[tokio::test]
async fn no_key_of_the_url_is_in_a_login_or_a_refresh() {
    let world = World { path: "/mcp/made-up-key-in-the-path-7", ..World::new().await };
    assert!(world.bridge(&["--login"]).call().await["result"].is_object());
    world.issuer.lock().is_expired = true;
    assert!(world.bridge(&[]).call().await["result"].is_object());

    let mut requests = world.server.received_requests().await.unwrap();
    requests.retain(|request| ["/register", "/authorize", "/token"].contains(&request.url.path()));
    assert_eq!(requests.len(), 4);
    for request in requests {
        let sent = format!("{} {}", request.url, String::from_utf8_lossy(&request.body));
        assert!(!sent.contains("made-up-key"), "{sent}");
    }
}

#[tokio::test]
async fn a_running_bridge_uses_no_token_after_a_logout() {
    let world = World::logged_in().await;
    let mut running = world.bridge(&[]);
    assert!(running.call().await["result"].is_object());
    world.bridge(&["--logout"]).end().await;
    assert!(running.call().await["error"].to_string().contains("`--login`"));
}

#[tokio::test]
async fn more_scope_takes_a_login_and_one_that_fails_loses_no_token() {
    let world = World::logged_in().await;
    *world.issuer.lock() = Issuer { issued: 1, wants_more_scope: true, ..Issuer::default() };
    assert!(world.bridge(&["--login"]).call().await["result"].is_object());

    *world.issuer.lock() =
        Issuer { issued: 2, wants_more_scope: true, denies: true, ..Issuer::default() };
    assert!(world.bridge(&["--login"]).call().await["error"].to_string().contains("login failed"));
    assert!(world.bridge(&[]).call().await["result"].is_object());
}

#[tokio::test]
async fn a_refresh_that_the_host_abandons_is_still_stored() {
    let world = World::logged_in().await;
    world.issuer.lock().is_expired = true;
    let mut bridge = world.bridge(&[]);
    bridge.tell(json!({ "id": 1, "method": "ping" })).await;
    while world.issuer.lock().issued == 1 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    bridge.tell(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } })).await;
    bridge.end().await;
    assert!(world.bridge(&[]).call().await["result"].is_object());
    assert_eq!(world.issuer.lock().spent_tokens_seen, 0);
}
