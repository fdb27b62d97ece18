//! File metadata and links, which differ between operating systems.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

pub use system::{identity, mode, set_mode, symlink};

/// What tells one file, and one version of it, from another. Times are in nanoseconds.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Identity {
    /// It is zero where the system does not tell.
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    /// Unlike `modified`, programs cannot set this back.
    pub changed: i64,
    pub has_other_names: bool,
}

/// What a file keeps when it is moved. A deleted file's inode alone is soon given to a new one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileKey {
    inode: u64,
    modified: i64,
}

impl Identity {
    pub fn file_key(self) -> FileKey {
        FileKey { inode: self.inode, modified: self.modified }
    }
}

/// Whether the file system's clock had ticked past `stamp` by `moment`. If it had not, a write
/// after that moment could get the very same timestamp.
pub fn is_clearly_before(stamp: i64, moment: i64) -> bool {
    const SECOND: i64 = 1_000_000_000;
    let tick = if stamp % SECOND == 0 { 3 * SECOND } else { SECOND / 50 };
    stamp.saturating_add(tick) < moment
}

pub fn nanoseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// Reads a regular file of at most `limit` bytes, even if it may have become something else.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = system::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > limit {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(metadata.len() as usize)?;
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

#[cfg(unix)]
mod system {
    pub use std::os::unix::fs::symlink;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use rustix::fs::{Mode, OFlags};

    use super::*;

    pub fn identity(metadata: &Metadata) -> Identity {
        let time = |whole: i64, part| whole.wrapping_mul(1_000_000_000).wrapping_add(part);
        Identity {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
            has_other_names: metadata.nlink() > 1,
        }
    }

    pub fn mode(metadata: &Metadata) -> u32 {
        metadata.mode() & 0o7777
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        // Only a file's owner may set its mode, even to the same.
        if self::mode(&fs::metadata(path)?) == mode {
            return Ok(());
        }
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    pub fn open(path: &Path) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::fs::{symlink_dir, symlink_file};

    use super::*;

    pub fn identity(metadata: &Metadata) -> Identity {
        let modified = metadata.modified().map_or(i64::MAX, nanoseconds);
        Identity { size: metadata.len(), modified, changed: modified, ..Identity::default() }
    }

    pub fn mode(metadata: &Metadata) -> u32 {
        let read_only = metadata.permissions().readonly();
        if read_only { 0o444 } else { 0o644 }
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        let mut permissions = fs::metadata(path)?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        fs::set_permissions(path, permissions)
    }

    pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        if link.with_file_name(target).is_dir() {
            symlink_dir(target, link)
        } else {
            symlink_file(target, link)
        }
    }

    pub fn open(path: &Path) -> io::Result<File> {
        File::open(path)
    }
}
