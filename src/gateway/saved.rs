//! A small value in a versioned JSON file. What is in memory is never ahead of what is on disk.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::workspace::blocking;
use crate::workspace::versioned::{self, VERSION};

pub struct Saved<T> {
    path: PathBuf,
    value: Mutex<T>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    value: T,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + 'static> Saved<T> {
    pub fn open(path: PathBuf) -> Result<Self, String> {
        let value =
            versioned::read::<Versioned<T>>(&path)?.map(|file| file.value).unwrap_or_default();
        Ok(Self { path, value: Mutex::new(value) })
    }

    pub async fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&*self.value.lock().await)
    }

    /// After an error nothing has changed.
    pub async fn change<R>(&self, edit: impl FnOnce(&mut T) -> R) -> Result<R, String> {
        let mut current = self.value.lock().await;
        let mut value = current.clone();
        let result = edit(&mut value);
        if value != *current {
            let (path, file) =
                (self.path.clone(), Versioned { version: VERSION, value: value.clone() });
            blocking(move || versioned::write(&path, &file)).await?;
            *current = value;
        }
        Ok(result)
    }
}
