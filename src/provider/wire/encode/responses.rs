//! Stateless Responses requests.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};

use super::history::{Call, Piece, Turn};
use super::{Body, CacheControl, DataUrl, Joined, parameters};
use crate::base::text::head;
use crate::config::Effort;
use crate::provider::wire::layout::Block;
use crate::provider::wire::{Extra, Request};

const MIN_OUTPUT_TOKENS: u64 = 16;
const MAX_CACHE_KEY_BYTES: usize = 64;

pub fn write(body: &mut Body, request: &Request, turns: &[Turn]) {
    body.field("store", false);
    // GPT-4 models do not reason. Any other name may be a deployment's, with a reasoning model
    // behind it.
    if request.sends(Extra::EncryptedReasoning) && !request.model.starts_with("gpt-4") {
        body.field("include", ["reasoning.encrypted_content"]);
    }
    write_reasoning(body, request);
    if let Some(max_tokens) = request.max_tokens {
        body.field("max_output_tokens", max_tokens.max(MIN_OUTPUT_TOKENS));
    }
    if request.is_claude {
        if request.sends(Extra::CacheMarks) {
            body.field("cache_control", CacheControl::Ephemeral);
        }
    } else if let Some(key) = request.cache_key() {
        body.field("prompt_cache_key", head(key, MAX_CACHE_KEY_BYTES));
    }
    if !request.system.trim().is_empty() {
        body.field("instructions", request.system);
    }
    if request.allow_tools && !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| Tool::Function {
            name: &tool.name,
            description: &tool.description,
            parameters: parameters(tool, request),
            strict: false,
        });
        body.field("tools", tools.collect::<Vec<_>>());
    }
    let mut input = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(pieces) => input.push(Item::Message {
                role: "user",
                content: parts(pieces),
                id: None,
                status: None,
                phase: None,
            }),
            Turn::Assistant(step) => {
                input.extend(step.blocks().into_iter().map(|block| item(block, request)));
                input.extend(step.calls.iter().map(output));
            }
        }
    }
    body.field("input", input);
}

fn write_reasoning(body: &mut Body, request: &Request) {
    let mut reasoning = Map::new();
    if request.effort != Effort::Default {
        reasoning.insert("effort".into(), request.effort.id().into());
    }
    let thinks = match request.effort {
        Effort::Default => request.reasoning_model,
        effort => effort != Effort::None,
    };
    if thinks && request.sends(Extra::ThoughtSummaries) {
        reasoning.insert("summary".into(), "auto".into());
    }
    if !reasoning.is_empty() {
        body.field("reasoning", reasoning);
    }
}

fn item<'a>(block: Block<'a, Call<'a>>, request: &Request) -> Item<'a> {
    match block {
        Block::Text { text, id, phase } => Item::Message {
            role: "assistant",
            content: match id {
                None if request.quirks.bare_assistant_text => Content::Text(text),
                _ => Content::Parts(vec![Part::OutputText { text, annotations: [] }]),
            },
            id,
            status: id.map(|_| "completed"),
            phase,
        },
        Block::Call { call, id } => Item::FunctionCall {
            id,
            call_id: &call.id,
            name: &call.name,
            arguments: call.arguments.get(),
        },
        Block::Sealed(item) => Item::Verbatim(item),
    }
}

fn output<'a>(call: &'a Call) -> Item<'a> {
    let has_images = call.output.iter().any(Piece::is_image);
    Item::FunctionCallOutput {
        call_id: &call.id,
        output: if has_images {
            parts(&call.output)
        } else {
            Content::Joined(Joined(&call.output))
        },
    }
}

fn parts<'a>(pieces: &[Piece<'a>]) -> Content<'a> {
    let parts = pieces.iter().map(|piece| match *piece {
        Piece::Text(text) => Part::InputText { text },
        Piece::Image(image) => Part::InputImage { image_url: DataUrl(image), detail: "auto" },
    });
    Content::Parts(parts.collect())
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: Cow<'a, Value>, strict: bool },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'a str,
        content: Content<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Joined(Joined<'a>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: DataUrl<'a>, detail: &'a str },
    OutputText { text: &'a str, annotations: [(); 0] },
}
