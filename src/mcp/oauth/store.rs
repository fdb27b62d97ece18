//! One server's tokens, in a file for the owner alone that every session and process shares.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use rmcp::transport::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::workspace::os;

const VERSION: u64 = 1;

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    file: PathBuf,
    client_secret: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    version: u64,
    /// Some servers issue one at registration and want it back at each refresh.
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

impl Store {
    pub fn new(folder: &Path, server: &Url) -> Self {
        // A digest, because the URL may hold a secret.
        let name = format!("{}.json", blake3::hash(server.as_str().as_bytes()));
        Self { folder: folder.to_owned(), file: folder.join(name), client_secret: None }
    }

    pub fn with_secret(self, client_secret: Option<String>) -> Self {
        Self { client_secret, ..self }
    }

    /// A damaged file counts as none, since signing in again mends it.
    pub async fn read(&self) -> Result<Option<Saved>, AuthError> {
        self.on_disk(|store| {
            let saved: Value = match std::fs::read(&store.file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                bytes => serde_json::from_slice(&bytes?).unwrap_or_default(),
            };
            if saved["version"].as_u64() > Some(VERSION) {
                return Err(io::Error::other(
                    "a newer Talaria wrote this; update, or sign in again",
                ));
            }
            Ok(serde_json::from_value(saved).ok())
        })
        .await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let store = self.clone();
        let outcome = tokio::task::spawn_blocking(move || work(store)).await;
        let outcome = outcome.unwrap_or_else(|error| Err(error.into()));
        outcome.map_err(|error| {
            AuthError::CredentialStoreError(format!("{}: {error}", self.file.display()))
        })
    }
}

#[async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().await?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.on_disk(|store| {
            let saved = Saved { version: VERSION, client_secret: store.client_secret, credentials };
            os::create_private_dir(&store.folder)?;
            // A temporary file is for its owner alone from the start.
            let mut file = tempfile::NamedTempFile::new_in(&store.folder)?;
            file.write_all(&serde_json::to_vec(&saved)?)?;
            file.as_file().sync_all()?;
            file.persist(&store.file)?;
            Ok(())
        })
        .await
    }

    /// rmcp asks for this when discovery finds another issuer, which a passing outage can cause.
    /// It does not use the tokens then, so they can wait for the next sign-in to replace them.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token may work only once, so sessions take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        self.on_disk(|store| {
            let path = store.file.with_extension("lock");
            let file = os::private_file().write(true).create(true).truncate(false).open(path)?;
            file.lock()?;
            Ok(Some(CredentialRefreshGuard::new(file)))
        })
        .await
    }
}
