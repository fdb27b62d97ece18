//! Chat completions streams.

use std::mem::take;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::{Value, json};

use super::fragments::{Calls, Fragment};
use super::reply_builder::ReplyBuilder;
use super::{
    ReasoningTokens, arguments, check_block_count, is_error, is_json, list, openai_usage, text,
};
use crate::config::presets::Quirks;
use crate::provider::error::ModelError;
use crate::provider::wire::Finish;

#[derive(Default)]
pub struct Chat {
    reasoning_tokens: ReasoningTokens,
    has_deltas: bool,
    calls: Calls,
    /// The name that reasoning came under, and must go back under.
    reasoning_field: Option<&'static str>,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Value>,
    /// LiteLLM's `thinking_blocks`, which are Anthropic's.
    blocks: Vec<Value>,
    /// Mistral's signature of the thinking.
    signature: Option<String>,
}

/// A field of any type, because servers disagree. Most such fields are absent, and boxing them
/// keeps small the chunk that comes with every token.
#[derive(Default, Deserialize)]
struct AnyValue(Option<Box<Value>>);

impl Deref for AnyValue {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.0.as_deref().unwrap_or(&Value::Null)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: AnyValue,
    error: AnyValue,
    x_groq: AnyValue,
    base_resp: AnyValue,
    /// With `code`, an error that has no wrapper.
    message: AnyValue,
    code: AnyValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    delta: Option<Change>,
    /// In place of `delta` when the reply comes whole.
    message: Option<Change>,
    finish_reason: AnyValue,
    usage: AnyValue,
    error: AnyValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    content: AnyValue,
    refusal: AnyValue,
    reasoning_content: AnyValue,
    reasoning: AnyValue,
    reasoning_details: AnyValue,
    thinking_blocks: AnyValue,
    tool_calls: Option<Vec<CallChange>>,
    function_call: Option<Function>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallChange {
    index: AnyValue,
    id: AnyValue,
    function: Option<Function>,
    extra_content: AnyValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: AnyValue,
    arguments: AnyValue,
}

impl Chunk {
    /// Each server has its own place for an error.
    fn check_for_error(&self) -> Result<(), ModelError> {
        for error in [&*self.error, &self.x_groq["error"]] {
            if is_error(error) {
                return Err(ModelError::from_stream(error));
            }
        }
        if self.base_resp["status_code"].as_u64().is_some_and(|code| code != 0) {
            return Err(ModelError::from_stream(&self.base_resp));
        }
        if self.choices.is_none() && is_error(&self.message) {
            let error = json!({ "message": *self.message, "code": *self.code });
            return Err(ModelError::from_stream(&error));
        }
        Ok(())
    }
}

impl Chat {
    pub fn new(quirks: &Quirks) -> Self {
        let reasoning_tokens = if quirks.reasoning_counted_apart {
            ReasoningTokens::Apart
        } else {
            ReasoningTokens::InOutput
        };
        Self { reasoning_tokens, ..Self::default() }
    }

    pub fn chunk(&mut self, chunk: Chunk, reply: &mut ReplyBuilder) -> Result<(), ModelError> {
        chunk.check_for_error()?;
        // Only one reply is asked for, but some gateways spread it over several choices.
        for choice in chunk.choices.into_iter().flatten() {
            if is_error(&choice.error) {
                return Err(ModelError::from_stream(&choice.error));
            }
            // After deltas, a whole message is only a copy of them.
            self.has_deltas |= choice.delta.is_some();
            let change = if self.has_deltas { choice.delta } else { choice.message };
            if let Some(change) = change {
                self.reasoning(&change, reply);
                self.content(&change, reply);
                self.calls(change, reply)?;
            }
            self.usage(&choice.usage, reply);
            reply.stop(text(&choice.finish_reason))?;
        }
        self.usage(&chunk.x_groq["usage"], reply);
        self.usage(&chunk.usage, reply);
        Ok(())
    }

    pub fn close(&mut self, reply: &mut ReplyBuilder) {
        let calls = take(&mut self.calls).finish();
        // The end marker may stand in for a finish reason only where the JSON shows nothing was cut.
        if reply.is_done && !calls.is_empty() && calls.iter().all(|call| is_json(&call.arguments)) {
            reply.finish.get_or_insert(Finish::Stop);
        }
        reply.message.tool_calls = calls;
        // Anthropic takes back no block that lacks its signature.
        self.blocks.retain(is_sealed);
        if self.reasoning_field.is_none() && self.details.is_empty() && self.blocks.is_empty() {
            return;
        }
        let mut opaque = json!({ "field": self.reasoning_field, "details": self.details });
        if !self.blocks.is_empty() {
            opaque["blocks"] = take(&mut self.blocks).into();
        }
        if let Some(signature) = self.signature.take() {
            opaque["signature"] = signature.into();
        }
        reply.message.opaque = Some(opaque);
    }

    fn usage(&self, counts: &Value, reply: &mut ReplyBuilder) {
        if counts.is_object() {
            let usage = openai_usage(counts, self.reasoning_tokens);
            if usage.input > 0 || usage.output > 0 {
                reply.usage = usage;
            }
        }
    }

    fn reasoning(&mut self, change: &Change, reply: &mut ReplyBuilder) {
        // Some servers fill both with the same text.
        let fields =
            [("reasoning_content", &change.reasoning_content), ("reasoning", &change.reasoning)];
        let filled = fields.into_iter().find(|(_, value)| !text(value).is_empty());
        if let Some((field, thought)) = filled {
            self.reasoning_field.get_or_insert(field);
            reply.push_thought(text(thought));
        }
        for detail in list(&change.reasoning_details) {
            if filled.is_none() {
                reply.push_thought(text(detail.get("text").unwrap_or(&detail["summary"])));
            }
            self.detail(detail);
        }
        for piece in list(&change.thinking_blocks) {
            self.thinking_block(piece);
        }
    }

    /// A block's text comes in pieces, and its signature last. Some gateways repeat the text with it.
    fn thinking_block(&mut self, piece: &Value) {
        if piece["type"] == "redacted_thinking" {
            self.blocks.push(json!({ "type": "redacted_thinking", "data": piece["data"] }));
            return;
        }
        let mut block = match self.blocks.pop_if(|last| !is_sealed(last)) {
            Some(open) => open,
            None => json!({ "type": "thinking", "thinking": "" }),
        };
        let signature = text(&piece["signature"]);
        let more = text(&piece["thinking"]);
        if let Value::String(so_far) = &mut block["thinking"]
            && (signature.is_empty() || so_far != more)
        {
            so_far.push_str(more);
        }
        block["signature"] = signature.into();
        self.blocks.push(block);
    }

    /// Text and summaries come in pieces, with the signature last; encrypted details come whole.
    fn detail(&mut self, detail: &Value) {
        let Value::Object(fields) = detail else {
            return;
        };
        let continued = self.details.last_mut().filter(|last| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && last["data"].is_null()
                && text(&last["signature"]).is_empty()
        });
        let Some(Value::Object(last)) = continued else {
            self.details.push(detail.clone());
            return;
        };
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match (key.as_str(), last.entry(key).or_insert(Value::Null)) {
                ("text" | "summary", Value::String(so_far)) => so_far.push_str(text(value)),
                (_, field) => *field = value.clone(),
            }
        }
    }

    fn content(&mut self, change: &Change, reply: &mut ReplyBuilder) {
        reply.push_text(text(&change.content));
        for part in list(&change.content) {
            reply.push_text(text(&part["text"]));
            if part["type"] == "thinking" {
                self.reasoning_field.get_or_insert("thinking");
                if let Some(signature) = part["signature"].as_str() {
                    self.signature = Some(signature.to_owned());
                }
                reply.push_thought(text(&part["thinking"]));
                for inner in list(&part["thinking"]) {
                    reply.push_thought(text(&inner["text"]));
                }
            }
        }
        reply.is_refusal |= !text(&change.refusal).is_empty();
        reply.push_text(text(&change.refusal));
    }

    fn calls(&mut self, change: Change, reply: &mut ReplyBuilder) -> Result<(), ModelError> {
        let mut calls = change.tool_calls.unwrap_or_default();
        if calls.is_empty() && change.function_call.is_some() {
            calls.push(CallChange { function: change.function_call, ..CallChange::default() });
        }
        for call in calls {
            let function = call.function.unwrap_or_default();
            let fragment = Fragment {
                index: call.index.as_u64().or_else(|| text(&call.index).parse().ok()),
                id: &arguments(&call.id),
                name: text(&function.name),
                arguments: &arguments(&function.arguments),
                extra: &call.extra_content,
            };
            if !fragment.name.is_empty() || !fragment.arguments.is_empty() {
                reply.progress += 1;
            }
            self.calls.push(&fragment, |name| reply.offers(name));
            check_block_count(self.calls.count())?;
        }
        Ok(())
    }
}

/// Whether a thinking block is complete, and so can go back to the server.
fn is_sealed(block: &Value) -> bool {
    block["type"] == "redacted_thinking" || !text(&block["signature"]).is_empty()
}
