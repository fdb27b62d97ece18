//! Web search through Brave, Tavily or SearXNG.

use reqwest::header::AUTHORIZATION;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use super::service::{Service, key_header};
use super::{host_of, html, untrusted, within_web_timeout};
use crate::base::text::{head, one_line};
use crate::config::Config;
use crate::config::web::{BaseUrl, Engine};

const MAX_ANSWER_MB: usize = 5;
const MAX_SNIPPET_CHARS: usize = 600;
const MAX_BRAVE_WORDS: usize = 50;

pub struct Searcher {
    engine: Engine,
    endpoint: Url,
    key_var: String,
    key: String,
}

impl Searcher {
    /// The first engine that has all it needs.
    pub fn configured(config: &Config) -> Option<Self> {
        let mut engines = config.file.web.engines().into_iter();
        engines.find_map(|engine| Self::new(engine, config))
    }

    pub fn host(&self) -> &str {
        host_of(&self.endpoint)
    }

    /// Refuses a query that the engine would refuse, before anyone is asked to approve it.
    pub fn check(&self, query: &str) -> Result<(), String> {
        let words = query.split_whitespace().count();
        if matches!(self.engine, Engine::Brave) && words > MAX_BRAVE_WORDS {
            return Err(format!("query has {words} words, and may have at most {MAX_BRAVE_WORDS}"));
        }
        Ok(())
    }

    /// A numbered list of up to `limit` results, marked as untrusted.
    pub async fn search(
        &self,
        config: &Config,
        client: &Client,
        query: &str,
        limit: usize,
    ) -> Result<String, String> {
        let service = self.service();
        let request = self.request(client, query, limit)?;
        let answer = within_web_timeout(config, &self.endpoint, service.ask(request)).await?;
        let name = &service.name;
        let results = match self.engine {
            // Brave leaves the section out when it finds nothing.
            Engine::Brave if answer["type"] == "search" && answer["web"].is_null() => &json!([]),
            Engine::Brave => &answer["web"]["results"],
            _ => &answer["results"],
        };
        let results = results.as_array().ok_or_else(|| {
            format!("The answer is not {name}'s. The user should check [web] in config.toml.")
        })?;
        let entries = results.iter().filter_map(|result| self.entry(result));
        let list: String = (1..=limit)
            .zip(entries)
            .map(|(number, entry)| format!("\n{number}. {}\n", entry.trim_end()))
            .collect();
        let failed = &answer["unresponsive_engines"];
        if !list.is_empty() {
            Ok(untrusted(name, &list))
        } else if failed.get(0).is_none() {
            Ok("Nothing was found. Try other words.".into())
        } else {
            Err(format!(
                "{name} found nothing, and some of its engines failed: {}",
                one_line(&failed.to_string(), 300)
            ))
        }
    }

    fn new(engine: Engine, config: &Config) -> Option<Self> {
        let table = &config.file.web;
        let mut variables = table.key_vars_of(engine).into_iter();
        let (key_var, key) = match engine {
            Engine::Searxng => ("", ""),
            _ => variables.find_map(|name| Some((name, config.service_key(name)?)))?,
        };
        let (usual, path) = match engine {
            Engine::Brave => (Some("https://api.search.brave.com"), "/res/v1/web/search"),
            Engine::Tavily => (Some("https://api.tavily.com"), "/search"),
            Engine::Searxng => (None, "/search"),
        };
        let usual = || BaseUrl::try_from(usual?.to_owned()).ok();
        Some(Self {
            engine,
            endpoint: table.search_url.clone().or_else(usual)?.at(path),
            key_var: key_var.into(),
            key: key.into(),
        })
    }

    fn service(&self) -> Service {
        let name = match self.engine {
            Engine::Brave => "Brave Search",
            Engine::Tavily => "Tavily",
            Engine::Searxng => "SearXNG",
        };
        let if_denied = match self.engine {
            Engine::Searxng => {
                "It may lack `json` under search.formats in its settings.yml.".into()
            }
            _ => format!("The user should check the key in {}.", self.key_var),
        };
        Service { name: name.into(), limit_mb: MAX_ANSWER_MB, if_denied }
    }

    fn request(
        &self,
        client: &Client,
        query: &str,
        limit: usize,
    ) -> Result<RequestBuilder, String> {
        let get = |pairs: &[(&str, &str)]| {
            let mut url = self.endpoint.clone();
            let mut parameters = url.query_pairs_mut();
            parameters.append_pair("q", query).extend_pairs(pairs);
            drop(parameters);
            client.get(url)
        };
        Ok(match self.engine {
            Engine::Brave => get(&[("count", &limit.to_string()), ("text_decorations", "false")])
                .header("x-subscription-token", key_header(&self.key)?),
            Engine::Tavily => client
                .post(self.endpoint.clone())
                .header(AUTHORIZATION, key_header(&format!("Bearer {}", self.key))?)
                .json(&json!({ "query": query, "max_results": limit })),
            Engine::Searxng => get(&[("format", "json")]),
        })
    }

    fn entry(&self, result: &Value) -> Option<String> {
        let field = |name| result[name].as_str().unwrap_or_default();
        let snippet = match self.engine {
            // Its titles are text, but its descriptions are HTML.
            Engine::Brave => &*html::plain(head(field("description"), 4 * MAX_SNIPPET_CHARS)),
            _ => field("content"),
        };
        Some(format!(
            "{}\n   {}\n   {}",
            one_line(field("title"), 200),
            one_line(result["url"].as_str()?, 2_000),
            one_line(snippet, MAX_SNIPPET_CHARS)
        ))
    }
}
