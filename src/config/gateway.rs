//! The `[gateway]` tables of `config.toml`. Every key here is public interface.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::path::PathBuf;

use serde::Deserialize;

use super::Mode;

/// A platform is served if its table is there, even an empty one.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatewayTable {
    /// Where its sessions work. Unset, it is the folder that the gateway starts in.
    pub folder: Option<PathBuf>,
    pub telegram: Option<TelegramTable>,
    pub http: Option<HttpTable>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelegramTable {
    pub token_env: String,
    /// Numeric ids, because a user name can pass to someone else.
    pub allowed_users: Vec<i64>,
    pub base_url: String,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpTable {
    pub token_env: String,
    pub listen: SocketAddr,
    /// This takes the place of the top-level mode, because nobody can approve a call here.
    pub mode: Option<Mode>,
    pub max_body_mb: NonZero<u16>,
    pub max_concurrent_turns: NonZero<u16>,
}

impl GatewayTable {
    /// The variables that hold its keys, which are masked and kept from child processes.
    pub(super) fn key_vars(&self) -> Vec<&str> {
        let telegram = self.telegram.iter().map(|table| table.token_env.as_str());
        let http = self.http.iter().map(|table| table.token_env.as_str());
        telegram.chain(http).collect()
    }
}

impl Default for TelegramTable {
    fn default() -> Self {
        Self {
            token_env: "TELEGRAM_BOT_TOKEN".into(),
            allowed_users: Vec::new(),
            base_url: "https://api.telegram.org".into(),
        }
    }
}

impl Default for HttpTable {
    fn default() -> Self {
        Self {
            token_env: "TALARIA_GATEWAY_TOKEN".into(),
            listen: (Ipv4Addr::LOCALHOST, 8642).into(),
            mode: None,
            max_body_mb: const { NonZero::new(32).unwrap() },
            max_concurrent_turns: const { NonZero::new(8).unwrap() },
        }
    }
}
