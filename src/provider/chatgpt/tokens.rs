//! The life of the tokens after a sign-in: use, renewal and revocation.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::task::TaskTracker;

use super::Plan;
use super::issuer::{Issuer, IssuerError};
use super::locked::{self, LockedAccount};
use crate::base::secrets::Secrets;
use crate::config::chatgpt::Tokens;
use crate::config::{Environment, Subscription};
use crate::provider::{ErrorKind, ModelError};

/// The issuer's codes for a refresh token that will never work again.
const ENDED: &[&str] = &[
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
];
const REVOCATION_PAUSE: Duration = Duration::from_millis(500);

impl Plan {
    /// The stored token, renewed first if it is due or is the `refused` one.
    pub(in crate::provider) async fn access_token(
        &self,
        refused: Option<&str>,
        renewals: &TaskTracker,
    ) -> Result<String, ModelError> {
        let account = locked::read(&self.env).await.map_err(|error| fatal(error.into()))?;
        let signed_in = account.as_ref().and_then(|account| account.signed_in_at(&self.issuer.url));
        let (_, tokens) = signed_in.ok_or_else(signed_out)?;
        let is_refused = refused == Some(&tokens.access);
        if !is_refused && Timestamp::now() < tokens.renew_at {
            return Ok(tokens.access.clone());
        }

        // A task of its own outlives a cancelled turn, which would drop the new refresh token.
        let renewal = renewals.spawn(self.clone().renew(tokens.access.clone()));
        match renewal.await.map_err(|error| fatal(error.to_string()))? {
            Err(error)
                if error.kind != ErrorKind::Auth
                    && !is_refused
                    && Timestamp::now() < tokens.expires_at =>
            {
                tracing::warn!("the token is used for the minutes that it has left: {error}");
                Ok(tokens.access.clone())
            }
            renewed => renewed,
        }
    }

    async fn renew(self, stale: String) -> Result<String, ModelError> {
        let mut locked = LockedAccount::open(&self.env).await.map_err(fatal)?;
        let (registration, tokens) =
            locked.account.signed_in_at(&self.issuer.url).ok_or_else(signed_out)?;
        if tokens.access != stale {
            // Another session renewed it while this one waited for the lock.
            return Ok(tokens.access.clone());
        }
        // The refresh token is spent only once its successor is known to have room on the disk.
        locked.save().await.map_err(fatal)?;

        let error = match self.issuer.refresh(&registration.client_id, tokens).await {
            Ok(tokens) => {
                tokens.mask(&self.env);
                let access = tokens.access.clone();
                locked.account.tokens = Some(tokens);
                locked.save().await.map_err(fatal)?;
                return Ok(access);
            }
            Err(error) => error,
        };
        if error.has_code(ENDED) {
            locked.account.tokens = None;
            locked.save().await.map_err(fatal)?;
        }
        let words = without_tokens(&error, &self.env);
        Err(match error {
            IssuerError::Refused { .. } => ModelError::with_advice(
                ErrorKind::Auth,
                format!(
                    "the sign-in to ChatGPT has ended ({words}); run `talaria setup` to sign in again"
                ),
            ),
            IssuerError::Unavailable(_) => ModelError::new(
                ErrorKind::Transient,
                format!("the sign-in to ChatGPT could not be renewed ({words})"),
            ),
        })
    }
}

/// Deletes the tokens whatever the issuer says. It returns a warning if they may still work.
pub async fn sign_out(
    env: &Arc<Environment>,
    client: &reqwest::Client,
) -> Result<Option<String>, String> {
    if !env.home.chatgpt_file().exists() {
        return Ok(None);
    }
    let mut locked = LockedAccount::open(env).await?;
    let tokens = locked.account.tokens.take();
    let saved = locked.save().await;
    let registration = locked.account.registration.clone();
    drop(locked);

    let Some((registration, tokens)) = registration.zip(tokens) else {
        return saved.map(|()| None);
    };
    let issuer = Issuer::new(&registration.issuer, client);
    let revoked = revoke(&issuer, &registration.client_id, &tokens).await;
    saved?;
    Ok(revoked.err().map(|error| {
        format!(
            "You are signed out of ChatGPT on this machine, but OpenAI did not confirm it ({}). Disconnect Talaria in ChatGPT's settings.",
            without_tokens(&error, env)
        )
    }))
}

async fn revoke(issuer: &Issuer, client_id: &str, tokens: &Tokens) -> Result<(), IssuerError> {
    match issuer.revoke(client_id, tokens).await {
        Err(IssuerError::Unavailable(_)) => {
            tokio::time::sleep(REVOCATION_PAUSE).await;
            issuer.revoke(client_id, tokens).await
        }
        outcome => outcome,
    }
}

/// A server may quote the token that it refuses.
pub(super) fn without_tokens(error: &IssuerError, env: &Environment) -> String {
    Secrets::following(&env.issued_keys).one_line(&error.to_string(), 300)
}

fn signed_out() -> ModelError {
    ModelError::with_advice(ErrorKind::Auth, Subscription::SIGNED_OUT)
}

fn fatal(cause: String) -> ModelError {
    ModelError::new(ErrorKind::Fatal, cause)
}
