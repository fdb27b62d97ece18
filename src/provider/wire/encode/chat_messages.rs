//! The messages of a chat completions request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::history::{self, Piece, Step, Turn};
use super::{CacheControl, DataUrl, Joined};
use crate::config::presets::ReasoningReplay;
use crate::message;
use crate::provider::wire::{Request, TemplateRule};

/// This reply is put between messages that some chat templates refuse to see side by side.
const PLACEHOLDER: &str = "Noted.";
/// Gemini's stand-in for a call that it did not make: `skip_thought_signature_validator` in base64.
const NO_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

pub fn of<'a>(request: &Request<'a>, turns: &'a [Turn]) -> Vec<Message<'a>> {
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
        let content = Content::Text(request.system);
        if request.template_rules.contains(&TemplateRule::NoSystemRole) {
            messages.push(Message::User { content });
        } else {
            messages.push(Message::System { content });
        }
    }
    for turn in turns {
        match turn {
            Turn::User(pieces) if pieces.iter().any(Piece::is_image) => {
                push_user(&mut messages, Content::Parts(pieces.iter().map(part).collect()))
            }
            Turn::User(pieces) => push_user(&mut messages, Content::Joined(Joined(pieces))),
            Turn::Assistant(step) => {
                push_step(&mut messages, request, step);
                // Tool messages hold text only.
                let output = step.calls.iter().flat_map(|call| &call.output);
                let mut parts: Vec<_> = output.filter(|piece| piece.is_image()).map(part).collect();
                if !parts.is_empty() {
                    parts.insert(0, text_part("Images from the tool results above:"));
                    push_user(&mut messages, Content::Parts(parts));
                }
            }
        }
    }
    messages
}

/// Marks the system prompt, the end of this request, and the end of the one before it.
pub fn mark_for_cache(messages: &mut [Message]) {
    let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
    for run in messages.rsplit_mut(is_reply).take(2) {
        if let Some(last) = run.last_mut() {
            last.mark();
        }
    }
    if let Some(system @ Message::System { .. }) = messages.first_mut() {
        system.mark();
    }
}

fn push_step<'a>(messages: &mut Vec<Message<'a>>, request: &Request, step: &'a Step) {
    let is_single = request.template_rules.contains(&TemplateRule::OneCallInAMessage);
    let mut reply = plain_assistant(request, step.text);
    if let Some(own) = step.own {
        add_reasoning(&mut reply, request, own, step.text);
    }
    if step.calls.is_empty() {
        return messages.push(Message::Assistant(reply));
    }
    for calls in step.calls.chunks(if is_single { 1 } else { step.calls.len() }) {
        let mut message = std::mem::replace(&mut reply, plain_assistant(request, ""));
        message.tool_calls = made_calls(request, calls);
        messages.push(Message::Assistant(message));
        messages.extend(calls.iter().map(|call| Message::Tool {
            tool_call_id: &call.id,
            content: Joined(&call.output),
            cache_control: None,
        }));
    }
}

fn plain_assistant<'a>(request: &Request, text: &'a str) -> Assistant<'a> {
    let is_required = request.quirks.reasoning == ReasoningReplay::Always;
    Assistant {
        content: Content::Text(text),
        reasoning_content: is_required.then_some(""),
        reasoning: None,
        reasoning_details: Vec::new(),
        thinking_blocks: &[],
        tool_calls: Vec::new(),
    }
}

fn made_calls<'a>(request: &Request, calls: &'a [history::Call]) -> Vec<Call<'a>> {
    let mut made = Vec::new();
    for call in calls {
        let mut extra_content = call.extra.map(Cow::Borrowed);
        if extra_content.is_none() && request.quirks.signed_calls && made.is_empty() {
            let stand_in = json!({ "google": { "thought_signature": NO_SIGNATURE } });
            extra_content = Some(Cow::Owned(stand_in));
        }
        let function = Function { name: &call.name, arguments: call.arguments.get() };
        made.push(Call::Function { id: &call.id, function, extra_content });
    }
    made
}

/// Gives the model's reasoning back in the form that it came in.
fn add_reasoning<'a>(
    message: &mut Assistant<'a>,
    request: &Request,
    own: &'a message::Assistant,
    text: &'a str,
) {
    let opaque = own.opaque.as_ref().unwrap_or(&Value::Null);
    let list = |key: &str| opaque[key].as_array().map_or(&[][..], Vec::as_slice);
    let details = list("details");
    // Of the signatures that gateways pass on, only Gemini's outlive a change of history.
    let holds = |detail: &&Value| {
        !own.rebased || detail["format"].as_str().is_some_and(|format| format.contains("gemini"))
    };
    message.reasoning_details = details.iter().filter(holds).collect();
    if !own.rebased {
        message.thinking_blocks = list("blocks");
    }
    let has_lost_signature = message.reasoning_details.len() < details.len()
        || message.thinking_blocks.len() < list("blocks").len();
    let reasoning = own.reasoning.as_str();
    match (request.quirks.reasoning, opaque["field"].as_str()) {
        (ReasoningReplay::Never, _) => {}
        _ if has_lost_signature => {}
        (ReasoningReplay::Always, _) | (_, Some("reasoning_content")) => {
            message.reasoning_content = Some(reasoning)
        }
        (_, Some("reasoning")) => message.reasoning = Some(reasoning),
        (_, Some("thinking")) => {
            let signature = if own.rebased { None } else { opaque["signature"].as_str() };
            let mut parts =
                vec![Part::Thinking { thinking: vec![text_part(reasoning)], signature }];
            if !text.is_empty() {
                parts.push(text_part(text));
            }
            message.content = Content::Parts(parts);
        }
        _ => {}
    }
}

fn part<'a>(piece: &Piece<'a>) -> Part<'a> {
    match *piece {
        Piece::Text(text) => text_part(text),
        Piece::Image(image) => {
            Part::ImageUrl { image_url: ImageUrl { url: DataUrl(image) }, cache_control: None }
        }
    }
}

fn text_part(text: &str) -> Part<'_> {
    Part::Text { text: Box::new(Content::Text(text)), cache_control: None }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message<'a> {
    System {
        content: Content<'a>,
    },
    User {
        content: Content<'a>,
    },
    Assistant(Assistant<'a>),
    Tool {
        tool_call_id: &'a str,
        content: Joined<'a>,
        /// Anthropic takes a mark on a result, but none inside it.
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
}

impl Message<'_> {
    fn mark(&mut self) {
        let mark = Some(CacheControl::Ephemeral);
        match self {
            Self::Tool { cache_control, .. } => *cache_control = mark,
            Self::User { content: Content::Parts(parts) } => {
                if let Some(
                    Part::Text { cache_control, .. } | Part::ImageUrl { cache_control, .. },
                ) = parts.last_mut()
                {
                    *cache_control = mark;
                }
            }
            Self::System { content } | Self::User { content } => {
                let text = Box::new(std::mem::replace(content, Content::Text("")));
                *content = Content::Parts(vec![Part::Text { text, cache_control: mark }]);
            }
            Self::Assistant(_) => {}
        }
    }
}

#[derive(Serialize)]
pub struct Assistant<'a> {
    /// Empty and not null beside calls, since chat templates join it to other strings.
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<&'a Value>,
    #[serde(skip_serializing_if = "<[Value]>::is_empty")]
    thinking_blocks: &'a [Value],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Content<'a> {
    Text(&'a str),
    Joined(Joined<'a>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part<'a> {
    Text {
        text: Box<Content<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    Thinking {
        thinking: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        signature: Option<&'a str>,
    },
}

#[derive(Serialize)]
pub struct ImageUrl<'a> {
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
