//! Chat completions requests.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::history::Turn;
use super::{Body, CacheControl, chat_messages, parameters};
use crate::config::Effort;
use crate::config::presets::EffortStyle;
use crate::provider::wire::{Extra, Request};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function { function: Function<'a> },
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
}

pub fn write(body: &mut Body, request: &Request, turns: &[Turn]) {
    let quirks = request.quirks;
    if !quirks.usage_unasked && request.sends(Extra::TokenCounts) {
        body.field("stream_options", json!({ "include_usage": true }));
    }
    if let Some(max_tokens) = request.max_tokens {
        body.field(quirks.max_tokens_field, max_tokens);
    }
    if let Some(field) = quirks.cache_key_field
        && let Some(key) = request.cache_key()
    {
        body.field(field, key);
    }
    write_effort(body, request);
    if request.allow_tools && !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| Tool::Function {
            function: Function {
                name: &tool.name,
                description: &tool.description,
                parameters: parameters(tool, request),
            },
        });
        body.field("tools", tools.collect::<Vec<_>>());
    }
    let mut messages = chat_messages::of(request, turns);
    if request.is_claude && request.sends(Extra::CacheMarks) {
        if quirks.caches_whole_request {
            body.field("cache_control", CacheControl::Ephemeral);
        } else {
            chat_messages::mark_for_cache(&mut messages);
        }
    }
    body.field("messages", messages);
}

fn write_effort(body: &mut Body, request: &Request) {
    let has_switches = request.sends(Extra::ThinkingSettings);
    let thinks = request.reasoning_model || request.effort != Effort::Default;
    match (request.quirks.effort, request.effort) {
        (EffortStyle::Gemini, Effort::Default) if request.sends(Extra::ThoughtSummaries) => {
            let thinking = json!({ "thinking_config": { "include_thoughts": true } });
            body.field("extra_body", json!({ "google": thinking }));
        }
        (EffortStyle::Switched | EffortStyle::Zai, Effort::None) => {
            return body.field("thinking", json!({ "type": "disabled" }));
        }
        (EffortStyle::Qwen, Effort::None) => return body.field("enable_thinking", false),
        (EffortStyle::Zai, _) if has_switches => {
            body.field("thinking", json!({ "type": "enabled", "clear_thinking": false }));
            body.field("tool_stream", true);
        }
        (EffortStyle::Qwen, _) if has_switches && thinks => body.field("enable_thinking", true),
        _ => {}
    }
    match (request.quirks.effort, request.effort) {
        (_, Effort::Default) => {}
        (EffortStyle::Nested, effort) => body.field("reasoning", json!({ "effort": effort })),
        (_, effort) => body.field("reasoning_effort", effort),
    }
}
