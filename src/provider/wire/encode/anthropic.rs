//! Anthropic Messages requests.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::history::{Call, Piece, Turn};
use super::{Body, CacheControl, parameters};
use crate::config::Effort;
use crate::provider::wire::{Extra, Request, layout};

const DEFAULT_MAX_TOKENS: u64 = 8192;
const MIN_THINKING_BUDGET: u64 = 1024;

pub fn write(body: &mut Body, request: &Request, turns: &[Turn]) {
    let max_tokens = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).max(1);
    body.field("max_tokens", max_tokens);
    if request.adaptive_thinking && request.sends(Extra::ThinkingSettings) {
        write_adaptive_thinking(body, request);
    } else if let Some(budget) = thinking_budget(request.effort, max_tokens)
        && !resumes_without_thinking(turns)
    {
        body.field("thinking", json!({ "type": "enabled", "budget_tokens": budget }));
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            input_schema: parameters(tool, request),
        });
        body.field("tools", tools.collect::<Vec<_>>());
        if !request.allow_tools {
            body.field("tool_choice", json!({ "type": "none" }));
        }
    }
    let mark = request.sends(Extra::CacheMarks).then_some(CacheControl::Ephemeral);
    if !request.system.trim().is_empty() {
        let block = Block::Text { text: request.system };
        body.field("system", [Marked { block, cache_control: mark }]);
    }
    body.field("messages", messages(turns, mark));
}

fn write_adaptive_thinking(body: &mut Body, request: &Request) {
    // Some of these models cannot stop thinking, so "none" asks for as little as all of them take.
    if request.effort != Effort::None {
        let mut thinking = json!({ "type": "adaptive" });
        if request.sends(Extra::ThoughtSummaries) {
            thinking["display"] = "summarized".into();
        }
        body.field("thinking", thinking);
    }
    let level = match request.effort {
        Effort::Default => return,
        Effort::None | Effort::Minimal => Effort::Low,
        level => level,
    };
    body.field("output_config", json!({ "effort": level }));
}

fn thinking_budget(effort: Effort, max_tokens: u64) -> Option<u64> {
    let wanted: u64 = match effort {
        Effort::Default | Effort::None => return None,
        Effort::Minimal => MIN_THINKING_BUDGET,
        Effort::Low => 2048,
        Effort::Medium => 8192,
        Effort::High => 16_384,
        Effort::ExtraHigh => 24_576,
        Effort::Max => 32_000,
    };
    // A quarter is left for the answer.
    let budget = wanted.min(max_tokens / 4 * 3);
    if budget < MIN_THINKING_BUDGET { None } else { Some(budget) }
}

/// With a thinking budget, a tool loop under way must have begun with a thinking block.
fn resumes_without_thinking(turns: &[Turn]) -> bool {
    let steps = turns.iter().rev().map_while(|turn| match turn {
        Turn::Assistant(step) => Some(step),
        Turn::User(_) => None,
    });
    steps.last().is_some_and(|first| !first.is_intact())
}

fn messages<'a>(turns: &'a [Turn], mark: Option<CacheControl>) -> Vec<Message<'a>> {
    let mut messages = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(pieces) => messages.push(Message::new("user", pieces.iter().map(piece))),
            Turn::Assistant(step) => {
                messages.push(Message::new("assistant", step.blocks().into_iter().map(block)));
                if !step.calls.is_empty() {
                    messages.push(Message::new("user", step.calls.iter().map(result)));
                }
            }
        }
    }
    // One mark writes this request to the cache. The other sits where the last request ended,
    // which may be further back than a lookup reaches.
    let runs = messages.chunk_by_mut(|a, b| a.role == b.role);
    for run in runs.rev().step_by(2).take(2) {
        if let Some(last) = run.last_mut().and_then(|message| message.content.last_mut()) {
            last.cache_control = mark;
        }
    }
    messages
}

fn piece<'a>(piece: &Piece<'a>) -> Block<'a> {
    match *piece {
        Piece::Text(text) => Block::Text { text },
        Piece::Image(image) => Block::Image {
            source: Source::Base64 { media_type: &image.mime_type, data: &image.data },
        },
    }
}

fn block<'a>(block: layout::Block<'a, Call<'a>>) -> Block<'a> {
    match block {
        layout::Block::Text { text, .. } => Block::Text { text },
        layout::Block::Call { call, .. } => {
            Block::ToolUse { id: &call.id, name: &call.name, input: &call.arguments }
        }
        layout::Block::Sealed(item) => Block::Verbatim(item),
    }
}

fn result<'a>(call: &'a Call) -> Block<'a> {
    Block::ToolResult {
        tool_use_id: &call.id,
        content: match call.output[..] {
            [Piece::Text(text)] => Output::Text(text),
            _ => Output::Blocks(call.output.iter().map(piece).collect()),
        },
        is_error: call.is_error,
    }
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, Value>,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'a str,
    content: Vec<Marked<'a>>,
}

impl<'a> Message<'a> {
    fn new(role: &'a str, blocks: impl Iterator<Item = Block<'a>>) -> Self {
        Self { role, content: blocks.map(Marked::from).collect() }
    }
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

impl<'a> From<Block<'a>> for Marked<'a> {
    fn from(block: Block<'a>) -> Self {
        Self { block, cache_control: None }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Output<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(&'a str),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
}
