//! The one path that every call takes: prepare, approve, execute, finish. Each stage returns the
//! type that the next one needs, so none can be skipped. A call that a stage stops goes straight to
//! `finish`, so that every call gets exactly one result.

mod approve;
mod batch;
pub mod call_without_model;
mod crash;
mod edit;
mod execute;
mod feedback;
mod finish;
mod for_prompt;
mod prepare;
mod request;
mod review;
mod sightings;
mod undo_scope;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;

use super::session::Session;
use super::subagent::TurnShared;
use crate::message::{Call, Outcome};
use crate::tools::{Context, Output, Registry};
use approve::Questions;
pub use batch::run_all;
pub use crash::results_after_crash;
pub use feedback::late_errors;
use finish::Finished;
pub use for_prompt::run_for_prompt;
use prepare::Judged;
pub use request::{CallRequest, admit};
pub use undo_scope::UndoScope;

/// What the stages of a call work with.
struct CallEnv<'a> {
    session: &'a Session,
    tools: &'a Arc<Registry>,
    cx: Context,
    /// Absent outside a turn, where there is no log to undo from.
    shared: Option<&'a TurnShared>,
    questions: &'a Questions,
}

/// A call that will not run, and what the model is told of that.
struct NotRun {
    call: Call,
    outcome: Outcome,
    reason: String,
}

async fn run(judged: Judged, env: &CallEnv<'_>) -> Finished {
    let executed = async {
        let prepared = prepare::prepare(judged, env).await?;
        let approved = approve::approve(prepared, env).await?;
        execute::execute(approved, env).await
    };
    match executed.await {
        Ok(executed) => finish::finish(executed, env).await,
        Err(not_run) => {
            let NotRun { call, outcome, reason } = *not_run;
            finish::bound(call, Output::new(outcome, reason), &env.cx).await
        }
    }
}

impl NotRun {
    fn new(call: Call, outcome: Outcome, reason: impl Into<String>) -> Box<Self> {
        Box::new(Self { call, outcome, reason: reason.into() })
    }

    fn cancelled(call: Call) -> Box<Self> {
        Self::new(
            call,
            Outcome::Cancelled,
            "Not run: the user cancelled the turn before this call started.",
        )
    }
}

/// A panic in a tool fails that call alone.
async fn unless_panicked<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(result) => result,
        Err(_) => {
            Err("The tool failed with an internal error; Talaria's log has the details.".into())
        }
    }
}
