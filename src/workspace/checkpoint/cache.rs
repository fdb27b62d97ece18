//! Remembers the hash of each file by its metadata, so that only changed files are read.
//!
//! On disk it is a checksum, the store's generation, then pairs of a key and a hash.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use blake3::{Hash, Hasher};
use tokio_util::sync::CancellationToken;

use super::change::State;
use super::scan::ScanFailure;
use super::store::{Generation, Lease, Store};
use super::tree::{Entry, Kind, Tree};
use super::{parallel, platform};

/// Costs in bytes read, to weigh saving the cache against a new process reading the files again.
const COST_TO_OPEN: u64 = 4096;
const COST_TO_SAVE_ENTRY: u64 = 256;

/// A digest of a file's path and metadata.
type Key = [u8; 32];

pub struct Cache {
    file: PathBuf,
    /// The generation of the store that is known to hold every one of `hashes`.
    generation: Generation,
    hashes: HashMap<Key, Hash>,
    unsaved_cost: u64,
}

/// An undo needs the content from before a call. Of what came after, it needs only the hashes.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Content,
    Hashes,
}

/// A file whose hash the cache lacks.
struct Missed<'a> {
    folder: &'a Path,
    entry: &'a mut Entry,
    mode: u32,
}

impl Cache {
    /// A missing or damaged cache is an empty one.
    pub fn load(store: &Store, roots: &[PathBuf]) -> Self {
        let mut name = Hasher::new();
        for root in roots {
            name.update(root.as_os_str().as_encoded_bytes()).update(&[0]);
        }
        let file = store.cache_file(&name.finalize());
        let saved = fs::read(&file).ok().and_then(|bytes| decode(&bytes));
        let (generation, hashes) = saved.unwrap_or_default();
        Self { file, generation, hashes, unsaved_cost: 0 }
    }

    /// Forgets the hashes whose content has left the store.
    pub fn revalidate(&mut self, store: &Store, lease: &Lease) {
        if self.generation != lease.generation {
            self.unsaved_cost += self.hashes.len() as u64 * COST_TO_OPEN;
            self.hashes.retain(|_, hash| store.holds(hash));
            self.generation = lease.generation;
        }
    }

    /// Gives every unread file of `tree` its hash, and sees that the store has its content. Without
    /// room for all of it, none is stored.
    pub fn fill(
        &mut self,
        tree: &mut Tree,
        store: &Store,
        max_file_bytes: u64,
        need: Need,
        cancel: &CancellationToken,
    ) -> Result<(), ScanFailure> {
        let folders = tree.folders.iter_mut().collect();
        let missed = parallel::try_map(folders, |(folder, entries)| {
            Ok::<_, ScanFailure>(self.look_up(folder, entries))
        })?;
        let missed: Vec<_> = missed.into_iter().flatten().collect();
        let has_room = match check_room(&missed, store, max_file_bytes) {
            Err(error) if need == Need::Content => return Err(error.into()),
            room => room.is_ok(),
        };
        let read = parallel::try_map(missed, |Missed { folder, entry, mode }| {
            // What was read until now is still worth remembering.
            if cancel.is_cancelled() {
                return Ok::<_, ScanFailure>(None);
            }
            let Ok(bytes) = platform::read(&folder.join(&entry.name), max_file_bytes) else {
                entry.kind = Kind::Seen(State::Uncaptured);
                return Ok(None);
            };
            let mut stored = None;
            if has_room {
                match store.put(&bytes) {
                    Ok(hash) => stored = Some(hash),
                    Err(error) if need == Need::Content => return Err(error.into()),
                    Err(_) => {}
                }
            }
            let hash = stored.unwrap_or_else(|| blake3::hash(&bytes));
            entry.kind = Kind::Seen(State::File { hash, mode });
            Ok(stored.map(|hash| (key(folder, entry), hash, entry.identity)))
        })?;
        for (key, hash, identity) in read.into_iter().flatten() {
            // A file that changed just now could change again and keep its metadata.
            if tree.began_after(identity.changed) {
                self.hashes.insert(key, hash);
                self.unsaved_cost += identity.size + COST_TO_OPEN;
            }
        }
        if cancel.is_cancelled() {
            return Err(ScanFailure::Cancelled);
        }
        if self.unsaved_cost > self.hashes.len() as u64 * COST_TO_SAVE_ENTRY {
            self.save(tree, store);
        }
        Ok(())
    }

    /// Fills in the files that are known, and returns the others.
    fn look_up<'a>(&self, folder: &'a Path, entries: &'a mut [Entry]) -> Vec<Missed<'a>> {
        let mut missed = Vec::new();
        for entry in entries {
            if let Kind::Unread { mode } = entry.kind {
                match self.hashes.get(&key(folder, entry)) {
                    Some(&hash) => entry.kind = Kind::Seen(State::File { hash, mode }),
                    None => missed.push(Missed { folder, entry, mode }),
                }
            }
        }
        missed
    }

    /// Forgets all but the files of `tree`, and writes the cache to disk.
    fn save(&mut self, tree: &Tree, store: &Store) {
        let keys = tree.paths().map(|(folder, entry)| key(folder, entry));
        self.hashes = keys.filter_map(|key| self.hashes.remove_entry(&key)).collect();
        let mut body = self.generation.to_vec();
        for (key, hash) in &self.hashes {
            body.extend(key);
            body.extend(hash.as_bytes());
        }
        // Failing costs the next process some time, and nothing else.
        let _ = store.write(&self.file, &[blake3::hash(&body).as_slice(), &body].concat());
        self.unsaved_cost = 0;
    }
}

/// Reads the files only if their sizes alone do not settle it, since the store may have some of them.
fn check_room(files: &[Missed], store: &Store, max_file_bytes: u64) -> io::Result<()> {
    if store.check_room(files.iter().map(|file| file.entry.identity.size)).is_ok() {
        return Ok(());
    }
    let mut sizes = HashMap::new();
    for Missed { folder, entry, .. } in files {
        if let Ok(bytes) = platform::read(&folder.join(&entry.name), max_file_bytes) {
            sizes.insert(blake3::hash(&bytes), bytes.len() as u64);
        }
    }
    sizes.retain(|hash, _| !store.holds(hash));
    store.check_room(sizes.into_values())
}

fn key(folder: &Path, entry: &Entry) -> Key {
    let file = entry.identity;
    let numbers = [file.inode, file.size, file.modified as u64, file.changed as u64];
    let mut digest = Hasher::new();
    digest.update(numbers.map(u64::to_le_bytes).as_flattened());
    digest.update(folder.as_os_str().as_encoded_bytes());
    digest.update(&[0]).update(entry.name.as_encoded_bytes());
    digest.finalize().into()
}

fn decode(bytes: &[u8]) -> Option<(Generation, HashMap<Key, Hash>)> {
    let (checksum, body) = bytes.split_first_chunk::<32>()?;
    if blake3::hash(body) != *checksum {
        return None;
    }
    let (generation, pairs) = body.split_first_chunk()?;
    let pairs = pairs.as_chunks::<32>().0.as_chunks().0.iter();
    let hashes = pairs.map(|&[key, hash]| (key, Hash::from(hash)));
    Some((*generation, hashes.collect()))
}
