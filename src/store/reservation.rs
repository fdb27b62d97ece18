//! A session that has had no prompt. Editors open many that are never used, so such a session is only
//! a small file of its choices: enough to resume it, and not listed.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use super::{OnFile, SessionOverrides, StoreError};
use crate::base::atomic::{self, Options};

const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub struct Reservation(pub(super) PathBuf);

impl Reservation {
    /// Nothing is synced, since a power cut would lose no work.
    pub fn write(&self, settings: &SessionOverrides) -> Result<(), StoreError> {
        let options = Options { is_private: true, is_synced: false, ..Options::default() };
        let json = serde_json::to_vec(settings).map_err(std::io::Error::from).on(&self.0)?;
        atomic::write_with(&self.0, &json, options).on(&self.0)
    }

    pub(super) fn read(&self) -> Result<SessionOverrides, StoreError> {
        let json = fs::read(&self.0).map_err(|_| StoreError::NotFound)?;
        Ok(serde_json::from_slice(&json).unwrap_or_default())
    }

    pub(super) fn update(&self, change: &SessionOverrides) -> Result<(), StoreError> {
        let mut settings = self.read()?;
        settings.merge(change.clone());
        self.write(&settings)
    }

    pub(super) fn remove(&self) -> Result<(), StoreError> {
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.on(&self.0),
        }
    }

    /// Removes the reservations that nobody has come back to within their lifetime.
    pub fn sweep_others(&self) {
        let entries = self.0.parent().and_then(|folder| fs::read_dir(folder).ok());
        for entry in entries.into_iter().flatten().flatten() {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
