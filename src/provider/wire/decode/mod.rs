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

use serde::de::DeserializeOwned;
use serde_json::Value;
use usage::openai_usage;

use super::{Delta, Reply, guided};
use crate::base::text::one_line;
use crate::config::ApiMode;
use crate::config::presets::Quirks;
use crate::message::ToolSpec;
use crate::provider::error::{ErrorKind, ModelError};
use reply_builder::ReplyBuilder;

/// Calls and blocks are found by search, so their number is bounded.
const MAX_BLOCKS: usize = 1024;

pub struct Decoder {
    events: sse::Events,
    format: Format,
    draft: ReplyBuilder,
}

enum Format {
    Chat(chat::Chat),
    Responses(responses::Responses),
    Anthropic(anthropic::Anthropic),
}

impl Decoder {
    /// Calls written out as text are recovered for `tools` alone.
    pub fn new(mode: ApiMode, quirks: &Quirks, tools: &[ToolSpec]) -> Self {
        let format = match mode {
            ApiMode::ChatCompletions => Format::Chat(chat::Chat::new(quirks)),
            ApiMode::Responses => Format::Responses(Default::default()),
            ApiMode::AnthropicMessages => Format::Anthropic(Default::default()),
        };
        Self { events: sse::Events::default(), format, draft: ReplyBuilder::new(tools) }
    }

    /// Has the text read as a guided reply, made with `tools`.
    pub fn expect_guided(&mut self, tools: &[ToolSpec]) {
        self.draft.guided = Some(guided::Reader::new(tools));
    }

    /// Has the text read as thought until a closing tag comes.
    pub fn expect_thought(&mut self) {
        self.draft.think = think::Think::opened_by_template();
    }

    /// Whether the model is writing the same text over and over.
    pub fn is_looping(&self) -> bool {
        self.draft.is_looping()
    }

    /// Ends the reply here, as the output limit would.
    pub fn cut_off(&mut self) {
        self.draft.finish = Some(super::Finish::Length);
        self.draft.is_done = true;
    }

    /// Appends what `bytes` complete to `deltas`, merging neighbours of one kind.
    pub fn push(&mut self, bytes: &[u8], deltas: &mut Vec<Delta>) -> Result<(), ModelError> {
        std::mem::swap(&mut self.draft.deltas, deltas);
        let result = self.events.push(bytes, |data| self.format.event(data, &mut self.draft));
        std::mem::swap(&mut self.draft.deltas, deltas);
        result
    }

    /// Whether the model has produced anything, as opposed to the server showing signs of life.
    pub fn has_started(&self) -> bool {
        self.progress() > 0
    }

    /// A number that grows whenever the model produces more.
    pub fn progress(&self) -> u64 {
        self.draft.progress
    }

    /// Whether the end marker has come, so that nothing more need be read.
    pub fn is_done(&self) -> bool {
        self.draft.is_done
    }

    /// Call at the end of the body. A reply that the server did not finish is an error.
    pub fn finish(self, deltas: &mut Vec<Delta>) -> Result<Reply, ModelError> {
        let Self { events, mut format, mut draft } = self;
        std::mem::swap(&mut draft.deltas, deltas);
        let result = format.close(events.finish(), &mut draft).and_then(|()| draft.reply());
        std::mem::swap(&mut draft.deltas, deltas);
        result
    }
}

impl Format {
    fn event(&mut self, data: &str, draft: &mut ReplyBuilder) -> Result<(), ModelError> {
        let data = data.trim();
        // Some servers leave out the blank line between events.
        let has_lines = memchr::memchr(b'\n', data.as_bytes()).is_some();
        if has_lines && data.lines().next().is_some_and(is_json) {
            return data.lines().try_for_each(|line| self.event(line, draft));
        }
        if draft.served_by.is_none() && draft.progress == 0 {
            draft.served_by = served_by(data);
        }
        match self {
            _ if draft.is_done => {}
            _ if data == "[DONE]" => draft.is_done = true,
            // Keep-alives come in many shapes.
            _ if !data.starts_with('{') => {}
            Self::Chat(chat) => chat.chunk(parse(data)?, draft)?,
            Self::Responses(responses) => responses.event(parse(data)?, draft)?,
            Self::Anthropic(anthropic) => anthropic.event(parse(data)?, draft)?,
        }
        Ok(())
    }

    fn close(&mut self, rest: sse::Rest, draft: &mut ReplyBuilder) -> Result<(), ModelError> {
        match rest {
            sse::Rest::Event(data) => {
                // An event cut short is no news: the missing finish reason tells of it.
                for line in if is_json(&data) { vec![&*data] } else { data.lines().collect() } {
                    if is_json(line) || line.trim() == "[DONE]" {
                        self.event(line, draft)?;
                    }
                }
            }
            sse::Rest::Document(body) => self.document(&body, draft)?,
        }
        if let Self::Chat(chat) = self {
            chat.close(draft);
        }
        check_block_count(draft.message.tool_calls.len())
    }

    /// A body that is not a stream: a whole reply, an error or a web page.
    fn document(&mut self, body: &str, draft: &mut ReplyBuilder) -> Result<(), ModelError> {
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
                chat.chunk(parse(body)?, draft)?;
                draft.finish.get_or_insert(super::Finish::Stop);
                Ok(())
            }
            Self::Responses(responses) if has("output") => responses.end(&value, "", draft),
            Self::Anthropic(anthropic) if has("content") => anthropic.message(&value, draft),
            _ if ["/error", "/0/error", "/base_resp", "/detail"]
                .iter()
                .any(|at| value.pointer(at).is_some_and(is_error))
                || value["message"].is_string() =>
            {
                Err(ModelError::from_stream(&value))
            }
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
