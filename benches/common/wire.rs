//! The model's replies, encoded in advance as streamed HTTP responses.

use serde_json::{Value, json};

use super::Result;

const HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\
                    Cache-Control: no-cache\r\nTransfer-Encoding: chunked\r\n\r\n";
const CALL_PREFIX: &str = "call_";
const BYTES_PER_TOKEN: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Wire {
    Chat,
    Responses,
}

/// A response that lacks only its last event, which holds the request's token count.
pub struct Reply {
    wire: Wire,
    id: String,
    bytes: Vec<u8>,
    output_bytes: usize,
    stalls: bool,
}

impl Wire {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "chat_completions" => Ok(Self::Chat),
            "responses" => Ok(Self::Responses),
            _ => Err("expected chat_completions or responses".into()),
        }
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
        }
    }

    /// The result that `request` gives for the call in reply `id`, as JSON text.
    pub fn tool_result(self, request: &Value, id: &str) -> Option<String> {
        let (list, key, content) = match self {
            Self::Chat => ("messages", "tool_call_id", "content"),
            Self::Responses => ("input", "call_id", "output"),
        };
        let call = format!("{CALL_PREFIX}{id}");
        let mut items = request[list].as_array()?.iter();
        let result = items.rfind(|item| item[key] == call && !item[content].is_null())?;
        Some(result[content].to_string())
    }

    /// A whole response, for a side request that does not ask for a stream.
    pub fn unstreamed(self, text: &str) -> Value {
        match self {
            Self::Chat => json!({
                "id": "side", "object": "chat.completion", "created": 1, "model": "scripted",
                "choices": [{ "index": 0, "finish_reason": "stop",
                    "message": { "role": "assistant", "content": text } }],
            }),
            Self::Responses => json!({
                "id": "side", "object": "response", "status": "completed",
                "output": [message_item("side", Some(text))],
            }),
        }
    }
}

impl Reply {
    pub fn text(wire: Wire, id: &str, deltas: &[&str]) -> Self {
        let mut reply = Self::stalled(wire, id, deltas);
        reply.stalls = false;
        match wire {
            Wire::Chat => reply.choice(json!({}), Some("stop")),
            Wire::Responses => reply.item("done", message_item(id, Some(&deltas.concat()))),
        }
        reply
    }

    /// Sends `deltas`, then nothing more, with the connection left open.
    pub fn stalled(wire: Wire, id: &str, deltas: &[&str]) -> Self {
        let mut reply = Self::begin(wire, id, deltas.iter().map(|delta| delta.len()).sum());
        reply.stalls = true;
        if wire == Wire::Responses {
            reply.item("added", message_item(id, None));
        }
        for delta in deltas {
            match wire {
                Wire::Chat => reply.choice(json!({ "content": delta }), None),
                Wire::Responses => reply.event(json!({
                    "type": "response.output_text.delta", "item_id": format!("msg_{id}"),
                    "output_index": 0, "content_index": 0, "delta": delta,
                })),
            }
        }
        reply
    }

    pub fn call(wire: Wire, id: &str, name: &str, arguments: &str) -> Self {
        let mut reply = Self::begin(wire, id, arguments.len());
        let call = format!("{CALL_PREFIX}{id}");
        if wire == Wire::Chat {
            let function = json!({ "name": name, "arguments": arguments });
            let call = json!({ "index": 0, "id": call, "type": "function", "function": function });
            reply.choice(json!({ "tool_calls": [call] }), None);
            reply.choice(json!({}), Some("tool_calls"));
            return reply;
        }
        let item_id = format!("fc_{id}");
        let item = |arguments| {
            json!({ "type": "function_call", "id": item_id, "call_id": call,
                "name": name, "arguments": arguments })
        };
        reply.item("added", item(""));
        reply.event(json!({
            "type": "response.function_call_arguments.delta", "item_id": item_id,
            "output_index": 0, "delta": arguments,
        }));
        reply.item("done", item(arguments));
        reply
    }

    /// The bytes that answer a request of `request_bytes`. Agents judge their window by the count.
    pub fn finish(mut self, request_bytes: usize) -> Vec<u8> {
        if self.stalls {
            return self.bytes;
        }
        let input = request_bytes / BYTES_PER_TOKEN;
        let output = self.output_bytes.div_ceil(BYTES_PER_TOKEN);
        let total = input + output;
        match self.wire {
            Wire::Chat => {
                let mut last = self.completion(json!([]));
                last["usage"] = json!({
                    "prompt_tokens": input, "completion_tokens": output, "total_tokens": total,
                });
                self.event(last);
                self.chunk("data: [DONE]\n\n");
            }
            Wire::Responses => self.event(json!({
                "type": "response.completed",
                "response": { "id": format!("resp_{}", self.id), "status": "completed", "usage": {
                    "input_tokens": input, "output_tokens": output, "total_tokens": total,
                } },
            })),
        }
        self.chunk("");
        self.bytes
    }

    fn begin(wire: Wire, id: &str, output_bytes: usize) -> Self {
        let mut reply =
            Self { wire, id: id.to_owned(), bytes: HEAD.into(), output_bytes, stalls: false };
        match wire {
            Wire::Chat => reply.choice(json!({ "role": "assistant" }), None),
            Wire::Responses => reply.event(json!({
                "type": "response.created",
                "response": { "id": format!("resp_{id}"), "status": "in_progress" },
            })),
        }
        reply
    }

    fn completion(&self, choices: Value) -> Value {
        json!({ "id": self.id, "object": "chat.completion.chunk", "created": 1,
            "model": "scripted", "choices": choices })
    }

    fn choice(&mut self, delta: Value, finish: Option<&str>) {
        let choices = json!([{ "index": 0, "delta": delta, "finish_reason": finish }]);
        self.event(self.completion(choices));
    }

    fn item(&mut self, stage: &str, item: Value) {
        let kind = format!("response.output_item.{stage}");
        self.event(json!({ "type": kind, "output_index": 0, "item": item }));
    }

    fn event(&mut self, data: Value) {
        self.chunk(&match data["type"].as_str() {
            Some(kind) => format!("event: {kind}\ndata: {data}\n\n"),
            None => format!("data: {data}\n\n"),
        });
    }

    /// Real servers send each event as an HTTP chunk of its own.
    fn chunk(&mut self, text: &str) {
        let chunk = format!("{:x}\r\n{text}\r\n", text.len());
        self.bytes.extend_from_slice(chunk.as_bytes());
    }
}

fn message_item(id: &str, text: Option<&str>) -> Value {
    let part = |text| json!({ "type": "output_text", "text": text, "annotations": [] });
    let content = Vec::from_iter(text.map(part));
    json!({ "type": "message", "id": format!("msg_{id}"), "role": "assistant", "content": content })
}
