//! `/undo`, `/redo` and `/diff`.

use std::collections::HashSet;
use std::sync::Arc;

use super::bullets;
use crate::agent::Error;
use crate::agent::turn_state::{CUT_SHORT, Turn};
use crate::base::blocking;
use crate::base::text::{code, fenced, one_line};
use crate::host::Event;
use crate::message::{CallKind, text_of};
use crate::store::{Record, Seq};
use crate::tools::{Buffer, Context};
use crate::workspace::checkpoint::{Change, Reverted};

const MAX_LISTED: usize = 30;
/// Asking the editor about a file opens it there, which a change to a whole tree should not do.
const MAX_BUFFERS_ASKED: usize = 200;
const DISABLED: &str = "Checkpoints are turned off in config.toml, so no file changes are known.";

impl Turn<'_> {
    pub(super) async fn undo(&mut self) -> Result<String, Error> {
        let timeline = self.log.timeline().await?;
        let turn = timeline.last_turn();
        let Some(&(from, _)) = turn.first() else {
            return Ok("There is no turn to undo.".into());
        };
        let (reverted, report) = self.revert(changes_in(turn)).await?;
        self.rewind(Record::Undone { from, applied: reverted.applied }).await?;
        Ok(format!(
            "The last turn is undone, and the model no longer sees it. `/redo` brings it back.{report}{}",
            crash_note(turn)
        ))
    }

    pub(super) async fn redo(&mut self) -> Result<String, Error> {
        let Some(undone) = self.log.timeline().await?.undone.pop() else {
            return Ok("There is nothing to redo.".into());
        };
        let (_, report) = self.revert(undone.applied).await?;
        self.rewind(Record::Redone { undo: undone.undo }).await?;
        Ok(format!("The turn is back.{report}"))
    }

    pub(super) async fn diff(&self, argument: &str) -> Result<String, Error> {
        let timeline = self.log.timeline().await?;
        let (records, scope) = match argument {
            "" => (timeline.last_turn(), "The last turn"),
            "all" => (timeline.live.as_slice(), "This session"),
            _ => return Err(Error::Invalid("Use `/diff` or `/diff all`.".into())),
        };
        let (cx, changes) = (self.context(), changes_in(records));
        let diff = blocking(move || {
            cx.bench.checkpoints.as_ref().map(|store| store.diff(&changes, &cx.cwd))
        })
        .await;
        Ok(match diff {
            None => DISABLED.into(),
            Some(diff) if diff.is_empty() => format!("{scope} changed no files."),
            Some(diff) => fenced("diff", &diff),
        } + &crash_note(records))
    }

    async fn rewind(&mut self, record: Record) -> Result<(), Error> {
        let plan = self.log.history.plan.clone();
        self.log.append(vec![record]).await?;
        if self.log.history.plan != plan {
            self.emit(Event::Plan(self.log.history.plan.clone())).await;
        }
        Ok(())
    }

    /// Takes `changes` back, and says what came of it.
    async fn revert(&self, changes: Vec<Change>) -> Result<(Reverted, String), Error> {
        let cx = self.context();
        let unsaved = self
            .cancel
            .run_until_cancelled(unsaved_among(&changes, &cx))
            .await
            .ok_or(Error::Cancelled)?;
        let bench = Arc::clone(&cx.bench);
        let reverted = blocking(move || {
            bench.checkpoints.as_ref().map(|store| store.revert(&changes, &unsaved))
        })
        .await;
        let Some(reverted) = reverted else {
            return Ok((
                Reverted { applied: Vec::new(), conflicts: Vec::new() },
                format!("\n\n{DISABLED}"),
            ));
        };
        let restored = reverted.applied.iter().map(|change| code(&cx.display(&change.path)));
        let conflicts = reverted
            .conflicts
            .iter()
            .map(|(path, why)| format!("{}: {why}", code(&cx.display(path))));
        let report = section("Restored", restored.collect())
            + &section("Conflicts, left as they are", conflicts.collect());
        Ok((reverted, report))
    }
}

/// After a crash, what a running call changed cannot be told from what the user has changed since.
fn crash_note(records: &[(Seq, Record)]) -> String {
    let cut_short = records.iter().filter_map(|(_, record)| match record {
        Record::Tool(tool) if text_of(&tool.result.content) == CUT_SHORT => Some(&tool.call),
        _ => None,
    });
    let may_write = cut_short
        .filter(|call| !matches!(call.kind, CallKind::Read | CallKind::Search | CallKind::Fetch));
    let calls: Vec<_> = may_write.map(|call| code(&one_line(&call.title, 200))).collect();
    section(
        "Talaria stopped during these calls, so what their step changed may not be covered",
        calls,
    )
}

fn changes_in(records: &[(Seq, Record)]) -> Vec<Change> {
    let changes = records.iter().filter_map(|(_, record)| match record {
        Record::Changes { changes } => Some(changes),
        _ => None,
    });
    changes.flatten().cloned().collect()
}

async fn unsaved_among(changes: &[Change], cx: &Context) -> HashSet<std::path::PathBuf> {
    let paths: HashSet<_> = changes.iter().map(|change| &change.path).collect();
    let mut unsaved = HashSet::new();
    for path in paths.into_iter().filter(|path| path.is_file()).take(MAX_BUFFERS_ASKED) {
        if cx
            .load(path)
            .await
            .is_ok_and(|loaded| matches!(loaded.buffer, Buffer::Unsaved | Buffer::Diverged))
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
