//! Locks that hold among processes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::private;

const FOLDER_PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(1);

/// An exclusive lock. The system lets go of it when its process dies.
pub struct FileLock(File);

impl FileLock {
    /// Keeps Talaria's other processes from changing a folder's files between a check and a write.
    /// Returns `None` if the folder is missing or cannot be locked.
    pub fn on_folder(folder: &Path) -> io::Result<Option<Self>> {
        let Ok(file) = open_folder(folder) else {
            return Ok(None);
        };
        let deadline = Instant::now() + FOLDER_PATIENCE;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::Error(_)) => return Ok(None),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(POLL)
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other(
                        "another session or program keeps its folder locked",
                    ));
                }
            }
        }
    }

    pub fn wait_for(path: &Path) -> Result<Self, String> {
        let file = open(path).map_err(|error| explain(path, &error))?;
        file.lock().map_err(|error| explain(path, &error))?;
        Ok(Self(file))
    }

    /// Returns `None` if the lock is held.
    pub fn try_for(path: &Path) -> Result<Option<Self>, String> {
        let file = open(path).map_err(|error| explain(path, &error))?;
        match file.try_lock().map_err(io::Error::from) {
            Ok(()) => Ok(Some(Self(file))),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(explain(path, &error)),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        private::create_dir(folder)?;
    }
    private::file().write(true).create(true).open(path)
}

#[cfg(unix)]
fn open_folder(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Windows locks no folders, so one of a few files stands in.
#[cfg(not(unix))]
fn open_folder(folder: &Path) -> io::Result<File> {
    let digest = super::text::digest(&folder.to_string_lossy().to_lowercase());
    open(&std::env::temp_dir().join("talaria-locks").join(&digest[..3]))
}

fn explain(path: &Path, error: &io::Error) -> String {
    format!("{} cannot be locked: {error}", path.display())
}
