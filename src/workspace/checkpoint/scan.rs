//! Lists the session's folders, level by level. It reads no content, so a tree that is too big is
//! refused before anything is stored.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use tokio_util::sync::CancellationToken;

use super::change::State;
use super::coverage::{HEAVY_FOLDERS, HEAVY_MARKERS, VERSION_CONTROL, is_one_of};
use super::parallel;
use super::platform::{self, Identity};
use super::rules::{IgnoreRules, RuleBook};
use super::tree::{self, Entry, Kind, Tree};
use crate::base::atomic;

pub struct Scan<'a> {
    pub roots: &'a [PathBuf],
    pub excluded: Vec<PathBuf>,
    pub rules: &'a RuleBook,
    pub bounds: Bounds,
    /// The scan that this one will be compared with. What that covered stays covered and what it
    /// ignored stays ignored, whatever has happened to the rules since.
    pub earlier: Option<&'a Tree>,
    pub takes_new_paths: bool,
    pub cancel: &'a CancellationToken,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub entries: u64,
    pub bytes: u64,
    pub file_bytes: u64,
}

pub enum ScanFailure {
    Cancelled,
    TooBig,
    Store(io::Error),
}

/// A folder that is yet to be listed.
struct PendingFolder {
    path: PathBuf,
    inherited: IgnoreRules,
}

#[derive(Default)]
struct Totals {
    entries: AtomicU64,
    bytes: AtomicU64,
}

enum Listing {
    /// A folder's entries, and the folders among them.
    Read { entries: Vec<Entry>, inner: Vec<PendingFolder> },
    /// The folder turned out to be unreadable, or one to leave out.
    Skipped(Kind),
}

impl Scan<'_> {
    /// Looks only at what the earlier scan covered, which is bounded already.
    pub fn without_new_paths(mut self) -> Self {
        self.takes_new_paths = false;
        self.bounds.entries = u64::MAX;
        self.bounds.bytes = u64::MAX;
        self
    }

    pub fn run(&self) -> Result<Tree, ScanFailure> {
        let started = platform::nanoseconds(SystemTime::now());
        let (roots, mut level) = self.list_roots();
        let mut folders = HashMap::from([(PathBuf::new(), roots)]);
        let totals = Totals::default();
        while !level.is_empty() {
            let listings = parallel::try_map(std::mem::take(&mut level), |pending| {
                let listing = self.list(&pending, &totals)?;
                Ok::<_, ScanFailure>((pending.path, listing))
            })?;
            for (path, listing) in listings {
                match listing {
                    Listing::Read { entries, inner } => {
                        folders.insert(path, entries);
                        level.extend(inner);
                    }
                    Listing::Skipped(kind) => self.reclassify(&mut folders, &path, kind),
                }
            }
        }
        Ok(Tree { folders, started })
    }

    fn list_roots(&self) -> (Vec<Entry>, Vec<PendingFolder>) {
        let mut entries = Vec::new();
        let mut pending = Vec::new();
        for root in self.roots.iter().filter(|root| !self.excluded.contains(root)) {
            let metadata = fs::symlink_metadata(root);
            let Some(entry) = self.entry(root.into(), root, metadata) else {
                continue;
            };
            if entry.state().is_folder() {
                pending
                    .push(PendingFolder { path: root.clone(), inherited: self.rules.above(root) });
            }
            entries.push(entry);
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        (entries, pending)
    }

    fn list(&self, pending: &PendingFolder, totals: &Totals) -> Result<Listing, ScanFailure> {
        let folder = &pending.path;
        let Ok(found) = self.read_folder(folder) else {
            return Ok(Listing::Skipped(Kind::Seen(State::Uncaptured)));
        };
        let holds = |name: &str| {
            let name = OsStr::new(name);
            found.binary_search_by(|(other, _)| other.as_os_str().cmp(name)).is_ok()
        };
        let earlier = self.earlier.and_then(|tree| tree.folders.get(folder));
        if HEAVY_MARKERS.into_iter().any(holds) && earlier.is_none() && !self.is_root(folder) {
            return Ok(Listing::Skipped(Kind::Ignored));
        }
        add_within_bound(&totals.entries, found.len() as u64, self.bounds.entries)?;
        // A repository inside another has only its own rules.
        let inherited =
            if holds(".git") { IgnoreRules::default() } else { pending.inherited.clone() };
        let rules = self.rules.within_listed(folder, inherited, holds);

        let mut entries = Vec::with_capacity(found.len());
        let mut inner = Vec::new();
        let mut bytes = 0;
        for (name, item) in found {
            if self.cancel.is_cancelled() {
                return Err(ScanFailure::Cancelled);
            }
            if atomic::is_draft(&name) {
                atomic::sweep(folder);
                continue;
            }
            let path = folder.join(&name);
            let Some(mut entry) = self.entry(name, &path, item.metadata()) else {
                continue;
            };
            let was = earlier.and_then(|entries| tree::find(entries, &entry.name));
            if self.leaves_out(&entry, &path, was, &rules) {
                entry.kind = Kind::Ignored;
            } else if entry.state().is_folder() {
                inner.push(PendingFolder { path, inherited: rules.clone() });
            } else if matches!(entry.kind, Kind::Unread { .. }) {
                bytes = entry.identity.size.saturating_add(bytes);
            }
            entries.push(entry);
        }
        add_within_bound(&totals.bytes, bytes, self.bounds.bytes)?;
        Ok(Listing::Read { entries, inner })
    }

    /// Lists `folder` in the order of names. It stops once the folder alone is over the bound.
    fn read_folder(&self, folder: &Path) -> io::Result<Vec<(OsString, fs::DirEntry)>> {
        let most = self.bounds.entries.saturating_add(1).try_into();
        let mut found = fs::read_dir(folder)?
            .take(most.unwrap_or(usize::MAX))
            .map(|item| item.map(|item| (item.file_name(), item)))
            .collect::<io::Result<Vec<_>>>()?;
        found.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        Ok(found)
    }

    /// `None` if the path has just gone.
    fn entry(&self, name: OsString, path: &Path, found: io::Result<Metadata>) -> Option<Entry> {
        let (kind, identity) = match found {
            Ok(metadata) => (self.kind(path, &metadata), platform::identity(&metadata)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(_) => (Kind::Seen(State::Uncaptured), Identity::default()),
        };
        Some(Entry { name, kind, identity })
    }

    fn kind(&self, path: &Path, metadata: &Metadata) -> Kind {
        let mode = platform::mode(metadata);
        if metadata.is_dir() {
            Kind::Seen(State::Folder { mode })
        } else if metadata.is_symlink() {
            Kind::Seen(fs::read_link(path).map_or(State::Uncaptured, State::Symlink))
        } else if !metadata.is_file() {
            Kind::Ignored
        } else if metadata.len() > self.bounds.file_bytes {
            Kind::Seen(State::Uncaptured)
        } else {
            Kind::Unread { mode }
        }
    }

    fn leaves_out(
        &self,
        entry: &Entry,
        path: &Path,
        was: Option<&Entry>,
        rules: &IgnoreRules,
    ) -> bool {
        if let Some(was) = was {
            return was.kind == Kind::Ignored;
        }
        let is_folder = entry.state().is_folder();
        !self.takes_new_paths
            || is_one_of(&entry.name, &VERSION_CONTROL)
            // A root inside another is scanned in its own right.
            || is_folder && (is_one_of(&entry.name, &HEAVY_FOLDERS) || self.is_root(path))
            || self.excluded.iter().any(|own| own.as_os_str() == path)
            || rules.ignore(path, is_folder)
    }

    fn is_root(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| root.as_os_str() == path)
    }

    /// Corrects a folder's entry in the listing that holds it.
    fn reclassify(&self, folders: &mut HashMap<PathBuf, Vec<Entry>>, path: &Path, kind: Kind) {
        let (holder, name) = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !self.is_root(path) => (parent, name),
            _ => (Path::new(""), path.as_os_str()),
        };
        if let Some(entries) = folders.get_mut(holder)
            && let Ok(index) = entries.binary_search_by(|entry| entry.name.as_os_str().cmp(name))
        {
            entries[index].kind = kind;
        }
    }
}

fn add_within_bound(total: &AtomicU64, amount: u64, bound: u64) -> Result<(), ScanFailure> {
    let earlier = total.fetch_add(amount, Ordering::Relaxed);
    if earlier.saturating_add(amount) > bound {
        return Err(ScanFailure::TooBig);
    }
    Ok(())
}

impl From<io::Error> for ScanFailure {
    fn from(error: io::Error) -> Self {
        Self::Store(error)
    }
}
