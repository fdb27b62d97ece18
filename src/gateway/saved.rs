//! A small value in a versioned JSON file. What is in memory is never ahead of what is on disk.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::base::blocking;
use crate::base::versioned::Format;

const FORMAT: Format = Format { version: 1, if_damaged: "move it away" };

pub struct Saved<T> {
    path: PathBuf,
    value: Mutex<T>,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + 'static> Saved<T> {
    pub fn open(path: PathBuf) -> Result<Self, String> {
        let value = FORMAT.read(&path)?.unwrap_or_default();
        Ok(Self { path, value: Mutex::new(value) })
    }

    pub async fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&*self.value.lock().await)
    }

    /// Edits the value and stores it. If storing fails, the value stays as it was.
    pub async fn change<R>(&self, edit: impl FnOnce(&mut T) -> R) -> Result<R, String> {
        let mut current = self.value.lock().await;
        let mut value = current.clone();
        let result = edit(&mut value);
        if value != *current {
            let path = self.path.clone();
            let stored = value.clone();
            blocking(move || FORMAT.write(&path, &stored)).await?;
            *current = value;
        }
        Ok(result)
    }
}
