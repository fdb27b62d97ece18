//! The files that a git repository tracks. They are read from its index, since running git in a
//! project would run whatever its configuration names.

use std::fs;
use std::path::{Path, PathBuf};

/// Times, inode, mode, owner and size come before an entry's object id.
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;

/// The root of the repository that `path` is in.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// Paths relative to `repository`. An index that is not understood gives as many as could be read.
pub fn tracked_files(repository: &Path) -> Vec<PathBuf> {
    let mut folder = repository.join(".git");
    // In a worktree or a submodule, `.git` is a file that names the folder.
    if let Some(link) = read(&folder)
        && let Some(target) = String::from_utf8_lossy(&link).strip_prefix("gitdir:")
    {
        folder = repository.join(target.trim());
    }
    let config = read(&folder.join("config")).unwrap_or_default();
    let is_sha256 = String::from_utf8_lossy(&config).contains("objectformat = sha256");
    let index = read(&folder.join("index")).unwrap_or_default();
    let mut paths = Vec::new();
    read_entries(&index, if is_sha256 { 32 } else { 20 }, &mut paths);
    paths
}

/// Only a plain file is read, since opening a pipe would wait for ever.
fn read(path: &Path) -> Option<Vec<u8>> {
    if path.is_file() { fs::read(path).ok() } else { None }
}

fn read_entries(index: &[u8], id_bytes: usize, paths: &mut Vec<PathBuf>) -> Option<()> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let is_compressed = u32::from_be_bytes(*version) == 4;
    let mut name = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + id_bytes..)?.first_chunk()?);
        let mut at = STAT_BYTES + id_bytes + if flags & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        // Version 4 says how much to drop from the last name, and gives only the new ending.
        let dropped = if is_compressed { read_number(rest, &mut at)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let length = memchr::memchr(0, rest.get(at..)?)?;
        name.extend(&rest[at..at + length]);
        let end = at + length + 1;
        rest = rest.get(if is_compressed { end } else { end.next_multiple_of(8) }..)?;
        paths.push(String::from_utf8_lossy(&name).into_owned().into());
    }
    Some(())
}

/// Git's variable-length integer.
fn read_number(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut number = 0usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        number |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(0x80)?;
    }
}
