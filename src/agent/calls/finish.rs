//! The last stage: the result is bounded and given its notes, hooks run, and all is recorded.

use super::execute::Executed;
use super::{CallEnv, feedback, review, sightings};
use crate::agent::session::{Log, Session};
use crate::agent::{Error, hooks};
use crate::base::{blocking, text};
use crate::config::Mode;
use crate::config::file::HookEvent;
use crate::host::Event;
use crate::message::{Call, Part, ResultDetail};
use crate::store::{self, Record, SessionOverrides, StoreError};
use crate::tools::{Context, Output};

/// A call with its one result, ready for the log.
pub struct Finished {
    pub tool: store::Tool,
    pub is_polling: bool,
    switch_to: Option<Mode>,
    /// Why the call's changes to files could not be recorded.
    failure: Option<StoreError>,
}

pub async fn finish(executed: Executed<'_>, env: &CallEnv<'_>) -> Finished {
    let Executed { call, mut output, permit, mut scope, may_have_written, is_polling } = executed;
    let cancel = &env.cx.cancel;
    let edit = output.edit.take();
    let mut finished = Finished { is_polling, ..bound(call, output, &env.cx).await };
    let tool = &mut finished.tool;
    let shown = sightings::of_command(tool, permit).await;
    tool.seen.extend(shown);

    if hooks::any(env.session, HookEvent::AfterTool, Some(&tool.call.name))
        && !cancel.is_cancelled()
    {
        if may_have_written {
            // What a formatter does to an edit is part of that edit, for `/undo`.
            scope.open(None, cancel).await;
        }
        if let Err(complaint) =
            hooks::after_tool(env.session, &tool.call, &tool.call_result(), cancel).await
        {
            add_note(&mut tool.result.content, &complaint);
        }
    }
    match scope.close().await {
        Ok(changes) => review::show(changes, &mut tool.call, env.session).await,
        Err(error) => finished.failure = Some(error),
    }
    if let Some(edit) = edit {
        let notes = cancel.run_until_cancelled(feedback::on_edit(edit, env.session)).await;
        for note in notes.unwrap_or_default() {
            add_note(&mut finished.tool.result.content, &note);
        }
    }
    finished
}

/// Cuts the output down to the model's share, and then adds the notes, which are never cut.
pub async fn bound(call: Call, output: Output, cx: &Context) -> Finished {
    let Output { outcome, mut content, notes, mut detail, seen, plan, switch_to, .. } = output;
    for part in &mut content {
        if let Part::Text { text } = part {
            let whole = std::mem::take(text);
            let limit = cx.limit.clone();
            // What does not fit is written to a file.
            *text = if whole.len() > limit.cap {
                blocking(move || limit.bound(&whole)).await
            } else {
                limit.bound(&whole)
            };
        }
    }
    if let Some(ResultDetail::Command { printed_bytes, .. }) = &mut detail {
        *printed_bytes = content.first().and_then(Part::as_text).map_or(0, str::len);
    }
    for note in &notes {
        add_note(&mut content, note);
    }
    let tool = store::Tool { detail, seen, plan, ..store::Tool::new(call, outcome, content) };
    Finished { tool, is_polling: false, switch_to, failure: None }
}

/// Stores a result, then shows it. The call's card is closed even if the disk is full.
pub async fn record(finished: Finished, session: &Session, log: &mut Log) -> Result<(), Error> {
    let Finished { tool, switch_to, failure, .. } = finished;
    let event = Event::ToolFinished { call: tool.call.clone(), result: tool.call_result() };
    let plan = tool.plan.clone();
    let stored = log.append(vec![Record::Tool(Box::new(tool))]).await;
    session.emit(event).await;
    failure.map_or(stored, Err)?;
    if let Some(plan) = plan {
        session.emit(Event::Plan(plan)).await;
    }
    if switch_to.is_some() {
        session
            .choices
            .choose(SessionOverrides { mode: switch_to, ..SessionOverrides::default() })
            .await?;
        session.emit(Event::SettingsChanged).await;
    }
    Ok(())
}

fn add_note(content: &mut Vec<Part>, note: &str) {
    match content.first_mut() {
        Some(Part::Text { text }) => text::push_note(text, note),
        _ => content.insert(0, Part::text(format!("[{note}]"))),
    }
}
