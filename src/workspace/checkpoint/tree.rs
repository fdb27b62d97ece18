//! What a scan saw. It names even what it did not capture, so "absent" always means absent.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::change::State;
use super::platform::Identity;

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
    /// Left out on purpose, so its changes are not worth a word.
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

    /// Whether the file system's clock had ticked past `time` when the scan began. If it had not,
    /// a later write could get the very same timestamp.
    pub fn began_after(&self, time: i64) -> bool {
        const SECOND: i64 = 1_000_000_000;
        let whole_seconds = time % SECOND == 0;
        let tick = if whole_seconds { 3 * SECOND } else { SECOND / 50 };
        time.saturating_add(tick) < self.started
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
