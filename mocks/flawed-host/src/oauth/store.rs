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
    pub client_id: String,
    pub client_secret: Option<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
}

impl Host {
    pub fn login_of(&self, server: &Server) -> Option<Login> {
        let key = self.key_of(server);
        let unsaved = self.state().unsaved_logins.get(&key).cloned();
        serde_json::from_value(unsaved.or_else(|| self.stored_logins().remove(&key))?).ok()
    }

    pub fn keep_login(
        &self,
        server: &Server,
        login: Option<Login>,
        is_refreshed: bool,
    ) -> Result<()> {
        let (key, login) = (self.key_of(server), serde_json::to_value(login)?);
        if is_refreshed && self.flaw == Flaw::RefreshesOnlyInMemory {
            self.state().unsaved_logins.insert(key, login);
            return Ok(());
        }
        let mut logins = self.stored_logins();
        logins.insert(key, login);
        let (draft, mut options) = (self.store().with_extension("new"), File::options());
        let is_open = self.flaw == Flaw::StoresLoginsOpenly
            || (is_refreshed && self.flaw == Flaw::RewritesStoreOpenly);
        if !is_open {
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        serde_json::to_writer(options.write(true).create_new(true).open(&draft)?, &logins)?;
        Ok(std::fs::rename(draft, self.store())?)
    }

    fn stored_logins(&self) -> BTreeMap<String, Value> {
        serde_json::from_slice(&std::fs::read(self.store()).unwrap_or_default()).unwrap_or_default()
    }

    fn store(&self) -> PathBuf {
        self.setup.home.join("tokens.json")
    }

    fn key_of(&self, server: &Server) -> String {
        let url = server.url.clone().unwrap_or_default();
        match self.flaw {
            Flaw::KeysLoginsByName => server.name.clone(),
            Flaw::KeysLoginsByOrigin => origin_of(server),
            Flaw::KeysLoginsByHost => Url::parse(&url)
                .ok()
                .and_then(|url| Some(url.host_str()?.into()))
                .unwrap_or_default(),
            _ => url,
        }
    }
}
