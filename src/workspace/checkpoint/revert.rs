//! Decides what each path must become to take changes back, and which paths to leave alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use blake3::Hash;

use super::apply::{EXPIRED, NO_FOLDER, NOT_EMPTY, apply, has_real_parents, is_real_folder};
use super::change::{self, Change, Histories, State};
use super::platform;
use super::store::Store;

const UNSAVED: &str = "it has unsaved changes in the editor";
const IN_GIT: &str = "checkpoints never touch .git";
const CHANGED_SINCE: &str = "it has changed since the agent left it";
const CHANGED_BETWEEN: &str =
    "it was changed between the agent's steps, so only the steps after that were taken back";
const NO_COPY: &str = "it was too large, unreadable or moved from outside the checkpoint";
const ONLY_COPY: &str = "it was moved here from a path that could not be restored";

#[derive(Debug, Default)]
pub struct Reverted {
    /// What the revert itself did. Reverting these is redo.
    pub applied: Vec<Change>,
    /// The paths that are not as they were before the changes, and why.
    pub conflicts: Vec<(PathBuf, String)>,
}

pub fn revert(
    store: &Store,
    max_file_bytes: u64,
    changes: &[Change],
    skip: &HashSet<PathBuf>,
) -> Reverted {
    let mut revert = Revert { store, max_file_bytes, conflicts: BTreeMap::new() };
    let steps = revert.plan(changes, skip);
    let applied = apply(store, &steps, |path, error| revert.report(path, error));
    let conflicts = revert.conflicts.into_iter().collect();
    Reverted { applied, conflicts }
}

struct Revert<'a> {
    store: &'a Store,
    max_file_bytes: u64,
    conflicts: BTreeMap<PathBuf, String>,
}

impl Revert<'_> {
    /// The changes to make, in the order of paths.
    fn plan(&mut self, changes: &[Change], skip: &HashSet<PathBuf>) -> Vec<Change> {
        let histories = change::by_path(changes);
        let mut spellings = HashMap::<_, usize>::new();
        for path in histories.keys() {
            *spellings.entry(fold_case(path)).or_default() += 1;
        }
        let mut steps = Vec::new();
        let mut needed_folders = HashSet::new();
        for (&path, history) in histories.iter().rev() {
            // After `mv a A`, a file system that ignores case finds the file under both names.
            let is_alias = spellings.get(&fold_case(path)) > Some(&1) && !is_spelt_exactly(path);
            let current = if skip.contains(path) {
                Err(io::Error::other(UNSAVED))
            } else if path.iter().any(|part| part == ".git") {
                Err(io::Error::other(IN_GIT))
            } else if is_alias {
                Ok(State::Absent)
            } else {
                observe(self.store, path, self.max_file_bytes)
            };
            let is_needed = needed_folders.contains(path);
            match current.map(|current| self.step(path, current, history, is_needed)) {
                Ok(Some(step)) => {
                    if !step.after.is_absent() {
                        needed_folders.extend(path.ancestors().skip(1));
                    }
                    steps.push(step);
                }
                Ok(None) => {}
                Err(error) => self.report(path, error),
            }
        }
        steps.reverse();
        // Only now, since observing a renamed file brings its expired content back into the store.
        self.retain(&mut steps, EXPIRED, |store, step| {
            (step.after.hash()).is_none_or(|hash| store.get(hash).is_some())
        });
        let stranded = self.stranded(&histories, &steps);
        self.retain(&mut steps, ONLY_COPY, |_, step| {
            !step.before.hash().is_some_and(|h| stranded.contains(h))
        });
        steps
    }

    /// Follows `history` back from `current` for as long as nobody else had a hand in it. A path
    /// `is_needed` if something is to be restored inside it.
    fn step(
        &mut self,
        path: &Path,
        current: State,
        history: &[&Change],
        is_needed: bool,
    ) -> Option<Change> {
        let original = &history.first()?.before;
        let mut step = Change::new(path.into(), current.clone(), current);
        let mut remaining = history;
        while let Some((change, earlier)) = remaining.split_last()
            && change.is_captured()
            && change.after == step.after
        {
            step.after = change.before.clone();
            step.linked |= change.linked;
            remaining = earlier;
        }
        let moved = step.before != step.after;
        if let Some(obstacle) = remaining.last() {
            if !moved && !has_real_parents(path) && fs::symlink_metadata(path).is_ok() {
                self.report(path, NO_FOLDER);
            } else if step.after == *original && *original != State::Uncaptured {
                // Somebody has already put it back.
            } else if !obstacle.is_captured() {
                self.report(path, NO_COPY);
            } else {
                self.report(path, if moved { CHANGED_BETWEEN } else { CHANGED_SINCE });
            }
        } else if is_needed
            && !original.is_folder()
            && let Some(made) = history.iter().find(|change| change.after.is_folder())
        {
            // The agent made the folder, but the user put something in it.
            step.after = made.after.clone();
            self.report(path, NOT_EMPTY);
        }
        (step.before != step.after).then_some(step)
    }

    /// The content that the changes took away from a path, and that will not return there.
    fn stranded<'c>(&self, histories: &Histories<'c>, steps: &[Change]) -> HashSet<&'c Hash> {
        let homeless = |path: &Path| {
            let planned = |folder: &Path| {
                let index = steps.binary_search_by(|step| (*step.path).cmp(folder));
                (index.ok().and_then(|i| steps.get(i))).map(|step| step.after.is_folder())
            };
            let mut parents = path.ancestors().skip(1);
            !parents.all(|folder| planned(folder).unwrap_or_else(|| is_real_folder(folder)))
        };
        let mut stranded = HashSet::new();
        for (path, history) in histories {
            let was_file = history.first().is_some_and(|c| c.before.hash().is_some());
            if self.conflicts.contains_key(*path) || was_file && homeless(path) {
                let removals = history.iter().filter(|change| change.after.is_absent());
                stranded.extend(removals.flat_map(|change| change.before.hash()));
            }
        }
        for step in steps {
            if let Some(hash) = step.after.hash()
                && stranded.contains(hash)
                && !homeless(&step.path)
            {
                stranded.remove(hash);
            }
        }
        stranded
    }

    fn retain(&mut self, steps: &mut Vec<Change>, why: &str, ok: impl Fn(&Store, &Change) -> bool) {
        let store = self.store;
        for step in steps.extract_if(.., |step| !ok(store, step)) {
            self.report(&step.path, why);
        }
    }

    fn report(&mut self, path: &Path, why: impl ToString) {
        self.conflicts.insert(path.into(), why.to_string());
    }
}

/// The state of `path` now. Its content is stored on the way, for redo.
pub fn observe(store: &Store, path: &Path, max_file_bytes: u64) -> io::Result<State> {
    if !has_real_parents(path) {
        return Ok(State::Absent);
    }
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(State::Absent),
        other => other?,
    };
    let mode = platform::mode(&metadata);
    Ok(if metadata.is_dir() {
        State::Folder { mode }
    } else if metadata.is_symlink() {
        State::Symlink(fs::read_link(path)?)
    } else if metadata.is_file() && metadata.len() <= max_file_bytes {
        let bytes = platform::read(path, max_file_bytes)?;
        let hash = store.keep(&bytes)?;
        State::File { hash, mode }
    } else {
        State::Uncaptured
    })
}

fn fold_case(path: &Path) -> String {
    path.to_string_lossy().to_lowercase()
}

fn is_spelt_exactly(path: &Path) -> bool {
    path.ancestors().all(|part| {
        let Some((Ok(items), name)) = part.parent().map(fs::read_dir).zip(part.file_name()) else {
            return true;
        };
        items.flatten().any(|item| item.file_name() == name)
    })
}
