//! A session as the `messages` of OpenAI's chat completions.

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::message::{Assistant, Part, text_of};
use crate::store::{Record, User};

const NO_RESULT: &str = "No result was recorded for this call.";

/// Every call has a result, as the format demands. Slash commands and summaries are left out.
pub fn messages(records: &[Record]) -> Value {
    let mut messages = Vec::new();
    // The ids of the calls that have no result yet.
    let mut open = VecDeque::new();
    let unanswered = |id| result(id, NO_RESULT);
    for record in records {
        match record {
            // An imported session gets its system prompt late.
            Record::System { content, .. } => {
                messages.insert(0, json!({ "role": "system", "content": content }));
            }
            Record::User(user) => {
                messages.extend(open.drain(..).map(unanswered));
                messages.push(prompt(user));
            }
            Record::Assistant { message, .. } => {
                messages.extend(open.drain(..).map(unanswered));
                open.extend(message.tool_calls.iter().map(|call| call.id.as_str()));
                messages.push(assistant(message));
            }
            Record::Tool(tool) => {
                open.retain(|id| *id != tool.result.tool_call_id);
                messages.push(result(&tool.result.tool_call_id, &text_of(&tool.result.content)));
            }
            _ => {}
        }
    }
    messages.extend(open.into_iter().map(unanswered));
    messages.into()
}

fn prompt(user: &User) -> Value {
    let mut parts = Vec::new();
    if let Some(opening) = &user.opening {
        parts.push(Part::text(opening.tagged()));
    }
    if let Some(reminder) = &user.reminder {
        parts.push(Part::text(format!("<reminder>\n{reminder}\n</reminder>")));
    }
    parts.extend_from_slice(&user.content);
    json!({ "role": "user", "content": content(&parts) })
}

fn assistant(message: &Assistant) -> Value {
    let mut json = json!({ "role": "assistant", "content": message.content });
    if !message.reasoning.is_empty() {
        json["reasoning"] = json!(message.reasoning);
    }
    if !message.tool_calls.is_empty() {
        let calls = message.tool_calls.iter().map(|call| {
            let function = json!({ "name": call.name, "arguments": call.arguments });
            json!({ "id": call.id, "type": "function", "function": function })
        });
        json["tool_calls"] = calls.collect();
    }
    json
}

fn result(id: &str, text: &str) -> Value {
    json!({ "role": "tool", "tool_call_id": id, "content": text })
}

fn content(parts: &[Part]) -> Value {
    if parts.iter().all(|part| part.as_text().is_some()) {
        return text_of(parts).into();
    }
    let part = |part: &Part| match part {
        Part::Text { text } => json!({ "type": "text", "text": text }),
        Part::Image(image) => {
            let url = format!("data:{};base64,{}", image.mime_type, image.data);
            json!({ "type": "image_url", "image_url": { "url": url } })
        }
    };
    parts.iter().map(part).collect()
}
