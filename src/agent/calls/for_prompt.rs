//! The commands that a slash command's text asks for. They take the path of the model's calls, so
//! the same rules, hooks, questions, sandbox and checkpoints hold.

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{CallEnv, CallRequest, Questions, prepare};
use crate::agent::session::Session;
use crate::agent::step::StepConfig;
use crate::agent::subagent::TurnShared;
use crate::host::Event;
use crate::message::{CallResult, ToolCall};

/// Runs them one after another. Their results become part of the prompt, and are not stored apart.
pub async fn run_for_prompt(
    lines: Vec<&str>,
    session: &Session,
    config: &StepConfig,
    shared: &TurnShared,
    cancel: &CancellationToken,
) -> Vec<CallResult> {
    let cx = session.tool_context(config.result_cap(lines.len()), cancel);
    let questions = &Questions::default();
    let env = CallEnv { session, tools: &config.tools, cx, shared: Some(shared), questions };
    let mut results = Vec::new();
    for line in lines {
        let call = ToolCall {
            id: format!("call_{}", uuid::Uuid::new_v4().simple()),
            name: "terminal".into(),
            arguments: json!({ "command": line }).to_string(),
            extra: None,
        };
        let judged = prepare::judge(CallRequest { call, fault: None, objection: None }, &env).await;
        let tool = super::run(judged, &env).await.tool;
        results.push(tool.call_result());
        session.emit(Event::ToolFinished { result: tool.call_result(), call: tool.call }).await;
    }
    results
}
