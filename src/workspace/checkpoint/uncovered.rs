//! Watches, by metadata alone, the files of which no copy is kept, to learn what a call did to them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::change::State;
use super::coverage::{self, HEAVY_MARKERS, VERSION_CONTROL};
use super::platform::{self, Identity};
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

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    File,
    /// What it holds is among the items.
    Listed,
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
            left_out.map(|(folder, entry)| (folder.join(&entry.name), false)).collect();
        let mut vacancies = Vec::new();
        for path in
            named.iter().filter(|path| tree.entry(path).is_none() && !tree.has_root_in(path))
        {
            let mut unscanned =
                path.ancestors().take_while(|folder| !tree.folders.contains_key(*folder));
            if tree.covers_place_of(path) {
                pending.push_back((path.clone(), unscanned.any(coverage::is_expendable)));
            } else if path.exists() {
                pending.push_back((path.clone(), false));
            } else {
                vacancies.push(path.clone());
            }
        }
        Self { items: items_from(pending, tree, excluded), vacancies }
    }

    /// What has become of them, and what has appeared beside them. The losses come first.
    pub fn gaps(&self, before: &Tree, after: &Tree) -> Vec<Gap> {
        let mut places = None;
        let mut gaps = Vec::new();
        let mut rest = self.items.as_slice();
        while let Some(item) = rest.first() {
            let now = fs::symlink_metadata(&item.path)
                .ok()
                .filter(|now| now.is_dir() == (item.shape != Shape::File));
            let inner = rest
                .iter()
                .take_while(|inner| now.is_none() && inner.path.starts_with(&item.path))
                .count();
            let (whole, later) = rest.split_at(inner.max(1));
            rest = later;
            let extent = extent_of(whole);
            let fate = match now {
                Some(now) => item.fate_beside(platform::identity(&now)),
                None => match places
                    .get_or_insert_with(|| places_in(after))
                    .get(&item.identity.file())
                {
                    Some(place) => Some(Fate::Moved(place.clone())),
                    None if extent.bytes == 0 => None,
                    None if whole.iter().all(|gone| gone.is_expendable || gone.weight() == 0) => {
                        Some(Fate::Cleared)
                    }
                    None => Some(Fate::Removed),
                },
            };
            gaps.extend(fate.map(|fate| Gap { path: item.path.clone(), fate, extent }));
        }
        let arrivals: HashSet<_> = gaps.iter().filter_map(arrival).cloned().collect();
        let filled = self.vacancies.iter().filter(|path| path.exists()).cloned();
        let new_paths =
            newly_ignored(before, after).chain(filled).filter(|path| !arrivals.contains(path));
        gaps.extend(new_paths.take(MAX_GAPS).map(|path| creation(path, before)));
        gaps.sort_by_key(|gap| !(gap.is_loss() || arrival(gap).is_some()));
        gaps.truncate(MAX_GAPS);
        gaps
    }
}

impl Item {
    /// `None` for a link, a pipe or the like, which holds nothing.
    fn at(path: PathBuf, is_inside_expendable: bool) -> Option<Self> {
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

    /// Its bytes, or one for a folder that may hold any number.
    fn weight(&self) -> u64 {
        match self.shape {
            Shape::File => self.identity.size,
            Shape::Listed => 0,
            Shape::Unlisted | Shape::VersionControl => 1,
        }
    }

    fn fate_beside(&self, now: Identity) -> Option<Fate> {
        let was = self.identity;
        match self.shape {
            _ if self.is_expendable => None,
            Shape::File if now.size == 0 && was.size == 0 => None,
            _ if (now.file(), now.size) == (was.file(), was.size) => None,
            Shape::File if now.size < was.size => Some(Fate::Shrunk),
            Shape::File | Shape::Listed => Some(Fate::Changed),
            Shape::Unlisted | Shape::VersionControl => None,
        }
    }
}

/// Lists the `pending` paths, and what those within the roots hold, the upper levels first. Each
/// comes with whether it is inside something expendable.
fn items_from(
    mut pending: VecDeque<(PathBuf, bool)>,
    tree: &Tree,
    excluded: &[PathBuf],
) -> Vec<Item> {
    let (mut items, mut known) = (Vec::new(), HashSet::new());
    while let Some((path, is_inside_expendable)) = pending.pop_front() {
        if excluded.iter().any(|own| path.starts_with(own)) || !known.insert(path.clone()) {
            continue;
        }
        let Some(mut item) = Item::at(path, is_inside_expendable) else { continue };
        let room = MAX_LISTED.saturating_sub(items.len() + pending.len());
        if item.shape == Shape::Unlisted
            && !item.is_expendable
            && tree.covers_place_of(&item.path)
            && let Some(inner) = paths_in(&item.path, room)
        {
            item.shape = Shape::Listed;
            pending.extend(inner.into_iter().map(|path| (path, false)));
        }
        items.push(item);
    }
    items.sort_by(|a, b| a.path.cmp(&b.path));
    items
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
    let items = items_from([(path.clone(), false)].into(), before, &[]);
    let is_older = items.iter().any(|item| before.began_after(item.identity.modified));
    Gap {
        path,
        fate: Fate::Created,
        extent: if is_older { Extent::default() } else { extent_of(&items) },
    }
}

/// The file as an edit has just left it.
pub fn as_written(path: &Path) -> Option<Gap> {
    Some(Gap {
        path: path.to_owned(),
        fate: Fate::Written,
        extent: extent_of(&[Item::at(path.to_owned(), false)?]),
    })
}

fn has_no_copy(entry: &Entry) -> bool {
    matches!(entry.kind, Kind::Ignored | Kind::Seen(State::Uncaptured))
}

fn is_expendable(path: &Path) -> bool {
    coverage::is_expendable(path)
        || path.is_dir() && HEAVY_MARKERS.iter().any(|marker| path.join(marker).exists())
}

/// `None` if the folder cannot be read, or has more than `most` entries.
fn paths_in(folder: &Path, most: usize) -> Option<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).ok()?.flatten().take(most + 1);
    Some(entries.map(|entry| entry.path()).collect::<Vec<_>>()).filter(|paths| paths.len() <= most)
}

fn places_in(tree: &Tree) -> HashMap<(u64, i64), PathBuf> {
    let known = tree.paths().filter(|(_, entry)| entry.identity.inode != 0);
    known.map(|(folder, entry)| (entry.identity.file(), folder.join(&entry.name))).collect()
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
