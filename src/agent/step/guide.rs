//! Keeps a guided model out of the ruts that small models fall into.

use std::path::Path;

use serde_json::{Value, json};

use crate::agent::context::history::{EDITS, History};
use crate::message::{Message, ToolCall, ToolResult};
use crate::policy;
use crate::provider::wire::AllowedReplies;

/// Only this many of the latest calls are compared.
const RECENT_CALLS: usize = 12;

/// What the next reply may be, given the calls of this turn.
pub fn allowed_replies(history: &History) -> AllowedReplies {
    let pairs = history.this_turn().windows(2).rev().filter_map(|pair| match pair {
        [Message::Assistant(reply), Message::Tool(result)] => {
            Some((reply.tool_calls.first()?, result))
        }
        _ => None,
    });
    let recent: Vec<(&ToolCall, &ToolResult)> = pairs.take(RECENT_CALLS).collect();
    let Some(((last, result), earlier)) = recent.split_first() else {
        return AllowedReplies::Any;
    };
    let is_repeat = earlier.iter().any(|(call, its_result)| {
        call.name == last.name
            && call.arguments == last.arguments
            && its_result.content == result.content
    });
    // Waiting for a job is the one thing that is rightly done again.
    if is_repeat && last.name != "process" {
        return AllowedReplies::AnyBut(last.name.clone());
    }
    // It would report the edit as made. A second failure may be a reason to give up.
    let is_failed_edit = |call: &ToolCall| history.failed_edits.contains(&call.id);
    if is_failed_edit(last) && !earlier.iter().any(|(call, _)| is_failed_edit(call)) {
        return AllowedReplies::CallOnly;
    }
    AllowedReplies::Any
}

/// Turns an edit of a file that the model has never seen into a read of it, since the edit can only
/// be a guess. That happens once for a file: if the read shows no text, the next edit stands.
pub fn read_before_editing(call: &mut ToolCall, history: &History, cwd: &Path) {
    if !EDITS.contains(&&*call.name) {
        return;
    }
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let Some(path) = arguments["path"].as_str() else {
        return;
    };
    let real = policy::resolve(&cwd.join(path));
    let has_text = real.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    if !has_text || history.has_seen(&real) {
        return;
    }
    let read = json!({ "path": path }).to_string();
    let was_tried = history.messages.iter().any(|message| match message {
        Message::Assistant(reply) => reply.tool_calls.iter().any(|call| call.arguments == read),
        _ => false,
    });
    if !was_tried {
        call.name = "read_file".into();
        call.arguments = read;
    }
}
