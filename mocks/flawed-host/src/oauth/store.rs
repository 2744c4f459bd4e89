//! The logins, in one file of the host's home.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use hostcheck_protocol::current::Server;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Flaw;
use crate::host::Host;
use crate::http::origin_of;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Login {
    /// The issuer's.
    pub metadata: Value,
    pub resource: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub has_configured_client: bool,
    pub access_token: String,
    pub refresh_token: Option<String>,
}

impl Host {
    pub fn login_of(&self, server: &Server) -> Option<Login> {
        let key = self.key_of(server);
        let in_memory = self.state().logins_in_memory.get(&key).cloned();
        let login = in_memory.or_else(|| self.stored_logins().remove(&key))?;
        if self.flaw == Flaw::ReadsStoreOnce {
            self.state().logins_in_memory.insert(key, login.clone());
        }
        let mut login: Login = serde_json::from_value(login).ok()?;
        if login.has_configured_client && self.flaw != Flaw::PrefersStoredClient {
            let known = server.oauth_client.as_ref().filter(|known| known.id == login.client_id)?;
            let is_same_issuer = login.metadata["issuer"] == known.issuer;
            if !is_same_issuer && self.flaw != Flaw::RefreshesWithAnyConfiguredClient {
                return None;
            }
            login.client_secret = Some(known.secret.clone());
        }
        Some(login)
    }

    pub fn keep_login_in_memory(&self, server: &Server, login: Option<Login>) -> Result<()> {
        let (key, login) = (self.key_of(server), serde_json::to_value(login)?);
        self.state().logins_in_memory.insert(key, login);
        Ok(())
    }

    /// Held while a token is renewed, since another copy of the host may share the store.
    pub async fn lock_store(&self) -> Result<File> {
        let file = File::create(self.store().with_extension("lock"))?;
        if self.flaw == Flaw::LocksOnlyOwnProcess {
            return Ok(file);
        }
        Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??)
    }

    pub fn keep_login(
        &self,
        server: &Server,
        login: Option<Login>,
        is_refreshed: bool,
    ) -> Result<()> {
        match self.flaw {
            Flaw::RefreshesOnlyInMemory if is_refreshed => {
                return self.keep_login_in_memory(server, login);
            }
            Flaw::StoresNoLogin => return self.keep_login_in_memory(server, login),
            Flaw::ReadsStoreOnce => self.keep_login_in_memory(server, login.clone())?,
            _ => {}
        }
        let (key, login) = (self.key_of(server), serde_json::to_value(login)?);
        let mut logins = self.stored_logins();
        logins.insert(key, login);
        self.write_store(&logins, is_refreshed)
    }

    pub fn drop_logins_without_entry(&self) -> Result<()> {
        let mut logins = self.stored_logins();
        logins.retain(|key, _| self.setup.servers.iter().any(|server| self.key_of(server) == *key));
        self.write_store(&logins, false)
    }

    fn write_store(&self, logins: &BTreeMap<String, Value>, is_refreshed: bool) -> Result<()> {
        let (draft, mut options) = (self.store().with_extension("new"), File::options());
        let is_open = self.flaw == Flaw::StoresLoginsOpenly
            || (is_refreshed && self.flaw == Flaw::RewritesStoreOpenly);
        if !is_open {
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        serde_json::to_writer(options.write(true).create_new(true).open(&draft)?, logins)?;
        Ok(std::fs::rename(draft, self.store())?)
    }

    fn stored_logins(&self) -> BTreeMap<String, Value> {
        serde_json::from_slice(&std::fs::read(self.store()).unwrap_or_default()).unwrap_or_default()
    }

    fn store(&self) -> PathBuf {
        self.setup.home.join("tokens.json")
    }

    /// The server's issuer, once a login has found it.
    fn issuer_key(&self, server: &Server) -> String {
        self.state().issuers.get(&server.name).cloned().unwrap_or(server.name.clone())
    }

    fn key_of(&self, server: &Server) -> String {
        let url = server.url.clone().unwrap_or_default();
        let names = Vec::from_iter(self.setup.servers.iter().map(|known| &known.name));
        match self.flaw {
            Flaw::KeysLoginsByPlace => {
                names.iter().take_while(|name| ***name != server.name).count().to_string()
            }
            Flaw::DropsLoginsAtEdit => format!("{names:?} {} {url}", server.name),
            Flaw::KeysLoginsByName | Flaw::RenewsLoginForNewUrl => server.name.clone(),
            Flaw::KeysLoginsByOrigin => origin_of(server),
            Flaw::KeysLoginsByHost => Url::parse(&url)
                .ok()
                .and_then(|url| Some(url.host_str()?.into()))
                .unwrap_or_default(),
            Flaw::KeysLoginsByUrl => url,
            Flaw::KeysLoginsByNameAndOrigin => format!("{} {}", server.name, origin_of(server)),
            Flaw::KeysLoginsByIssuer => self.issuer_key(server),
            _ => format!("{} {url}", server.name),
        }
    }
}
