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
    /// Oldest first.
    pub calls: Vec<CallWork>,
    /// What later calls did that were undone before. Their losses are no less lost for that.
    pub undone_calls: Vec<Recorded>,
    /// The files that the model has read, and so may have copied from with an edit.
    pub read: HashSet<PathBuf>,
}

pub struct CallWork {
    pub recorded: Recorded,
    /// The model wrote this text itself.
    pub is_edit: bool,
}

impl Work {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.calls.iter().flat_map(|call| &call.recorded.changes)
    }

    /// Each path to leave alone, with the lost path that it may hold. `unrestored` is a further loss.
    pub(super) fn holders(&self, unrestored: Option<&Gap>) -> HashMap<&Path, PathBuf> {
        let mut gaps = self.telling_gaps();
        gaps.extend(unrestored.cloned());
        let losses = || gaps.iter().filter(|gap| gap.is_loss()).map(|gap| &gap.path);
        let read_loss = losses().find(|lost| self.read.iter().any(|read| read.starts_with(lost)));
        let empty = blake3::hash(b"");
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
            for change in changes {
                let is_new_content = change.after == State::Uncaptured
                    || change
                        .after
                        .hash()
                        .is_some_and(|hash| *hash != empty && change.before.hash() != Some(hash));
                let copied =
                    || gaps.iter().find(|gap| !call.is_edit && resembles_copy(change, gap));
                let source = match gaps
                    .iter()
                    .find(|gap| !call.is_edit && has_arrived_with(&change.path, gap))
                {
                    Some(moved) => Some(moved.path.clone()),
                    None if is_new_content => {
                        lost.clone().or_else(|| copied().map(|gap| gap.path.clone()))
                    }
                    None => None,
                };
                holders.extend(source.map(|source| (&*change.path, source)));
            }
        }
        holders
    }

    /// What became of things that have no copy, but for those that the agent had made itself.
    fn telling_gaps(&self) -> Vec<Gap> {
        let (mut gaps, mut made) = (Vec::new(), Vec::new());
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

    fn has_written_all_of(&self, path: &Path) -> bool {
        let mut history = self.changes().filter(|change| change.path == path);
        history
            .try_fold(&State::Absent, |state, change| {
                (change.before == *state).then_some(&change.after)
            })
            .is_some()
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
    gap.fate == Fate::Changed && change.is_creation() && name.contains(&*stem)
        || ARCHIVE_ENDINGS.split(' ').any(|archive| ending == archive)
        || gap.extent.bytes > 1
            && fs::metadata(&change.path).is_ok_and(|file| file.len() == gap.extent.bytes)
}

/// Whether `path` is part of what `gap` says was moved. A `.git` must not be parted from its files.
fn has_arrived_with(path: &Path, gap: &Gap) -> bool {
    let Fate::Moved(place) = &gap.fate else {
        return false;
    };
    let is_repository =
        place.file_name().is_some_and(|name| coverage::is_one_of(name, &VERSION_CONTROL));
    path.starts_with(place.parent().filter(|_| is_repository).unwrap_or(place))
}
