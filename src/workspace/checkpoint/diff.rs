//! Shows changes as a unified diff.

use std::path::Path;
use std::time::{Duration, Instant};

use similar::{ChangeTag, TextDiff};

use super::change::{self, Change, State};
use super::store::Store;
use crate::base::bash_paths;
use crate::workspace::os;

const MAX_BYTES: usize = 256 * 1024;
/// One generated file must not crowd out the rest.
const MAX_BYTES_PER_FILE: usize = 64 * 1024;
const MAX_TIME: Duration = Duration::from_secs(2);
/// After this a file's diff is still right, but no longer the shortest.
const MAX_TIME_PER_FILE: Duration = Duration::from_millis(250);
const MAX_TIME_PER_COUNT: Duration = Duration::from_millis(20);

pub fn render(store: &Store, changes: &[Change], relative_to: &Path) -> String {
    let started = Instant::now();
    let resolved = os::canonicalize(relative_to).unwrap_or_else(|_| relative_to.into());
    let changes = net(changes);
    let mut text = String::new();
    for (shown, change) in changes.iter().enumerate() {
        if text.len() > MAX_BYTES || started.elapsed() > MAX_TIME {
            return text + &format!("[{} more changes not shown]\n", changes.len() - shown);
        }
        // A folder that holds other changes goes without saying.
        let next = changes.get(shown + 1);
        let holds_next = next.is_some_and(|next| next.path.parent() == Some(&change.path));
        if !(holds_next && is_folder_coming_or_going(change)) {
            let path = change.path.strip_prefix(&resolved);
            text += &describe(store, change, path.unwrap_or(&change.path));
        }
    }
    text
}

/// Joins each path's changes, except across a change that somebody else made in between.
pub fn net(changes: &[Change]) -> Vec<Change> {
    let mut net = Vec::<Change>::new();
    for change in change::by_path(changes).into_values().flatten() {
        match net.last_mut() {
            Some(last) if last.path == change.path && last.after == change.before => {
                last.after = change.after.clone();
            }
            _ => net.push(change.clone()),
        }
    }
    net.retain(|change| change.before != change.after || change.after == State::Uncaptured);
    net
}

/// The lines that `change` adds and removes, if both of its sides are text that the store has.
pub fn count_lines(store: &Store, change: &Change) -> Option<[usize; 2]> {
    if !change.is_captured() {
        return None;
    }
    let text = |state| content(store, state).filter(|bytes| !bytes.contains(&0));
    let old = decode(&text(&change.before)?);
    let new = decode(&text(&change.after)?);
    let diff = TextDiff::configure().timeout(MAX_TIME_PER_COUNT).diff_lines(&old, &new);
    let count = |tag| diff.iter_all_changes().filter(|line| line.tag() == tag).count();
    Some([count(ChangeTag::Insert), count(ChangeTag::Delete)])
}

/// Anything but a file counts as an empty file. `None` means that the content has expired.
fn content(store: &Store, state: &State) -> Option<Vec<u8>> {
    state.hash().map_or(Some(Vec::new()), |hash| store.get(hash))
}

fn is_folder_coming_or_going(change: &Change) -> bool {
    matches!(
        (&change.before, &change.after),
        (State::Absent, State::Folder { .. }) | (State::Folder { .. }, State::Absent)
    )
}

fn describe(store: &Store, change: &Change, path: &Path) -> String {
    let Change { before, after, .. } = change;
    let note = |what: &str| format!("{}: {what}\n", name("", path));
    let summary = format!("{} -> {}", label(before), label(after));
    let mut text = match (before, after) {
        (State::Uncaptured, _) | (_, State::Uncaptured) => {
            return note("changed, but not covered by checkpoints");
        }
        (State::File { mode: old, .. }, State::File { mode: new, .. }) if old == new => {
            String::new()
        }
        (State::Absent, State::File { .. }) | (State::File { .. }, State::Absent) => String::new(),
        _ => note(&summary),
    };
    if before.hash() == after.hash() {
        return text;
    }

    let verb = match (before.hash(), after.hash()) {
        (None, _) => "created",
        (_, None) => "deleted",
        _ => "changed",
    };
    text += &match content(store, before).zip(content(store, after)) {
        None => note(&format!("{verb}, but the content has expired")),
        Some((old, new)) if old.contains(&0) || new.contains(&0) => {
            note(&format!("binary file {verb}"))
        }
        Some((old, new)) if old == new => note(&format!("empty file {verb}")),
        Some((old, new)) => {
            let side = |state: &State, prefix| match state.hash() {
                Some(_) => name(prefix, path),
                None => "/dev/null".into(),
            };
            let header = format!("--- {}\n+++ {}\n", side(before, "a"), side(after, "b"));
            header + &hunks(&old, &new)
        }
    };
    text
}

fn hunks(old: &[u8], new: &[u8]) -> String {
    let (old, new) = (decode(old), decode(new));
    let diff = TextDiff::configure().timeout(MAX_TIME_PER_FILE).diff_lines(&old, &new);
    let mut text = diff.unified_diff().to_string();
    if text.len() > MAX_BYTES_PER_FILE {
        text.truncate(text.floor_char_boundary(MAX_BYTES_PER_FILE));
        text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
        text += "[the rest of this file's diff is not shown]\n";
    }
    text
}

/// Escapes the bytes that are not UTF-8, so that a change among them still shows.
fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

fn label(state: &State) -> String {
    match state {
        State::Absent | State::Uncaptured => "nothing".into(),
        State::File { mode, .. } => format!("file (mode {mode:o})"),
        State::Folder { mode } => format!("folder (mode {mode:o})"),
        State::Symlink(target) => format!("symlink to {}", name("", target)),
    }
}

/// Quotes a name that could pass for more lines of the diff.
fn name(prefix: &str, path: &Path) -> String {
    let path = Path::new(prefix).join(path);
    match path.to_str() {
        Some("") => ".".into(),
        Some(plain) if !plain.contains(char::is_control) => bash_paths::with_slashes(&path),
        _ => format!("{path:?}"),
    }
}
