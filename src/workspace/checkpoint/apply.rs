//! Carries out a plan: it removes from the leaves up, then restores from the roots down.
//!
//! Each path is looked at again just before it is touched, and every state on the way is known. So
//! a plan that was cut short can be run again, or be run backwards.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::change::{Change, State};
use super::plan::{Conflict, Plan, Reason};
use super::platform;
use super::store::Store;
use crate::base::atomic::{self, Expected, Options};
use crate::base::disk;
use crate::base::file_lock::FileLock;

/// More files than this are synced all at once, at the end.
const MAX_SYNCED_SINGLY: usize = 32;

#[derive(Debug, Default)]
pub struct Reverted {
    /// What the revert itself did. Reverting these is redo.
    pub applied: Vec<Change>,
    /// The paths that are not as they were before the changes.
    pub conflicts: Vec<Conflict>,
}

/// The disk filled up part-way, and the plan is yet to be finished or reversed.
#[derive(Debug)]
pub struct OutOfSpace {
    pub path: PathBuf,
    pub error: io::Error,
}

pub struct Applier<'a> {
    pub store: &'a Store,
    pub max_file_bytes: u64,
    /// It is told how many steps are done, after each.
    pub progress: &'a mut dyn FnMut(usize),
}

impl Applier<'_> {
    pub fn run(&mut self, plan: &Plan) -> Result<Reverted, OutOfSpace> {
        let steps = &plan.steps;
        let mut failures = BTreeMap::new();
        let mut reached: Vec<_> = steps.iter().map(|step| step.before.clone()).collect();
        let mut finished = 0;
        prepare_folders(steps);
        for (step, reached) in steps.iter().zip(&mut reached).rev() {
            if !needs_removal(step) {
                continue;
            }
            match self.remove(step) {
                Ok(()) => *reached = State::Absent,
                Err(error) => drop(failures.insert(&step.path, error)),
            }
            finished += usize::from(step.after.is_absent());
            (self.progress)(finished);
        }
        for (step, reached) in steps.iter().zip(&mut reached) {
            if step.after.is_absent() {
                continue;
            }
            if !failures.contains_key(&step.path) {
                match self.restore(step, steps.len() <= MAX_SYNCED_SINGLY) {
                    Ok(()) => *reached = step.after.clone(),
                    Err(error) if disk::is_out_of_space(&error) => {
                        return Err(OutOfSpace { path: step.path.clone(), error });
                    }
                    Err(error) => drop(failures.insert(&step.path, error)),
                }
            }
            finished += 1;
            (self.progress)(finished);
        }
        // Modes are set last, since a folder's mode may forbid the work inside it.
        for (step, reached) in steps.iter().zip(&reached).rev() {
            if let State::Folder { mode } = reached
                && is_real_folder(&step.path)
                && let Err(error) = platform::set_mode(&step.path, *mode)
            {
                failures.insert(&step.path, error);
            }
        }
        if let Some(step) = steps.get(MAX_SYNCED_SINGLY) {
            disk::sync_whole(&step.path);
        }
        Ok(outcome(plan, reached, failures))
    }

    fn remove(&self, step: &Change) -> io::Result<()> {
        let path = &step.path;
        let _lock = lock_folder_of(path)?;
        let (now, _) = look(path, self.max_file_bytes)?;
        if now.is_absent() || now.is_like(&step.after) && !now.is_like(&step.before) {
            return Ok(());
        }
        if !now.is_like(&step.before) {
            return Err(Reason::ChangedSince.into());
        }
        match now {
            State::Folder { .. } => fs::remove_dir(path).map_err(|error| match error.kind() {
                io::ErrorKind::DirectoryNotEmpty => Reason::NotEmpty.into(),
                _ => error,
            }),
            // Windows counts a symlink to a folder as a folder.
            State::Symlink(_) if cfg!(windows) && path.is_dir() => fs::remove_dir(path),
            _ => fs::remove_file(path),
        }
    }

    fn restore(&self, step: &Change, is_synced: bool) -> io::Result<()> {
        let path = &step.path;
        if !has_real_parents(path) {
            return Err(Reason::NoFolder.into());
        }
        let _lock = lock_folder_of(path)?;
        let (now, old_bytes) = look(path, self.max_file_bytes)?;
        let is_there = now.is_like(&step.after);
        let is_ready = now.is_like(&step.before) || now.is_absent() && needs_removal(step);
        if !is_there && !is_ready {
            return Err(Reason::ChangedSince.into());
        }
        match &step.after {
            State::File { mode, .. } if is_there => platform::set_mode(path, *mode),
            State::File { hash, mode } => {
                let bytes = self.store.get(hash).ok_or(Reason::Expired)?;
                // A new file stays private until it has its mode.
                let options = Options {
                    expected: Expected::from(old_bytes.as_deref()),
                    is_private: now.is_absent(),
                    is_synced,
                };
                match now {
                    State::File { mode: old_mode, .. } => {
                        overwrite(path, &bytes, options, old_mode)?
                    }
                    _ => atomic::write_with(path, &bytes, options)?,
                }
                platform::set_mode(path, *mode)
            }
            _ if is_there => Ok(()),
            State::Symlink(target) => platform::symlink(target, path),
            State::Folder { mode } => {
                fs::create_dir(path).and_then(|()| platform::set_mode(path, mode | 0o700))
            }
            State::Absent | State::Uncaptured => Ok(()),
        }
    }
}

/// The state of `path` now, and its content if it is a file that a checkpoint can hold.
pub fn look(path: &Path, max_file_bytes: u64) -> io::Result<(State, Option<Vec<u8>>)> {
    if !has_real_parents(path) {
        return Ok((State::Absent, None));
    }
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((State::Absent, None)),
        other => other?,
    };
    let mode = platform::mode(&metadata);
    Ok(if metadata.is_dir() {
        (State::Folder { mode }, None)
    } else if metadata.is_symlink() {
        (State::Symlink(fs::read_link(path)?), None)
    } else if metadata.is_file() && metadata.len() <= max_file_bytes {
        let bytes = platform::read(path, max_file_bytes)?;
        (State::File { hash: blake3::hash(&bytes), mode }, Some(bytes))
    } else {
        (State::Uncaptured, None)
    })
}

/// Whether `path` is reached through folders alone, and so through no symlink.
pub fn has_real_parents(path: &Path) -> bool {
    path.ancestors().skip(1).all(is_real_folder)
}

pub fn is_real_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

/// Opens the folders to their owner, and clears what an earlier, killed attempt left in them.
fn prepare_folders(steps: &[Change]) {
    for step in steps {
        if let (State::Folder { mode }, _) | (_, State::Folder { mode }) =
            (&step.before, &step.after)
            && has_real_parents(&step.path)
            && is_real_folder(&step.path)
        {
            // If this was needed and fails, so does the work inside, which is reported.
            let _ = platform::set_mode(&step.path, mode | 0o700);
        }
    }
    let folders: BTreeSet<_> = steps.iter().filter_map(|step| step.path.parent()).collect();
    folders.into_iter().for_each(atomic::sweep);
}

fn needs_removal(step: &Change) -> bool {
    match (&step.before, &step.after) {
        (State::Absent, _) | (State::Folder { .. }, State::Folder { .. }) => false,
        (State::File { .. }, State::File { .. }) => step.linked,
        _ => true,
    }
}

fn lock_folder_of(path: &Path) -> io::Result<Option<FileLock>> {
    match path.parent() {
        Some(folder) if is_real_folder(folder) => FileLock::on_folder(folder),
        _ => Ok(None),
    }
}

/// Keeps the file's owner, attributes and hard links.
fn overwrite(path: &Path, bytes: &[u8], options: Options, old_mode: u32) -> io::Result<()> {
    platform::set_mode(path, old_mode | 0o200)?;
    atomic::write_with(path, bytes, options)
        .inspect_err(|_| drop(platform::set_mode(path, old_mode)))
}

fn outcome(plan: &Plan, reached: Vec<State>, failures: BTreeMap<&PathBuf, io::Error>) -> Reverted {
    let done = plan.steps.iter().zip(reached).filter(|(step, reached)| step.before != *reached);
    let applied =
        done.map(|(step, reached)| Change::new(step.path.clone(), step.before.clone(), reached));
    let planned = plan.conflicts.iter().filter(|conflict| !failures.contains_key(&conflict.path));
    let mut conflicts: Vec<_> = planned.cloned().collect();
    for (path, error) in failures {
        conflicts.push(Conflict { path: path.clone(), reason: error.into() });
    }
    conflicts.sort_by(|a, b| a.path.cmp(&b.path));
    Reverted { applied: applied.collect(), conflicts }
}
