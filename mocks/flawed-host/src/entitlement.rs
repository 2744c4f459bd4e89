//! Mints the entitlement context.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flate2::read::GzDecoder;
use hostcheck_protocol::current::{Account, Call, Caller, Dialect, Environment, Plugin, Server};
use jiff::Timestamp;
use reqwest::Response;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use crate::Flaw;
use crate::host::Host;

const NEVER: Duration = Duration::from_secs(3600);
const CONDITIONS: [&str; 6] =
    ["requested", "plugin", "local", "stdio", "read-only", "no-arguments"];

/// A status and its grants.
pub type Access = (&'static str, Vec<Value>);

impl Host {
    pub fn switch(&self, next: Account) -> Result<()> {
        let mut state = self.state();
        let who = |account: &Account| match (account.clone(), self.flaw) {
            (Account::User { account_id, .. }, Flaw::ComparesAccountOnly) => account_id,
            (Account::User { token, .. }, Flaw::ComparesTokens) => token,
            (Account::User { account_id, user_id, .. }, _) => account_id + &user_id,
            _ => String::new(),
        };
        let is_other = state.account.as_ref().map(who) != Some(who(&next));
        state.identity_version += u64::from(is_other);
        if is_other || self.flaw != Flaw::KeepsOldToken {
            state.account = Some(next);
        }
        Ok(())
    }

    pub fn token(&self) -> Option<String> {
        match self.state().account.clone()? {
            Account::User { token, .. } | Account::ApiKey { key: token } => Some(token),
            Account::SignedOut => None,
        }
    }

    pub async fn meta_for(&self, call: &Call, server: &Server, tool: &Value) -> Map<String, Value> {
        let (key, mut meta) =
            (Dialect::default().context_key, call.meta.clone().unwrap_or_default());
        match self.flaw {
            Flaw::StripsOnlyWhenEligible | Flaw::TrustsCallersContext => {}
            Flaw::StripsOnlyIfAsked if tool["_meta"].is_null() => {}
            Flaw::DropsAllMeta => meta.clear(),
            _ => drop(meta.remove(&key)),
        }
        if self.flaw == Flaw::LiftsMetaFromArguments {
            meta.extend(json!(call.arguments)["_meta"].as_object().cloned().unwrap_or_default());
        }
        let mut is_eligible = self.is_eligible(call, server, tool);
        if self.flaw == Flaw::RemembersEligibility {
            is_eligible = *self.state().eligible.entry(server.name.clone()).or_insert(is_eligible);
        }
        if is_eligible {
            let context = self.mint().await;
            if self.flaw != Flaw::TrustsCallersContext || !meta.contains_key(&key) {
                meta.insert(key, context);
            }
        }
        meta
    }

    fn is_eligible(&self, call: &Call, server: &Server, tool: &Value) -> bool {
        let (flaw, Dialect { request_key, entitlement, .. }) = (self.flaw, Dialect::default());
        let (request, hint) = (&tool["_meta"][request_key], &tool["annotations"]["readOnlyHint"]);
        let is_requested = match flaw {
            Flaw::MatchesRequestLoosely => request.to_string().contains(&entitlement),
            _ => serde_json::from_value::<Vec<String>>(request.clone())
                .is_ok_and(|names| names.contains(&entitlement)),
        };
        let is_in_plugin = server.plugin == Some(Plugin::Installed)
            || (server.plugin.is_some() && flaw != Flaw::IgnoresSelectedPlugin)
            || (flaw == Flaw::TakesAnyPlugin
                && self.setup.servers.iter().any(|any| any.plugin.is_some()));
        let environments = [server.declared_environment, server.effective_environment];
        let is_unchecked = flaw == Flaw::ChecksOnlyUsersCalls && call.by == Caller::Model;
        let has_no_arguments = call.arguments.as_ref().is_none_or(Map::is_empty);
        let is_read_only =
            hint == true || (hint.is_null() && flaw == Flaw::TakesAbsentHintAsReadOnly);
        let conditions = [
            (is_requested, Flaw::IgnoresRequest),
            (is_in_plugin, Flaw::IgnoresPlugin),
            (!environments.contains(&Some(Environment::Remote)), Flaw::IgnoresEnvironment),
            (server.argv.is_some(), Flaw::IgnoresTransport),
            (is_read_only || is_unchecked, Flaw::IgnoresReadOnly),
            (has_no_arguments || is_unchecked, Flaw::IgnoresArguments),
        ];
        flaw != Flaw::NeverMints
            && conditions.iter().all(|&(holds, ignored)| holds || flaw == ignored)
    }

    async fn mint(&self) -> Value {
        if let (Flaw::CachesAccess, Some(context)) = (self.flaw, &self.state().cached_access) {
            return context.clone();
        }
        let identity = || {
            let state = self.state();
            (state.account.clone(), state.identity_version)
        };
        let ((account, version), started_at) = (identity(), Timestamp::now());
        let found = match self.flaw {
            Flaw::JoinsLookupInFlight => self.join_lookup(account.as_ref()).await,
            _ => self.look_up(account.as_ref()).await,
        };
        let found = found.filter(|_| match self.flaw {
            Flaw::ChecksIdentityOnlyBefore | Flaw::ChecksIdentityAtHead => true,
            Flaw::ComparesIdentities => identity().0 == account,
            _ => identity().1 == version,
        });
        if let (Flaw::FallsBackOnLastAccess, None, Some(context)) =
            (self.flaw, &found, &self.state().cached_access)
        {
            return context.clone();
        }
        let record = json!({
            "kind": "context",
            "issuer": "flawed-host",
            "conditions": CONDITIONS,
            "identity_version": version,
            "started_at": started_at,
            "finished_at": Timestamp::now(),
        });
        let recorded = match (self.flaw, &found) {
            (Flaw::AuditsOnlyGrants, None | Some(("not_granted", _))) => Ok(()),
            _ => self.audit(record),
        };
        let doubt = if self.flaw == Flaw::DoubtIsNotGranted { "not_granted" } else { "unknown" };
        let (status, grants) = found.filter(|_| recorded.is_ok()).unwrap_or((doubt, Vec::new()));
        let access =
            json!({ "schemaVersion": 1, "status": status, "grants": grants, "stale": false });
        let context = json!({ "schemaVersion": 1, "entitlements": { Dialect::default().entitlement: access } });
        self.state().cached_access.insert(context).clone()
    }

    async fn join_lookup(&self, account: Option<&Account>) -> Option<Access> {
        let lookup = self.state().lookup_in_flight.clone();
        let found = lookup.get_or_init(|| self.look_up(account)).await.clone();
        self.state().lookup_in_flight = Arc::default();
        found
    }

    async fn look_up(&self, account: Option<&Account>) -> Option<Access> {
        let (flaw, dialect) = (self.flaw, Dialect::default());
        let first = self.setup.account.as_ref().filter(|_| flaw == Flaw::KeepsFirstAccountId);
        let account_id = match first.or(account) {
            Some(Account::User { account_id, .. }) if !account_id.is_empty() => account_id,
            _ if flaw == Flaw::LooksUpAnyAccount => "",
            _ => return None,
        };
        let client = match flaw {
            Flaw::FollowsLookupRedirects => reqwest::Client::new(),
            Flaw::LookupAcceptsAnyCertificate => reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .tls_danger_accept_invalid_certs(true)
                .build()
                .ok()?,
            _ => self.http.clone(),
        };
        let mut url = self.setup.backend_url.clone() + &dialect.lookup_path;
        if flaw == Flaw::TrustsNoCache {
            url += &format!("?nonce={}", uuid::Uuid::new_v4());
        }
        let mut request = client.get(url);
        if flaw != Flaw::OmitsAccountHeader {
            request = request.header(dialect.account_header, account_id);
        }
        let deadline = Duration::from_millis(flaw.kept().lookup_time_limit_ms);
        let size_limit = flaw.kept().lookup_size_limit_bytes as usize;
        let [head_due, mut body_due] = match flaw {
            Flaw::NoDeadline => [NEVER; 2],
            Flaw::DeadlineOnHeadOnly => [deadline, NEVER],
            Flaw::ShortDeadline => [deadline / 5; 2],
            _ => [deadline; 2],
        }
        .map(|limit| Instant::now() + limit);
        let request = request.bearer_auth(self.token().unwrap_or_default()).send();
        let version = self.state().identity_version;
        let response = timeout_at(head_due, request).await.ok()?.ok()?;
        match flaw {
            Flaw::DeadlineForEachPhase => body_due = Instant::now() + deadline,
            Flaw::WaitsForRetryAfter => sleep(retry_after(&response).unwrap_or_default()).await,
            Flaw::ChecksIdentityAtHead if self.state().identity_version != version => return None,
            _ => {}
        }
        let (status, declared) = (response.status(), response.content_length().unwrap_or(0));
        if !status.is_success() {
            self.log_failure(("Authorization", self.token())).ok()?;
        }
        let is_packed = response.headers().contains_key("content-encoding");
        let mut body = timeout_at(body_due, body_of(response, flaw)).await.ok()??;
        if flaw == Flaw::LogsBackendsError && !status.is_success() {
            eprintln!("the lookup failed: {}", String::from_utf8_lossy(&body));
        }
        let fits = match flaw {
            Flaw::NoSizeLimit => true,
            Flaw::TrustsContentLength => declared <= size_limit as u64,
            Flaw::SizeLimitOffByOne => body.len() < size_limit,
            _ => body.len() <= size_limit,
        };
        if is_packed && flaw == Flaw::CountsPackedSize {
            body = std::io::read_to_string(GzDecoder::new(&body[..])).ok()?.into();
        }
        let is_ok = status == 200 || (status.is_success() && flaw == Flaw::AcceptsAnySuccess);
        access_in(&serde_json::from_slice(&body).ok().filter(|_| fits && is_ok)?, flaw)
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get("retry-after")?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

async fn body_of(mut response: Response, flaw: Flaw) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend(chunk),
            Ok(None) => return Some(body),
            Err(_) => return (flaw == Flaw::UsesBodyThatBrokeOff).then_some(body),
        }
    }
}

fn access_in(answer: &Value, flaw: Flaw) -> Option<Access> {
    let programs = answer["programs"].as_array()?.iter();
    let [program] = programs.filter(|listed| listed["program"] == "cyber").collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let mapped = |grant: &Value| {
        let level = grant["level"].as_str()?;
        let source = match grant["source"].as_str()? {
            source if flaw == Flaw::PassesSourceThrough => source,
            "individual" => "user",
            "organization" => "current_account",
            _ => return None,
        };
        let is_known = matches!(level, "tac1" | "tac2" | "tac3" | "government");
        let mut mapped = if flaw == Flaw::PassesGrantThrough {
            grant.clone()
        } else {
            json!({ "level": level })
        };
        mapped["source"] = source.into();
        is_known.then_some(mapped)
    };
    let listed = program["grants"].as_array()?;
    let grants: Vec<_> = listed.iter().filter_map(mapped).collect();
    match (program["state"].as_str()?, listed.len()) {
        ("active", _) if flaw == Flaw::TrustsActiveState => Some(("granted", grants)),
        ("active", count @ 1..) if count == grants.len() => Some(("granted", grants)),
        ("inactive", 0) if flaw != Flaw::InactiveIsUnknown => Some(("not_granted", grants)),
        _ => None,
    }
}
