//! File content by its hash, shared by all sessions and processes.
//!
//! ```text
//! objects/ab/cd…      content; its modification time is when a change last named it
//! objects/generation  replaced whenever content is removed, so that caches check themselves
//! caches/…            a stat cache for each set of roots
//! tmp/…               files on their way in, which a rename completes
//! lock                shared by those who rely on content, exclusive to pruning
//! active/…            the calls that are writing now
//! usage               sizes that add up to the store's: what pruning left, and each addition since
//! pruned              the limits last enforced; its modification time is when
//! ```
//!
//! Nothing is synced. Content that a power cut damaged fails its hash, and is never restored.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use blake3::Hash;
use uuid::Uuid;

use crate::base::{disk, private};

const PRUNE_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// The least that a file takes on most disks.
const BLOCK_BYTES: u64 = 4096;

pub type Generation = [u8; 16];

pub struct Store {
    folder: PathBuf,
    max_bytes: u64,
    max_age: Duration,
    /// The bytes added that `usage` does not list yet.
    unlisted: AtomicU64,
}

/// While this lives, no process prunes.
pub struct Lease {
    pub generation: Generation,
    _lock: Lock,
}

struct Lock(File);

/// A file of the store. They sort by their last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stored {
    used: SystemTime,
    size: u64,
    path: PathBuf,
}

impl Store {
    pub fn new(folder: PathBuf, max_bytes: u64, max_age_days: u64) -> Self {
        Self {
            folder,
            max_bytes,
            max_age: Duration::from_secs(max_age_days.saturating_mul(24 * 60 * 60)),
            unlisted: AtomicU64::new(0),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn cache_file(&self, name: &Hash) -> PathBuf {
        self.folder.join("caches").join(name.to_string())
    }

    pub fn lease(&self) -> io::Result<Lease> {
        let lock = self.open_lock()?;
        // Where the file system has no locks, `prune` fails too, and so removes nothing.
        let _ = lock.0.lock_shared();
        let saved = fs::read(self.generation_file()).ok();
        let generation = match saved.and_then(|bytes| bytes.try_into().ok()) {
            Some(generation) => generation,
            None => self.start_generation()?,
        };
        Ok(Lease { generation, _lock: lock })
    }

    /// Fails if files of these sizes would take the last of the disk. Pruning waits for running
    /// calls, so the store may pass its own limit meanwhile, but only by as much again.
    pub fn check_room(&self, sizes: impl Iterator<Item = u64>) -> io::Result<()> {
        let mut bytes = 0;
        let mut on_disk = 0;
        for size in sizes {
            bytes += size;
            on_disk += size.next_multiple_of(BLOCK_BYTES);
        }
        let full = |why: &str| Err(io::Error::new(io::ErrorKind::StorageFull, why));
        if bytes == 0 {
            Ok(())
        } else if on_disk > disk::spare_bytes(&self.folder) {
            full("that would take the last of the disk's space")
        } else if self.usage() + bytes > self.max_bytes.saturating_mul(2) {
            full("it is over checkpoints.max_store_mb")
        } else {
            Ok(())
        }
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = blake3::hash(bytes);
        let size = bytes.len() as u64;
        let path = self.object(&hash);
        if !fs::metadata(&path).is_ok_and(|stored| stored.len() == size) {
            self.write(&path, bytes)?;
            self.unlisted.fetch_add(size, Ordering::Relaxed);
        }
        Ok(hash)
    }

    /// Like `put`, for content that a change names and that may be about to lose its only other
    /// copy: what is stored already is checked and made young.
    pub fn keep(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = blake3::hash(bytes);
        if self.get(&hash).is_none() {
            self.check_room([bytes.len() as u64].into_iter())?;
            self.put(bytes)?;
        }
        self.touch(&hash);
        Ok(hash)
    }

    /// `None` if the content has expired or is damaged.
    pub fn get(&self, hash: &Hash) -> Option<Vec<u8>> {
        let path = self.object(hash);
        let bytes = fs::read(&path).ok()?;
        if blake3::hash(&bytes) == *hash {
            return Some(bytes);
        }
        // Make way for a sound copy.
        let _ = fs::remove_file(path);
        let _ = self.retire_generation();
        None
    }

    pub fn holds(&self, hash: &Hash) -> bool {
        self.object(hash).exists()
    }

    /// Makes content young again. Failing only lets it expire sooner.
    pub fn touch(&self, hash: &Hash) {
        let file = File::options().write(true).open(self.object(hash));
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// Puts a whole file at `path`, or nothing.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let name = Uuid::new_v4().simple().to_string();
        let draft = self.folder.join("tmp").join(name);
        let create = || private::file().write(true).create_new(true).open(&draft);
        with_parent(&draft, create)
            .and_then(|mut file| file.write_all(bytes))
            .and_then(|()| with_parent(path, || fs::rename(&draft, path)))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    pub fn prune(&self, now: SystemTime) -> io::Result<()> {
        self.list_additions();
        let age = |time| now.duration_since(time).unwrap_or_else(|ahead| ahead.duration());
        let stamp = self.folder.join("pruned");
        let limits = format!("{} {}\n", self.max_bytes, self.max_age.as_secs());
        let last = fs::metadata(&stamp).and_then(|stamp| stamp.modified());
        let done_lately = last.is_ok_and(|time| age(time) < PRUNE_INTERVAL)
            && self.usage() <= self.max_bytes
            && fs::read(&stamp).is_ok_and(|enforced| enforced == limits.as_bytes());
        if done_lately || !self.folder.exists() {
            return Ok(());
        }
        let lock = self.open_lock()?;
        match lock.0.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(()),
            other => other?,
        }
        // Every writer holds a lease, so these were left by processes that died.
        let mut doomed = files_in(&self.folder.join("tmp"));
        let (surplus, left) = self.surplus(now);
        doomed.extend(surplus);
        if !doomed.is_empty() {
            // This comes first, so that no cache is left trusted if we die halfway.
            self.retire_generation()?;
        }
        for file in doomed {
            fs::remove_file(file.path)?;
        }
        self.write(&self.usage_file(), &left.to_le_bytes())?;
        self.write(&stamp, limits.as_bytes())
    }

    /// Returns the files to remove, which are the expired and the least recently used, and the size
    /// of the rest. A store that is over its limit goes a tenth under it, so that the next call need
    /// not prune again.
    fn surplus(&self, now: SystemTime) -> (Vec<Stored>, u64) {
        let mut files = files_in(&self.folder.join("caches"));
        for shard in fs::read_dir(self.folder.join("objects")).into_iter().flatten().flatten() {
            files.extend(files_in(&shard.path()));
        }
        files.sort_unstable();
        let mut total: u64 = files.iter().map(|file| file.size).sum();
        let goal = if total > self.max_bytes { self.max_bytes / 10 * 9 } else { total };
        files.retain(|file| {
            let age = now.duration_since(file.used).unwrap_or_default();
            let goes = age > self.max_age || total > goal;
            if goes {
                total -= file.size;
            }
            goes
        });
        (files, total)
    }

    fn usage(&self) -> u64 {
        let listed = fs::read(self.usage_file()).unwrap_or_default();
        let sizes = listed.as_chunks().0.iter().map(|size| u64::from_le_bytes(*size));
        sizes.fold(self.unlisted.load(Ordering::Relaxed), u64::saturating_add).min(u64::MAX / 2)
    }

    fn list_additions(&self) {
        let added = self.unlisted.swap(0, Ordering::Relaxed);
        if added > 0 {
            // Failing only leaves the excess to the hourly pruning.
            let usage = private::file().append(true).create(true).open(self.usage_file());
            let _ = usage.and_then(|mut usage| usage.write_all(&added.to_le_bytes()));
        }
    }

    fn usage_file(&self) -> PathBuf {
        self.folder.join("usage")
    }

    fn object(&self, hash: &Hash) -> PathBuf {
        let hex = hash.to_hex();
        let (shard, name) = hex.split_at(2);
        self.folder.join("objects").join(shard).join(name)
    }

    fn generation_file(&self) -> PathBuf {
        self.folder.join("objects").join("generation")
    }

    fn start_generation(&self) -> io::Result<Generation> {
        let generation = Uuid::new_v4().into_bytes();
        self.write(&self.generation_file(), &generation)?;
        Ok(generation)
    }

    /// Leaves it to the next lease to start one, so that this works on a full disk.
    fn retire_generation(&self) -> io::Result<()> {
        match fs::remove_file(self.generation_file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }

    fn open_lock(&self) -> io::Result<Lock> {
        let path = self.folder.join("lock");
        let mut options = private::file();
        options.read(true).write(true).create(true);
        with_parent(&path, || options.open(&path)).map(Lock)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Runs `action`, making the folder of `path` only if that turns out to be needed.
fn with_parent<T>(path: &Path, action: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (action(), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            private::create_dir(parent)?;
            action()
        }
        (result, _) => result,
    }
}

fn files_in(folder: &Path) -> Vec<Stored> {
    let items = fs::read_dir(folder).into_iter().flatten().flatten();
    let describe = |item: fs::DirEntry| {
        let metadata = item.metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Stored { used: metadata.modified().ok()?, size: metadata.len(), path: item.path() })
    };
    items.filter_map(describe).collect()
}
