//! What a file system has room for, and what it can be trusted with.

use std::io::{self, ErrorKind};
use std::path::Path;

const MIN_RESERVE: u64 = 4 << 20;
const MAX_RESERVE: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub struct Space {
    pub free: u64,
    pub total: u64,
}

impl Space {
    /// The space where `path` is, or will be once it is made. `None` if the system does not tell.
    pub fn at(path: &Path) -> Option<Self> {
        // Some file systems report no size at all.
        path.ancestors().find_map(system::space).filter(|space| space.total > 0)
    }

    /// The bytes that copies and kept output may take. The rest is left to sessions and the user's
    /// own files.
    pub fn spare(self) -> u64 {
        self.free.saturating_sub((self.total / 50).clamp(MIN_RESERVE, MAX_RESERVE))
    }
}

pub fn spare_bytes(path: &Path) -> u64 {
    Space::at(path).map_or(u64::MAX, Space::spare)
}

pub fn is_out_of_space(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    )
}

/// Whether `path` is on a file system that other machines may have open too.
pub fn is_on_network(path: &Path) -> bool {
    path.ancestors().find_map(system::is_on_network).unwrap_or(false)
}

/// Syncs all that was written to the file system of `path`, where one call can do that.
pub fn sync_whole(path: &Path) {
    #[cfg(target_os = "linux")]
    if let Some(folder) =
        path.ancestors().skip(1).find_map(|folder| std::fs::File::open(folder).ok())
    {
        let _ = rustix::fs::syncfs(folder);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = path;
}

#[cfg(unix)]
mod system {
    use super::*;

    pub fn space(path: &Path) -> Option<Space> {
        let stats = rustix::fs::statvfs(path).ok()?;
        let bytes = |blocks: u64| blocks.saturating_mul(stats.f_frsize);
        Some(Space { free: bytes(stats.f_bavail), total: bytes(stats.f_blocks) })
    }

    #[cfg(target_os = "linux")]
    pub fn is_on_network(path: &Path) -> Option<bool> {
        /// NFS, SMB, CIFS, SMB2, AFS, kAFS, Ceph, Lustre, GPFS, 9P, and FUSE, which SSHFS uses.
        const KINDS: [u32; 11] = [
            0x6969,
            0x517B,
            0xFF53_4D42,
            0xFE53_4D42,
            0x5346_414F,
            0x6B41_4653,
            0x00C3_6400,
            0x0BD0_0BD0,
            0x4750_4653,
            0x0102_1997,
            0x6573_5546,
        ];
        Some(KINDS.contains(&(rustix::fs::statfs(path).ok()?.f_type as u32)))
    }

    #[cfg(target_os = "macos")]
    pub fn is_on_network(path: &Path) -> Option<bool> {
        const MNT_LOCAL: u32 = 0x1000;
        Some(rustix::fs::statfs(path).ok()?.f_flags & MNT_LOCAL == 0)
    }

    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    pub fn is_on_network(_path: &Path) -> Option<bool> {
        None
    }
}

#[cfg(windows)]
mod system {
    use std::path::{Component, Prefix};

    use super::*;

    pub fn space(_path: &Path) -> Option<Space> {
        None
    }

    /// A mapped drive resolves to its share.
    pub fn is_on_network(path: &Path) -> Option<bool> {
        let real = std::fs::canonicalize(path).ok()?;
        let Component::Prefix(prefix) = real.components().next()? else {
            return None;
        };
        Some(matches!(prefix.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_a_disk_is_not_spare() {
        let spare =
            |free: u64, total: u64| Space { free: free << 20, total: total << 20 }.spare() >> 20;
        assert_eq!(
            [spare(3, 100), spare(12, 100), spare(100, 1000), spare(100, 500_000)],
            [0, 8, 80, 36]
        );
    }
}
