//! One server's login, in memory or in a file that only the user can read.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, CredentialRefreshGuard, CredentialStore, OAuthTokenResponse,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

const FORMAT: u32 = 1;

/// It has no `Debug`, so that it cannot be printed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Saved {
    format: u32,
    /// That of the login. A refresh goes there, whatever the server says later.
    pub metadata: AuthorizationMetadata,
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
    /// What the login named as its `resource`. A refresh names the same.
    #[serde(default)]
    pub resource: Option<Url>,
}

/// Clones share the login.
#[derive(Clone, Default)]
pub(super) struct TokenStore {
    file: Option<PathBuf>,
    memory: Arc<Mutex<Option<Saved>>>,
    refreshing: Arc<tokio::sync::Mutex<()>>,
    /// The tokens that `rmcp` loaded last, which are those that it may want to replace.
    loaded: Arc<Mutex<Option<OAuthTokenResponse>>>,
    /// The tokens that had already replaced those when its turn to refresh came.
    newer: Arc<Mutex<Option<OAuthTokenResponse>>>,
}

impl Saved {
    pub fn new(
        metadata: AuthorizationMetadata,
        client_secret: Option<String>,
        credentials: StoredCredentials,
        resource: Option<Url>,
    ) -> Self {
        Self { format: FORMAT, metadata, client_secret, credentials, resource }
    }
}

impl TokenStore {
    /// The file is named after the whole URL, so a server that moves has no login.
    pub fn new(folder: Option<&Path>, url: &Url, entry: Option<&str>) -> Self {
        let key = entry.map_or(url.to_string(), |entry| format!("{url} {entry}"));
        let name = format!("{:x}.json", Sha256::digest(key));
        Self { file: folder.map(|folder| folder.join(name)), ..Self::default() }
    }

    pub fn read(&self) -> Result<Option<Saved>, AuthError> {
        let Some(file) = &self.file else {
            return Ok(self.memory.lock().clone());
        };
        let bytes = match std::fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|error| self.failure(error))?,
        };
        // The parser's own message could quote a token.
        let saved = serde_json::from_slice::<Option<Saved>>(&bytes).ok();
        saved.filter(|saved| saved.as_ref().is_none_or(|saved| saved.format == FORMAT)).ok_or_else(
            || {
                self.failure(format!(
                    "it is no login of format {FORMAT}: log in again to replace it"
                ))
            },
        )
    }

    pub fn write(&self, saved: Option<Saved>) -> Result<(), AuthError> {
        match &self.file {
            Some(file) => replace(file, &saved).map_err(|error| self.failure(error))?,
            None => *self.memory.lock() = saved,
        }
        Ok(())
    }

    pub fn take_newer_tokens(&self) -> Option<OAuthTokenResponse> {
        self.newer.lock().take()
    }

    /// A refresh token works once, so connections and processes take turns.
    pub async fn take_turn(&self) -> Result<CredentialRefreshGuard, AuthError> {
        let (turn, path) = (self.refreshing.clone().lock_owned().await, self.file.clone());
        let lock = |path: PathBuf| {
            make_private_folder(&path.with_file_name(""))?;
            let file = File::create(path.with_extension("lock"))?;
            file.lock().map(|()| file)
        };
        let locked = tokio::task::spawn_blocking(move || path.map(lock).transpose()).await;
        let locked =
            locked.map_err(io::Error::other).flatten().map_err(|error| self.failure(error))?;
        Ok(CredentialRefreshGuard::new((turn, locked)))
    }

    fn failure(&self, cause: impl std::fmt::Display) -> AuthError {
        AuthError::InternalError(format!(
            "{}: {cause}",
            self.file.clone().unwrap_or_default().display()
        ))
    }
}

fn make_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// A crash leaves the old file or the new one, and never half of one.
fn replace(file: &Path, saved: &Option<Saved>) -> io::Result<()> {
    let folder = file.with_file_name("");
    make_private_folder(&folder)?;
    // Only its owner can read a temporary file.
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(saved)?)?;
    draft.as_file().sync_data()?;
    draft.persist(file).map(drop).map_err(|failure| failure.error)
}

#[async_trait]
impl CredentialStore for TokenStore {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let credentials = self.read()?.map(|saved| saved.credentials);
        *self.loaded.lock() = credentials.clone().and_then(|all| all.token_response);
        Ok(credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(self.read()?.map(|saved| Saved { credentials, ..saved }))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.write(None)
    }

    /// `rmcp` would keep the dead token, and send it again at each rejection.
    async fn on_refresh_token_rejected(&self, _: &StoredCredentials) -> Result<(), AuthError> {
        self.write(None)
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let loaded = self.loaded.lock().clone();
        let turn = self.take_turn().await?;
        let stored = self.read()?.and_then(|saved| saved.credentials.token_response);
        *self.newer.lock() = stored.filter(|stored| json!(stored) != json!(loaded));
        Ok(Some(turn))
    }
}
