//! Watches, by metadata alone, the files of which no copy is kept, to learn what a call did to them.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::change::State;
use super::coverage::{self, VERSION_CONTROL};
use super::platform::{self, FileKey, Identity};
use super::recorded::{Extent, Fate, Gap};
use super::tree::{self, Entry, Kind, Tree};

/// Past this, a folder stands for what it holds.
const MAX_LISTED: usize = 10_000;
const MAX_GAPS: usize = 200;

pub struct Uncovered {
    /// A folder comes before what it holds.
    items: Vec<Item>,
    /// The named paths outside the roots at which there was nothing.
    vacancies: Vec<PathBuf>,
}

struct Item {
    path: PathBuf,
    identity: Identity,
    shape: Shape,
    /// It is, or is inside, build output, a dependency or a log.
    is_expendable: bool,
}

/// A path that is yet to become an item.
struct Pending {
    path: PathBuf,
    is_inside_expendable: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    File,
    /// A folder whose entries are among the items.
    Listed,
    /// A folder that stands for all that it holds.
    Unlisted,
    /// It changes with every look that git takes, so only its removal counts.
    VersionControl,
}

impl Uncovered {
    /// What `tree` leaves out, and those of the `named` paths that it does not have. Nothing in the
    /// `excluded` folders is watched.
    pub fn list(tree: &Tree, named: &[PathBuf], excluded: &[PathBuf]) -> Self {
        let left_out = tree.paths().filter(|(_, entry)| has_no_copy(entry));
        let mut pending: VecDeque<_> =
            left_out.map(|(folder, entry)| Pending::new(folder.join(&entry.name))).collect();
        let mut vacancies = Vec::new();
        for path in named {
            if tree.entry(path).is_some() || tree.has_root_in(path) {
                continue;
            }
            if tree.covers_place_of(path) {
                let mut unscanned =
                    path.ancestors().take_while(|folder| !tree.folders.contains_key(*folder));
                let is_inside_expendable = unscanned.any(coverage::is_expendable);
                pending.push_back(Pending { path: path.clone(), is_inside_expendable });
            } else if path.exists() {
                pending.push_back(Pending::new(path.clone()));
            } else {
                vacancies.push(path.clone());
            }
        }
        Self { items: items_from(pending, tree, excluded), vacancies }
    }

    /// What has become of the watched paths, and what has appeared beside them. The losses come first.
    pub fn gaps(&self, before: &Tree, after: &Tree) -> Vec<Gap> {
        let mut gaps = self.gaps_among_items(after);
        let arrivals: HashSet<_> = gaps.iter().filter_map(arrival).cloned().collect();
        let filled = self.vacancies.iter().filter(|path| path.exists()).cloned();
        let new_paths =
            newly_ignored(before, after).chain(filled).filter(|path| !arrivals.contains(path));
        gaps.extend(new_paths.take(MAX_GAPS).map(|path| creation(path, before)));
        gaps.sort_by_key(|gap| !(gap.is_loss() || arrival(gap).is_some()));
        gaps.truncate(MAX_GAPS);
        gaps
    }

    fn gaps_among_items(&self, after: &Tree) -> Vec<Gap> {
        let places = LazyCell::new(|| places_in(after));
        let mut gaps = Vec::new();
        let mut rest = self.items.as_slice();
        while let Some(item) = rest.first() {
            let now = item.identity_now();
            // A folder that is gone makes one gap, together with all that it held.
            let count = match now {
                Some(_) => 1,
                None => rest.iter().take_while(|inner| inner.path.starts_with(&item.path)).count(),
            };
            let (whole, later) = rest.split_at(count);
            rest = later;
            let fate = match now {
                Some(now) => item.fate_beside(now),
                None => match places.get(&item.identity.file_key()) {
                    Some(place) => Some(Fate::Moved(place.clone())),
                    None => fate_of_removed(whole),
                },
            };
            if let Some(fate) = fate {
                gaps.push(Gap { path: item.path.clone(), fate, extent: extent_of(whole) });
            }
        }
        gaps
    }
}

impl Pending {
    fn new(path: PathBuf) -> Self {
        Self { path, is_inside_expendable: false }
    }
}

impl Item {
    /// `None` for a link, a pipe or the like, which holds nothing.
    fn at(Pending { path, is_inside_expendable }: Pending) -> Option<Self> {
        let metadata = fs::symlink_metadata(&path).ok()?;
        let shape = match path.file_name() {
            _ if metadata.is_file() => Shape::File,
            _ if !metadata.is_dir() => return None,
            Some(name) if coverage::is_one_of(name, &VERSION_CONTROL) => Shape::VersionControl,
            _ => Shape::Unlisted,
        };
        let is_expendable = is_inside_expendable || is_expendable(&path);
        Some(Self { identity: platform::identity(&metadata), path, shape, is_expendable })
    }

    /// `None` if the item is gone, or has turned from a file into a folder or the reverse.
    fn identity_now(&self) -> Option<Identity> {
        let metadata = fs::symlink_metadata(&self.path).ok()?;
        let was_folder = self.shape != Shape::File;
        (metadata.is_dir() == was_folder).then(|| platform::identity(&metadata))
    }

    /// Its bytes, or one for a folder that may hold any number.
    fn weight(&self) -> u64 {
        match self.shape {
            Shape::File => self.identity.size,
            Shape::Listed => 0,
            Shape::Unlisted | Shape::VersionControl => 1,
        }
    }

    /// What has become of an item that is still there, if that is worth telling.
    fn fate_beside(&self, now: Identity) -> Option<Fate> {
        let was = self.identity;
        let is_unchanged = now.file_key() == was.file_key() && now.size == was.size;
        if self.is_expendable || is_unchanged {
            return None;
        }
        match self.shape {
            Shape::File if now.size == 0 && was.size == 0 => None,
            Shape::File if now.size < was.size => Some(Fate::Shrunk),
            Shape::File | Shape::Listed => Some(Fate::Changed),
            Shape::Unlisted | Shape::VersionControl => None,
        }
    }
}

/// Lists the `pending` paths, and what those within the roots hold, the upper levels first.
fn items_from(mut pending: VecDeque<Pending>, tree: &Tree, excluded: &[PathBuf]) -> Vec<Item> {
    let mut items = Vec::new();
    let mut known = HashSet::new();
    while let Some(next) = pending.pop_front() {
        if excluded.iter().any(|own| next.path.starts_with(own)) || !known.insert(next.path.clone())
        {
            continue;
        }
        let Some(mut item) = Item::at(next) else { continue };
        let room = MAX_LISTED.saturating_sub(items.len() + pending.len());
        if item.shape == Shape::Unlisted
            && !item.is_expendable
            && tree.covers_place_of(&item.path)
            && let Some(inner) = paths_in(&item.path, room)
        {
            item.shape = Shape::Listed;
            pending.extend(inner.into_iter().map(Pending::new));
        }
        items.push(item);
    }
    items.sort_by(|a, b| a.path.cmp(&b.path));
    items
}

/// `None` if the items held nothing.
fn fate_of_removed(items: &[Item]) -> Option<Fate> {
    if items.iter().all(|item| item.weight() == 0) {
        None
    } else if items.iter().all(|item| item.is_expendable || item.weight() == 0) {
        Some(Fate::Cleared)
    } else {
        Some(Fate::Removed)
    }
}

fn extent_of(items: &[Item]) -> Extent {
    let changed = items
        .iter()
        .map(|item| item.identity.changed.max(item.identity.modified))
        .max()
        .unwrap_or_default();
    Extent { bytes: items.iter().map(Item::weight).sum(), changed }
}

/// What is older than the call was moved here, and gets no extent, since the agent did not make it.
fn creation(path: PathBuf, before: &Tree) -> Gap {
    let items = items_from([Pending::new(path.clone())].into(), before, &[]);
    let is_older = items.iter().any(|item| before.began_after(item.identity.modified));
    let extent = if is_older { Extent::default() } else { extent_of(&items) };
    Gap { path, fate: Fate::Created, extent }
}

/// The file as an edit has just left it.
pub fn as_written(path: &Path) -> Option<Gap> {
    let item = Item::at(Pending::new(path.to_owned()))?;
    Some(Gap { path: path.to_owned(), fate: Fate::Written, extent: extent_of(&[item]) })
}

fn has_no_copy(entry: &Entry) -> bool {
    matches!(entry.kind, Kind::Ignored | Kind::Seen(State::Uncaptured))
}

fn is_expendable(path: &Path) -> bool {
    coverage::is_expendable(path) || path.is_dir() && coverage::has_heavy_marker(path)
}

/// `None` if the folder cannot be read, or has more than `most` entries.
fn paths_in(folder: &Path, most: usize) -> Option<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).ok()?.flatten().take(most + 1);
    let paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    (paths.len() <= most).then_some(paths)
}

/// Where each file of `tree` is, by the key that it keeps when it is moved.
fn places_in(tree: &Tree) -> HashMap<FileKey, PathBuf> {
    let known = tree.paths().filter(|(_, entry)| entry.identity.inode != 0);
    known.map(|(folder, entry)| (entry.identity.file_key(), folder.join(&entry.name))).collect()
}

fn arrival(gap: &Gap) -> Option<&PathBuf> {
    match &gap.fate {
        Fate::Moved(place) => Some(place),
        _ => None,
    }
}

fn newly_ignored<'a>(before: &'a Tree, after: &'a Tree) -> impl Iterator<Item = PathBuf> + 'a {
    let is_new = |(folder, entry): &(&Path, &Entry)| {
        entry.kind == Kind::Ignored && tree::find(before.entries(folder), &entry.name).is_none()
    };
    let mut paths: Vec<_> =
        after.paths().filter(is_new).map(|(folder, entry)| folder.join(&entry.name)).collect();
    paths.sort();
    paths.into_iter().filter(|path| !is_expendable(path))
}
