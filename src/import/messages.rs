//! The rows of Hermes's `messages` table.

use serde_json::Value;

use super::source::field;
use crate::base::secrets::Secrets;
use crate::message::{Part, ToolCall, text_of};
use crate::workspace::image;

// How Hermes marks a summary, and a message that shares a row with one.
const PARTS: &str = "\0json:";
const SUMMARY: &str = "[CONTEXT COMPACTION";
const OLD_SUMMARY: &str = "[CONTEXT SUMMARY]:";
const SUMMARY_END: &str = "--- END OF CONTEXT SUMMARY";
const PRIOR: &str = "[PRIOR CONTEXT";
const PRIOR_END: &str = "[END OF PRIOR CONTEXT";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    User,
    Assistant,
    Tool,
    Summary,
}

#[derive(Clone)]
pub struct Message {
    pub role: Role,
    pub content: Vec<Part>,
    /// What the model was sent, if that was more than `content`.
    pub sent: Option<String>,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    /// The call that this is the result of.
    pub call_id: String,
    /// In Unix milliseconds.
    pub at: i64,
    /// A compaction came after it.
    pub is_archived: bool,
}

/// Reads a row. One that was undone or is Hermes's own gives nothing, and one that holds both a
/// summary and a message gives two.
pub fn parse(row: &Value, secrets: &Secrets) -> Vec<Message> {
    let role = match row["role"].as_str() {
        _ if row["active"] == 0 && row["compacted"] != 1 => return Vec::new(),
        Some("user") => Role::User,
        Some("assistant") => Role::Assistant,
        Some("tool") => Role::Tool,
        _ => return Vec::new(),
    };
    let scrubbed = |names: &[&str]| field(row, names).map(|text| secrets.scrub(&text).into_owned());
    let calls: Vec<Value> =
        serde_json::from_str(&scrubbed(&["tool_calls"]).unwrap_or_default()).unwrap_or_default();
    let mut message = Message {
        role,
        content: parts(&secrets.scrub(row["content"].as_str().unwrap_or_default())),
        sent: scrubbed(&["api_content"]),
        reasoning: scrubbed(&["reasoning", "reasoning_content"]).unwrap_or_default(),
        calls: calls.iter().map(call).collect(),
        call_id: field(row, &["tool_call_id"]).unwrap_or_default(),
        at: (row["timestamp"].as_f64().unwrap_or_default() * 1e3) as i64,
        is_archived: row["active"] == 0,
    };
    if role == Role::Tool {
        return vec![message];
    }
    let Some((summary, rest)) = split_summary(&message.text()) else {
        return vec![message];
    };
    let summary =
        Message { role: Role::Summary, content: vec![Part::text(summary)], ..message.clone() };
    message.content.retain(|part| part.as_text().is_none());
    if !rest.is_empty() {
        message.content.insert(0, Part::text(rest));
    }
    message.sent = None;
    if message.content.is_empty() && message.calls.is_empty() {
        vec![summary]
    } else {
        vec![summary, message]
    }
}

impl Message {
    pub fn text(&self) -> String {
        text_of(&self.content)
    }

    /// Whether a compaction made this from `other`. Results and arguments are not compared, since
    /// it may have shortened them.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let has_same_calls =
            self.calls.iter().map(|call| &call.id).eq(other.calls.iter().map(|call| &call.id));
        (self.role, &self.call_id) == (other.role, &other.call_id)
            && has_same_calls
            && (self.role == Role::Tool || self.text().trim() == other.text().trim())
    }
}

/// The summary without Hermes's words around it, and the text of the message that carried it.
fn split_summary(text: &str) -> Option<(String, String)> {
    let after_line =
        |text: &str| text.split_once('\n').map_or("", |(_, rest)| rest).trim().to_owned();
    let (before, text) = if text.starts_with(PRIOR) {
        let (before, text) = text.split_once(PRIOR_END)?;
        (after_line(before), after_line(text))
    } else if text.starts_with(SUMMARY) || text.starts_with(OLD_SUMMARY) {
        (String::new(), text.to_owned())
    } else {
        return None;
    };
    let (summary, after) = text.split_once(SUMMARY_END).unwrap_or((&text, ""));
    let summary = match summary.strip_prefix(OLD_SUMMARY) {
        None if summary.trim().contains('\n') => after_line(summary),
        body => body.unwrap_or(summary).trim().to_owned(),
    };
    Some((summary, before + &after_line(after)))
}

fn parts(content: &str) -> Vec<Part> {
    match content.strip_prefix(PARTS).and_then(|json| serde_json::from_str::<Vec<Value>>(json).ok())
    {
        Some(parts) => parts.iter().map(part).collect(),
        None => vec![Part::text(content.trim_start_matches(PARTS))],
    }
}

fn part(part: &Value) -> Part {
    if let Some(text) = part["text"].as_str().or(part.as_str()) {
        return Part::text(text);
    }
    let url = part["image_url"]["url"].as_str().or(part["image_url"].as_str()).unwrap_or_default();
    match url.split_once(";base64,").map(|(_, data)| image::fit_base64(data)) {
        Some(Ok(image)) => Part::Image(image),
        None if !url.is_empty() => Part::text(format!("[image: {url}]")),
        _ => Part::text("[An attachment could not be imported.]"),
    }
}

fn call(call: &Value) -> ToolCall {
    let function = call.get("function").unwrap_or(call);
    let arguments = match &function["arguments"] {
        Value::String(json) => serde_json::from_str(json).unwrap_or_default(),
        arguments => arguments.clone(),
    };
    ToolCall {
        id: field(call, &["id", "call_id"]).unwrap_or_default(),
        name: field(function, &["name"]).unwrap_or("unnamed".into()),
        arguments: if arguments.is_object() { arguments.to_string() } else { "{}".into() },
        extra: None,
    }
}
