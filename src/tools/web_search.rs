use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::BuiltIn;
use super::{Action, Context, Output, Run};
use crate::base::text;
use crate::config::Config;
use crate::message::{Call, CallKind};
use crate::policy::Effect;
use crate::web::Searcher;

const DEFAULT_RESULTS: usize = 5;
/// Brave and Tavily allow no more of either.
const MAX_RESULTS: usize = 20;
const MAX_QUERY_CHARS: usize = 400;

#[derive(Deserialize)]
pub struct WebSearch {
    query: String,
    limit: Option<usize>,
}

struct Search {
    searcher: Searcher,
    query: String,
    limit: usize,
}

impl BuiltIn for WebSearch {
    const NAME: &str = "web_search";
    const DESCRIPTION: &str = "Search the web. Gives titles, URLs and snippets.";

    fn parameters() -> Value {
        json!({
            "type": "object",
            "properties": {
                "query": { "type": "string" },
                "limit": { "type": "integer", "description": "Default 5, at most 20" },
            },
            "required": ["query"],
        })
    }

    fn is_available(config: &Config) -> bool {
        Searcher::configured(config).is_some()
    }

    fn into_action(self, cx: &Context) -> Result<Box<dyn Action>, String> {
        let query = text::one_line(&self.query, usize::MAX);
        if !(1..=MAX_QUERY_CHARS).contains(&query.chars().count()) {
            return Err(format!("query needs 1 to {MAX_QUERY_CHARS} characters"));
        }
        let limit = self.limit.filter(|limit| *limit > 0);
        Ok(Box::new(Search {
            searcher: Searcher::configured(&cx.config).ok_or("no search engine is set up")?,
            query,
            limit: limit.unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS),
        }))
    }
}

#[async_trait]
impl Action for Search {
    fn call(&self) -> Call {
        let title = format!("Web-search \"{}\"", self.query);
        Call::new(CallKind::Fetch, title)
    }

    fn effect(&self) -> Effect {
        let host = self.searcher.host().into();
        Effect::Web { host }
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        let client = cx.bench.http.client(&cx.config)?;
        let found = self.searcher.search(&cx.config, &client, &self.query, self.limit);
        found.await.map(Output::text)
    }
}
