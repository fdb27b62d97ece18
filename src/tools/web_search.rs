//! `web_search`: asks the user's search engine.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::text;
use crate::message::{Call, CallKind};
use crate::policy::{Effect, Permit};
use crate::web::Searcher;

const DEFAULT_RESULTS: usize = 5;
/// Brave and Tavily allow no more results, and no longer query, than these limits.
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

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": {
                "query": { "type": "string" },
                "limit": { "type": "integer", "description": "Default 5, at most 20" },
            },
            "required": ["query"],
        })
    }

    fn is_available(setup: &ToolSetup) -> bool {
        Searcher::configured(setup.config).is_some()
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let query = text::one_line(&self.query, usize::MAX);
        if !(1..=MAX_QUERY_CHARS).contains(&query.chars().count()) {
            return Err(format!("query needs 1 to {MAX_QUERY_CHARS} characters"));
        }
        let searcher = cx.web.searcher().ok_or("no search engine is set up")?;
        searcher.check(&query)?;
        let limit = self.limit.filter(|limit| *limit > 0);
        Ok(Box::new(Search {
            searcher,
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

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Web { host: self.searcher.host().into() }]
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Beside
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        cx.web.search(&self.searcher, &self.query, self.limit).await.map(Output::text)
    }
}
