//! How an `[mcp_servers.NAME]` table gets its credentials.

use serde::Deserialize;
use url::Url;

use super::file::McpTable;

/// How to sign in to a server. With none of these, Talaria registers itself there.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthTable {
    /// The id of an app that the user has registered with the server's makers.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// Where a document that describes the client is published.
    pub client_metadata_url: Option<String>,
    /// The port that the browser comes back to. Any free one, if absent.
    pub callback_port: Option<u16>,
    pub callback_host: CallbackHost,
    /// What to ask for, in place of what the server suggests.
    pub scopes: Option<Vec<String>>,
}

/// Servers compare the callback's address with the registered one letter for letter.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum CallbackHost {
    #[default]
    #[serde(rename = "127.0.0.1")]
    Address,
    #[serde(rename = "localhost")]
    Localhost,
}

impl McpTable {
    /// The values that may refer to variables, each with its name.
    pub(super) fn expandable_values(&mut self) -> impl Iterator<Item = (&str, &mut String)> {
        let named = self.headers.iter_mut().chain(&mut self.env);
        let id = self.oauth.client_id.iter_mut().map(|id| ("client_id", id));
        let secret = self.oauth.client_secret.iter_mut().map(|secret| ("client_secret", secret));
        named.map(|(name, value)| (name.as_str(), value)).chain(id).chain(secret)
    }
}

impl OAuthTable {
    /// Finds the mistakes that would otherwise show only as a refusal in the browser.
    pub fn check(&self) -> Result<(), String> {
        if self.client_secret.is_some() && self.client_id.is_none() {
            return Err("`oauth.client_secret` needs an `oauth.client_id`".into());
        }
        if self.client_id.iter().chain(&self.client_secret).any(|value| value.contains("${")) {
            return Err("its `oauth` settings name a variable that is not set".into());
        }
        let is_document = |url: Url| url.scheme() == "https" && url.path() != "/";
        if let Some(url) = &self.client_metadata_url
            && !url.parse().is_ok_and(is_document)
        {
            return Err("`oauth.client_metadata_url` must be an https URL with a path".into());
        }
        Ok(())
    }
}

impl CallbackHost {
    pub fn name(self) -> &'static str {
        match self {
            Self::Address => "127.0.0.1",
            Self::Localhost => "localhost",
        }
    }
}
