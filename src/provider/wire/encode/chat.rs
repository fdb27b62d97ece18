//! Chat completions requests.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::history::{self, Piece, Step, Turn};
use super::{Body, DataUrl, Joined, parameters};
use crate::config::Effort;
use crate::config::presets::{EffortStyle, ReasoningReplay};
use crate::provider::wire::Request;

/// Stands between messages that some chat templates refuse to see side by side.
const PLACEHOLDER: &str = "Noted.";
/// Gemini's stand-in for a call that it did not make: `skip_thought_signature_validator` in base64.
const NO_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

pub fn write(body: &mut Body, request: &Request, turns: &[Turn]) {
    let quirks = request.quirks;
    if !quirks.usage_unasked {
        body.field("stream_options", json!({ "include_usage": true }));
    }
    if let Some(max_tokens) = request.max_tokens {
        body.field(quirks.max_tokens_field, max_tokens);
    }
    if let Some(field) = quirks.cache_key_field.filter(|_| !request.cache_key.is_empty()) {
        body.field(field, request.cache_key);
    }
    if quirks.cache_control && request.model.contains("claude") {
        body.field("cache_control", json!({ "type": "ephemeral" }));
    }
    write_effort(body, quirks.effort, request.effort);
    if request.allow_tools && !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let mut function = json!({ "name": tool.name, "description": tool.description });
            function["parameters"] = parameters(tool, request);
            Tool::Function { function }
        });
        body.field("tools", tools.collect::<Vec<_>>());
    }
    body.field("messages", messages(request, turns));
}

fn write_effort(body: &mut Body, style: EffortStyle, effort: Effort) {
    let level = match (style, effort) {
        (_, Effort::Default) => return,
        (EffortStyle::Nested, _) => return body.field("reasoning", json!({ "effort": effort })),
        (EffortStyle::Switched, Effort::None) => {
            return body.field("thinking", json!({ "type": "disabled" }));
        }
        (EffortStyle::Switched | EffortStyle::ThreeLevels, Effort::Minimal) => Effort::Low,
        (EffortStyle::Switched, Effort::Medium) => Effort::High,
        (EffortStyle::Switched, Effort::ExtraHigh) => Effort::Max,
        (EffortStyle::ThreeLevels, Effort::ExtraHigh | Effort::Max) => Effort::High,
        _ => effort,
    };
    body.field("reasoning_effort", level);
}

fn messages<'a>(request: &Request<'a>, turns: &'a [Turn]) -> Vec<Message<'a>> {
    let follows_mistral = history::follows_mistral(request);
    let push_user = |messages: &mut Vec<Message<'a>>, content| {
        let clashes = match messages.last() {
            Some(Message::User { .. }) => true,
            Some(Message::Tool { .. }) => follows_mistral,
            _ => false,
        };
        if clashes {
            messages.push(Message::Assistant(plain_assistant(request, PLACEHOLDER)));
        }
        messages.push(Message::User { content });
    };
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(Message::System { content: request.system });
    }
    for turn in turns {
        match turn {
            Turn::User(pieces) if pieces.iter().any(Piece::is_image) => {
                push_user(&mut messages, Content::Parts(pieces.iter().map(part).collect()))
            }
            Turn::User(pieces) => push_user(&mut messages, Content::Joined(Joined(pieces))),
            Turn::Assistant(step) => {
                messages.push(Message::Assistant(assistant(request, step)));
                messages.extend(step.calls.iter().map(|call| Message::Tool {
                    tool_call_id: &call.id,
                    content: Joined(&call.output),
                }));
                // Tool messages hold text only.
                let output = step.calls.iter().flat_map(|call| &call.output);
                let mut parts: Vec<_> = output.filter(|piece| piece.is_image()).map(part).collect();
                if !parts.is_empty() {
                    parts.insert(0, Part::Text { text: "Images from the tool results above:" });
                    push_user(&mut messages, Content::Parts(parts));
                }
            }
        }
    }
    messages
}

fn plain_assistant<'a>(request: &Request, text: &'a str) -> Assistant<'a> {
    let is_required = request.quirks.reasoning == ReasoningReplay::Always;
    Assistant {
        content: Content::Text(text),
        reasoning_content: is_required.then_some(""),
        reasoning: None,
        reasoning_details: Vec::new(),
        tool_calls: Vec::new(),
    }
}

fn assistant<'a>(request: &Request, step: &'a Step) -> Assistant<'a> {
    let mut message = plain_assistant(request, step.text);
    for (position, call) in step.calls.iter().enumerate() {
        let stand_in = || {
            let is_needed = request.quirks.signed_calls && position == 0;
            is_needed
                .then(|| Cow::Owned(json!({ "google": { "thought_signature": NO_SIGNATURE } })))
        };
        message.tool_calls.push(Call::Function {
            id: &call.id,
            function: Function { name: &call.name, arguments: call.arguments.get() },
            extra_content: call.extra.map(Cow::Borrowed).or_else(stand_in),
        });
    }
    let Some(own) = step.own else { return message };
    let opaque = own.opaque.as_ref().unwrap_or(&Value::Null);
    let details = opaque["details"].as_array().map_or(&[][..], Vec::as_slice);
    // Of the signatures that gateways pass on, only Gemini's outlive a change of history.
    let holds = |detail: &&Value| {
        !own.rebased || detail["format"].as_str().is_some_and(|format| format.contains("gemini"))
    };
    message.reasoning_details = details.iter().filter(holds).collect();
    let reasoning = own.reasoning.as_str();
    match (request.quirks.reasoning, opaque["field"].as_str()) {
        (ReasoningReplay::Never, _) => {}
        _ if message.reasoning_details.len() < details.len() => {}
        (ReasoningReplay::Always, _) | (_, Some("reasoning_content")) => {
            message.reasoning_content = Some(reasoning)
        }
        (_, Some("reasoning")) => message.reasoning = Some(reasoning),
        (_, Some("thinking")) => {
            let mut parts = vec![Part::Thinking { thinking: vec![Part::Text { text: reasoning }] }];
            parts.extend((!step.text.is_empty()).then_some(Part::Text { text: step.text }));
            message.content = Content::Parts(parts);
        }
        _ => {}
    }
    message
}

fn part<'a>(piece: &Piece<'a>) -> Part<'a> {
    match *piece {
        Piece::Text(text) => Part::Text { text },
        Piece::Image(image) => Part::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } },
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool {
    Function { function: Value },
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: &'a str },
    User { content: Content<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: Joined<'a> },
}

#[derive(Serialize)]
struct Assistant<'a> {
    /// Empty and not null beside calls, since chat templates join it to other strings.
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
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
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
    Thinking { thinking: Vec<Part<'a>> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Call<'a> {
    Function {
        id: &'a str,
        function: Function<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        extra_content: Option<Cow<'a, Value>>,
    },
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}
