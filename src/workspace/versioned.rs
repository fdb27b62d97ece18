//! JSON files that state their format, and the locks that guard them.

use std::fs::File;
use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::source;
use crate::workspace::atomic::write_private;
use crate::workspace::os::{create_private_dir, private_file};

pub const VERSION: u64 = 1;
/// The most that [`source::read`] takes.
const MAX_BYTES: usize = 4 << 20;

/// The system lets go of it when its process dies.
pub struct Lock(File);

#[derive(Deserialize)]
struct Header {
    version: u64,
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, String> {
    let Some(text) = source::read(path)? else {
        return Ok(None);
    };
    let header: Header = serde_json::from_str(&text).map_err(|error| damaged(path, error))?;
    if header.version > VERSION {
        return Err(format!(
            "{} has format {}, which is newer than this Talaria knows; update Talaria",
            path.display(),
            header.version
        ));
    }
    serde_json::from_str(&text).map_err(|error| damaged(path, error))
}

pub fn write(path: &Path, contents: &impl Serialize) -> Result<(), String> {
    let attempt = || {
        let text = serde_json::to_string_pretty(contents)? + "\n";
        if text.len() > MAX_BYTES {
            return Err(io::Error::other("it would be larger than 4 MiB"));
        }
        write_private(path, text.as_bytes())
    };
    attempt().map_err(|error| format!("{} cannot be written: {error}", path.display()))
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("{} is damaged ({cause}); mend it, or move it away", path.display())
}

impl Lock {
    pub fn wait_for(path: &Path) -> Result<Self, String> {
        let locked = open(path).and_then(|file| file.lock().map(|()| Self(file)));
        locked.map_err(|error| unlockable(path, &error))
    }

    /// `None` if it is held.
    pub fn try_for(path: &Path) -> Result<Option<Self>, String> {
        let file = open(path).map_err(|error| unlockable(path, &error))?;
        match file.try_lock().map_err(io::Error::from) {
            Ok(()) => Ok(Some(Self(file))),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(unlockable(path, &error)),
        }
    }
}

impl Drop for Lock {
    /// Closing is not enough while a child that is being started shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    private_file().write(true).create(true).open(path)
}

fn unlockable(path: &Path, error: &io::Error) -> String {
    format!("{} cannot be locked: {error}", path.display())
}
