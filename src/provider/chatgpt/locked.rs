//! The stored account, held against every other session and process while it changes.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::issuer;
use crate::base::blocking;
use crate::base::file_lock::FileLock;
use crate::base::versioned::ReadError;
use crate::config::Environment;
use crate::config::chatgpt::Account;

/// The lock's holder makes at most one request to the issuer, so this wait outlasts it.
const PATIENCE: Duration = issuer::TIMEOUT.saturating_mul(2);
const POLL: Duration = Duration::from_millis(20);

pub struct LockedAccount {
    pub account: Account,
    env: Arc<Environment>,
    _lock: FileLock,
}

impl LockedAccount {
    /// A missing or damaged file reads as that of a new installation.
    pub async fn open(env: &Arc<Environment>) -> Result<Self, String> {
        let lock = lock(env).await?;
        let account = match read(env).await {
            Ok(Some(account)) => account,
            Ok(None) | Err(ReadError::Damaged(_)) => Account::for_new_host(),
            Err(ReadError::Unusable(cause)) => return Err(cause),
        };
        Ok(Self { account, env: Arc::clone(env), _lock: lock })
    }

    pub async fn save(&self) -> Result<(), String> {
        let account = self.account.clone();
        let env = Arc::clone(&self.env);
        blocking(move || account.write(&env)).await
    }
}

/// The file is replaced whole, so reading it needs no lock.
pub async fn read(env: &Arc<Environment>) -> Result<Option<Account>, ReadError> {
    let env = Arc::clone(env);
    blocking(move || Account::read(&env)).await
}

async fn lock(env: &Environment) -> Result<FileLock, String> {
    let path = env.home.chatgpt_file().with_extension("lock");
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(lock) = FileLock::try_for(&path)? {
            return Ok(lock);
        }
        tokio::time::sleep(POLL).await;
    }
    Err(format!("another Talaria process keeps {} locked; resume or end it", path.display()))
}
