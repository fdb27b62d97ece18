//! Reads the tool records of format version 1, which said in prose how a call had ended.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{Record, Sighting, Tool};
use crate::message::{
    Call, Ending, Exit, FileDiff, Outcome, ResultDetail, Todo, ToolResult, text_of,
};

const CRASHED: &str = "Interrupted: Talaria stopped before this call's result was stored.";

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum OldRecord {
    Tool {
        #[serde(flatten)]
        result: ToolResult,
        call: Value,
        exit: Option<Exit>,
        plan: Option<Vec<Todo>>,
        seen: Option<Sighting>,
    },
}

/// Returns `None` if `body` is no tool record of version 1. Other records have kept their shape.
pub fn upgrade(body: &[u8]) -> Option<Record> {
    let OldRecord::Tool { result, call, exit, plan, seen } = serde_json::from_slice(body).ok()?;
    let call = upgrade_call(call)?;
    let text = text_of(&result.content);
    let detail = match exit {
        Some(exit) => Some(command_detail(&text, exit)),
        None if call.name == "clarify" && !result.is_error => Some(ResultDetail::Answer {
            text: text.strip_prefix("The user answered: ").map(String::from),
        }),
        None => None,
    };
    let outcome = match &detail {
        _ if !result.is_error => Outcome::Done,
        Some(ResultDetail::Command { ending, .. }) => ending.outcome(),
        _ if text.starts_with("Interrupted:") => Outcome::Interrupted,
        _ if text.starts_with("Not run: the user cancelled") => Outcome::Cancelled,
        _ if text.starts_with("Not run:") => Outcome::Refused,
        _ => Outcome::Failed,
    };
    let crashed = result.is_error && text.starts_with(CRASHED);
    let seen = Vec::from_iter(seen);
    Some(Record::Tool(Box::new(Tool { result, call, outcome, detail, crashed, plan, seen })))
}

/// Version 1 kept an edit's one diff as the call's detail.
fn upgrade_call(mut call: Value) -> Option<Call> {
    let mut diffs = Vec::new();
    if call["detail"]["type"] == "diff" {
        diffs.push(FileDiff::deserialize(call["detail"].take()).ok()?);
    }
    Some(Call { diffs, ..Call::deserialize(call).ok()? })
}

fn command_detail(text: &str, exit: Exit) -> ResultDetail {
    let last_note = text.rsplit('[').next().unwrap_or_default();
    let seconds =
        last_note.strip_prefix("timed out after ").and_then(|rest| rest.split(' ').next());
    let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    let ending = match limit {
        _ if exit != Exit::default() => Ending::Exited(exit),
        Some(limit) => Ending::TimedOut(limit),
        None if last_note.starts_with("interrupted") => Ending::Cancelled,
        None => Ending::Exited(exit),
    };
    let printed_bytes = text.rfind(&format!("[{}]", ending.describe())).unwrap_or(text.len());
    ResultDetail::Command { ending, printed_bytes }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn upgraded(text: &str, more: Value) -> Tool {
        let mut body = json!({
            "kind": "tool", "tool_call_id": "1", "is_error": true, "call": {},
            "content": [{ "type": "text", "text": text }],
        });
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        match upgrade(body.to_string().as_bytes()) {
            Some(Record::Tool(tool)) => *tool,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_crash_is_known_by_its_old_words() {
        let tool = upgraded(&format!("{CRASHED} It may or may not have run."), json!({}));
        assert_eq!((tool.outcome, tool.crashed), (Outcome::Interrupted, true));
    }

    #[test]
    fn a_timeout_is_taken_apart_from_the_output() {
        let tool =
            upgraded("a [b]\n[timed out after 1.5 s and was stopped]", json!({ "exit": {} }));
        let ending = Ending::TimedOut(Duration::from_millis(1500));
        assert_eq!(tool.call_result().command(), Some(("a [b]\n", ending)));
    }

    #[test]
    fn an_edit_keeps_its_diff_and_digest() {
        let diff = json!({ "type": "diff", "path": "/a", "old": null, "new": "x" });
        let tool = upgraded("", json!({ "call": { "detail": diff }, "seen": ["/a", "digest"] }));
        assert_eq!(tool.call.diffs, [FileDiff::new("/a", None, Some("x"))]);
        assert_eq!((&*tool.seen[0].digest, tool.seen[0].total_lines), ("digest", None));
    }
}
