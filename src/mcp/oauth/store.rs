//! One server's tokens, in a file for the owner alone that every session and process shares.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use rmcp::transport::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Challenge;
use crate::base::blocking;
use crate::base::file_lock::FileLock;
use crate::base::versioned::{Format, ReadError};

const FORMAT: Format = Format { version: 1, if_damaged: "sign in again" };

#[derive(Clone)]
pub struct TokenStore {
    file: PathBuf,
    client_secret: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedSignIn {
    /// Some servers issue a secret at registration, and want it back at each refresh.
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

impl TokenStore {
    pub fn new(folder: &Path, server: &Url) -> Self {
        // The name is a digest, because the URL may hold a secret.
        let name = format!("{}.json", blake3::hash(server.as_str().as_bytes()));
        Self { file: folder.join(name), client_secret: None }
    }

    pub fn with_secret(self, client_secret: Option<String>) -> Self {
        Self { client_secret, ..self }
    }

    /// A damaged file counts as none, since signing in again mends it.
    pub async fn read(&self) -> Result<Option<SavedSignIn>, AuthError> {
        self.on_disk(|store| match FORMAT.read(&store.file) {
            Err(ReadError::Damaged(_)) => Ok(None),
            read => Ok(read?),
        })
        .await
    }

    /// The server's last refusal, which a sign-in in any process then answers.
    pub async fn challenge(&self) -> Option<Challenge> {
        let file = self.challenge_file();
        blocking(move || FORMAT.read(&file).ok().flatten()).await
    }

    pub async fn save_challenge(&self, challenge: Challenge) -> Result<(), AuthError> {
        self.on_disk(move |store| FORMAT.write(&store.challenge_file(), &challenge)).await
    }

    pub async fn remove_challenge(&self) -> Result<(), AuthError> {
        self.on_disk(|store| remove(&store.challenge_file())).await
    }

    pub async fn remove_tokens(&self) -> Result<(), AuthError> {
        self.on_disk(|store| remove(&store.file)).await
    }

    fn challenge_file(&self) -> PathBuf {
        self.file.with_extension("challenge")
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T, String> + Send + 'static,
    ) -> Result<T, AuthError> {
        let store = self.clone();
        blocking(move || work(store)).await.map_err(AuthError::CredentialStoreError)
    }
}

fn remove(file: &Path) -> Result<(), String> {
    match std::fs::remove_file(file) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(format!("{} cannot be removed: {error}", file.display()))
        }
        _ => Ok(()),
    }
}

#[async_trait]
impl CredentialStore for TokenStore {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().await?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.on_disk(|store| {
            FORMAT.write(
                &store.file,
                &SavedSignIn { client_secret: store.client_secret, credentials },
            )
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
            let lock = FileLock::wait_for(&store.file.with_extension("lock"))?;
            Ok(Some(CredentialRefreshGuard::new(lock)))
        })
        .await
    }
}
