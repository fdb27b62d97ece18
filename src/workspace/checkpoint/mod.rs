//! Records what the agent does to files, so that exactly that can be shown and taken back.
//!
//! Commands are bracketed by two scans, whose difference is [`Recorded`]. The caller keeps that; the
//! store keeps only the content that it names. Every call blocks.

mod activity;
mod apply;
mod cache;
mod change;
mod compare;
mod coverage;
mod diff;
mod head;
mod holders;
mod parallel;
mod plan;
mod platform;
mod recorded;
mod rules;
mod scan;
mod snapshot;
mod store;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod tree;
mod uncovered;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::activity::{Activity, Reach};
use self::apply::Applier;
pub use self::apply::{OutOfSpace, Reverted};
use self::cache::{Cache, Need};
pub use self::change::Change;
use self::change::State;
pub use self::coverage::Coverage;
pub use self::diff::net;
pub use self::head::{Head, HeadSpan};
pub use self::holders::{CallWork, Work};
use self::plan::Planner;
pub use self::plan::{Plan, Reason};
pub use self::recorded::{Fate, Recorded};
use self::rules::RuleBook;
use self::scan::{Bounds, Scan, ScanFailure};
pub use self::snapshot::Snapshot;
use self::store::{Lease, Store};
use self::tree::Tree;
use crate::config::file::CheckpointsTable;
use crate::workspace::git_index;

const MAX_ENTRIES: u64 = 200_000;
const USUAL_FILE_MODE: u32 = 0o644;
const USUAL_FOLDER_MODE: u32 = 0o755;
const MEGABYTE: u64 = 1 << 20;

pub struct Checkpoints {
    store: Store,
    bounds: Bounds,
    excluded: Vec<PathBuf>,
    rules: RuleBook,
    /// Each set of roots has its own cache.
    caches: Mutex<HashMap<Vec<PathBuf>, Cache>>,
    /// The sets of roots that were refused, and are not scanned again until `forget_refusals`.
    too_big: Mutex<HashSet<Vec<PathBuf>>>,
}

impl Checkpoints {
    /// Keeps content in `folder`, and never scans that or the `excluded` folders.
    pub fn new(folder: PathBuf, limits: &CheckpointsTable, mut excluded: Vec<PathBuf>) -> Self {
        excluded.push(folder.clone());
        let bounds = Bounds {
            entries: MAX_ENTRIES,
            bytes: limits.max_store_mb.saturating_mul(MEGABYTE),
            file_bytes: limits.max_file_mb.saturating_mul(MEGABYTE),
        };
        Self {
            store: Store::new(folder, bounds.bytes, limits.max_age_days),
            bounds,
            excluded,
            rules: RuleBook::default(),
            caches: Mutex::default(),
            too_big: Mutex::default(),
        }
    }

    /// Tells other sessions that a call is about to write, so that they do not take its work for theirs.
    pub fn announce(&self, reach: Reach) -> Activity {
        let reach = match reach {
            Reach::Within(folders) => Reach::Within(resolve(&folders)),
            only => only,
        };
        Activity::begin(self.store.folder().join("active"), &reach)
    }

    /// Captures `roots` before a call. The `named` paths are watched too, wherever they are.
    pub fn snapshot(
        &self,
        roots: &[PathBuf],
        named: &[PathBuf],
        cancel: &CancellationToken,
    ) -> Result<Snapshot, String> {
        let roots = resolve(roots);
        // The top of a file system holds pseudo-files, which must not be read however few they are.
        if self.too_big.lock().contains(&roots) || roots.iter().any(|root| root.parent().is_none())
        {
            return Err(self.explain(ScanFailure::TooBig));
        }
        let lease = self.store.lease().map_err(|error| self.explain(error))?;
        let tree = self.scan(&roots, cancel).run();
        match tree.and_then(|tree| self.fill(tree, &roots, &lease, Need::Content, cancel)) {
            Ok(tree) => Ok(Snapshot::new(roots, tree, lease, named, &resolve(&self.excluded))),
            Err(failure) => {
                if matches!(failure, ScanFailure::TooBig) {
                    self.too_big.lock().insert(roots);
                }
                Err(self.explain(failure))
            }
        }
    }

    /// Folders that were too big get another try, since the user may have done something about it.
    pub fn forget_refusals(&self) {
        self.too_big.lock().clear();
    }

    /// What the call of `activity` has done since `before`. During its `waits`, the user was at work.
    pub fn work_since(
        &self,
        before: Snapshot,
        activity: Activity,
        waits: &[Range<SystemTime>],
    ) -> Result<Recorded, String> {
        // What a cancelled command did must be recorded too.
        let never = CancellationToken::new();
        let mut scan = self.scan(&before.roots, &never);
        scan.earlier = Some(&before.tree);
        let after = match scan.run() {
            // A flood of new files must not cost the record of what happened to the old ones.
            Err(ScanFailure::TooBig) => scan.without_new_paths().run(),
            other => other,
        };
        let after = after
            .and_then(|tree| self.fill(tree, &before.roots, &before.lease, Need::Hashes, &never))
            .map_err(|failure| self.explain(failure))?;
        let recorded = before.compare_with(&after, activity, waits);
        // The content from before goes last, and so is the last to be pruned.
        let afters = recorded.changes.iter().map(|change| &change.after);
        let befores = recorded.changes.iter().map(|change| &change.before);
        for hash in afters.chain(befores).filter_map(State::hash) {
            self.store.touch(hash);
        }
        Ok(recorded)
    }

    /// Stores the text before and after an edit that is about to be made. `None` stands for no file,
    /// and `path` has its symlinks resolved. The changes include the folders that it will need.
    pub fn plan_edit(
        &self,
        path: &Path,
        before: Option<&[u8]>,
        after: Option<&[u8]>,
    ) -> Result<Vec<Change>, String> {
        if before == after {
            return Ok(Vec::new());
        }
        let _lease = self.store.lease().map_err(|error| self.explain(error))?;
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
        let made = |folder: &Path| {
            Change::new(folder.into(), State::Absent, State::Folder { mode: USUAL_FOLDER_MODE })
        };
        let mut changes: Vec<_> = missing.map(made).collect();
        changes.reverse();
        changes.push(Change::new(path.into(), self.keep(path, before)?, self.keep(path, after)?));
        Ok(changes)
    }

    /// What became of the `planned` changes. `written` has what each file that was changed now holds,
    /// which an editor may have formatted.
    pub fn settle_edit(
        &self,
        planned: Vec<Change>,
        written: &HashMap<PathBuf, Option<Vec<u8>>>,
    ) -> Result<Recorded, String> {
        let _lease = self.store.lease().map_err(|error| self.explain(error))?;
        let mut changes = Vec::new();
        for change in planned {
            match written.get(&change.path) {
                Some(bytes) => {
                    let after = self.keep(&change.path, bytes.as_deref())?;
                    changes.push(Change { after, ..change });
                }
                None if change.after.is_folder() => changes.extend(self.if_made(change)),
                None => {}
            }
        }
        changes.dedup();
        let repositories: BTreeSet<_> =
            written.keys().filter_map(|path| git_index::repository_of(path)).collect();
        let heads = repositories.into_iter().filter_map(HeadSpan::begin).collect();
        let kept = changes.iter().filter(|change| change.after.hash().is_some());
        let gaps = kept.filter_map(|change| uncovered::as_written(&change.path)).collect();
        Ok(Recorded { changes, gaps, heads, no_checkpoint: None })
    }

    /// A planned change whose fate was never recorded, if the disk shows that it was made.
    pub fn if_made(&self, change: Change) -> Option<Change> {
        let (now, _) = apply::look(&change.path, self.bounds.file_bytes).ok()?;
        let is_made = now.is_like(&change.after);
        is_made.then_some(Change { after: now, ..change })
    }

    /// Works out how to take `work` back, and stores all that this would remove or overwrite.
    pub fn plan(&self, work: &Work, unsaved: &HashSet<PathBuf>) -> Result<Plan, String> {
        // Without a lease the content can still be read, and each failure is reported by its path.
        let _lease = self.store.lease();
        let changes: Vec<_> = work.changes().cloned().collect();
        let plan_around = |holders| {
            let planner = Planner {
                store: &self.store,
                max_file_bytes: self.bounds.file_bytes,
                unsaved,
                holders,
                conflicts: BTreeMap::new(),
            };
            planner.run(&changes).map_err(|error| self.explain(error))
        };
        // A file that cannot be put back is one more loss, so the plan is made again around it.
        match plan_around(work.holders(None))? {
            Plan { unrestored: Some(loss), .. } => plan_around(work.holders(Some(&loss))),
            plan => Ok(plan),
        }
    }

    /// Carries out `plan`, or the rest of it. `progress` is told how many steps are done.
    pub fn apply(
        &self,
        plan: &Plan,
        mut progress: impl FnMut(usize),
    ) -> Result<Reverted, OutOfSpace> {
        let _lease = self.store.lease();
        let paths = || plan.steps.iter().map(|step| &*step.path);
        let activity = self.announce(Reach::Only(paths().map(Path::to_owned).collect()));
        let mut applier = Applier {
            store: &self.store,
            max_file_bytes: self.bounds.file_bytes,
            progress: &mut progress,
        };
        let applied = applier.run(plan);
        activity.end(paths());
        applied
    }

    /// A file's content before and after `change`. Each is `None` if there was none, or it has expired.
    pub fn contents(&self, change: &Change) -> [Option<Vec<u8>>; 2] {
        [&change.before, &change.after].map(|state| self.store.get(state.hash()?))
    }

    /// The lines that `change` adds and removes, if it is one of text.
    pub fn count_lines(&self, change: &Change) -> Option<[usize; 2]> {
        diff::count_lines(&self.store, change)
    }

    /// A unified diff of `changes`, which leaves out whatever else happened to those files.
    pub fn diff(&self, changes: &[Change], relative_to: &Path) -> String {
        diff::render(&self.store, changes, relative_to)
    }

    /// Enforces the store's age and size, unless it is in use. It is quick when there is nothing to do.
    pub fn prune(&self) -> io::Result<()> {
        self.store.prune(SystemTime::now())
    }

    fn keep(&self, path: &Path, bytes: Option<&[u8]>) -> Result<State, String> {
        let Some(bytes) = bytes else {
            return Ok(State::Absent);
        };
        if bytes.len() as u64 > self.bounds.file_bytes {
            return Ok(State::Uncaptured);
        }
        // An editor may hold a new file that it has not saved yet.
        let mode = fs::metadata(path).map_or(USUAL_FILE_MODE, |file| platform::mode(&file));
        let hash = self.store.keep(bytes).map_err(|error| self.explain(error))?;
        Ok(State::File { hash, mode })
    }

    fn scan<'a>(&'a self, roots: &'a [PathBuf], cancel: &'a CancellationToken) -> Scan<'a> {
        Scan {
            roots,
            excluded: resolve(&self.excluded),
            rules: &self.rules,
            bounds: self.bounds,
            earlier: None,
            takes_new_paths: true,
            cancel,
        }
    }

    fn fill(
        &self,
        mut tree: Tree,
        roots: &[PathBuf],
        lease: &Lease,
        need: Need,
        cancel: &CancellationToken,
    ) -> Result<Tree, ScanFailure> {
        let mut caches = self.caches.lock();
        let cache = caches.entry(roots.to_vec()).or_insert_with(|| Cache::load(&self.store, roots));
        cache.revalidate(&self.store, lease);
        cache.fill(&mut tree, &self.store, self.bounds.file_bytes, need, cancel)?;
        Ok(tree)
    }

    fn explain(&self, failure: impl Into<ScanFailure>) -> String {
        match failure.into() {
            ScanFailure::Cancelled => "the checkpoint was cancelled".into(),
            ScanFailure::TooBig => format!(
                "the folder is too big for checkpoints (over {} files or {} MB): open a smaller \
                 one, list its bulk in an .ignore file, or raise checkpoints.max_store_mb",
                self.bounds.entries,
                self.bounds.bytes / MEGABYTE,
            ),
            ScanFailure::Store(error) => format!(
                "cannot write checkpoints to {}: {error}; check its permissions and free space",
                self.store.folder().display(),
            ),
        }
    }
}

/// Those of `paths` that exist, with symlinks resolved, in order and once each.
fn resolve(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths: Vec<_> = paths.iter().flat_map(super::os::canonicalize).collect();
    paths.sort();
    paths.dedup();
    paths
}
