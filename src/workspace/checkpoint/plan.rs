//! Decides what each path must become to take changes back, and which paths to leave alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::apply::{has_real_parents, is_real_folder, look};
use super::change::{self, Change, Histories, State};
use super::recorded::{Fate, Gap};
use super::store::Store;
use crate::base::{any_path, disk};

/// A plan is stored before it is carried out, so that it can be finished after a kill.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// They are in the order of their paths. The store has the content of both sides of each.
    pub steps: Vec<Change>,
    pub conflicts: Vec<Conflict>,
    /// A file that was taken away and cannot be put back, which makes it a loss like any other.
    pub unrestored: Option<Gap>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    #[error("it has unsaved changes in the editor")]
    Unsaved,
    #[error("checkpoints never touch .git")]
    InGit,
    #[error("it has changed since the agent left it")]
    ChangedSince,
    #[error(
        "it was changed between the agent's steps, so only the steps after that were taken back"
    )]
    ChangedBetween,
    #[error("it was too large, unreadable or moved from outside the checkpoint")]
    NoCopy,
    #[error("it was moved here from a path that could not be restored")]
    OnlyCopy,
    #[error("it may hold the only copy of {}", .0.display())]
    MayHold(#[serde(with = "any_path")] PathBuf),
    #[error("its earlier content has expired from the checkpoint store or is damaged")]
    Expired,
    #[error("its folder is gone, or has become a file or a symlink")]
    NoFolder,
    #[error("the folder holds other files")]
    NotEmpty,
    #[error("{0}")]
    Failed(String),
}

pub struct Planner<'a> {
    pub store: &'a Store,
    pub max_file_bytes: u64,
    /// The files with unsaved text in an editor.
    pub unsaved: &'a HashSet<PathBuf>,
    /// The paths that must stay, each with what it may hold.
    pub holders: HashMap<&'a Path, PathBuf>,
    pub conflicts: BTreeMap<PathBuf, Reason>,
}

/// The names in the folders that have been listed so far. An unreadable folder has `None`.
#[derive(Default)]
struct Listings(HashMap<PathBuf, Option<HashSet<OsString>>>);

impl Plan {
    /// The plan that takes back whatever part of this one has been carried out.
    pub fn reversed(&self) -> Self {
        let reverse = |step: &Change| Change {
            before: step.after.clone(),
            after: step.before.clone(),
            ..step.clone()
        };
        Self { steps: self.steps.iter().map(reverse).collect(), ..Self::default() }
    }
}

impl From<Reason> for io::Error {
    fn from(reason: Reason) -> Self {
        Self::other(reason)
    }
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error: io::Error| Self::Failed(error.to_string()))
    }
}

impl Planner<'_> {
    /// `changes` are given oldest first. It fails if there is no room to keep what the plan would remove.
    pub fn run(mut self, changes: &[Change]) -> io::Result<Plan> {
        let histories = change::by_path(changes);
        let mut steps = self.steps(&histories)?;
        // This must come second: observing a renamed file brings expired content back to the store.
        self.drop_expired(&mut steps);
        self.keep_only_copies(&histories, &mut steps);
        let unrestored = histories.iter().find(|(path, history)| {
            history.iter().any(|change| change.takes_file_away())
                && self.stays_unrestored(path, &steps)
        });
        let unrestored = unrestored.map(|(path, _)| Gap::new(path.into(), Fate::Removed));
        let conflicts = self.conflicts.into_iter().map(|(path, reason)| Conflict { path, reason });
        Ok(Plan { steps, conflicts: conflicts.collect(), unrestored })
    }

    /// A step for each path that can be taken back, in the order of the paths.
    fn steps(&mut self, histories: &Histories) -> io::Result<Vec<Change>> {
        let mut spellings = HashMap::<_, usize>::new();
        for path in histories.keys() {
            *spellings.entry(fold_case(path)).or_default() += 1;
        }
        let mut steps = Vec::new();
        let mut needed_folders = HashSet::new();
        let mut listings = Listings::default();
        for (&path, history) in histories.iter().rev() {
            // After `mv a A`, a file system that ignores case finds the file under both names.
            let is_alias =
                spellings.get(&fold_case(path)) > Some(&1) && !listings.is_spelt_exactly(path);
            let current = if self.unsaved.contains(path) {
                Err(Reason::Unsaved.into())
            } else if path.iter().any(|part| part == ".git") {
                Err(Reason::InGit.into())
            } else if is_alias {
                Ok(State::Absent)
            } else {
                self.observe(path)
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
                Err(error) if disk::is_out_of_space(&error) => return Err(error),
                Err(error) => self.report(path, error.into()),
            }
        }
        steps.reverse();
        Ok(steps)
    }

    /// Drops the steps whose content has left the store, and makes the content of the others young.
    fn drop_expired(&mut self, steps: &mut Vec<Change>) {
        let store = self.store;
        self.drop_steps(steps, Reason::Expired, |step| {
            let Some(hash) = step.after.hash() else {
                return false;
            };
            if store.get(hash).is_none() {
                return true;
            }
            store.touch(hash);
            false
        });
    }

    /// Drops the steps that would remove the only copy of stranded content. Each file that stays
    /// may strand the content that it replaced, so this goes on until nothing more is dropped.
    fn keep_only_copies(&mut self, histories: &Histories, steps: &mut Vec<Change>) {
        loop {
            let count = steps.len();
            let stranded = self.stranded(histories, steps);
            self.drop_steps(steps, Reason::OnlyCopy, |step| {
                step.before.hash().is_some_and(|hash| stranded.contains(hash))
            });
            if steps.len() == count {
                return;
            }
        }
    }

    /// The state of `path` now. Its content is stored on the way, for redo.
    fn observe(&self, path: &Path) -> io::Result<State> {
        let (state, bytes) = look(path, self.max_file_bytes)?;
        if let Some(bytes) = bytes {
            self.store.keep(&bytes)?;
        }
        Ok(state)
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
        if !current.is_absent()
            && current != *original
            && let Some(source) = self.holders.get(path)
        {
            self.report(path, Reason::MayHold(source.clone()));
            return None;
        }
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
        let goes_back = step.before != step.after;
        if let Some(obstacle) = remaining.last() {
            if !goes_back && !has_real_parents(path) && fs::symlink_metadata(path).is_ok() {
                self.report(path, Reason::NoFolder);
            } else if step.after == *original && *original != State::Uncaptured {
                // Somebody has already put it back.
            } else if !obstacle.is_captured() {
                self.report(path, Reason::NoCopy);
            } else if goes_back {
                self.report(path, Reason::ChangedBetween);
            } else {
                self.report(path, Reason::ChangedSince);
            }
        } else if is_needed
            && !original.is_folder()
            && let Some(made) = history.iter().find(|change| change.after.is_folder())
        {
            // The agent made the folder, but the user put something in it.
            step.after = made.after.clone();
            self.report(path, Reason::NotEmpty);
        }
        (step.before != step.after).then_some(step)
    }

    /// The content that the changes took away from a path, and that will not return there.
    fn stranded<'c>(&self, histories: &Histories<'c>, steps: &[Change]) -> HashSet<&'c Hash> {
        let mut stranded = HashSet::new();
        for (path, history) in histories {
            if self.stays_unrestored(path, steps) {
                let displacing = history.iter().filter(|change| change.displaces_content());
                stranded.extend(displacing.flat_map(|change| change.before.hash()));
            }
        }
        stranded.remove(&blake3::hash(b""));
        for step in steps {
            if let Some(hash) = step.after.hash()
                && stranded.contains(hash)
                && !will_lack_folder(&step.path, steps)
            {
                stranded.remove(hash);
            }
        }
        stranded
    }

    fn stays_unrestored(&self, path: &Path, steps: &[Change]) -> bool {
        let is_wanted = step_at(path, steps).is_some_and(|step| !step.after.is_absent());
        self.conflicts.contains_key(path) || is_wanted && will_lack_folder(path, steps)
    }

    fn drop_steps(
        &mut self,
        steps: &mut Vec<Change>,
        why: Reason,
        must_go: impl Fn(&Change) -> bool,
    ) {
        for step in steps.extract_if(.., |step| must_go(step)) {
            self.report(&step.path, why.clone());
        }
    }

    fn report(&mut self, path: &Path, why: Reason) {
        self.conflicts.insert(path.into(), why);
    }
}

impl Listings {
    /// Whether each name along `path` is listed in just that letter case.
    fn is_spelt_exactly(&mut self, path: &Path) -> bool {
        path.ancestors().all(|part| {
            let Some((folder, name)) = part.parent().zip(part.file_name()) else {
                return true;
            };
            let names = self.0.entry(folder.to_owned()).or_insert_with(|| names_in(folder));
            names.as_ref().is_none_or(|names| names.contains(name))
        })
    }
}

fn step_at<'a>(path: &Path, steps: &'a [Change]) -> Option<&'a Change> {
    steps.get(steps.binary_search_by(|step| (*step.path).cmp(path)).ok()?)
}

/// Whether a folder above `path` will be missing once `steps` are taken.
fn will_lack_folder(path: &Path, steps: &[Change]) -> bool {
    let will_be_folder = |folder| {
        step_at(folder, steps).map_or_else(|| is_real_folder(folder), |step| step.after.is_folder())
    };
    !path.ancestors().skip(1).all(will_be_folder)
}

fn fold_case(path: &Path) -> String {
    path.to_string_lossy().to_lowercase()
}

fn names_in(folder: &Path) -> Option<HashSet<OsString>> {
    Some(fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_listed_once_for_all_of_its_names() {
        let temp = tempfile::tempdir().unwrap();
        let folder = crate::workspace::os::canonicalize(temp.path()).unwrap();
        let mut listings = Listings::default();
        fs::write(folder.join("early"), "").unwrap();
        assert!(listings.is_spelt_exactly(&folder.join("early")));
        fs::write(folder.join("late"), "").unwrap();
        assert!(!listings.is_spelt_exactly(&folder.join("late")));
    }
}
