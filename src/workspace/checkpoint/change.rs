//! The record of one change. Session logs keep it for good, so its JSON must stay readable.

use std::collections::BTreeMap;
use std::ops::Not;
use std::path::{Path, PathBuf};

use blake3::Hash;
use serde::{Deserialize, Serialize};

use crate::base::any_path;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "State::is_absent")]
    pub(super) before: State,
    #[serde(default, skip_serializing_if = "State::is_absent")]
    pub(super) after: State,
    /// The path became a hard link to another file, which a write in place would damage.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) linked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    #[default]
    Absent,
    File {
        #[serde(with = "hex")]
        hash: Hash,
        mode: u32,
    },
    Symlink(#[serde(with = "any_path")] PathBuf),
    Folder {
        mode: u32,
    },
    /// Something of which there is no copy, such as a huge or unreadable file.
    Uncaptured,
}

impl Change {
    pub(super) fn new(path: PathBuf, before: State, after: State) -> Self {
        Self { path, before, after, linked: false }
    }

    /// Nothing is left at the path.
    pub fn is_removal(&self) -> bool {
        self.after.is_absent()
    }

    /// It concerns a file or a link, and not merely a folder.
    pub fn is_of_file(&self) -> bool {
        [&self.before, &self.after].iter().any(|state| !state.is_absent() && !state.is_folder())
    }

    pub fn is_creation(&self) -> bool {
        self.before.is_absent()
    }

    /// Content that was at the path no longer is.
    pub fn displaces_content(&self) -> bool {
        self.before.hash().is_some_and(|hash| self.after.hash() != Some(hash))
    }

    /// A file was at the path, and no file that a checkpoint can hold is now.
    pub(super) fn takes_file_away(&self) -> bool {
        self.before.hash().is_some() && self.after.hash().is_none()
    }

    pub(super) fn is_captured(&self) -> bool {
        self.before != State::Uncaptured && self.after != State::Uncaptured
    }
}

impl State {
    pub fn is_absent(&self) -> bool {
        *self == Self::Absent
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether two states are the same, their modes aside.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { hash, .. }, Self::File { hash: other, .. }) => hash == other,
            _ => self == other || self.is_folder() && other.is_folder(),
        }
    }

    pub fn hash(&self) -> Option<&Hash> {
        match self {
            Self::File { hash, .. } => Some(hash),
            _ => None,
        }
    }
}

/// Each path's changes, oldest first. A folder comes before what it holds.
pub(super) type Histories<'a> = BTreeMap<&'a Path, Vec<&'a Change>>;

pub(super) fn by_path(changes: &[Change]) -> Histories<'_> {
    let mut histories = Histories::new();
    for change in changes {
        histories.entry(&*change.path).or_default().push(change);
    }
    histories
}

mod hex {
    use blake3::Hash;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(hash: &Hash, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&hash.to_hex())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Hash, D::Error> {
        Hash::from_hex(String::deserialize(from)?).map_err(de::Error::custom)
    }
}
