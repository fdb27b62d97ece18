//! `tool_search` and `tool_call`, which find and call the tools whose definitions are not sent with
//! each request. The list of tools stays the same as others are found, so a provider's cache holds.

use std::cmp::Reverse;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::registry::{Parsed, deserialize};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::text;
use crate::message::{Call, CallKind, ToolSpec};
use crate::policy::Permit;

pub const SEARCH: &str = "tool_search";
pub const CALL: &str = "tool_call";
const DEFAULT_MATCHES: usize = 5;
const MAX_QUERY_WORDS: usize = 32;

#[derive(Deserialize)]
struct ToolSearch {
    #[serde(default)]
    query: String,
    #[serde(alias = "max_results")]
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct ToolCall {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

struct ToolsFound {
    query: String,
    report: String,
}

/// `topics` tell the model what there is to find.
pub fn search_spec(topics: &[String]) -> ToolSpec {
    let topics = text::one_line(&topics.join(", "), 600);
    ToolSpec {
        name: SEARCH.into(),
        description: format!("Find more tools: {topics}."),
        parameters: json!({
            "type": "object",
            "properties": { "query": { "type": "string" } },
            "required": ["query"],
        }),
    }
}

pub fn call_spec() -> ToolSpec {
    ToolSpec {
        name: CALL.into(),
        description: "Call a tool that tool_search found.".into(),
        parameters: json!({
            "type": "object",
            "properties": { "name": { "type": "string" }, "arguments": { "type": "object", "properties": {}, "additionalProperties": true } },
            "required": ["name", "arguments"],
        }),
    }
}

/// The name and arguments of the call that a `tool_call` stands for.
pub fn inner_call(arguments: Map<String, Value>) -> Result<(String, Map<String, Value>), String> {
    let ToolCall { name, arguments } = deserialize(arguments)?;
    Ok((name, arguments))
}

pub fn search(arguments: Map<String, Value>, tools: &[&ToolSpec], cx: &Context) -> Parsed {
    let ToolSearch { query, limit } = deserialize(arguments)?;
    let limit = limit.unwrap_or(DEFAULT_MATCHES).max(1);
    let matches = ranked(&query, tools);
    let report = if matches.is_empty() {
        format!("No tool matches. Search for one of these by its name: {}", names(tools))
    } else {
        report(&matches, limit, cx.limit.cap)
    };
    Ok(Box::new(ToolsFound { query, report }))
}

/// The tools that match, best first. A word counts for more if it is in a tool's name, or if few
/// tools have it. A tool that the query names outranks all others.
fn ranked<'a>(query: &str, tools: &[&'a ToolSpec]) -> Vec<&'a ToolSpec> {
    let query = query.to_lowercase();
    let named = Vec::from_iter(query.split([' ', ',', ':']).take(MAX_QUERY_WORDS));
    let mut scores = vec![0; tools.len()];
    let texts =
        tools.iter().map(|tool| (tool.name.to_lowercase(), tool.description.to_lowercase()));
    let texts = Vec::from_iter(texts);
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    for word in words.take(MAX_QUERY_WORDS) {
        let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
        let has_word = |text: &str| {
            let mut words = text.split(|c: char| !c.is_alphanumeric());
            words.any(|word| word == stem || (stem.len() > 2 && word.contains(stem)))
        };
        let weights = Vec::from_iter(texts.iter().map(|(name, description)| {
            3 * usize::from(has_word(name)) + usize::from(has_word(description))
        }));
        let holders = weights.iter().filter(|weight| **weight > 0).count();
        let rarity = (tools.len() / holders.max(1)).max(1).ilog2() as usize;
        for (score, weight) in scores.iter_mut().zip(weights) {
            *score += weight * (1 + 4 * rarity);
        }
    }
    let is_named = |name: &str| {
        named.iter().any(|word| *word == name || name.rsplit("__").next() == Some(word))
    };
    let mut order = Vec::from_iter((0..tools.len()).filter(|index| scores[*index] > 0));
    order.sort_by_cached_key(|index| Reverse((is_named(&texts[*index].0), scores[*index])));
    order.into_iter().map(|index| tools[index]).collect()
}

/// Gives whole definitions as far as they fit, and only the names of the other matches.
fn report(matches: &[&ToolSpec], limit: usize, cap: usize) -> String {
    let mut report = String::from("Call these with tool_call.");
    let mut shown = 0;
    for ToolSpec { name, description, parameters } in matches.iter().take(limit) {
        let definition = format!("\n\n{name}: {description}\n{parameters}");
        if shown > 0 && report.len() + definition.len() > cap * 3 / 4 {
            break;
        }
        report += &definition;
        shown += 1;
    }
    if shown < matches.len() {
        let rest = text::one_line(&names(&matches[shown..]), (cap / 5).min(1_000));
        report += &format!("\n\nOther matches: {rest}");
    }
    report
}

fn names(tools: &[&ToolSpec]) -> String {
    Vec::from_iter(tools.iter().map(|tool| tool.name.as_str())).join(", ")
}

#[async_trait]
impl Action for ToolsFound {
    fn call(&self) -> Call {
        Call::new(CallKind::Search, format!("Find tools for {}", text::one_line(&self.query, 80)))
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Beside
    }

    async fn run(&mut self, _: &Context, _: Run<'_>) -> Result<Output, String> {
        Ok(Output::text(std::mem::take(&mut self.report)))
    }
}
