//! The reply so far, which all three formats write to.

use std::mem::take;

use super::markup::Markup;
use super::think::Think;
use crate::message::{Assistant, ToolCall, ToolSpec, Usage};
use crate::provider::error::{ErrorKind, ModelError};
use crate::provider::wire::layout::{self, Slot};
use crate::provider::wire::{Delta, Finish, Reply};

#[derive(Default)]
pub struct ReplyBuilder {
    pub message: Assistant,
    pub slots: Vec<Slot>,
    pub usage: Usage,
    pub finish: Option<Finish>,
    pub deltas: Vec<Delta>,
    /// Grows with each piece that the model produces, and not with signs of life.
    pub progress: u64,
    pub is_done: bool,
    /// The model declined in so many words, whatever the finish reason.
    pub is_refusal: bool,
    think: Think,
    markup: Markup,
}

impl ReplyBuilder {
    pub fn new(tools: &[ToolSpec]) -> Self {
        Self { markup: Markup::new(tools), ..Self::default() }
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.markup.tool(tool).is_some()
    }

    /// Content, which may turn out to hold thoughts or calls.
    pub fn text(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.progress += 1;
        let (thought, answer) = self.think.push(text);
        self.thought(&thought);
        let shown = self.markup.push(&answer);
        self.show(&shown);
    }

    pub fn thought(&mut self, thought: &str) {
        if thought.is_empty() {
            return;
        }
        self.progress += 1;
        self.message.reasoning.push_str(thought);
        match self.deltas.last_mut() {
            Some(Delta::Thought(last)) => last.push_str(thought),
            _ => self.deltas.push(Delta::Thought(thought.into())),
        }
    }

    /// Parts the thoughts to come from any before them.
    pub fn paragraph(&mut self) {
        if !self.message.reasoning.is_empty() && !self.message.reasoning.ends_with('\n') {
            self.thought("\n\n");
        }
    }

    /// Adds a block and returns its position among the slots.
    pub fn open(&mut self, slot: Slot) -> usize {
        self.slots.push(slot);
        self.slots.len() - 1
    }

    /// Adds a call and returns its position among the calls.
    pub fn open_call(&mut self, call: ToolCall, item_id: Option<String>) -> usize {
        self.progress += 1;
        self.open(Slot::Call { id: item_id });
        self.message.tool_calls.push(call);
        self.message.tool_calls.len() - 1
    }

    /// Takes a finish reason in the words of any format.
    pub fn stop(&mut self, reason: &str) -> Result<(), ModelError> {
        let failed = |kind| {
            Err(ModelError::new(kind, format!("The server ended the reply with `{reason}`")))
        };
        let finish = match reason.to_ascii_lowercase().as_str() {
            "" | "null" => return Ok(()),
            "model_context_window_exceeded" if self.progress == 0 => {
                return failed(ErrorKind::Overflow { limit: None });
            }
            "length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_length"
            | "model_context_window_exceeded"
            | "incomplete" => Finish::Length,
            "refusal" | "content_filter" | "safety" | "sensitive" | "recitation"
            | "prohibited_content" => Finish::Refusal,
            "pause_turn" => Finish::Pause,
            "error"
            | "abort"
            | "cancelled"
            | "network_error"
            | "insufficient_system_resource"
            | "schema_enforcement_failed" => return failed(ErrorKind::Transient),
            other if other.contains("malformed_function_call") => {
                return failed(ErrorKind::Transient);
            }
            _ => Finish::Stop,
        };
        // A gateway's closing `stop` must not hide the real reason.
        if self.finish.is_none_or(|earlier| earlier == Finish::Stop) {
            self.finish = Some(finish);
        }
        Ok(())
    }

    pub fn reply(&mut self) -> Result<Reply, ModelError> {
        let finish = match self.finish {
            None => {
                return Err(ModelError::new(
                    ErrorKind::Transient,
                    "The stream ended before the reply was finished",
                ));
            }
            Some(Finish::Length)
                if self.progress == 0 && self.usage.input > 0 && self.usage.output == 0 =>
            {
                let kind = ErrorKind::Overflow { limit: None };
                return Err(ModelError::new(kind, "The input left the model no room to reply"));
            }
            Some(Finish::Stop) if self.is_refusal => Finish::Refusal,
            Some(finish) => finish,
        };
        self.flush();
        let mut message = take(&mut self.message);
        message.opaque = message.opaque.or_else(|| layout::store(&self.slots));
        let usage = Some(self.usage).filter(|usage| usage.input > 0 || usage.output > 0);
        Ok(Reply { message, finish, usage })
    }

    /// Releases the text held back in case it was markup.
    fn flush(&mut self) {
        let (thought, answer) = take(&mut self.think).finish();
        self.thought(&thought);
        let mut shown = self.markup.push(&answer);
        if self.message.tool_calls.is_empty() {
            self.message.tool_calls = self.markup.recover(&mut shown);
        }
        shown.push_str(&self.markup.release());
        self.show(&shown);
    }

    fn show(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.message.content.push_str(text);
        match self.slots.last_mut() {
            Some(Slot::Text { len, .. }) => *len += text.len(),
            _ => self.slots.push(Slot::Text { len: text.len(), id: None, phase: None }),
        }
        match self.deltas.last_mut() {
            Some(Delta::Text(last)) => last.push_str(text),
            _ => self.deltas.push(Delta::Text(text.into())),
        }
    }
}
