//! The files that hold output too long for the model, and the copies that `/recover` makes. The
//! oldest make way for the newest.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::atomic::{self, Draft, Expected};
use crate::base::{disk, private, text};

const MAX_FILE_BYTES: u64 = 20_000_000;
const MAX_SESSION_BYTES: u64 = 50_000_000;
const MAX_TOTAL_BYTES: u64 = 500_000_000;
const MEGABYTE: u64 = 1_000_000;
const NAME_DIGITS: usize = 12;
/// How the name of a folder of recovered copies starts.
pub const RECOVERED: &str = "recovered-";

pub struct KeptOutput {
    draft: Draft,
    digest: blake3::Hasher,
    max_bytes: u64,
}

impl KeptOutput {
    /// `folder` is the session's own, beside those of the other sessions.
    pub fn create(folder: &Path) -> io::Result<Self> {
        private::create_dir(folder)?;
        atomic::sweep(folder);
        // The model is told this limit in whole megabytes.
        let max_bytes = disk::spare_bytes(folder).min(MAX_FILE_BYTES) / MEGABYTE * MEGABYTE;
        if max_bytes == 0 {
            return Err(io::Error::other("the disk is nearly full"));
        }
        Ok(Self { draft: Draft::create_private(folder)?, digest: blake3::Hasher::new(), max_bytes })
    }

    pub fn push(&mut self, text: &str) -> io::Result<()> {
        let text = text::head(text, self.max_bytes.saturating_sub(self.digest.count()) as usize);
        self.digest.update(text.as_bytes());
        self.draft.file.write_all(text.as_bytes())
    }

    /// Stores the file, and returns a sentence that says where the output of `total` bytes is. The
    /// file is named by its content, so that the same output makes the same result.
    pub fn finish(self, folder: &Path, total: u64) -> io::Result<String> {
        let path = folder.join(format!("{}.txt", &self.digest.finalize().to_hex()[..NAME_DIGITS]));
        self.draft.put(&path, Expected::Anything)?;
        make_room_for(&path);
        let path = path.display();
        if total > self.max_bytes {
            return Ok(format!("The first {} MB are in {path}", self.max_bytes / MEGABYTE));
        }
        Ok(format!("The whole output is in {path}"))
    }
}

/// Removes the oldest of what is kept until the limits hold. `newest` stays, whatever its size.
pub fn make_room_for(newest: &Path) {
    let folder = newest.parent().unwrap_or(newest);
    trim(kept_in(folder), MAX_SESSION_BYTES, newest);
    let sessions = entries(folder.parent().unwrap_or(folder));
    trim(sessions.flat_map(|session| kept_in(&session.path())).collect(), MAX_TOTAL_BYTES, newest);
}

/// A file of output, or a folder of copies.
struct Kept {
    path: PathBuf,
    made: SystemTime,
    bytes: u64,
}

fn kept_in(folder: &Path) -> Vec<Kept> {
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let is_output = name.strip_suffix(".txt").is_some_and(|digits| digits.len() == NAME_DIGITS);
        if !is_output && !name.starts_with(RECOVERED) {
            return None;
        }
        let made = entry.metadata().ok()?.modified().ok()?;
        Some(Kept { path: entry.path(), made, bytes: bytes_in(&entry) })
    };
    entries(folder).filter_map(describe).collect()
}

fn bytes_in(entry: &fs::DirEntry) -> u64 {
    match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => {
            entries(&entry.path()).map(|inner| bytes_in(&inner)).sum()
        }
        Ok(metadata) => metadata.len(),
        Err(_) => 0,
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn trim(mut kept: Vec<Kept>, max_bytes: u64, newest: &Path) {
    kept.sort_by_key(|item| (item.path == newest, item.made));
    let mut total = 0;
    for Kept { path, bytes, .. } in kept.into_iter().rev() {
        total += bytes;
        if total > max_bytes && path != newest {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}
