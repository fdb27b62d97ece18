//! The key for a request. One that comes from a command or a sign-in is renewed when it runs out.

mod command;
mod stored;

use std::sync::Arc;

use tokio_util::task::TaskTracker;

use super::chatgpt::{self, Plan};
use super::server_info::ServerInfo;
use super::{ErrorKind, ModelError, Providers};
use crate::base::blocking;
use crate::config::{Config, Environment, KeySource, Provider};
use crate::workspace::process::Processes;
use command::KeyCommands;
pub use stored::store;

/// What all the sessions of a process share, so that a key is renewed once for all of them.
pub struct Keys {
    commands: KeyCommands,
    renewals: TaskTracker,
}

/// All that it takes to ask one provider, with no borrow of the settings.
pub(super) struct Access {
    keys: Arc<Keys>,
    env: Arc<Environment>,
    client: reqwest::Client,
    provider: Arc<Provider>,
}

impl Keys {
    pub fn new(processes: Processes) -> Self {
        Self { commands: KeyCommands::new(processes), renewals: TaskTracker::new() }
    }

    /// A renewal that is cut off loses the only refresh token that still works.
    pub async fn finish_renewals(&self) {
        self.renewals.close();
        self.renewals.wait().await;
    }
}

impl Providers {
    pub(super) fn access(
        &self,
        config: &Config,
        provider: &Arc<Provider>,
    ) -> Result<Access, ModelError> {
        let client = self.http.client(config);
        Ok(Access {
            keys: Arc::clone(&self.keys),
            env: Arc::clone(&config.env),
            client: client.map_err(|cause| ModelError::new(ErrorKind::Fatal, cause))?,
            provider: Arc::clone(provider),
        })
    }

    /// Removes the stored keys and ends the sign-in with ChatGPT. It returns a warning if that
    /// ended only on this machine.
    pub async fn log_out(&self, env: &Arc<Environment>) -> Result<Option<String>, String> {
        let owned = Arc::clone(env);
        blocking(move || stored::forget_all(&owned)).await?;
        chatgpt::sign_out(env, &self.http.client(&Config::load(env)?)?).await
    }
}

impl Access {
    /// Gives `send` the provider with its current key. If the server refuses a key that can be
    /// renewed, `send` is tried once more with a new one.
    pub async fn with_key<T, F>(&self, send: impl Fn(Arc<Provider>) -> F) -> Result<T, ModelError>
    where
        F: Future<Output = Result<T, ModelError>>,
    {
        let first = self.keyed(None).await?;
        match send(Arc::clone(&first)).await {
            Err(error) if self.may_have_expired(&error) => {
                let second = self.keyed(first.key.as_deref()).await?;
                if second.key == first.key { Err(error) } else { send(second).await }
            }
            outcome => outcome,
        }
    }

    pub async fn survey(&self) -> ServerInfo {
        let take = |provider: Arc<Provider>| async move {
            let info = ServerInfo::take(&self.client, &provider).await;
            // Gateways that forbid the list answer 403, which says nothing of the key.
            match &info.failure {
                Some(error) if error.status == Some(401) => Err(error.clone()),
                _ => Ok(info),
            }
        };
        self.with_key(take).await.unwrap_or_else(ServerInfo::failed)
    }

    fn may_have_expired(&self, error: &ModelError) -> bool {
        match self.provider.key_source {
            KeySource::Variable => false,
            // Some clouds answer 403 to a token that has run out.
            KeySource::Command(_) => error.kind == ErrorKind::Auth,
            KeySource::Subscription(_) => error.status == Some(401),
        }
    }

    /// The provider with a key, which is renewed if it is due or is the `refused` one.
    async fn keyed(&self, refused: Option<&str>) -> Result<Arc<Provider>, ModelError> {
        let provider = &self.provider;
        let key = match &provider.key_source {
            KeySource::Variable => return Ok(Arc::clone(provider)),
            KeySource::Command(command) => {
                self.keys.commands.key(command, &self.env, refused).await.map_err(|cause| {
                    let message = format!("the api_key_command of {} {cause}", provider.name);
                    ModelError::with_advice(ErrorKind::Auth, message)
                })?
            }
            KeySource::Subscription(subscription) => {
                if let Some(missing) = provider.missing() {
                    return Err(ModelError::with_advice(ErrorKind::Auth, missing));
                }
                let plan = Plan::new(subscription, &self.env, &self.client);
                plan.access_token(refused, &self.keys.renewals).await?
            }
        };
        Ok(Arc::new(Provider { key: Some(key), ..Provider::clone(provider) }))
    }
}
