//! Made-up credentials in Codex's form, and a loopback stand-in for the service that issues them.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::routing::post;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hostcheck_protocol::current::Account;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Approves every device login and refresh for whoever is next.
pub struct SignInService {
    url: String,
    account: RefCell<Option<Account>>,
    tokens: Arc<Mutex<Value>>,
}

impl SignInService {
    pub async fn start(account: Option<Account>) -> Result<Self> {
        let tokens = Arc::new(Mutex::new(json!(account.as_ref().and_then(tokens_of))));
        let issued = tokens.clone();
        let issue = async move || Json(issued.lock().clone());
        let always = |answer: Value| post(async move || Json(answer));
        let code = json!({ "device_auth_id": "device", "user_code": "code", "interval": "0" });
        let approval =
            json!({ "authorization_code": "code", "code_challenge": "c", "code_verifier": "v" });
        let routes = axum::Router::new()
            .route("/api/accounts/deviceauth/usercode", always(code))
            .route("/api/accounts/deviceauth/token", always(approval))
            .route("/oauth/revoke", always(json!({})))
            .route("/oauth/token", post(issue));
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", socket.local_addr()?);
        tokio::spawn(axum::serve(socket, routes).into_future());
        Ok(Self { url, account: RefCell::new(account), tokens })
    }

    pub fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("CODEX_APP_SERVER_LOGIN_ISSUER", self.url.clone()),
            ("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{}/oauth/token", self.url)),
            ("CODEX_REVOKE_TOKEN_URL_OVERRIDE", format!("{}/oauth/revoke", self.url)),
        ]
    }

    /// Issues tokens for `next` from now on, and says whether it is the same user as before.
    pub fn turn_to(&self, next: &Account) -> bool {
        *self.tokens.lock() = json!(tokens_of(next));
        let id_token = |account: &Account| Some(tokens_of(account)?["id_token"].take());
        let before = self.account.replace(Some(next.clone()));
        before.as_ref().and_then(id_token) == id_token(next)
    }
}

/// What `auth.json` holds for `account`.
pub fn stored_credentials(account: &Account) -> Option<Value> {
    if let Account::ApiKey { key } = account {
        return Some(json!({ "auth_mode": "apikey", "OPENAI_API_KEY": key }));
    }
    let now = jiff::Timestamp::now();
    Some(json!({ "auth_mode": "chatgpt", "last_refresh": now, "tokens": tokens_of(account)? }))
}

fn tokens_of(account: &Account) -> Option<Value> {
    let Account::User { account_id, user_id, token } = account else { return None };
    let claims = json!({ "https://api.openai.com/auth": {
        "chatgpt_account_id": account_id,
        "chatgpt_user_id": user_id,
        "chatgpt_plan_type": "plus",
    } });
    let parts = [json!({ "alg": "none" }), claims, json!("unsigned")];
    let id_token = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    Some(json!({
        "id_token": id_token,
        "access_token": token,
        "refresh_token": "made-up",
        "account_id": account_id,
    }))
}
