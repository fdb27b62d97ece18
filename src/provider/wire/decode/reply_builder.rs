//! The reply so far, which all three formats write to.

use std::mem::take;
use std::sync::Arc;

use super::markup::Markup;
use super::think::{Split, ThinkSplitter};
use crate::message::{Assistant, ToolCall, ToolSpec, Usage};
use crate::provider::error::{ErrorKind, ModelError};
use crate::provider::wire::guided::{self, Ending};
use crate::provider::wire::layout::{self, Slot};
use crate::provider::wire::{Delta, Finish, Reply, TextCalls, ThinkTags, before_loop};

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
    pub refusal: Option<String>,
    pub served_by: Option<String>,
    pub guided: Option<guided::Reader>,
    has_guided_thought: bool,
    pub think: ThinkSplitter,
    think_tags: Option<ThinkTags>,
    markup: Markup,
}

impl ReplyBuilder {
    pub fn new(tools: Arc<[ToolSpec]>) -> Self {
        Self { markup: Markup::new(tools), ..Self::default() }
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.markup.tool(tool).is_some()
    }

    /// Adds content, which may turn out to hold thoughts or calls.
    pub fn push_text(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.progress += 1;
        let split = self.think.push(text);
        self.take_split(split);
    }

    pub fn is_looping(&self) -> bool {
        let raw = self.guided.as_ref().map_or("", guided::Reader::raw);
        let texts = [raw, self.markup.held(), &self.message.content, &self.message.reasoning];
        // Only the text that is being written counts.
        let latest = texts.into_iter().find(|text| !text.is_empty());
        latest.and_then(before_loop).is_some()
    }

    fn take_split(&mut self, split: Split) {
        if let Some(thought) = split.before_lone_close {
            self.push_answer(&thought);
            let held = self.markup.start_over();
            self.show(&held);
            let thought_bytes = self.message.content.len();
            self.think_tags = Some(ThinkTags::OpenedByTemplate { thought_bytes });
        }
        self.push_thought(&split.thought);
        self.push_answer(&split.answer);
    }

    fn push_answer(&mut self, text: &str) {
        let Some(reader) = &mut self.guided else {
            let shown = self.markup.push(text);
            return self.show(&shown);
        };
        let pieces = reader.push(text);
        if !pieces.thought.is_empty() && !self.has_guided_thought {
            self.has_guided_thought = true;
            self.start_paragraph();
        }
        self.push_thought(&pieces.thought);
        let shown = pieces.answer + &self.markup.push(&pieces.plain);
        self.show(&shown);
    }

    pub fn push_thought(&mut self, thought: &str) {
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

    /// Separates the thoughts to come from any before them.
    pub fn start_paragraph(&mut self) {
        if !self.message.reasoning.is_empty() && !self.message.reasoning.ends_with('\n') {
            self.push_thought("\n\n");
        }
    }

    /// Adds a block and returns its position among the slots.
    pub fn open_slot(&mut self, slot: Slot) -> usize {
        self.slots.push(slot);
        self.slots.len() - 1
    }

    /// Adds a call and returns its position among the calls.
    pub fn open_call(&mut self, call: ToolCall, item_id: Option<String>) -> usize {
        self.progress += 1;
        self.open_slot(Slot::Call { id: item_id });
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
            "refusal" => Finish::Refusal,
            filter @ ("content_filter" | "safety" | "sensitive" | "recitation"
            | "prohibited_content") => {
                self.refusal = Some(format!("the server stopped the reply with `{filter}`"));
                Finish::Refusal
            }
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

    pub fn build(&mut self) -> Result<Reply, ModelError> {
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
            Some(Finish::Length) if self.message.tool_calls.is_empty() && self.is_looping() => {
                Finish::Looped
            }
            Some(Finish::Stop) if self.is_refusal => Finish::Refusal,
            Some(finish) => finish,
        };
        self.flush_thought(finish);
        let text_calls = self.flush_calls(finish);
        let mut message = take(&mut self.message);
        message.opaque = message.opaque.or_else(|| layout::store(&self.slots));
        let is_counted = self.usage.input > 0 || self.usage.output > 0;
        Ok(Reply {
            message,
            finish,
            usage: is_counted.then_some(self.usage),
            text_calls,
            think_tags: self.think_tags,
            refusal: self.refusal.take(),
            served_by: self.served_by.take(),
        })
    }

    /// Releases the text held back in case it was a tag.
    fn flush_thought(&mut self, finish: Finish) {
        let split = self.think.finish();
        self.take_split(split);
        if self.think.was_mistaken() && finish == Finish::Stop {
            self.think_tags = Some(ThinkTags::Absent);
            if self.message.content.is_empty() && self.markup.held().is_empty() {
                self.push_answer(&self.message.reasoning.clone());
            }
        }
    }

    /// Turns the text that was held back into calls, or shows it.
    fn flush_calls(&mut self, finish: Finish) -> Option<TextCalls> {
        let is_guided = self.guided.is_some();
        match self.guided.take().map(guided::Reader::finish) {
            Some(Ending::Call(call)) if finish != Finish::Looped => {
                self.message.tool_calls.push(call)
            }
            Some(Ending::Text(text)) => self.show(&text),
            _ => {}
        }
        let needs_calls = self.message.tool_calls.is_empty() && finish != Finish::Looped;
        let mut shown = String::new();
        if needs_calls {
            self.message.tool_calls = self.markup.recover(&mut shown, finish != Finish::Stop);
        }
        shown.push_str(&self.markup.release());
        self.show(&shown);
        if !needs_calls || is_guided {
            return None;
        }
        let Assistant { content, reasoning, tool_calls, .. } = &mut self.message;
        if tool_calls.is_empty() && finish == Finish::Stop && content.trim().is_empty() {
            *tool_calls = self.markup.calls_at_end(reasoning);
        }
        if !tool_calls.is_empty() {
            return Some(TextCalls::Recovered);
        }
        let answer = match self.think_tags {
            Some(ThinkTags::OpenedByTemplate { thought_bytes }) => &content[thought_bytes..],
            _ => content.as_str(),
        };
        self.markup.is_call_in(answer).then_some(TextCalls::AmidProse)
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
