//! All that is noted before a call, and what a comparison with the time after it shows.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::activity::Activity;
use super::change::{Change, State};
use super::head::HeadSpan;
use super::recorded::{Extent, Fate, Gap, Recorded};
use super::store::Lease;
use super::tree::{self, Tree};
use super::uncovered::Uncovered;
use super::{compare, platform};
use crate::workspace::git_index;

/// Nothing is pruned while a snapshot is alive.
pub struct Snapshot {
    pub(super) roots: Vec<PathBuf>,
    pub(super) tree: Tree,
    pub(super) lease: Lease,
    uncovered: Uncovered,
    heads: Vec<HeadSpan>,
}

impl Snapshot {
    pub(super) fn new(
        roots: Vec<PathBuf>,
        tree: Tree,
        lease: Lease,
        named: &[PathBuf],
        excluded: &[PathBuf],
    ) -> Self {
        let nested = tree
            .folders
            .iter()
            .filter(|(_, entries)| tree::find(entries, OsStr::new(".git")).is_some());
        let around = roots.iter().filter_map(|root| git_index::repository_of(root));
        let repositories: BTreeSet<_> = nested.map(|(folder, _)| &**folder).chain(around).collect();
        let heads = repositories.into_iter().filter_map(HeadSpan::begin).collect();
        let uncovered = Uncovered::list(&tree, named, excluded);
        Self { roots, tree, lease, uncovered, heads }
    }

    pub(super) fn compare_with(
        &self,
        after: &Tree,
        activity: Activity,
        waits: &[Range<SystemTime>],
    ) -> Recorded {
        let mut changes = compare::changes(&self.tree, after);
        let mut gaps = self.uncovered.gaps(&self.tree, after);
        let concurrent = activity.end(changes.iter().map(|change| &*change.path));
        let is_own = |path: &Path| {
            let changed_at = after.entry(path).map(|entry| entry.identity.changed);
            concurrent.is_author(path, changed_at) && !changed_during(waits, path, changed_at)
        };
        // A loss counts whoever caused it, since what it must protect is the same.
        for gap in gaps.iter_mut().filter(|gap| matches!(gap.fate, Fate::Created | Fate::Changed)) {
            if !is_own(&gap.path) {
                gap.fate = Fate::Shared;
            } else if gap.fate == Fate::Created && !concurrent.is_alone() {
                gap.extent = Extent::default();
            }
        }
        for change in changes.iter().filter(|change| self.has_buried_file(change)) {
            gaps.push(Gap::new(change.path.clone(), Fate::Removed));
        }
        for change in changes.extract_if(.., |change| !is_own(&change.path)) {
            let may_have_taken =
                change.takes_file_away() && concurrent.is_within_reach(&change.path);
            let fate = if may_have_taken { Fate::SharedRemoval } else { Fate::Shared };
            gaps.push(Gap::new(change.path, fate));
        }

        let mut heads: Vec<_> = self.heads.iter().cloned().filter_map(HeadSpan::end).collect();
        heads.retain(|head| {
            head.before != head.after
                || changes.iter().any(|change| change.path.starts_with(&head.repository))
        });
        Recorded { changes, gaps, heads, no_checkpoint: None }
    }

    /// Whether something without a copy was moved onto a file, which therefore cannot be put back.
    fn has_buried_file(&self, change: &Change) -> bool {
        change.before == State::Uncaptured
            && self.tree.entry(&change.path).is_some_and(|old| old.state().hash().is_some())
    }
}

/// Whether `path` changed while the call waited on the user. `changed_at` is `None` for a removal,
/// which leaves its time only on the nearest folder.
fn changed_during(waits: &[Range<SystemTime>], path: &Path, changed_at: Option<i64>) -> bool {
    if waits.is_empty() {
        return false;
    }
    let folder_changed_at = || {
        let folder = path.ancestors().skip(1).find_map(|folder| fs::metadata(folder).ok())?;
        Some(platform::identity(&folder).changed)
    };
    let Some(time) = changed_at.or_else(folder_changed_at) else {
        return false;
    };
    waits.iter().any(|wait| {
        (platform::nanoseconds(wait.start)..platform::nanoseconds(wait.end)).contains(&time)
    })
}
