//! What a scan saw. It names even what it did not capture, so "absent" always means absent.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::change::State;
use super::platform::{self, Identity};

pub struct Tree {
    /// The entries of each folder, by name. The empty path lists the roots, by their whole paths.
    pub folders: HashMap<PathBuf, Vec<Entry>>,
    /// When the scan began, in nanoseconds.
    pub started: i64,
}

pub struct Entry {
    pub name: OsString,
    pub kind: Kind,
    pub identity: Identity,
}

#[derive(PartialEq)]
pub enum Kind {
    /// The entry is left out on purpose.
    Ignored,
    /// A file that the cache has yet to turn into `Seen`.
    Unread {
        mode: u32,
    },
    Seen(State),
}

impl Tree {
    pub fn entries(&self, folder: &Path) -> &[Entry] {
        self.folders.get(folder).map_or(&[], Vec::as_slice)
    }

    pub fn began_after(&self, stamp: i64) -> bool {
        platform::is_clearly_before(stamp, self.started)
    }

    /// Every entry, with its folder.
    pub fn paths(&self) -> impl Iterator<Item = (&Path, &Entry)> {
        self.folders
            .iter()
            .flat_map(|(folder, entries)| entries.iter().map(|entry| (&**folder, entry)))
    }

    pub fn entry(&self, path: &Path) -> Option<&Entry> {
        find(self.entries(path.parent()?), path.file_name()?)
    }

    /// Whether `path` is within one of the roots, even if it was left out.
    pub fn covers_place_of(&self, path: &Path) -> bool {
        self.roots().any(|root| path.starts_with(root))
    }

    pub fn has_root_in(&self, folder: &Path) -> bool {
        self.roots().any(|root| root.starts_with(folder))
    }

    fn roots(&self) -> impl Iterator<Item = &Path> {
        self.entries(Path::new("")).iter().map(|root| Path::new(&root.name))
    }
}

impl Entry {
    pub fn state(&self) -> &State {
        match &self.kind {
            Kind::Seen(state) => state,
            Kind::Ignored | Kind::Unread { .. } => &State::Uncaptured,
        }
    }
}

pub fn find<'a>(entries: &'a [Entry], name: &OsStr) -> Option<&'a Entry> {
    let index = entries.binary_search_by(|entry| (*entry.name).cmp(name));
    entries.get(index.ok()?)
}
