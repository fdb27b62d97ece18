//! One small file says two things about a session. While it exists, the index may be behind the
//! session. While it is locked, a turn is running; the kernel drops that lock with its process.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{OnFile, StoreError};
use crate::base::private;
use crate::workspace::os;

/// The indexer holds the lock for an instant, and a cancelled turn until it has synced.
const PATIENCE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(5);

pub struct TurnLock(File);

pub fn mark(path: &Path) -> Result<File, StoreError> {
    private::create_dir(path.parent().unwrap_or(path)).on(path)?;
    private::file().write(true).create(true).truncate(false).open(path).on(path)
}

pub fn lock(path: &Path) -> Result<TurnLock, StoreError> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(lock) = try_lock(path)? {
            return Ok(lock);
        }
        if Instant::now() > deadline {
            return Err(StoreError::Busy);
        }
        std::thread::sleep(POLL);
    }
}

/// Sets a marker aside for the indexer to remove once it has committed, so that a change made in
/// the meantime leaves a new one. A running turn keeps its marker.
pub fn claim(path: &Path) -> Result<Option<PathBuf>, StoreError> {
    let claimed = path.with_extension("claimed");
    if path != claimed {
        let Some(_lock) = try_lock(path)? else {
            return Ok(None);
        };
        std::fs::rename(path, &claimed).on(path)?;
    }
    Ok(Some(claimed))
}

/// It creates no marker, and holds up a turn that begins now for an instant at most.
pub fn is_locked(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    match file.try_lock_shared() {
        Ok(()) => {
            drop(TurnLock(file));
            false
        }
        Err(error) => matches!(error, TryLockError::WouldBlock),
    }
}

fn try_lock(path: &Path) -> Result<Option<TurnLock>, StoreError> {
    let file = mark(path)?;
    match file.try_lock() {
        // The file may have been claimed between the open and the lock.
        Ok(()) => Ok(Some(TurnLock(file)).filter(|lock| os::is_same_file(&lock.0, path))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).on(path),
    }
}

impl Drop for TurnLock {
    fn drop(&mut self) {
        // Closing is not enough while a forked child still shares the descriptor.
        let _ = self.0.unlock();
    }
}
