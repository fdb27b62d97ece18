//! `/undo`, `/redo` and `/diff`.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{CommandEnv, CommandResult, bullets, say};
use crate::agent::Error;
use crate::agent::step::MAX_RESULT_BYTES;
use crate::base::blocking;
use crate::base::text::{code, fenced};
use crate::host::Event;
use crate::message::CallKind;
use crate::store::{Record, Seq};
use crate::tools::files::{Buffer, Files};
use crate::workspace::checkpoint::{Change, Checkpoints};

const MAX_LISTED: usize = 30;
/// Asking the editor about a file opens it there, which a change to a whole tree should not do.
const MAX_BUFFERS_ASKED: usize = 200;
const DISABLED: &str = "Checkpoints are turned off in config.toml, so no file changes are known.";

pub async fn undo(mut env: CommandEnv<'_, '_>) -> CommandResult {
    refuse_argument("undo", env.argument)?;
    let timeline = env.log.timeline().await?;
    let turn = timeline.last_turn();
    let Some(&(from, _)) = turn.first() else {
        return say("There is no turn to undo.");
    };
    let changes =
        env.session.surroundings().checkpoints.as_ref().map(|store| changes_in(turn, store));
    let (applied, report) = revert(changes.unwrap_or_default(), &env).await?;
    record(Record::Undone { from, applied }, &mut env).await?;
    say(format!(
        "The last turn is undone, and the model no longer sees it. `/redo` brings it back.{report}{}",
        crash_note(turn)
    ))
}

pub async fn redo(mut env: CommandEnv<'_, '_>) -> CommandResult {
    refuse_argument("redo", env.argument)?;
    let Some(undone) = env.log.timeline().await?.redoable else {
        return say("There is nothing to redo.");
    };
    let (_, report) = revert(undone.applied, &env).await?;
    record(Record::Redone { undo: undone.undo }, &mut env).await?;
    say(format!("The turn is back.{report}"))
}

pub async fn diff(env: CommandEnv<'_, '_>) -> CommandResult {
    let timeline = env.log.timeline().await?;
    let (records, scope) = match env.argument {
        "" => (timeline.last_turn(), "The last turn"),
        "all" => (timeline.live.as_slice(), "This session"),
        _ => return say("Use `/diff` or `/diff all`."),
    };
    let surroundings = env.session.surroundings();
    let Some(store) = surroundings.checkpoints.clone() else {
        return say(DISABLED);
    };
    let changes = changes_in(records, &store);
    let diff = blocking(move || store.diff(&changes, &surroundings.cwd())).await;
    let shown =
        if diff.is_empty() { format!("{scope} changed no files.") } else { fenced("diff", &diff) };
    say(shown + &crash_note(records))
}

fn refuse_argument(name: &str, argument: &str) -> Result<(), Error> {
    if argument.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "`/{name}` takes no argument. It moves by one turn; repeat it for more."
    )))
}

async fn record(record: Record, env: &mut CommandEnv<'_, '_>) -> Result<(), Error> {
    let plan = env.log.history.plan.clone();
    env.log.append(vec![record]).await?;
    if env.log.history.plan != plan {
        env.session.emit(Event::Plan(env.log.history.plan.clone())).await;
    }
    Ok(())
}

/// Takes `changes` back. Returns what that did, as data and in words.
async fn revert(
    changes: Vec<Change>,
    env: &CommandEnv<'_, '_>,
) -> Result<(Vec<Change>, String), Error> {
    let Some(store) = env.session.surroundings().checkpoints.clone() else {
        return Ok((Vec::new(), format!("\n\n{DISABLED}")));
    };
    let cx = env.session.tool_context(MAX_RESULT_BYTES, env.cancel);
    let unsaved = env
        .cancel
        .run_until_cancelled(unsaved_among(&changes, &cx.files))
        .await
        .ok_or(Error::Cancelled)?;
    let reverted = blocking(move || store.revert(&changes, &unsaved)).await;
    let restored = reverted.applied.iter().map(|change| code(&cx.paths.display(&change.path)));
    let conflicts = reverted
        .conflicts
        .iter()
        .map(|(path, why)| format!("{}: {why}", code(&cx.paths.display(path))));
    let report = section("Restored", restored.collect())
        + &section("Conflicts, left as they are", conflicts.collect());
    Ok((reverted.applied, report))
}

/// After a crash, what a running call changed cannot be told from what the user has changed since.
fn crash_note(records: &[(Seq, Record)]) -> String {
    let mut calls = Vec::new();
    for (_, record) in records {
        if let Record::Tool(tool) = record
            && tool.crashed
            && !matches!(tool.call.kind, CallKind::Read | CallKind::Search | CallKind::Fetch)
        {
            calls.push(code(&tool.call.summary(200)));
        }
    }
    section("Talaria stopped during these calls, so what they changed may not be covered", calls)
}

fn changes_in(records: &[(Seq, Record)], store: &Checkpoints) -> Vec<Change> {
    let settled = records.iter().filter_map(|(_, record)| match record {
        Record::Changes { settles, .. } => *settles,
        _ => None,
    });
    let settled: HashSet<_> = settled.collect();
    let mut all = Vec::new();
    for (seq, record) in records {
        match record {
            Record::Changes { changes, .. } => all.extend_from_slice(changes),
            Record::Editing { changes } if !settled.contains(seq) => {
                all.extend(changes.iter().filter_map(|change| store.if_made(change.clone())));
            }
            _ => {}
        }
    }
    all
}

async fn unsaved_among(changes: &[Change], files: &Files) -> HashSet<PathBuf> {
    let paths: HashSet<_> = changes.iter().map(|change| &change.path).collect();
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

fn section(heading: &str, mut lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let more = lines.split_off(lines.len().min(MAX_LISTED)).len();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    format!("\n\n{heading}:\n\n{}", bullets(lines))
}
