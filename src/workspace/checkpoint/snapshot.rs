//! All that is noted before a call, and what a comparison with the time after it shows.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::activity::Activity;
use super::change::{Change, State};
use super::head::{self, HeadSpan};
use super::recorded::{Extent, Fate, Gap, Recorded};
use super::store::Lease;
use super::tree::{self, Tree};
use super::uncovered::Uncovered;
use super::{compare, platform};

/// Nothing is pruned while one is alive.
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
        let around = roots.iter().filter_map(|root| head::repository_of(root));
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
        let company = activity.end(changes.iter().map(|change| &*change.path));
        let is_own = |path: &Path| {
            let changed_at = after.entry(path).map(|entry| entry.identity.changed);
            company.is_author(path, changed_at)
                && !changed_at
                    .or_else(|| folder_changed_at(path, waits))
                    .is_some_and(|time| is_during(waits, time))
        };
        // A loss counts whoever caused it, since what it must protect is the same.
        for gap in gaps.iter_mut().filter(|gap| matches!(gap.fate, Fate::Created | Fate::Changed)) {
            if !is_own(&gap.path) {
                gap.fate = Fate::Shared;
            } else if gap.fate == Fate::Created && !company.is_alone() {
                gap.extent = Extent::default();
            }
        }
        gaps.extend(
            changes
                .iter()
                .filter(|change| self.has_buried_file(change))
                .map(|change| Gap::new(change.path.clone(), Fate::Removed)),
        );
        for change in changes.extract_if(.., |change| !is_own(&change.path)) {
            let may_have_taken = change.takes_file_away() && company.is_within_reach(&change.path);
            gaps.push(Gap::new(
                change.path,
                if may_have_taken { Fate::SharedRemoval } else { Fate::Shared },
            ));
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

/// A removal leaves its time only on the folder.
fn folder_changed_at(path: &Path, waits: &[Range<SystemTime>]) -> Option<i64> {
    let mut folders = path.ancestors().skip(1).filter(|_| !waits.is_empty());
    folders
        .find_map(|folder| fs::metadata(folder).ok())
        .map(|folder| platform::identity(&folder).changed)
}

fn is_during(waits: &[Range<SystemTime>], time: i64) -> bool {
    waits.iter().any(|wait| {
        (platform::nanoseconds(wait.start)..platform::nanoseconds(wait.end)).contains(&time)
    })
}
