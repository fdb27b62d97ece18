//! The user's own commands, run at points of a turn with the event as JSON on stdin.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::Error;
use super::session::Session;
use crate::base::text;
use crate::config::file::{HookEvent, HookTable};
use crate::host::StopReason;
use crate::message::{Call, CallResult};
use crate::tools::Registry;
use crate::workspace::shell::Progress;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: usize = 4_000;

pub fn any(session: &Session, event: HookEvent, tool: Option<&str>) -> bool {
    session.config().file.hooks_for(event, tool).next().is_some()
}

pub async fn before_step(session: &Session, number: u32, cancel: &CancellationToken) {
    let ran = run_all(session, HookEvent::Step, None, || json!({ "step": number }), cancel).await;
    warn_of_failure(session, &ran, cancel).await;
}

/// A hook that fails in any way refuses the call, since it may be a guard.
pub async fn before_tool(
    session: &Session,
    call: &Call,
    cancel: &CancellationToken,
) -> Result<(), String> {
    let fields = || json!({ "tool": call.name, "arguments": call.input });
    run_all(session, HookEvent::BeforeTool, Some(&call.name), fields, cancel).await
}

/// An `Err` is a hook's complaint, which the user has heard and the model should too.
pub async fn after_tool(
    session: &Session,
    call: &Call,
    result: &CallResult,
    cancel: &CancellationToken,
) -> Result<(), String> {
    let fields = || json!({ "tool": call.name, "arguments": call.input, "failed": result.has_failed(), "output": result.text });
    let ran = run_all(session, HookEvent::AfterTool, Some(&call.name), fields, cancel).await;
    warn_of_failure(session, &ran, cancel).await;
    ran
}

pub async fn after_turn(
    session: &Arc<Session>,
    result: &Result<StopReason, Error>,
    cancel: &CancellationToken,
) {
    if cancel.is_cancelled() {
        // The answer to a cancel waits for nothing, and nothing may be shown after it.
        session.services.unfinished.spawn(after_cancel(Arc::clone(session)));
        return;
    }
    let fields = || match result {
        Ok(reason) => json!({ "stop_reason": reason, "error": null }),
        Err(error) => json!({ "stop_reason": null, "error": error.to_string() }),
    };
    let ran = run_all(session, HookEvent::TurnEnd, None, fields, cancel).await;
    warn_of_failure(session, &ran, cancel).await;
}

/// A misspelt name would silently switch a guard off.
pub async fn check_tool_names(session: &Session, tools: &Registry) {
    if session.parent.is_some() {
        return;
    }
    for tool in session.config().file.hooks.iter().flat_map(|hook| &hook.tools) {
        if tools.names().all(|name| name != tool) {
            let ending = text::closest(tool, tools.names())
                .map_or(".".into(), |name| format!("; did you mean `{name}`?"));
            session
                .notices
                .warn_once(format!(
                    "A hook is for the tool `{tool}`, which is not on offer{ending}"
                ))
                .await;
        }
    }
}

async fn after_cancel(session: Arc<Session>) {
    let fields = || json!({ "stop_reason": StopReason::Cancelled, "error": null });
    if let Err(cause) =
        run_all(&session, HookEvent::TurnEnd, None, fields, &CancellationToken::new()).await
    {
        tracing::warn!("{cause}");
    }
}

async fn warn_of_failure(session: &Session, ran: &Result<(), String>, cancel: &CancellationToken) {
    if let Err(cause) = ran
        && !cancel.is_cancelled()
    {
        session.notices.warn_once(cause.clone()).await;
    }
}

/// Runs each hook for the event, in order. An `Err` tells of the first that failed.
async fn run_all(
    session: &Session,
    event: HookEvent,
    tool: Option<&str>,
    fields: impl FnOnce() -> Value,
    cancel: &CancellationToken,
) -> Result<(), String> {
    if !any(session, event, tool) {
        return Ok(());
    }
    let config = session.config();
    let mut input = fields();
    input["event"] = json!(event);
    input["session_id"] =
        json!(session.parent.as_ref().map_or(&session.id, |parent| &parent.session.id));
    input["subagent"] = json!(session.parent.is_some());
    input["cwd"] = json!(session.surroundings().cwd().to_string_lossy());
    input["mode"] = json!(session.mode());
    let input = format!("{}\n", config.secrets.scrub(&input.to_string()));
    let mut first_failure = None;
    for hook in config.file.hooks_for(event, tool) {
        let ran = cancel.run_until_cancelled(run(hook, &input, session)).await;
        if let Err(cause) = ran.unwrap_or(Err("was cancelled".into())) {
            first_failure.get_or_insert(format!(
                "The hook `{}` {cause}",
                config.secrets.one_line(&hook.command, 60)
            ));
        }
    }
    first_failure.map_or(Ok(()), Err)
}

async fn run(hook: &HookTable, input: &str, session: &Session) -> Result<(), String> {
    let launcher = session.launcher();
    let started = launcher.start_hook(&hook.command, &session.surroundings().cwd());
    let mut running = started.map_err(|error| format!("did not start: {error}"))?;
    let stdin = running.take_stdin();
    let mut output = String::new();
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A hook need not read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        std::future::pending().await
    };
    let follow = async {
        loop {
            match running.next().await {
                Progress::Output(text) if output.len() < MAX_OUTPUT_BYTES => output.push_str(&text),
                Progress::Output(_) => {}
                Progress::Exited(exit) => break exit,
            }
        }
    };
    let limit = hook.timeout.map_or(TIMEOUT, |seconds| seconds.0);
    let exit = tokio::select! {
        exit = follow => exit,
        exit = feed => exit,
        () = tokio::time::sleep(limit) => return Err(format!("timed out after {} s", limit.as_secs_f64())),
    };
    launcher.release(running);
    let said = session.config().secrets.clip(output.trim(), MAX_OUTPUT_BYTES);
    match (exit.code, said.as_str()) {
        (Some(0), _) => Ok(()),
        (_, "") => Err(format!("failed ({})", exit.describe())),
        (_, said) => Err(format!("failed ({}): {said}", exit.describe())),
    }
}
