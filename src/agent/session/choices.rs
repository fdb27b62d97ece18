//! What the user has chosen for one session. A choice may come while a turn runs, and applies from
//! its next step.

use parking_lot::Mutex;

use crate::base::blocking;
use crate::store::{SessionFile, SessionOverrides, StoreError};

pub struct Choices {
    overrides: Mutex<SessionOverrides>,
    file: SessionFile,
    /// Held while a choice is written, so that the last one made is also the last one stored.
    saving: tokio::sync::Mutex<()>,
}

impl Choices {
    pub fn new(file: SessionFile, overrides: SessionOverrides) -> Self {
        Self { overrides: Mutex::new(overrides), file, saving: tokio::sync::Mutex::default() }
    }

    pub fn get(&self) -> SessionOverrides {
        self.overrides.lock().clone()
    }

    /// Applies the choices that `change` sets, and stores them if the session is stored.
    pub async fn choose(&self, change: SessionOverrides) -> Result<(), StoreError> {
        self.overrides.lock().merge(change.clone());
        let _in_order = self.saving.lock().await;
        let file = self.file.clone();
        match blocking(move || file.update(&change)).await {
            // The first prompt will store them.
            Err(StoreError::NotFound) => Ok(()),
            stored => stored,
        }
    }

    /// Takes a title that is stored already, or is about to be stored with a prompt.
    pub fn adopt_title(&self, title: Option<String>) {
        self.overrides.lock().merge(SessionOverrides { title, ..SessionOverrides::default() });
    }
}
