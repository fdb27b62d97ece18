//! The tables of `config.toml` for the web, the browser and images. Every key is public interface.

use std::net::IpAddr;
use std::num::NonZero;
use std::path::PathBuf;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::{Host, Url};

use super::file::Seconds;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebTable {
    pub search: Option<Engine>,
    pub search_url: Option<BaseUrl>,
    pub api_key_env: Option<String>,
    pub allow_private: Vec<Destination>,
    /// The time allowed for one page or one search.
    pub timeout: Option<Seconds>,
    pub max_page_mb: Option<NonZero<u8>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Brave,
    Tavily,
    Searxng,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserTable {
    pub executable: Option<PathBuf>,
    pub headless: Option<bool>,
    /// An installed copy of the server, to run in place of the pinned one.
    pub command: Option<PathBuf>,
    /// More arguments for the server.
    pub args: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImagesTable {
    pub model: Option<String>,
    pub base_url: Option<BaseUrl>,
    pub api_key_env: Option<String>,
    pub extra_body: Map<String, Value>,
    pub timeout: Option<Seconds>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(Url);

/// An entry of `web.allow_private`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub enum Destination {
    Name(String),
    /// Every name with this ending, which starts with a dot.
    Subdomains(String),
    Range(IpNet),
}

impl WebTable {
    /// The search engines to choose from, best first.
    pub fn engines(&self) -> Vec<Engine> {
        match (self.search, &self.search_url) {
            (Some(engine), _) => vec![engine],
            // A key that happens to be set must not go to a server that was not named as its own.
            (None, Some(_)) => vec![Engine::Searxng],
            (None, None) => vec![Engine::Tavily, Engine::Brave],
        }
    }

    pub fn key_vars_of(&self, engine: Engine) -> Vec<&str> {
        match (self.search.and(self.api_key_env.as_deref()), engine) {
            (Some(name), _) => vec![name],
            (None, Engine::Brave) => vec!["BRAVE_SEARCH_API_KEY", "BRAVE_API_KEY"],
            (None, Engine::Tavily) => vec!["TAVILY_API_KEY"],
            (None, Engine::Searxng) => Vec::new(),
        }
    }

    /// The variables that hold its keys, which are masked and kept from child processes.
    pub(super) fn key_vars(&self) -> Vec<&str> {
        let engines = self.engines().into_iter();
        engines.flat_map(|engine| self.key_vars_of(engine)).collect()
    }
}

impl ImagesTable {
    /// OpenAI's key goes to another server only if the user names it.
    pub fn key_var(&self) -> Option<&str> {
        match &self.api_key_env {
            Some(name) => Some(name),
            None if self.base_url.is_none() => Some("OPENAI_API_KEY"),
            None => None,
        }
    }

    /// The variables that hold its keys, which are masked and kept from child processes.
    pub(super) fn key_vars(&self) -> Vec<&str> {
        Vec::from_iter(self.key_var())
    }
}

impl BaseUrl {
    /// The endpoint at `path`, whether or not the user has written that out already.
    pub fn at(&self, path: &str) -> Url {
        let base = self.0.path().trim_end_matches('/');
        let mut url = self.0.clone();
        url.set_path(&[base.strip_suffix(path).unwrap_or(base), path].concat());
        url
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err("this is not a URL that starts with http:// or https://"),
        }
    }
}

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let address = || text.parse::<IpAddr>().map(IpNet::from);
        if let Ok(range) = text.parse().or_else(|_| address()) {
            return Ok(Self::Range(range));
        }
        let parent = text.strip_prefix("*.");
        match Host::parse(parent.unwrap_or(&text).trim_end_matches('.')) {
            Ok(Host::Domain(name)) if !name.contains('*') => Ok(match parent {
                Some(_) => Self::Subdomains(format!(".{name}")),
                None => Self::Name(name),
            }),
            _ => Err(format!(
                "`{text}` is not a host, address or range; write it with no scheme or port, \
                 like localhost, *.corp.example or 10.0.0.0/8"
            )),
        }
    }
}
