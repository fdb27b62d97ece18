//! Makes the edit that a tool has worked out: the old text is stored first, and the outcome after.

use super::{CallEnv, UndoScope};
use crate::base::blocking;
use crate::message::{Call, Outcome, Part, text_of};
use crate::store::Sighting;
use crate::tools::Output;
use crate::tools::files::{self, Edit, FileChange, Seen, Stopped, sighting};

const ALTERED: &str =
    "The editor then changed it, probably by formatting: read it before the next edit.";

/// `output` is what the model is told if all goes well. `card` comes to show what was really written.
pub async fn apply(
    edit: Edit,
    mut output: Output,
    card: &mut Call,
    scope: &mut UndoScope<'_>,
    env: &CallEnv<'_>,
) -> Output {
    let planned = match scope.before_edit(&edit).await {
        Ok(planned) => planned,
        Err(error) => return Output::new(Outcome::Failed, format!("Nothing was written: {error}")),
    };
    let written = files::write(&env.cx.files, edit, &env.cx.cancel).await;
    if let Some(Stopped::Unanswered(reason)) = written.stopped {
        // The plan stays on record, unsettled, so that `/undo` covers the write if the editor makes it.
        return Output::new(Outcome::Interrupted, reason);
    }
    scope.after_edit(planned, &written.made).await;
    if let Some(Stopped::Failed(reason)) = written.stopped {
        let outcome =
            if env.cx.cancel.is_cancelled() { Outcome::Cancelled } else { Outcome::Failed };
        return Output::new(outcome, reason);
    }
    let made = written.made.clone();
    if written.was_altered {
        let made = made.clone();
        card.set_diffs(blocking(move || made.diffs()).await);
        output.content = vec![Part::text(format!("{} {ALTERED}", text_of(&output.content)))];
    }
    output
        .seen
        .extend(blocking(move || Vec::from_iter(made.changes.iter().filter_map(known_text))).await);
    output.edit = Some(written.made);
    output
}

/// The model knows a file's whole text after an edit only if it did before.
fn known_text(change: &FileChange) -> Option<Sighting> {
    let before = &change.before;
    let is_new = before.file.is_none() && change.moved_from.is_none();
    let after = change.text_after()?;
    (is_new || before.seen == Seen::Whole).then(|| sighting(&before.real, after, 0..usize::MAX))
}
