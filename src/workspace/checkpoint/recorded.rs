//! What is known of one call's work on files. Session logs keep it for good.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::change::Change;
use super::head::HeadSpan;
use crate::base::any_path;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recorded {
    pub changes: Vec<Change>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub heads: Vec<HeadSpan>,
    /// Why the files were not watched at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_checkpoint: Option<String>,
}

/// Something that happened to a path during a call, and that an undo does not take back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub fate: Fate,
    /// What it was before, or what was created.
    #[serde(default)]
    pub(super) extent: Extent,
}

/// A file, or a folder with all that it holds, in brief.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Extent {
    pub bytes: u64,
    /// The time of the latest change, in nanoseconds.
    pub changed: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Removed,
    /// Build output, a dependency or a log is gone, which nobody should miss.
    Cleared,
    Shrunk,
    Changed,
    Created,
    /// An edit left it so, and the store has that text. It is noted in case a command then removes it.
    Written,
    Moved(#[serde(with = "any_path")] PathBuf),
    /// It changed, but the user or another session may have done that.
    Shared,
    /// It is gone, and the call or somebody else may have removed it.
    SharedRemoval,
}

impl Gap {
    pub(super) fn new(path: PathBuf, fate: Fate) -> Self {
        Self { path, fate, extent: Extent::default() }
    }

    pub fn is_loss(&self) -> bool {
        matches!(self.fate, Fate::Removed | Fate::Shrunk | Fate::SharedRemoval)
    }
}

impl Recorded {
    pub fn unwatched(why: impl Into<String>) -> Self {
        Self { no_checkpoint: Some(why.into()), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.gaps.is_empty()
            && self.no_checkpoint.is_none()
            && self.heads.iter().all(|head| head.before == head.after)
    }
}
