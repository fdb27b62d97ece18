//! Turns two scans into the changes between them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use blake3::Hash;

use super::change::{Change, State};
use super::platform::{self, FileKey, Identity};
use super::tree::{Entry, Kind, Tree};

/// The changes come in the order of their paths.
pub fn changes(before: &Tree, after: &Tree) -> Vec<Change> {
    let differences = differences(before, after);
    let departed = Departed::among(&differences);
    let mut changes: Vec<_> = differences
        .iter()
        .filter(|difference| !difference.is_ignored())
        .map(|difference| difference.to_change(&departed, before))
        .collect();
    // A folder that came out of hiding, as after `mv build out`, stands for all that it holds.
    let revealed: Vec<_> =
        differences.iter().filter(|it| departed.was_uncaptured_folder(it)).collect();
    let folders: HashSet<_> = revealed.iter().map(|folder| folder.path.as_path()).collect();
    changes.retain(|change| !change.path.ancestors().any(|folder| folders.contains(folder)));
    for folder in revealed {
        changes.push(Change::new(folder.path.clone(), State::Uncaptured, state(folder.new)));
    }
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes
}

struct Difference<'a> {
    path: PathBuf,
    old: Option<&'a Entry>,
    new: Option<&'a Entry>,
}

/// What left its place during the step, and so may have been moved to another.
#[derive(Default)]
struct Departed {
    hashes: HashSet<Hash>,
    captured_inodes: HashSet<u64>,
    uncaptured_files: HashSet<FileKey>,
}

fn differences<'a>(before: &'a Tree, after: &'a Tree) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for (name, old, new) in pairs(before.entries(&folder), after.entries(&folder)) {
            let sides = || old.into_iter().chain(new).map(Entry::state);
            // What an unlisted folder held is unknown, which is not the same as absent.
            if sides().any(State::is_folder) && !sides().any(|side| *side == State::Uncaptured) {
                folders.push(folder.join(name));
            }
            if !old.zip(new).is_some_and(|(old, new)| is_same(old, new)) {
                let path = folder.join(name);
                found.push(Difference { path, old, new });
            }
        }
    }
    found
}

/// Every name in either listing, with its entry in each.
fn pairs<'a>(
    olds: &'a [Entry],
    news: &'a [Entry],
) -> impl Iterator<Item = (&'a Path, Option<&'a Entry>, Option<&'a Entry>)> {
    let mut olds = olds.iter().peekable();
    let mut news = news.iter().peekable();
    std::iter::from_fn(move || {
        let heads = olds.peek().copied().into_iter().chain(news.peek().copied());
        let name = heads.map(|entry| &entry.name).min()?;
        let is_next = |entry: &&Entry| entry.name == *name;
        Some((name.as_ref(), olds.next_if(is_next), news.next_if(is_next)))
    })
}

fn is_same(old: &Entry, new: &Entry) -> bool {
    let version = |file: Identity| (file.inode, file.size, file.modified);
    old.kind == new.kind
        && (*old.state() != State::Uncaptured || version(old.identity) == version(new.identity))
}

fn state(entry: Option<&Entry>) -> State {
    entry.map_or(State::Absent, |entry| entry.state().clone())
}

impl Difference<'_> {
    fn to_change(&self, departed: &Departed, before: &Tree) -> Change {
        let mut change = Change::new(self.path.clone(), state(self.old), state(self.new));
        if let Some(new) = self.new
            && new.state().hash().is_some()
        {
            let is_newcomer = self.old.is_none_or(|old| old.identity.inode != new.identity.inode);
            change.linked = new.identity.has_other_names && is_newcomer;
            if departed.was_uncaptured(&self.path, new, is_newcomer, before) {
                change.before = State::Uncaptured;
            }
        }
        change
    }

    fn is_ignored(&self) -> bool {
        self.old.or(self.new).is_some_and(|entry| entry.kind == Kind::Ignored)
    }
}

impl Departed {
    fn among(differences: &[Difference]) -> Self {
        let mut departed = Self::default();
        for old in differences.iter().filter_map(|difference| difference.old) {
            let file = old.identity;
            if let Some(hash) = old.state().hash() {
                departed.hashes.insert(*hash);
                departed.captured_inodes.insert(file.inode);
            } else if *old.state() == State::Uncaptured && file.inode != 0 {
                departed.uncaptured_files.insert(file.file_key());
            }
        }
        departed
    }

    fn was_uncaptured_folder(&self, difference: &Difference) -> bool {
        let folder = difference.new.filter(|new| new.state().is_folder());
        difference.old.is_none()
            && folder.is_some_and(|folder| self.has_uncaptured(folder.identity))
    }

    fn has_uncaptured(&self, identity: Identity) -> bool {
        self.uncaptured_files.contains(&identity.file_key())
    }

    /// Whether `file` existed before, somewhere that was not captured, as after `mv .env settings`.
    /// Undo could not put it back there, so it must not remove it here.
    fn was_uncaptured(&self, path: &Path, file: &Entry, is_newcomer: bool, before: &Tree) -> bool {
        let identity = file.identity;
        let has_copy = file.state().hash().is_some_and(|hash| self.hashes.contains(hash));
        if has_copy || identity.has_other_names {
            return false;
        }
        let is_older_than_step = || {
            let born = fs::symlink_metadata(path).and_then(|file| file.created());
            let born = born.map_or(0, platform::nanoseconds);
            born != 0 && before.began_after(born)
        };
        self.has_uncaptured(identity)
            || is_newcomer
                && !self.captured_inodes.contains(&identity.inode)
                && is_older_than_step()
    }
}
