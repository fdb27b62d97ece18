//! Makes planned changes on disk: it removes from the leaves up, then restores from the roots down.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::change::{Change, State};
use super::platform;
use super::store::Store;
use crate::base::atomic;

pub const EXPIRED: &str = "its earlier content has expired from the checkpoint store or is damaged";
pub const NO_FOLDER: &str = "its folder is gone, or has become a file or a symlink";
pub const NOT_EMPTY: &str = "the folder holds other files";

/// Returns what was really done, which is less than `steps` wherever something failed.
pub fn apply(
    store: &Store,
    steps: &[Change],
    mut report: impl FnMut(&Path, io::Error),
) -> Vec<Change> {
    let mut done: Vec<_> = (steps.iter())
        .map(|step| Change::new(step.path.clone(), step.before.clone(), step.before.clone()))
        .collect();
    for step in steps {
        if let State::Folder { mode } = step.before {
            // If this was needed and fails, so does the work inside, which is reported.
            let _ = platform::set_mode(&step.path, mode | 0o700);
        }
    }
    for (step, done) in steps.iter().zip(&mut done).rev() {
        if needs_removal(step) {
            match remove(&step.path, &step.before) {
                Ok(()) => done.after = State::Absent,
                Err(error) => report(&step.path, error),
            }
        }
    }
    for (step, done) in steps.iter().zip(&mut done) {
        if !step.after.is_absent() && (done.after.is_absent() || !needs_removal(step)) {
            match restore(store, step, &done.after) {
                Ok(()) => done.after = step.after.clone(),
                Err(error) => report(&step.path, error),
            }
        }
    }
    // Last, since a folder's mode may forbid the work inside it.
    for done in done.iter().rev() {
        if let State::Folder { mode } = done.after
            && let Err(error) = platform::set_mode(&done.path, mode)
        {
            report(&done.path, error);
        }
    }
    done.retain(|change| change.before != change.after);
    done
}

/// Whether `path` is reached through folders alone, and so through no symlink.
pub fn has_real_parents(path: &Path) -> bool {
    path.ancestors().skip(1).all(is_real_folder)
}

pub fn is_real_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

fn restore(store: &Store, step: &Change, current: &State) -> io::Result<()> {
    let path = &step.path;
    if !has_real_parents(path) {
        return Err(io::Error::other(NO_FOLDER));
    }
    match &step.after {
        State::File { hash, mode } => {
            let bytes = store.get(hash).ok_or(io::Error::other(EXPIRED))?;
            match current {
                State::File { .. } if step.linked => write_afresh(path, &bytes, *mode),
                State::File { hash: same, .. } if same == hash => platform::set_mode(path, *mode),
                State::File { mode: old, .. } => overwrite(path, &bytes, *old, *mode),
                _ => write_afresh(path, &bytes, *mode),
            }
        }
        State::Symlink(target) => platform::symlink(target, path),
        State::Folder { mode } if current.is_absent() => {
            fs::create_dir(path)?;
            platform::set_mode(path, mode | 0o700)
        }
        State::Folder { .. } | State::Absent | State::Uncaptured => Ok(()),
    }
}

fn needs_removal(step: &Change) -> bool {
    !matches!(
        (&step.before, &step.after),
        (State::Absent, _)
            | (State::File { .. }, State::File { .. })
            | (State::Folder { .. }, State::Folder { .. })
    )
}

fn remove(path: &Path, state: &State) -> io::Result<()> {
    match state {
        State::Folder { .. } => fs::remove_dir(path).map_err(|error| match error.kind() {
            io::ErrorKind::DirectoryNotEmpty => io::Error::other(NOT_EMPTY),
            _ => error,
        }),
        // Windows counts a symlink to a folder as a folder.
        State::Symlink(_) if cfg!(windows) && path.is_dir() => fs::remove_dir(path),
        _ => fs::remove_file(path),
    }
}

/// Keeps the file's owner, attributes and hard links.
fn overwrite(path: &Path, bytes: &[u8], old_mode: u32, mode: u32) -> io::Result<()> {
    platform::set_mode(path, mode | 0o200)?;
    let written = atomic::write(path, bytes);
    platform::set_mode(path, if written.is_ok() { mode } else { old_mode })?;
    written
}

fn write_afresh(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    platform::set_mode(path, mode)
}
