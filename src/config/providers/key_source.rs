//! Where a provider's key comes from.

use std::time::Duration;

use url::{Host, Url};

use super::CHATGPT;
use super::address::same_origin;
use crate::config::Environment;
use crate::config::chatgpt::Account;
use crate::config::file::ProviderTable;

const ISSUER: &str = "https://auth.openai.com";

#[derive(Clone)]
pub enum KeySource {
    /// A variable, if any. Its value is the provider's `key`.
    Variable,
    Command(KeyCommand),
    Subscription(Subscription),
}

#[derive(Clone)]
pub struct KeyCommand {
    pub line: String,
    pub lifetime: Option<Duration>,
}

/// A ChatGPT plan, used through a sign-in.
#[derive(Clone)]
pub struct Subscription {
    pub issuer: String,
    /// The only server that is sent its access token.
    api_url: String,
    /// An `Err` says why nobody is signed in.
    signed_in: Result<(), String>,
}

impl KeySource {
    pub(super) fn new(
        name: &str,
        table: &ProviderTable,
        base_url: &str,
        env: &Environment,
    ) -> Result<Self, String> {
        let mistake = |what: &str| Err(format!("[providers.{name}] in config.toml: {what}"));
        if table.api_key_lifetime.is_some() && table.api_key_command.is_none() {
            return mistake("api_key_lifetime needs an api_key_command; add one, or remove it");
        }
        if is_subscription(name, table) {
            let issuer = table.sign_in_url.as_deref().unwrap_or(ISSUER);
            let issuer = issuer.trim().trim_end_matches('/');
            if !protects_tokens(issuer) {
                return mistake("sign_in_url must be an https URL, or an http one on loopback");
            }
            return Ok(Self::Subscription(Subscription::new(issuer, base_url, env)));
        }
        if table.sign_in_url.is_some() {
            return mistake("sign_in_url is only for chatgpt, with no key or preset; remove it");
        }
        match table.api_key_command.as_deref().map(str::trim) {
            None => Ok(Self::Variable),
            Some("") => mistake("api_key_command is empty; give a command that prints the key"),
            Some(_) if table.api_key_env.is_some() => {
                mistake("api_key_env and api_key_command both give the key; remove one")
            }
            Some(line) => Ok(Self::Command(KeyCommand {
                line: line.to_owned(),
                lifetime: table.api_key_lifetime.map(|seconds| seconds.0),
            })),
        }
    }
}

impl Subscription {
    pub const SIGNED_OUT: &str = "You are not signed in to ChatGPT; run `talaria setup`, or choose Continue with ChatGPT in your editor";

    fn new(issuer: &str, api_url: &str, env: &Environment) -> Self {
        let signed_in = match Account::read(env) {
            Ok(Some(account)) if account.signed_in_at(issuer).is_some() => Ok(()),
            Ok(_) => Err(Self::SIGNED_OUT.to_owned()),
            Err(error) => Err(error.to_string()),
        };
        Self { issuer: issuer.to_owned(), api_url: api_url.to_owned(), signed_in }
    }

    pub fn is_signed_in(&self) -> bool {
        self.signed_in.is_ok()
    }

    /// Why requests to `base_url` cannot use the plan.
    pub(super) fn missing(&self, base_url: &str) -> Option<String> {
        if !same_origin(&self.api_url, base_url) {
            return Some(format!(
                "{CHATGPT} sends its token to no other address; unset TALARIA_BASE_URL, and base_url at the top of config.toml"
            ));
        }
        self.signed_in.clone().err()
    }
}

/// Whether the provider is the ChatGPT plan. A `[providers.chatgpt]` table that describes a server
/// of the user's own is an ordinary provider.
pub(super) fn is_subscription(name: &str, table: &ProviderTable) -> bool {
    name == CHATGPT
        && table.preset.is_none()
        && table.api_key_env.is_none()
        && table.api_key_command.is_none()
        && (table.base_url.is_none() || table.sign_in_url.is_some())
}

fn protects_tokens(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_travel_in_the_clear_only_on_loopback() {
        for url in [ISSUER, "http://127.0.0.1:9", "http://[::1]:9", "http://localhost"] {
            assert!(protects_tokens(url), "{url}");
        }
        for url in ["http://sign-in.test", "http://localhost.test", "ftp://localhost", "x", ""] {
            assert!(!protects_tokens(url), "{url}");
        }
    }
}
