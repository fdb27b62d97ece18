//! Anthropic Messages streams.

use serde::Deserialize;
use serde_json::{Value, json};

use super::reply_builder::ReplyBuilder;
use super::{arguments, check_block_count, is_error, list, text};
use crate::base::text::one_line;
use crate::message::ToolCall;
use crate::provider::error::ModelError;
use crate::provider::wire::Finish;
use crate::provider::wire::layout::Slot;

const MAX_REASON_CHARS: usize = 600;

#[derive(Default)]
pub struct Anthropic {
    /// Each block with the server's index for it, since blocks may stay open side by side.
    blocks: Vec<(Option<u64>, Block)>,
    uncached_input: u64,
}

enum Block {
    Thinking { slot: usize },
    Call { position: usize, is_streaming: bool },
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    r#type: String,
    index: Option<u64>,
    message: Value,
    content_block: Value,
    delta: Option<Change>,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    text: Value,
    thinking: Value,
    signature: Value,
    partial_json: Value,
    stop_reason: Value,
    stop_details: Value,
}

impl Anthropic {
    pub fn event(&mut self, event: Event, reply: &mut ReplyBuilder) -> Result<(), ModelError> {
        let change = event.delta.unwrap_or_default();
        if is_error(&event.error) {
            return Err(ModelError::from_stream(&event.error));
        }
        match event.r#type.as_str() {
            "error" => return Err(ModelError::from_stream(&event.message)),
            "message_start" => self.usage(&event.message["usage"], reply),
            "content_block_start" => self.start(event.index, &event.content_block, reply)?,
            "content_block_delta" => self.extend(event.index, &change, reply),
            "message_delta" => {
                self.usage(&event.usage, reply);
                reply.refusal = refusal(&change.stop_details);
                reply.stop(text(&change.stop_reason))?;
            }
            "message_stop" => {
                reply.is_done = true;
                reply.finish.get_or_insert(Finish::Stop);
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes a reply that came whole, and not as a stream.
    pub fn message(&mut self, message: &Value, reply: &mut ReplyBuilder) -> Result<(), ModelError> {
        for block in list(&message["content"]) {
            self.start(None, block, reply)?;
        }
        self.usage(&message["usage"], reply);
        reply.refusal = refusal(&message["stop_details"]);
        reply.stop(message["stop_reason"].as_str().unwrap_or("end_turn"))
    }

    fn start(
        &mut self,
        index: Option<u64>,
        block: &Value,
        reply: &mut ReplyBuilder,
    ) -> Result<(), ModelError> {
        let opened = match text(&block["type"]) {
            "text" => {
                reply.open_slot(Slot::Text { len: 0, id: None, phase: None });
                reply.push_text(text(&block["text"]));
                Block::Other
            }
            "thinking" => {
                let thinking = text(&block["thinking"]);
                let signature = text(&block["signature"]);
                reply.progress += 1;
                reply.start_paragraph();
                reply.push_thought(thinking);
                let item =
                    json!({ "type": "thinking", "thinking": thinking, "signature": signature });
                Block::Thinking { slot: reply.open_slot(Slot::Sealed { item }) }
            }
            "redacted_thinking" => {
                reply.open_slot(Slot::Sealed { item: block.clone() });
                Block::Other
            }
            "tool_use" => {
                // An empty input only holds the place of what is to come.
                let input = arguments(&block["input"]);
                let call = ToolCall {
                    id: text(&block["id"]).into(),
                    name: text(&block["name"]).into(),
                    arguments: if input == "{}" { String::new() } else { input.into() },
                    extra: None,
                };
                Block::Call { position: reply.open_call(call, None), is_streaming: false }
            }
            _ => Block::Other,
        };
        self.blocks.push((index, opened));
        check_block_count(self.blocks.len())
    }

    fn extend(&mut self, index: Option<u64>, change: &Change, reply: &mut ReplyBuilder) {
        reply.push_text(text(&change.text));
        reply.push_thought(text(&change.thinking));
        let mut blocks = self.blocks.iter_mut().rev();
        match blocks.find(|(at, _)| index.is_none() || *at == index) {
            Some((_, Block::Thinking { slot })) => {
                let Some(Slot::Sealed { item }) = reply.slots.get_mut(*slot) else {
                    return;
                };
                for (key, piece) in
                    [("thinking", &change.thinking), ("signature", &change.signature)]
                {
                    if let Some(Value::String(so_far)) = item.get_mut(key) {
                        so_far.push_str(text(piece));
                    }
                }
            }
            Some((_, Block::Call { position, is_streaming })) => {
                let piece = arguments(&change.partial_json);
                let Some(call) = reply.message.tool_calls.get_mut(*position) else {
                    return;
                };
                if piece.is_empty() {
                    return;
                }
                if !*is_streaming {
                    // The streamed input takes the place of any that came with the block's start.
                    call.arguments.clear();
                    *is_streaming = true;
                }
                call.arguments.push_str(&piece);
                reply.progress += 1;
            }
            _ => {}
        }
    }

    /// Counts are running totals, and a gateway may fill those it lacks with zero.
    fn usage(&mut self, counts: &Value, reply: &mut ReplyBuilder) {
        let usage = &mut reply.usage;
        for (key, total) in [
            ("input_tokens", &mut self.uncached_input),
            ("output_tokens", &mut usage.output),
            ("cache_read_input_tokens", &mut usage.cache_read),
            ("cache_creation_input_tokens", &mut usage.cache_write),
        ] {
            *total = counts[key].as_u64().filter(|&count| count > 0).unwrap_or(*total);
        }
        usage.input =
            self.uncached_input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
    }
}

fn refusal(details: &Value) -> Option<String> {
    let reason = match (details["explanation"].as_str(), details["category"].as_str()) {
        (Some(explanation), Some(category)) => format!("{explanation} (category: {category})"),
        (Some(explanation), None) => explanation.to_owned(),
        (None, category) => format!("its category is {}", category?),
    };
    Some(one_line(&reason, MAX_REASON_CHARS))
}
