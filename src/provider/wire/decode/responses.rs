//! Responses streams. Items may come as deltas, whole when done, or only in the final response.

use serde::Deserialize;
use serde_json::{Value, json};

use super::reply_builder::ReplyBuilder;
use super::{ReasoningTokens, arguments, check_block_count, is_error, list, openai_usage, text};
use crate::message::ToolCall;
use crate::provider::error::ModelError;
use crate::provider::wire::layout::Slot;

#[derive(Default)]
pub struct Responses {
    items: Vec<Item>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Call,
}

struct Item {
    kind: Kind,
    id: String,
    index: Option<u64>,
    /// Its position among the reply's calls if it is a call, and otherwise among its slots.
    position: usize,
    has_streamed: bool,
    is_done: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    r#type: String,
    output_index: Option<u64>,
    item_id: Value,
    item: Value,
    delta: Value,
    arguments: Value,
    response: Value,
    error: Value,
    code: Value,
    message: Value,
}

impl Responses {
    pub fn event(&mut self, event: Event, reply: &mut ReplyBuilder) -> Result<(), ModelError> {
        if is_error(&event.error) {
            return Err(ModelError::from_stream(&event.error));
        }
        let delta = text(&event.delta);
        match event.r#type.strip_prefix("response.").unwrap_or(&event.r#type) {
            "error" => {
                let error = json!({ "code": event.code, "message": event.message });
                return Err(ModelError::from_stream(&error));
            }
            "output_item.added" => {
                if let Some(kind) = kind(&event.item) {
                    self.open(kind, id(&event.item), event.output_index, &event.item, reply);
                }
            }
            "output_item.done" => self.complete(&event.item, event.output_index, reply),
            name @ ("output_text.delta" | "refusal.delta") => {
                self.streaming(Kind::Message, &event, reply);
                reply.is_refusal |= name == "refusal.delta";
                reply.push_text(delta);
            }
            "reasoning_summary_part.added" => reply.start_paragraph(),
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => {
                self.streaming(Kind::Reasoning, &event, reply);
                reply.push_thought(delta);
            }
            "function_call_arguments.delta" | "function_call_arguments.done" => {
                let position = self.streaming(Kind::Call, &event, reply);
                if let Some(call) = position.and_then(|at| reply.message.tool_calls.get_mut(at)) {
                    reply.progress += 1;
                    call.arguments.push_str(delta);
                    overwrite(&mut call.arguments, &arguments(&event.arguments));
                }
            }
            status @ ("completed" | "incomplete" | "failed" | "cancelled") => {
                self.end(&event.response, status, reply)?
            }
            _ => {}
        }
        check_block_count(self.items.len())
    }

    /// Takes the final response. `status` is the event's word for it, if any.
    pub fn end(
        &mut self,
        response: &Value,
        status: &str,
        reply: &mut ReplyBuilder,
    ) -> Result<(), ModelError> {
        let status = response["status"].as_str().unwrap_or(status);
        if status == "failed" || is_error(&response["error"]) {
            return Err(ModelError::from_stream(&response["error"]));
        }
        let output = list(&response["output"]);
        check_block_count(output.len())?;
        // Gateways may rename items here, so those of a kind are matched by order.
        let streamed = self.items.len();
        let mut matched = vec![false; streamed];
        for value in output {
            let mut items = self.items.iter_mut().zip(&mut matched);
            match items.find(|(item, matched)| Some(item.kind) == kind(value) && !**matched) {
                Some((item, matched)) => {
                    *matched = true;
                    item.complete(value, reply);
                }
                None => self.complete(value, None, reply),
            }
        }
        reply.usage = openai_usage(&response["usage"], ReasoningTokens::InOutput);
        reply.is_done = true;
        // Ollama calls a reply complete even when it hit the cap.
        let is_capped = response["max_output_tokens"]
            .as_u64()
            .is_some_and(|cap| cap > 0 && reply.usage.output >= cap);
        reply.stop(match (status, text(&response["incomplete_details"]["reason"])) {
            (_, "content_filter") => "content_filter",
            _ if is_capped => "length",
            ("", _) => "completed",
            _ => status,
        })
    }

    fn open(
        &mut self,
        kind: Kind,
        id: &str,
        index: Option<u64>,
        value: &Value,
        reply: &mut ReplyBuilder,
    ) -> usize {
        let item_id = owned(&value["id"]);
        let position = match kind {
            Kind::Message => {
                reply.open_slot(Slot::Text { len: 0, id: item_id, phase: owned(&value["phase"]) })
            }
            Kind::Reasoning => {
                reply.progress += 1;
                reply.open_slot(Slot::Sealed { item: Value::Null })
            }
            Kind::Call => {
                let mut call = ToolCall::default();
                fill(&mut call, value);
                reply.open_call(call, item_id)
            }
        };
        self.items.push(Item {
            kind,
            id: id.into(),
            index,
            position,
            has_streamed: false,
            is_done: false,
        });
        self.items.len() - 1
    }

    /// The item meant by an id and an index, either of which may be missing or repeated.
    fn item(
        &mut self,
        kind: Kind,
        id: &str,
        index: Option<u64>,
        value: &Value,
        reply: &mut ReplyBuilder,
    ) -> Option<&mut Item> {
        let has_id = |item: &Item| !id.is_empty() && item.id == id;
        let at_index = |item: &Item| index.is_some() && item.index == index;
        let find = |test: &dyn Fn(&Item) -> bool| {
            self.items.iter().rposition(|item| item.kind == kind && test(item))
        };
        let found = find(&|item| has_id(item) && at_index(item))
            .or_else(|| find(&has_id))
            .or_else(|| find(&|item| !item.is_done && at_index(item)))
            .or_else(|| find(&|item| !item.is_done));
        let position = found.unwrap_or_else(|| self.open(kind, id, index, value, reply));
        self.items.get_mut(position)
    }

    /// Notes that an item's content is coming as deltas, and returns its position.
    fn streaming(&mut self, kind: Kind, event: &Event, reply: &mut ReplyBuilder) -> Option<usize> {
        let item =
            self.item(kind, text(&event.item_id), event.output_index, &Value::Null, reply)?;
        item.has_streamed = true;
        Some(item.position)
    }

    fn complete(&mut self, value: &Value, index: Option<u64>, reply: &mut ReplyBuilder) {
        if let Some(item) =
            kind(value).and_then(|kind| self.item(kind, id(value), index, value, reply))
        {
            item.complete(value, reply);
        }
    }
}

impl Item {
    fn complete(&mut self, value: &Value, reply: &mut ReplyBuilder) {
        // LiteLLM puts the signature only in the final response, after the item is done.
        if let Some(Slot::Sealed { item }) = reply.slots.get_mut(self.position)
            && self.kind == Kind::Reasoning
            && (item.is_null() || (is_encrypted(value) && !is_encrypted(item)))
        {
            *item = replayable(value);
        }
        if self.is_done {
            return;
        }
        self.is_done = true;
        if !self.has_streamed {
            self.push_parts(value, reply);
        }
        match (self.kind, reply.slots.get_mut(self.position)) {
            (Kind::Call, _) => {
                if let Some(call) = reply.message.tool_calls.get_mut(self.position) {
                    fill(call, value);
                }
            }
            (_, Some(Slot::Text { id, phase, .. })) => {
                *id = owned(&value["id"]).or(id.take());
                *phase = owned(&value["phase"]).or(phase.take());
            }
            _ => {}
        }
    }

    /// Adds the text of an item that came whole.
    fn push_parts(&self, value: &Value, reply: &mut ReplyBuilder) {
        for part in list(&value["summary"]).iter().chain(list(&value["content"])) {
            if self.kind == Kind::Reasoning {
                reply.start_paragraph();
                reply.push_thought(text(&part["text"]));
            } else {
                reply.is_refusal |= part["type"] == "refusal";
                reply.push_text(text(part.get("text").unwrap_or(&part["refusal"])));
            }
        }
    }
}

/// A reasoning item as it goes back, or null if it has nothing but a summary. The server would
/// look such an item up by its id, and it stores nothing.
fn replayable(reasoning: &Value) -> Value {
    if !is_encrypted(reasoning) && list(&reasoning["content"]).is_empty() {
        return Value::Null;
    }
    let mut item = reasoning.clone();
    if let Value::Object(fields) = &mut item {
        fields.entry("summary").or_insert(json!([]));
    }
    item
}

fn is_encrypted(reasoning: &Value) -> bool {
    !text(&reasoning["encrypted_content"]).is_empty()
}

fn kind(item: &Value) -> Option<Kind> {
    match text(&item["type"]) {
        "message" => Some(Kind::Message),
        "reasoning" => Some(Kind::Reasoning),
        "function_call" => Some(Kind::Call),
        _ => None,
    }
}

/// llama.cpp gives a call no item id, and uses its call id in the deltas.
fn id(item: &Value) -> &str {
    item["id"].as_str().unwrap_or(text(&item["call_id"]))
}

fn owned(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(Into::into)
}

fn fill(call: &mut ToolCall, item: &Value) {
    overwrite(&mut call.id, text(&item["call_id"]));
    overwrite(&mut call.name, text(&item["name"]));
    overwrite(&mut call.arguments, &arguments(&item["arguments"]));
}

fn overwrite(field: &mut String, value: &str) {
    if !value.is_empty() {
        value.clone_into(field);
    }
}
