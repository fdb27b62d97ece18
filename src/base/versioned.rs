//! JSON files that state the version of their format.

use std::fmt::Display;
use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{atomic, source};

/// One kind of stored file. Each kind has a version of its own.
pub struct Format {
    /// The version that is written, and the newest that is read.
    pub version: u64,
    /// What the user can do with a damaged file besides mending it.
    pub if_damaged: &'static str,
}

/// Each message names the file and the way out.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Damaged(String),
    /// The file cannot be opened, or a newer release wrote it.
    #[error("{0}")]
    Unusable(String),
}

#[derive(Deserialize)]
struct Header {
    version: u64,
}

#[derive(Serialize)]
struct Stamped<'a, T> {
    version: u64,
    #[serde(flatten)]
    contents: &'a T,
}

impl Format {
    /// Returns `None` if there is no such file.
    pub fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, ReadError> {
        let Some(text) = source::read(path).map_err(ReadError::Unusable)? else {
            return Ok(None);
        };
        let header: Header =
            serde_json::from_str(&text).map_err(|error| self.damaged(path, error))?;
        if header.version > self.version {
            return Err(ReadError::Unusable(format!(
                "{} has format {}, which is newer than this Talaria knows; update Talaria",
                path.display(),
                header.version
            )));
        }
        serde_json::from_str(&text).map_err(|error| self.damaged(path, error))
    }

    /// Replaces the file whole, for its owner alone. `contents` must serialize as an object.
    pub fn write(&self, path: &Path, contents: &impl Serialize) -> Result<(), String> {
        let attempt = || {
            let stamped = Stamped { version: self.version, contents };
            let text = serde_json::to_string_pretty(&stamped)? + "\n";
            if text.len() as u64 > source::MAX_BYTES {
                return Err(io::Error::other("it would be larger than 4 MiB"));
            }
            atomic::write_private(path, text.as_bytes())
        };
        attempt().map_err(|error| format!("{} cannot be written: {error}", path.display()))
    }

    pub fn damaged(&self, path: &Path, cause: impl Display) -> ReadError {
        let path = path.display();
        ReadError::Damaged(format!("{path} is damaged ({cause}); mend it, or {}", self.if_damaged))
    }
}

impl From<ReadError> for String {
    fn from(error: ReadError) -> Self {
        error.to_string()
    }
}
