//! The tools with no model and no stored session, for `talaria tools`.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{CallEnv, CallRequest, Questions, prepare};
use crate::agent::session::Session;
use crate::agent::step::{MAX_RESULT_BYTES, tools_for};
use crate::message::{CallResult, ToolCall};
use crate::provider::wire;
use crate::tools::Registry;
use crate::tools::files::SeenFiles;

pub async fn tools(session: &Session) -> Registry {
    let surroundings = session.surroundings();
    surroundings.mcp.settle().await;
    for problem in surroundings.mcp.take_problems() {
        session.notices.warn_once(problem).await;
    }
    tools_for(session, session.known_model().as_ref())
}

pub async fn call(
    session: &Session,
    name: &str,
    arguments: &str,
    cancel: &CancellationToken,
) -> CallResult {
    let parsed = wire::parse_arguments(arguments);
    let arguments = parsed.as_ref().cloned().unwrap_or_default();
    let call = ToolCall { id: "call".into(), name: name.into(), arguments, extra: None };
    let tools = &Arc::new(tools(session).await);
    let mut cx = session.tool_context(MAX_RESULT_BYTES, cancel);
    cx.files.seen = Arc::new(SeenFiles::without_model());
    let env = CallEnv { session, tools, cx, shared: None, questions: &Questions::default() };
    let judged =
        prepare::judge(CallRequest { call, fault: parsed.err(), objection: None }, &env).await;
    super::run(judged, &env).await.tool.call_result()
}
