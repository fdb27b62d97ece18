//! `/undo`, `/redo` and `/rewind`, and the commands that show what they would take or have taken.

mod diff;
mod journal;
mod recover;
mod report;
mod work;

use std::collections::HashSet;
use std::path::PathBuf;

pub use self::diff::diff;
pub use self::journal::finish_reverting;
pub use self::recover::recover;
use self::report::Report;
use super::{CommandEnv, CommandResult, say};
use crate::agent::Error;
use crate::agent::step::MAX_RESULT_BYTES;
use crate::base::blocking;
use crate::base::text::{one_line, plain};
use crate::message::Block;
use crate::store::{Goal, Record, Reverting, Seq, Timeline};
use crate::tools::files::{Buffer, Files};
use crate::workspace::checkpoint::{Plan, Reverted, Work};

/// Asking the editor about a file opens it there, which a change to a whole tree should not do.
const MAX_BUFFERS_ASKED: usize = 200;
const MAX_TURNS_LISTED: usize = 50;
const MAX_PROMPT_CHARS: usize = 80;
const DISABLED: &str = "Checkpoints are turned off in config.toml, so no file changes are known.";
const UNDONE: &str =
    "The last turn is undone, and the model no longer sees it. `/redo` brings it back.";
const INHERITED: &str = "That turn is from before this session was forked. Its changes belong to the original session, so only that one can show or undo them.";
const REDONE: &str = "The turn is back.";
const UNDO_COMPLETED: &str =
    "The undo that was cut short is now complete. `/redo` brings its turn back.";
const UNDO_REVERSED: &str = "The undo that was cut short is taken back. The turn is back.";
const REDO_REVERSED: &str =
    "The redo that was cut short is taken back, so the turn is still undone.";

/// A stretch of the log.
type Records = [(Seq, Record)];

pub async fn undo(mut env: CommandEnv<'_, '_>) -> CommandResult {
    refuse_argument("undo", env.argument)?;
    let timeline = env.log.timeline().await?;
    match timeline.unfinished().cloned() {
        Some(unfinished @ Reverting { goal: Goal::Undo { from }, .. }) => {
            let reverted = journal::carry_out(unfinished, env.session, env.log).await?;
            say(undo_report(&env, timeline, from, reverted, UNDO_COMPLETED).await)
        }
        Some(unfinished) => reverse(unfinished, env, REDO_REVERSED).await,
        None => match timeline.last_turn().first() {
            Some(&(from, _)) => undo_from(from, timeline, &mut env, UNDONE).await,
            None => say("There is no turn to undo."),
        },
    }
}

pub async fn redo(mut env: CommandEnv<'_, '_>) -> CommandResult {
    refuse_argument("redo", env.argument)?;
    let timeline = env.log.timeline().await?;
    let unfinished = timeline.unfinished().cloned();
    if let Some(undoing @ Reverting { goal: Goal::Undo { .. }, .. }) = unfinished {
        return reverse(undoing, env, UNDO_REVERSED).await;
    }
    let Some(undone) = timeline.redoable() else {
        return say("There is nothing to redo.");
    };
    let reverted = match unfinished {
        Some(redoing) => journal::carry_out(redoing, env.session, env.log).await?,
        None => {
            revert(Goal::Redo { undo: undone.undo }, work::of_undo(undone.applied), &mut env)
                .await?
        }
    };
    let report = Report::new(env.session);
    let reporting = blocking(move || {
        let turns = timeline.into_redone();
        let headline = if work::turn_count(&turns) > 1 { "The turns are back." } else { REDONE };
        report.of_redo(headline, &reverted, &turns)
    });
    say(reporting.await)
}

pub async fn rewind(mut env: CommandEnv<'_, '_>) -> CommandResult {
    finish_reverting(env.session, env.log).await?;
    let timeline = env.log.timeline().await?;
    let starts: Vec<_> = timeline.turns().filter_map(|turn| Some(turn.first()?.0)).collect();
    if starts.is_empty() {
        return say("There is no turn to rewind.");
    }
    if env.argument.is_empty() {
        return say(list_turns(&timeline));
    }
    let number = env.argument.parse::<usize>().unwrap_or_default();
    let Some(&from) = number.checked_sub(1).and_then(|index| starts.get(index)) else {
        return say(format!(
            "Give `/rewind` the number of a turn, from 1 to {}. `/rewind` alone lists them.",
            starts.len()
        ));
    };
    let last = starts.len();
    let headline = if number == last {
        format!("Turn {number} is undone, and the model no longer sees it. `/redo` brings it back.")
    } else {
        format!(
            "Turns {number} to {last} are undone, and the model no longer sees them. `/redo` brings them back."
        )
    };
    undo_from(from, timeline, &mut env, &headline).await
}

fn refuse_argument(name: &str, argument: &str) -> Result<(), Error> {
    if argument.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "`/{name}` takes no argument. It moves by one turn; repeat it, or use `/rewind`, for more."
    )))
}

async fn undo_from(
    from: Seq,
    timeline: Timeline,
    env: &mut CommandEnv<'_, '_>,
    headline: &str,
) -> CommandResult {
    if is_inherited(timeline.live_from(from)) {
        return say(INHERITED);
    }
    let checkpoints = env.session.surroundings().checkpoints.clone();
    let (work, timeline) = blocking(move || {
        let work = checkpoints.map(|store| work::since(from, &timeline, &store));
        (work.unwrap_or_default(), timeline)
    })
    .await;
    let reverted = revert(Goal::Undo { from }, work, env).await?;
    say(undo_report(env, timeline, from, reverted, headline).await)
}

/// Whether `turns` start before the session was forked.
fn is_inherited(turns: &Records) -> bool {
    turns.first().is_some_and(|(_, prompt)| prompt.is_inherited())
}

/// `timeline` is from before the undo.
async fn undo_report(
    env: &CommandEnv<'_, '_>,
    timeline: Timeline,
    from: Seq,
    reverted: Reverted,
    headline: &str,
) -> String {
    let report = Report::new(env.session);
    let headline = headline.to_owned();
    blocking(move || report.of_undo(&headline, reverted, timeline.live_from(from))).await
}

async fn reverse(unfinished: Reverting, env: CommandEnv<'_, '_>, headline: &str) -> CommandResult {
    let reverted = journal::reverse(unfinished, env.session, env.log).await?;
    say(format!("{headline}{}", Report::new(env.session).conflicts(&reverted)))
}

async fn revert(goal: Goal, work: Work, env: &mut CommandEnv<'_, '_>) -> Result<Reverted, Error> {
    let mut plan = Plan::default();
    if let Some(store) = env.session.surroundings().checkpoints.clone() {
        let files = env.session.tool_context(MAX_RESULT_BYTES, env.cancel).files;
        let unsaved = env.cancel.run_until_cancelled(unsaved_among(&work, &files)).await;
        let unsaved = unsaved.ok_or(Error::Cancelled)?;
        plan = blocking(move || store.plan(&work, &unsaved)).await.map_err(|cause| {
            Error::Invalid(format!(
                "Nothing was changed, since what would be replaced could not be kept: {cause}."
            ))
        })?;
    }
    if env.cancel.is_cancelled() {
        return Err(Error::Cancelled);
    }
    journal::begin(Reverting { goal, plan }, env.session, env.log).await
}

async fn unsaved_among(work: &Work, files: &Files) -> HashSet<PathBuf> {
    let paths: HashSet<_> = work.changes().map(|change| &change.path).collect();
    let mut unsaved = HashSet::new();
    for path in paths.into_iter().filter(|path| path.is_file()).take(MAX_BUFFERS_ASKED) {
        if let Ok(loaded) = files.load(path).await
            && matches!(loaded.buffer, Buffer::Unsaved | Buffer::Diverged)
        {
            unsaved.insert(path.clone());
        }
    }
    unsaved
}

fn list_turns(timeline: &Timeline) -> String {
    let describe = |(index, turn): (usize, &Records)| {
        let prompt = plain(&one_line(prompt_of(turn), MAX_PROMPT_CHARS));
        format!("{}. {prompt}{}", index + 1, note_on_files(turn))
    };
    let lines: Vec<_> = timeline.turns().enumerate().map(describe).collect();
    let latest = &lines[lines.len().saturating_sub(MAX_TURNS_LISTED)..];
    format!(
        "{}\n\n`/rewind N` takes the files and the conversation back to before turn N.",
        latest.join("\n")
    )
}

fn note_on_files(turn: &Records) -> String {
    if is_inherited(turn) {
        return " (before the fork)".into();
    }
    if work::recorded(turn).any(|call| call.no_checkpoint.is_some()) {
        return " (no checkpoint)".into();
    }
    match work::changed_files(turn) {
        0 => String::new(),
        count => format!(" ({})", report::counted(count, "file")),
    }
}

fn prompt_of(turn: &Records) -> &str {
    let Some((_, Record::User(user))) = turn.first() else {
        return "";
    };
    let mut texts = user.shown.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.as_str()),
        _ => None,
    });
    texts.find(|text| !text.trim().is_empty()).unwrap_or("(attachments only)")
}
