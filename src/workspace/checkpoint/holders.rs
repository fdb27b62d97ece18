//! Finds the files that may hold the only copy of something that an undo cannot bring back.
//!
//! After `gzip data.csv` or `cat notes >> README; rm notes`, nothing shows where the bytes went. So
//! once such a thing is lost, whatever a command wrote is suspect.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::change::{Change, State};
use super::coverage::{self, VERSION_CONTROL};
use super::recorded::{Fate, Gap, Recorded};

const ARCHIVE_ENDINGS: &str = "tar tgz gz zip xz zst bz2 7z bak backup orig old dump";

/// The work that is to be taken back.
#[derive(Default)]
pub struct Work {
    /// The oldest call is first.
    pub calls: Vec<CallWork>,
    /// Later calls that have been undone already. What they lost is still lost, so it still counts.
    pub undone_calls: Vec<Recorded>,
    /// The files that the model has read, and so may have copied from with an edit.
    pub read: HashSet<PathBuf>,
}

pub struct CallWork {
    pub recorded: Recorded,
    /// The call is an edit, whose text the model wrote itself, and not a command.
    pub is_edit: bool,
}

impl Work {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.calls.iter().flat_map(|call| &call.recorded.changes)
    }

    /// Each path to leave alone, with the lost path that it may hold. `unrestored` is a further loss.
    pub(super) fn holders(&self, unrestored: Option<&Gap>) -> HashMap<&Path, PathBuf> {
        let mut gaps = self.relevant_gaps();
        gaps.extend(unrestored.cloned());
        let losses = || gaps.iter().filter(|gap| gap.is_loss()).map(|gap| &gap.path);
        let read_loss = losses().find(|lost| self.read.iter().any(|read| read.starts_with(lost)));
        let mut holders = HashMap::new();
        for call in &self.calls {
            let changes = &call.recorded.changes;
            // An edit that moves a holder makes another.
            let inherited = changes.iter().find_map(|change| holders.get(&*change.path).cloned());
            let lost = if call.is_edit {
                inherited.or(read_loss.cloned())
            } else {
                losses().next().cloned()
            };
            // Only a command can move or copy what the model has not read.
            let reachable = if call.is_edit { &[] } else { gaps.as_slice() };
            for change in changes {
                if let Some(source) = source_of(change, lost.as_ref(), reachable) {
                    holders.insert(&*change.path, source.clone());
                }
            }
        }
        holders
    }

    /// What became of things that have no copy, but for those that the agent had made itself.
    fn relevant_gaps(&self) -> Vec<Gap> {
        let mut gaps = Vec::new();
        let mut made = Vec::new();
        for gap in self.calls.iter().flat_map(|call| gaps_of(&call.recorded)) {
            match gap.fate {
                Fate::Created => made.push(gap),
                Fate::Written if self.has_written_all_of(&gap.path) => made.push(gap),
                _ if made.iter().any(|made| is_scratch(&gap, made)) => {}
                _ => gaps.push(gap),
            }
        }
        gaps.extend(self.undone_calls.iter().flat_map(gaps_of));
        gaps.retain(|gap| !matches!(gap.fate, Fate::Created | Fate::Written | Fate::Shared));
        gaps
    }

    /// Whether the calls made `path`, and nobody else changed it between them.
    fn has_written_all_of(&self, path: &Path) -> bool {
        let mut state = &State::Absent;
        for change in self.changes().filter(|change| change.path == path) {
            if change.before != *state {
                return false;
            }
            state = &change.after;
        }
        true
    }
}

/// The path whose content `change` may hold: one that was moved there, else the one that was
/// `lost`, else one that it looks like a copy of.
fn source_of<'a>(
    change: &Change,
    lost: Option<&'a PathBuf>,
    gaps: &'a [Gap],
) -> Option<&'a PathBuf> {
    if let Some(moved) = gaps.iter().find(|gap| has_arrived_with(&change.path, gap)) {
        return Some(&moved.path);
    }
    if !brings_new_content(change) {
        return None;
    }
    lost.or_else(|| gaps.iter().find(|gap| resembles_copy(change, gap)).map(|gap| &gap.path))
}

fn brings_new_content(change: &Change) -> bool {
    match change.after.hash() {
        Some(hash) => *hash != blake3::hash(b"") && change.before.hash() != Some(hash),
        None => change.after == State::Uncaptured,
    }
}

/// Format version 1 had no gaps, but shows the removal of a huge file among its changes.
fn gaps_of(recorded: &Recorded) -> Vec<Gap> {
    let is_unexplained_loss = |change: &&Change| {
        change.before == State::Uncaptured
            && change.after.is_absent()
            && !recorded.gaps.iter().any(|gap| change.path.starts_with(&gap.path))
    };
    let losses = recorded.changes.iter().filter(is_unexplained_loss);
    let losses = losses.map(|change| Gap::new(change.path.clone(), Fate::Removed));
    recorded.gaps.iter().cloned().chain(losses).collect()
}

/// Whether what was `lost` is just what the agent had `made` before.
fn is_scratch(lost: &Gap, made: &Gap) -> bool {
    lost.is_loss()
        && lost.path.starts_with(&made.path)
        && (1..=made.extent.changed).contains(&lost.extent.changed)
        && (lost.path != made.path || lost.extent == made.extent)
}

/// Whether a file looks like a backup of something that was then changed in place, or cleared.
fn resembles_copy(change: &Change, gap: &Gap) -> bool {
    if !matches!(gap.fate, Fate::Changed | Fate::Cleared) {
        return false;
    }
    let name = change.path.file_name().unwrap_or_default().to_string_lossy();
    let stem = gap.path.file_stem().unwrap_or_default().to_string_lossy();
    let ending = change.path.extension().unwrap_or_default();
    let is_named_after_it =
        gap.fate == Fate::Changed && change.is_creation() && name.contains(&*stem);
    let is_archive = ARCHIVE_ENDINGS.split(' ').any(|archive| ending == archive);
    let has_its_size =
        || fs::metadata(&change.path).is_ok_and(|file| file.len() == gap.extent.bytes);
    is_named_after_it || is_archive || gap.extent.bytes > 1 && has_its_size()
}

/// Whether `path` is part of what `gap` says was moved. A `.git` must not be parted from its files.
fn has_arrived_with(path: &Path, gap: &Gap) -> bool {
    let Fate::Moved(place) = &gap.fate else {
        return false;
    };
    let is_repository =
        place.file_name().is_some_and(|name| coverage::is_one_of(name, &VERSION_CONTROL));
    match place.parent() {
        Some(working_tree) if is_repository => path.starts_with(working_tree),
        _ => path.starts_with(place),
    }
}
