//! Sign in with ChatGPT, by the route that OpenAI documents for open-source programs:
//! <https://developers.openai.com/siwc/token-sharing-open-source>.

mod id_token;
mod issuer;
mod locked;
pub(super) mod route;
mod sign_in;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use super::{ErrorKind, ModelError, Providers};
use crate::config::{CHATGPT, Config, Environment, Subscription};
use issuer::Issuer;
pub use route::ignored_settings;
pub use sign_in::{SignIn, WhichAccount};
pub(super) use tokens::sign_out;

/// The words that OpenAI asks for.
pub const LABEL: &str = "Continue with ChatGPT";
pub const USAGE_PAGE: &str = "https://chatgpt.com/settings/usage";

/// The user's plan: the stored sign-in, and the server that renews it.
#[derive(Clone)]
pub struct Plan {
    env: Arc<Environment>,
    issuer: Issuer,
}

impl Plan {
    pub fn of(providers: &Providers, config: &Config) -> Result<Self, String> {
        let subscription = config.provider(CHATGPT).and_then(|provider| provider.subscription());
        let subscription = subscription.ok_or(
            "[providers.chatgpt] in config.toml describes a server of your own; give it another name to sign in",
        )?;
        Ok(Self::new(subscription, &config.env, &providers.http.client(config)?))
    }

    pub(super) fn new(
        subscription: &Subscription,
        env: &Arc<Environment>,
        client: &reqwest::Client,
    ) -> Self {
        Self { env: Arc::clone(env), issuer: Issuer::new(&subscription.issuer, client) }
    }
}

/// The models that the plan offers now, in OpenAI's order. It shows too that the sign-in works.
pub async fn models(providers: &Providers, config: &Config) -> Result<Vec<String>, ModelError> {
    let signed_out = || ModelError::with_advice(ErrorKind::Auth, Subscription::SIGNED_OUT);
    let provider = config.provider(CHATGPT).ok_or_else(signed_out)?;
    let info = providers.survey_if_older(config, provider, Duration::ZERO).await;
    match &info.failure {
        Some(error) => {
            let message = config.secrets.scrub(&error.message).into_owned();
            Err(ModelError { message, ..error.clone() })
        }
        None => Ok(info.models.iter().map(|model| model.name.clone()).collect()),
    }
}
