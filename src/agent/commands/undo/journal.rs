//! Carries out an undo or a redo so that it can always be brought to a whole state: the plan is
//! stored, then the files change, then the outcome is stored.

use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::report::Report;
use crate::agent::Error;
use crate::agent::session::{Log, Session};
use crate::base::blocking;
use crate::base::text::code;
use crate::host::Event;
use crate::store::{Goal, Record, Reverting};
use crate::workspace::checkpoint::{OutOfSpace, Plan, Reverted};

/// A plan with fewer steps is over before a notice could be read.
const MIN_STEPS_ANNOUNCED: usize = 500;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Stores the plan, unless it is empty, and carries it out.
pub async fn begin(
    reverting: Reverting,
    session: &Session,
    log: &mut Log,
) -> Result<Reverted, Error> {
    if !reverting.plan.steps.is_empty() || reverting.plan.unrestored.is_some() {
        log.append(vec![Record::Reverting(reverting.clone())]).await?;
    }
    carry_out(reverting, session, log).await
}

/// Changes the files as a stored plan says, and stores the outcome.
pub async fn carry_out(
    reverting: Reverting,
    session: &Session,
    log: &mut Log,
) -> Result<Reverted, Error> {
    let reverted = apply(reverting.plan, reverting.goal, session).await?;
    let applied = reverted.applied.clone();
    let todos = log.history.plan.clone();
    let outcome = match reverting.goal {
        Goal::Undo { from } => Record::Undone { from, applied },
        Goal::Redo { undo } => Record::Redone { undo, applied },
    };
    log.append(vec![outcome]).await?;
    if log.history.plan != todos {
        session.emit(Event::Plan(log.history.plan.clone())).await;
    }
    session.prune_checkpoints();
    Ok(reverted)
}

/// Takes back whatever part of `unfinished` was carried out.
pub async fn reverse(
    unfinished: Reverting,
    session: &Session,
    log: &mut Log,
) -> Result<Reverted, Error> {
    let reverted = apply(unfinished.plan.reversed(), unfinished.goal, session).await?;
    log.append(vec![Record::Reversed]).await?;
    Ok(reverted)
}

/// Completes an undo or a redo that was cut short, so that no turn starts on files that are half
/// undone.
pub async fn finish_reverting(session: &Session, log: &mut Log) -> Result<(), Error> {
    if !log.is_reverting() {
        return Ok(());
    }
    let Some(unfinished) = log.timeline().await?.unfinished().cloned() else {
        return Ok(());
    };
    let (name, _) = names(unfinished.goal);
    let reverted = carry_out(unfinished, session, log).await?;
    let conflicts = Report::new(session).conflicts(&reverted);
    let warning = format!("A /{name} had been cut short, and is now complete.{conflicts}");
    session.emit(Event::warning(warning)).await;
    Ok(())
}

async fn apply(plan: Plan, goal: Goal, session: &Session) -> Result<Reverted, Error> {
    let (name, opposite) = names(goal);
    let total = plan.steps.len();
    let Some(store) = session.surroundings().checkpoints.clone() else {
        if total == 0 {
            return Ok(Reverted::default());
        }
        return Err(Error::Invalid(format!(
            "A `/{name}` was cut short. Turn checkpoints on again in config.toml to finish it."
        )));
    };
    if total >= MIN_STEPS_ANNOUNCED {
        session.emit(Event::info(format!("Restoring {total} files…"))).await;
    }
    let (sender, mut progress) = mpsc::unbounded_channel();
    let mut last_told = Instant::now();
    let applying = blocking(move || {
        store.apply(&plan, |done| {
            if last_told.elapsed() > PROGRESS_INTERVAL {
                last_told = Instant::now();
                let _ = sender.send(done);
            }
        })
    });
    let telling = async {
        while let Some(done) = progress.recv().await {
            session.emit(Event::info(format!("Restored {done} of {total} files…"))).await;
        }
    };
    let (applied, ()) = tokio::join!(applying, telling);
    applied.map_err(|OutOfSpace { path, error }| {
        Error::Invalid(format!(
            "The {name} stopped part-way, at {}: {error}. Nothing is lost. Free some space, and then `/{name}` finishes it, or `/{opposite}` takes it back.",
            code(&path.to_string_lossy())
        ))
    })
}

/// The command for `goal`, and the one that goes the other way.
fn names(goal: Goal) -> (&'static str, &'static str) {
    match goal {
        Goal::Undo { .. } => ("undo", "redo"),
        Goal::Redo { .. } => ("redo", "undo"),
    }
}
