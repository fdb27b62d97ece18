//! The files that hold output too long for the model. The oldest make way for the newest.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::atomic::{self, Draft, Expected};
use crate::base::{disk, private, text};

const MAX_FILE_BYTES: u64 = 20_000_000;
const MAX_SESSION_BYTES: u64 = 50_000_000;
const MAX_TOTAL_BYTES: u64 = 500_000_000;
const NAME_DIGITS: usize = 12;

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
        let max_bytes = disk::spare_bytes(folder).min(MAX_FILE_BYTES) / 1_000_000 * 1_000_000;
        if max_bytes == 0 {
            return Err(io::Error::other("the disk is nearly full"));
        }
        Ok(Self { draft: Draft::create(folder, true)?, digest: blake3::Hasher::new(), max_bytes })
    }

    pub fn push(&mut self, text: &str) -> io::Result<()> {
        let text = text::head(text, self.max_bytes.saturating_sub(self.digest.count()) as usize);
        self.digest.update(text.as_bytes());
        self.draft.file.write_all(text.as_bytes())
    }

    /// Says where the output of `total` bytes is. The file is named by its content, so that the same
    /// output makes the same result.
    pub fn finish(self, folder: &Path, total: u64) -> io::Result<String> {
        let path = folder.join(format!("{}.txt", &self.digest.finalize().to_hex()[..NAME_DIGITS]));
        self.draft.put(&path, Expected::Anything)?;
        trim(outputs_in(folder), MAX_SESSION_BYTES);
        let sessions =
            fs::read_dir(folder.parent().unwrap_or(folder)).into_iter().flatten().flatten();
        trim(sessions.flat_map(|session| outputs_in(&session.path())).collect(), MAX_TOTAL_BYTES);
        Ok(match total > self.max_bytes {
            true => {
                format!("The first {} MB are in {}", self.max_bytes / 1_000_000, path.display())
            }
            false => format!("The whole output is in {}", path.display()),
        })
    }
}

fn outputs_in(folder: &Path) -> Vec<(SystemTime, u64, PathBuf)> {
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name();
        name.to_str()?.strip_suffix(".txt").filter(|digits| digits.len() == NAME_DIGITS)?;
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect()
}

fn trim(mut files: Vec<(SystemTime, u64, PathBuf)>, max_bytes: u64) {
    files.sort();
    let mut total = 0;
    for (_, size, path) in files.into_iter().rev() {
        total += size;
        if total > max_bytes {
            let _ = fs::remove_file(path);
        }
    }
}
