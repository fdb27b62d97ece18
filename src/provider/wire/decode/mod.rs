//! Response bodies, in chunks of any size, turned into deltas and then a reply.

mod anthropic;
mod chat;
#[cfg(any(test, fuzzing))]
pub mod check;
mod code;
mod fragments;
mod markup;
mod reply_builder;
mod responses;
mod sse;
#[cfg(test)]
mod tests;
mod think;
mod usage;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Delta, Reply, guided};
use crate::base::text::one_line;
use crate::config::ApiMode;
use crate::config::presets::Quirks;
use crate::message::ToolSpec;
use crate::provider::error::{ErrorKind, ModelError};
use reply_builder::ReplyBuilder;
use usage::{ReasoningTokens, openai_usage};

/// Calls and blocks are found by search, so their number is bounded.
const MAX_BLOCKS: usize = 1024;

pub struct Decoder {
    events: sse::Events,
    format: Format,
    reply: ReplyBuilder,
}

enum Format {
    Chat(chat::Chat),
    Responses(responses::Responses),
    Anthropic(anthropic::Anthropic),
}

impl Decoder {
    /// Calls that the model writes out as text are recovered only if there are `tools`.
    pub fn new(mode: ApiMode, quirks: &Quirks, tools: Arc<[ToolSpec]>) -> Self {
        let format = match mode {
            ApiMode::ChatCompletions => Format::Chat(chat::Chat::new(quirks)),
            ApiMode::Responses => Format::Responses(Default::default()),
            ApiMode::AnthropicMessages => Format::Anthropic(Default::default()),
        };
        Self { events: sse::Events::default(), format, reply: ReplyBuilder::new(tools) }
    }

    /// Makes the decoder read the text as a guided reply to a request with `tools`.
    pub fn expect_guided(&mut self, tools: &[ToolSpec]) {
        self.reply.guided = Some(guided::Reader::new(tools));
    }

    /// Makes the decoder read the text as thought, until a closing tag comes.
    pub fn expect_thought(&mut self) {
        self.reply.think = think::ThinkSplitter::opened_by_template();
    }

    /// Whether the model is writing the same text over and over.
    pub fn is_looping(&self) -> bool {
        self.reply.is_looping()
    }

    /// Ends the reply here, as the output limit would.
    pub fn cut_off(&mut self) {
        self.reply.finish = Some(super::Finish::Length);
        self.reply.is_done = true;
    }

    /// Appends what `bytes` complete to `deltas`, merging neighbours of one kind.
    pub fn push(&mut self, bytes: &[u8], deltas: &mut Vec<Delta>) -> Result<(), ModelError> {
        std::mem::swap(&mut self.reply.deltas, deltas);
        let result = self.events.push(bytes, |data| self.format.event(data, &mut self.reply));
        std::mem::swap(&mut self.reply.deltas, deltas);
        result
    }

    /// Whether the model has produced anything, as opposed to the server showing signs of life.
    pub fn has_started(&self) -> bool {
        self.progress() > 0
    }

    /// A number that grows whenever the model produces more.
    pub fn progress(&self) -> u64 {
        self.reply.progress
    }

    /// Whether the end marker has come, so that nothing more need be read.
    pub fn is_done(&self) -> bool {
        self.reply.is_done
    }

    /// Call at the end of the body. A reply that the server did not finish is an error.
    pub fn finish(self, deltas: &mut Vec<Delta>) -> Result<Reply, ModelError> {
        let Self { events, mut format, mut reply } = self;
        std::mem::swap(&mut reply.deltas, deltas);
        let result = format.close(events.finish(), &mut reply).and_then(|()| reply.build());
        std::mem::swap(&mut reply.deltas, deltas);
        result
    }
}

impl Format {
    fn event(&mut self, data: &str, reply: &mut ReplyBuilder) -> Result<(), ModelError> {
        let data = data.trim();
        // Some servers leave out the blank line between events.
        let has_lines = memchr::memchr(b'\n', data.as_bytes()).is_some();
        if has_lines && data.lines().next().is_some_and(is_json) {
            return data.lines().try_for_each(|line| self.event(line, reply));
        }
        if reply.served_by.is_none() && reply.progress == 0 {
            reply.served_by = served_by(data);
        }
        reply.is_done |= data == "[DONE]";
        // What is no JSON object is a keep-alive, and those come in many shapes.
        if reply.is_done || !data.starts_with('{') {
            return Ok(());
        }
        match self {
            Self::Chat(chat) => chat.chunk(parse(data)?, reply),
            Self::Responses(responses) => responses.event(parse(data)?, reply),
            Self::Anthropic(anthropic) => anthropic.event(parse(data)?, reply),
        }
    }

    fn close(&mut self, rest: sse::Rest, reply: &mut ReplyBuilder) -> Result<(), ModelError> {
        match rest {
            sse::Rest::Event(data) => {
                let lines = if is_json(&data) { vec![&*data] } else { data.lines().collect() };
                for line in lines {
                    // A cut event is skipped, and the missing finish reason then fails the reply.
                    if is_json(line) || line.trim() == "[DONE]" {
                        self.event(line, reply)?;
                    }
                }
            }
            sse::Rest::Document(body) => self.document(&body, reply)?,
        }
        if let Self::Chat(chat) = self {
            chat.close(reply);
        }
        check_block_count(reply.message.tool_calls.len())
    }

    /// A body that is not a stream: a whole reply, an error or a web page.
    fn document(&mut self, body: &str, reply: &mut ReplyBuilder) -> Result<(), ModelError> {
        let foreign = || {
            let start = one_line(body, 200);
            let message = format!(
                "The answer is not a model's reply; check the base URL and API mode. It begins: {start}"
            );
            ModelError::new(ErrorKind::Fatal, message)
        };
        if body.starts_with('<') {
            return Err(foreign());
        }
        let value: Value = parse(body)?;
        let has = |key: &str| value[key].is_array();
        match self {
            Self::Chat(chat) if has("choices") => {
                chat.chunk(parse(body)?, reply)?;
                reply.finish.get_or_insert(super::Finish::Stop);
                Ok(())
            }
            Self::Responses(responses) if has("output") => responses.end(&value, "", reply),
            Self::Anthropic(anthropic) if has("content") => anthropic.message(&value, reply),
            _ if is_error_body(&value) => Err(ModelError::from_stream(&value)),
            _ => Err(foreign()),
        }
    }
}

fn parse<T: DeserializeOwned>(data: &str) -> Result<T, ModelError> {
    serde_json::from_str(data).map_err(|error| {
        let message = format!("The server sent unreadable JSON ({error}): {}", one_line(data, 200));
        ModelError::new(ErrorKind::Transient, message)
    })
}

/// The model that a stream's first event names, in any format.
fn served_by(event: &str) -> Option<String> {
    let event: Value = serde_json::from_str(event).ok()?;
    let mut names = ["/model", "/response/model", "/message/model"].into_iter();
    let name = names.find_map(|at| event.pointer(at)?.as_str())?;
    (!name.is_empty()).then(|| name.to_owned())
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Servers fill an unused `error` field with null, false, or something empty.
fn is_error(error: &Value) -> bool {
    match error {
        Value::String(text) => !text.is_empty(),
        Value::Object(fields) => fields.values().any(|field| !field.is_null() && field != ""),
        _ => false,
    }
}

fn is_error_body(body: &Value) -> bool {
    let places = ["/error", "/0/error", "/base_resp", "/detail"];
    body["message"].is_string()
        || places.iter().any(|place| body.pointer(place).is_some_and(is_error))
}

/// The string in `value`, or an empty one.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Arguments should be JSON text, but some servers send the object itself.
fn arguments(value: &Value) -> std::borrow::Cow<'_, str> {
    match value {
        Value::Null | Value::String(_) => text(value).into(),
        other => other.to_string().into(),
    }
}

fn check_block_count(count: usize) -> Result<(), ModelError> {
    if count <= MAX_BLOCKS {
        return Ok(());
    }
    let message = format!("The reply has more than {MAX_BLOCKS} tool calls or blocks");
    Err(ModelError::new(ErrorKind::Fatal, message))
}
