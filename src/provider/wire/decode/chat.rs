//! Chat completions streams.

use std::mem::take;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::{Value, json};

use super::fragments::{Calls, Fragment};
use super::reply_builder::ReplyBuilder;
use super::{arguments, check_block_count, is_error, is_json, list, openai_usage, text};
use crate::config::presets::Quirks;
use crate::provider::error::ModelError;
use crate::provider::wire::Finish;

#[derive(Default)]
pub struct Chat {
    reasoning_counted_apart: bool,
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

/// A leaf of any type, because servers disagree. Most are absent, and boxing them keeps the chunk
/// that comes with every token small.
#[derive(Default, Deserialize)]
struct Loose(Option<Box<Value>>);

impl Deref for Loose {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.0.as_deref().unwrap_or(&Value::Null)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Loose,
    error: Loose,
    x_groq: Loose,
    base_resp: Loose,
    /// With `code`, an error that has no wrapper.
    message: Loose,
    code: Loose,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    delta: Option<Change>,
    /// In place of `delta` when the reply comes whole.
    message: Option<Change>,
    finish_reason: Loose,
    usage: Loose,
    error: Loose,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    content: Loose,
    refusal: Loose,
    reasoning_content: Loose,
    reasoning: Loose,
    reasoning_details: Loose,
    thinking_blocks: Loose,
    tool_calls: Option<Vec<CallChange>>,
    function_call: Option<Function>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallChange {
    index: Loose,
    id: Loose,
    function: Option<Function>,
    extra_content: Loose,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: Loose,
    arguments: Loose,
}

impl Chat {
    pub fn new(quirks: &Quirks) -> Self {
        Self { reasoning_counted_apart: quirks.reasoning_counted_apart, ..Self::default() }
    }

    pub fn chunk(&mut self, chunk: Chunk, draft: &mut ReplyBuilder) -> Result<(), ModelError> {
        if let Some(error) =
            [&*chunk.error, &chunk.x_groq["error"]].into_iter().find(|error| is_error(error))
        {
            return Err(ModelError::from_stream(error));
        }
        if chunk.base_resp["status_code"].as_u64().is_some_and(|code| code != 0) {
            return Err(ModelError::from_stream(&chunk.base_resp));
        }
        if chunk.choices.is_none() && is_error(&chunk.message) {
            return Err(ModelError::from_stream(
                &json!({ "message": *chunk.message, "code": *chunk.code }),
            ));
        }
        // Only one reply is asked for, but some gateways spread it over several choices.
        for choice in chunk.choices.into_iter().flatten() {
            if is_error(&choice.error) {
                return Err(ModelError::from_stream(&choice.error));
            }
            // After deltas, a whole message is only a copy of them.
            self.has_deltas |= choice.delta.is_some();
            if let Some(change) = choice.delta.or(choice.message.filter(|_| !self.has_deltas)) {
                self.reasoning(&change, draft);
                self.content(&change, draft);
                self.calls(change, draft)?;
            }
            self.usage(&choice.usage, draft);
            draft.stop(text(&choice.finish_reason))?;
        }
        self.usage(&chunk.x_groq["usage"], draft);
        self.usage(&chunk.usage, draft);
        Ok(())
    }

    pub fn close(&mut self, draft: &mut ReplyBuilder) {
        let calls = take(&mut self.calls).finish();
        // The end marker may stand in for a finish reason only where the JSON shows nothing was cut.
        if draft.is_done && !calls.is_empty() && calls.iter().all(|call| is_json(&call.arguments)) {
            draft.finish.get_or_insert(Finish::Stop);
        }
        draft.message.tool_calls = calls;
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
        draft.message.opaque = Some(opaque);
    }

    fn usage(&self, counts: &Value, draft: &mut ReplyBuilder) {
        if counts.is_object() {
            let usage = openai_usage(counts, self.reasoning_counted_apart);
            if usage.input > 0 || usage.output > 0 {
                draft.usage = usage;
            }
        }
    }

    fn reasoning(&mut self, change: &Change, draft: &mut ReplyBuilder) {
        // Some servers fill both with the same text.
        let fields =
            [("reasoning_content", &change.reasoning_content), ("reasoning", &change.reasoning)];
        let filled = fields.into_iter().find(|(_, value)| !text(value).is_empty());
        if let Some((field, thought)) = filled {
            self.reasoning_field.get_or_insert(field);
            draft.thought(text(thought));
        }
        for detail in list(&change.reasoning_details) {
            if filled.is_none() {
                draft.thought(text(detail.get("text").unwrap_or(&detail["summary"])));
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
            return self.blocks.push(json!({ "type": "redacted_thinking", "data": piece["data"] }));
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
            return self.details.push(detail.clone());
        };
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match (key.as_str(), last.entry(key).or_insert(Value::Null)) {
                ("text" | "summary", Value::String(so_far)) => so_far.push_str(text(value)),
                (_, field) => *field = value.clone(),
            }
        }
    }

    fn content(&mut self, change: &Change, draft: &mut ReplyBuilder) {
        draft.text(text(&change.content));
        for part in list(&change.content) {
            draft.text(text(&part["text"]));
            if part["type"] == "thinking" {
                self.reasoning_field.get_or_insert("thinking");
                if let Some(signature) = part["signature"].as_str() {
                    self.signature = Some(signature.to_owned());
                }
                draft.thought(text(&part["thinking"]));
                for inner in list(&part["thinking"]) {
                    draft.thought(text(&inner["text"]));
                }
            }
        }
        draft.is_refusal |= !text(&change.refusal).is_empty();
        draft.text(text(&change.refusal));
    }

    fn calls(&mut self, change: Change, draft: &mut ReplyBuilder) -> Result<(), ModelError> {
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
            draft.progress +=
                u64::from(!fragment.name.is_empty() || !fragment.arguments.is_empty());
            self.calls.push(&fragment, |name| draft.offers(name));
            check_block_count(self.calls.count())?;
        }
        Ok(())
    }
}

fn is_sealed(block: &Value) -> bool {
    block["type"] == "redacted_thinking" || !text(&block["signature"]).is_empty()
}
