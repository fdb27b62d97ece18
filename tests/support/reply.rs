//! A scripted reply, and its stream in each wire format.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use super::strict::Format;
use super::wait_until;

#[derive(Clone, Default)]
pub struct Reply {
    pub text: String,
    pub thought: String,
    /// Name and argument text.
    pub calls: Vec<(String, String)>,
    /// In chat completions' words. Unset, it follows from the calls.
    pub finish: Option<&'static str>,
    pub usage: Option<(u64, u64)>,
    /// An HTTP status, in place of a stream.
    pub status: Option<u16>,
    pub headers: Vec<(String, String)>,
    /// The body, in place of one made from the fields above.
    pub raw: Option<String>,
    /// The stream waits here after its text.
    pub gate: Option<Gate>,
    /// The stream ends with this after its text, in place of a proper end.
    pub broken: Option<String>,
}

/// A place where a stream waits for the test.
#[derive(Clone, Default)]
pub struct Gate(pub(super) Arc<GateState>);

#[derive(Default)]
pub(super) struct GateState {
    pub reached: AtomicBool,
    pub open: AtomicBool,
    pub hung_up: AtomicBool,
}

pub fn say(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

pub fn call(name: &str, arguments: Value) -> Reply {
    Reply::default().and(name, arguments)
}

impl Reply {
    pub fn error(status: u16, body: Value) -> Self {
        Self { status: Some(status), ..Self::raw(&body.to_string()) }
    }

    pub fn raw(body: &str) -> Self {
        Self { raw: Some(body.into()), ..Self::default() }
    }

    pub fn and(self, name: &str, arguments: Value) -> Self {
        self.and_raw(name, &arguments.to_string())
    }

    pub fn and_raw(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.into(), arguments.into()));
        self
    }

    pub fn thinking(self, thought: &str) -> Self {
        Self { thought: thought.into(), ..self }
    }

    pub fn finishing(self, reason: &'static str) -> Self {
        Self { finish: Some(reason), ..self }
    }

    pub fn using(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn waiting_at(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    pub fn breaking_with(self, last_words: &str) -> Self {
        Self { broken: Some(last_words.into()), ..self }
    }

    /// The stream up to the end of the text, and the rest. Every reply numbers its calls from
    /// `call_0`, as some real models do.
    pub(super) fn stream(&self, format: Format, input_tokens: u64) -> (String, String) {
        let usage = self.usage.unwrap_or((input_tokens, 10));
        let (start, end) = match format {
            Format::Chat => self.chat(usage),
            Format::Responses => self.responses(usage),
            Format::Messages => self.messages(usage),
        };
        let sse = |events: Vec<Value>| {
            events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>()
        };
        let end = sse(end) + if format == Format::Chat { "data: [DONE]\n\n" } else { "" };
        match &self.raw {
            Some(raw) => (raw.clone(), String::new()),
            None => (sse(start), self.broken.clone().unwrap_or(end)),
        }
    }

    fn chat(&self, (input, output): (u64, u64)) -> (Vec<Value>, Vec<Value>) {
        let chunk = |delta: Value| json!({ "choices": [{ "index": 0, "delta": delta }] });
        let mut start = vec![chunk(json!({ "role": "assistant" }))];
        start.extend(words(&self.thought).map(|word| chunk(json!({ "reasoning_content": word }))));
        start.extend(words(&self.text).map(|word| chunk(json!({ "content": word }))));
        let calls = self.calls.iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({ "name": name, "arguments": arguments });
            chunk(json!({ "tool_calls": [{ "index": index, "id": format!("call_{index}"), "type": "function", "function": function }] }))
        });
        let finish =
            self.finish.unwrap_or(if self.calls.is_empty() { "stop" } else { "tool_calls" });
        let last = [
            json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": input, "completion_tokens": output } }),
        ];
        (start, calls.chain(last).collect())
    }

    fn responses(&self, (input, output): (u64, u64)) -> (Vec<Value>, Vec<Value>) {
        let (mut start, mut items) =
            (vec![json!({ "type": "response.created", "response": {} })], Vec::new());
        let mut add = |item: Value, kind: &str, text: &str| {
            let index = items.len();
            start.push(json!({ "type": "response.output_item.added", "output_index": index, "item": { "type": item["type"], "id": item["id"] } }));
            start.extend(words(text).map(|word| json!({ "type": kind, "output_index": index, "item_id": item["id"], "delta": word })));
            start.push(
                json!({ "type": "response.output_item.done", "output_index": index, "item": item }),
            );
            items.push(item);
        };
        if !self.thought.is_empty() {
            let summary = json!([{ "type": "summary_text", "text": self.thought }]);
            let item = json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "opaque-seal" });
            add(item, "response.reasoning_summary_text.delta", &self.thought);
        }
        if !self.text.is_empty() {
            let content = json!([{ "type": "output_text", "text": self.text, "annotations": [] }]);
            add(
                json!({ "type": "message", "id": "msg_1", "role": "assistant", "content": content }),
                "response.output_text.delta",
                &self.text,
            );
        }
        let mut end = Vec::new();
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let (id, position) = (format!("fc_{index}"), items.len());
            let mut item = json!({ "type": "function_call", "id": id, "call_id": format!("call_{index}"), "name": name, "arguments": "" });
            end.push(json!({ "type": "response.output_item.added", "output_index": position, "item": item }));
            end.push(json!({ "type": "response.function_call_arguments.delta", "output_index": position, "item_id": id, "delta": arguments }));
            item["arguments"] = json!(arguments);
            end.push(json!({ "type": "response.output_item.done", "output_index": position, "item": item }));
            items.push(item);
        }
        let reason =
            self.finish.map(|reason| if reason == "length" { "max_output_tokens" } else { reason });
        let kind = if reason.is_some() { "response.incomplete" } else { "response.completed" };
        let usage = json!({ "input_tokens": input, "output_tokens": output, "total_tokens": input.saturating_add(output) });
        end.push(json!({ "type": kind, "response": { "id": "resp_1", "created_at": 1, "status": kind.strip_prefix("response."), "output": items, "usage": usage, "incomplete_details": reason.map(|reason| json!({ "reason": reason })) } }));
        (start, end)
    }

    fn messages(&self, (input, output): (u64, u64)) -> (Vec<Value>, Vec<Value>) {
        let mut indexes = 0..;
        let mut block = |block: Value, deltas: Vec<Value>| {
            let index = indexes.next();
            let deltas = deltas.into_iter().map(move |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta }));
            let start =
                json!({ "type": "content_block_start", "index": index, "content_block": block });
            [start]
                .into_iter()
                .chain(deltas)
                .chain([json!({ "type": "content_block_stop", "index": index })])
        };
        let mut start = vec![
            json!({ "type": "message_start", "message": { "id": "msg_1", "role": "assistant", "content": [], "usage": { "input_tokens": input, "output_tokens": 0 } } }),
        ];
        if !self.thought.is_empty() {
            let deltas = vec![
                json!({ "type": "thinking_delta", "thinking": self.thought }),
                json!({ "type": "signature_delta", "signature": "opaque-seal" }),
            ];
            start.extend(block(json!({ "type": "thinking", "thinking": "" }), deltas));
        }
        if !self.text.is_empty() {
            let deltas =
                words(&self.text).map(|word| json!({ "type": "text_delta", "text": word }));
            start.extend(block(json!({ "type": "text", "text": "" }), deltas.collect()));
        }
        let mut end = Vec::new();
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let opening = json!({ "type": "tool_use", "id": format!("call_{index}"), "name": name, "input": {} });
            end.extend(block(
                opening,
                vec![json!({ "type": "input_json_delta", "partial_json": arguments })],
            ));
        }
        let reason = match self.finish {
            Some("length") => "max_tokens",
            Some("content_filter") => "refusal",
            _ if self.calls.is_empty() => "end_turn",
            _ => "tool_use",
        };
        end.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": output } }));
        end.push(json!({ "type": "message_stop" }));
        (start, end)
    }
}

impl Gate {
    pub fn wait_until_reached(&self) {
        wait_until("the model to reach its gate", || self.0.reached.load(SeqCst));
    }

    pub fn open(&self) {
        self.0.open.store(true, SeqCst);
    }

    pub fn wait_for_hangup(&self) {
        wait_until("the agent to close its connection", || self.0.hung_up.load(SeqCst));
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}
