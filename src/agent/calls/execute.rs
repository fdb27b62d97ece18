//! The third stage: what a call may overwrite is stored, and the call runs.

use super::approve::Approved;
use super::{CallEnv, NotRun, UndoScope, edit, unless_panicked};
use crate::host::Event;
use crate::message::{Call, Outcome};
use crate::policy::Permit;
use crate::tools::{Output, Run, Schedule};

const INTERRUPTED: &str = "Interrupted: the user cancelled the turn while this call was running.";

/// A call that has run, whatever came of it.
pub struct Executed<'a> {
    pub call: Call,
    pub output: Output,
    pub permit: Permit,
    /// Still open, since a hook that follows the call may change files too.
    pub scope: UndoScope<'a>,
    pub may_have_written: bool,
    pub is_polling: bool,
}

pub async fn execute<'a>(
    approved: Approved,
    env: &CallEnv<'a>,
) -> Result<Executed<'a>, Box<NotRun>> {
    let (mut call, decision) = approved.into_parts();
    let cancel = &env.cx.cancel;
    let mut scope = UndoScope::new(env.session, env.shared);
    let is_waiting = call.schedule() == Schedule::Waiting;
    if call.permit.may_write_anywhere() && !is_waiting {
        scope.open(Some((&call.card(), &call.permit)), cancel).await;
    }
    if cancel.is_cancelled() {
        return Err(NotRun::cancelled(call.card()));
    }

    let id = call.bare().id.clone();
    env.session.emit(Event::ToolStarted { id: id.clone() }).await;
    let undo_pause = scope.pause();
    let stops_itself = call.action.stops_itself();
    let running = unless_panicked(call.action.run(
        &env.cx,
        Run { call_id: &id, permit: &call.permit, decision, undo_pause: &undo_pause },
    ));
    let ran =
        if stops_itself { Some(running.await) } else { cancel.run_until_cancelled(running).await };
    let mut output = match ran {
        Some(Ok(output)) => output,
        Some(Err(reason)) => Output::new(Outcome::Failed, reason),
        None => Output::new(Outcome::Interrupted, INTERRUPTED),
    };

    output.notes.append(&mut call.notes);
    let mut card = call.card();
    if names_undeclared_file(&output, &call.permit) {
        output = Output::new(
            Outcome::Failed,
            "The tool tried to change a file that it had not declared.",
        );
    }
    if let Some(edit) = output.edit.take() {
        output = edit::apply(edit, output, &mut card, &mut scope, env).await;
    }
    Ok(Executed {
        call: card,
        output,
        scope,
        may_have_written: !call.permit.only_reads() && !is_waiting,
        is_polling: call.action.is_polling(),
        permit: call.permit,
    })
}

fn names_undeclared_file(output: &Output, permit: &Permit) -> bool {
    let mut changes = output.edit.iter().flat_map(|edit| &edit.changes);
    changes.any(|change| permit.written_paths().all(|path| path != change.before.path))
}
