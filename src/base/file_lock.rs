//! Locks that hold among processes.

use std::fs::File;
use std::io;
use std::path::Path;

use super::private;

/// An exclusive lock on a file that exists only to be locked. The system lets go of it when its
/// process dies.
pub struct FileLock(File);

impl FileLock {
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

fn explain(path: &Path, error: &io::Error) -> String {
    format!("{} cannot be locked: {error}", path.display())
}
