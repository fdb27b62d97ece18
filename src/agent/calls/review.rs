//! Puts what a command did to files on its card, so that it can be reviewed like an edit.

use crate::agent::session::Session;
use crate::base::blocking;
use crate::message::{Call, FileDiff, Location};
use crate::workspace::checkpoint::{Change, Checkpoints};

const MAX_LOCATIONS: usize = 200;
const MAX_DIFFED_FILES: usize = 30;
/// A longer file is shown by the places that changed.
const MAX_WHOLE_BYTES: usize = 8 << 10;
const MAX_BYTES_PER_FILE: usize = 32 << 10;
const MAX_BYTES: usize = 256 << 10;

pub async fn show(changes: Vec<Change>, card: &mut Call, session: &Session) {
    if card.command().is_none() || changes.is_empty() {
        return;
    }
    let Some(checkpoints) = session.surroundings().checkpoints.clone() else {
        return;
    };
    (card.locations, card.diffs) = blocking(move || describe(&changes, &checkpoints)).await;
}

fn describe(changes: &[Change], checkpoints: &Checkpoints) -> (Vec<Location>, Vec<FileDiff>) {
    let mut locations = Vec::new();
    let mut diffs = Vec::new();
    let mut room = MAX_BYTES;

    let files = changes.iter().filter(|change| change.is_of_file());
    for change in files.take(MAX_LOCATIONS) {
        let whole =
            if locations.len() < MAX_DIFFED_FILES { diff_of(change, checkpoints) } else { None };
        locations.push(Location {
            path: change.path.clone(),
            line: whole.as_ref().and_then(FileDiff::changed_line),
        });
        let excerpts = whole.map(|diff| diff.within(MAX_WHOLE_BYTES)).unwrap_or_default();
        let size: usize =
            excerpts.iter().map(|diff| diff.old_text().len() + diff.new_text().len()).sum();
        if size <= room.min(MAX_BYTES_PER_FILE) {
            room -= size;
            diffs.extend(excerpts);
        }
    }
    (locations, diffs)
}

/// `None` unless each side is text, or no file at all.
fn diff_of(change: &Change, checkpoints: &Checkpoints) -> Option<FileDiff> {
    let [old, new] = checkpoints.contents(change);
    let text = |bytes: Option<Vec<u8>>, is_absent: bool| match bytes {
        Some(bytes) if bytes.contains(&0) => None,
        Some(bytes) => String::from_utf8(bytes).ok().map(Some),
        None => is_absent.then_some(None),
    };
    let old = text(old, change.is_creation())?;
    let new = text(new, change.is_removal())?;
    (old != new).then(|| FileDiff::new(&change.path, old.as_deref(), new.as_deref()))
}
