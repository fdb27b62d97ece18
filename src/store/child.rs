//! Subagents' sessions. They are not listed, and are deleted with their parent.

use std::path::PathBuf;

use super::index::names_in;
use super::{Reservation, SessionFile, StoreError};

impl SessionFile {
    pub fn child(&self, id: &str) -> Self {
        let path = self.children().join(format!("{id}.db"));
        let reservation = Reservation(path.with_extension("unprompted"));
        Self { marker: path.with_extension("lock"), reservation, path, ..self.clone() }
    }

    /// The ids of the children that have a note, oldest first.
    pub fn child_ids(&self) -> Vec<String> {
        let mut ids: Vec<_> = names_in(&self.children())
            .filter_map(|name| name.strip_suffix(".json").map(String::from))
            .collect();
        ids.sort();
        ids
    }

    /// The file beside a child's own that says what the child was for.
    pub fn note(&self) -> PathBuf {
        self.path.with_extension("json")
    }

    pub fn copy_to(&self, copy: &Self) -> Result<(), StoreError> {
        let records = self.records()?.into_iter().map(|(_, record)| record);
        let timed: Vec<_> = self.times()?.into_iter().zip(records).collect();
        copy.create(&timed, &self.settings()?)
    }

    fn children(&self) -> PathBuf {
        self.outputs.join("agents")
    }
}
