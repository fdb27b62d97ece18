//! A file's next content, written beside it and then moved into its place.
//!
//! A draft is locked for as long as its writer lives, so one that a kill left behind can be told
//! from one in use.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{Expected, Options, changed_meanwhile};
use crate::base::private;

const PREFIX: &str = ".talaria-";
const SUFFIX: &str = ".tmp";
const ID_DIGITS: usize = 16;

pub struct Draft {
    pub file: File,
    /// The draft's name does not include the target's, which may be as long as a name can be.
    path: PathBuf,
    /// Where the system allows it, a draft gets its name only once it is complete.
    is_named: bool,
}

impl Draft {
    /// Starts a draft for its owner alone.
    pub fn create_private(folder: &Path) -> io::Result<Self> {
        Self::create(folder, Options { is_private: true, ..Options::default() })
    }

    pub(super) fn create(folder: &Path, options: Options) -> io::Result<Self> {
        let is_private = options.is_private;
        let id = uuid::Uuid::new_v4().as_u64_pair().1;
        let path = folder.join(format!("{PREFIX}{id:0ID_DIGITS$x}{SUFFIX}"));
        let draft = match system::create_unnamed(folder, is_private) {
            Some(file) => Self { file, path, is_named: false },
            None => {
                let mut opener = if is_private { private::file() } else { File::options() };
                let file = opener.write(true).create_new(true).open(&path)?;
                Self { file, path, is_named: true }
            }
        };
        let _ = draft.file.try_lock();
        Ok(draft)
    }

    /// Moves the draft to `target`, provided that what is there is as `expected`.
    pub fn put(mut self, target: &Path, expected: Expected) -> io::Result<()> {
        if !self.is_named {
            system::give_name(&self.file, &self.path)?;
            self.is_named = true;
        }
        expected.check(target)?;
        let guarded = match expected {
            Expected::Anything => None,
            Expected::Nothing => system::rename_unless_taken(&self.path, target),
            Expected::Bytes(_) => self.exchange_with(target, expected),
        };
        match guarded.unwrap_or_else(|| fs::rename(&self.path, target)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(changed_meanwhile()),
            other => other,
        }
    }

    /// Swaps the draft with `target`, and checks the old file again once other programs can no
    /// longer open it. If one of them changed it first, the two are swapped back. Returns `None`
    /// where the system cannot swap files.
    fn exchange_with(&self, target: &Path, expected: Expected) -> Option<io::Result<()>> {
        // The old file is about to bear the draft's name, and must not be swept.
        let _old = File::open(target).inspect(|old| drop(old.try_lock_shared()));
        if let Err(error) = system::exchange(&self.path, target)? {
            return Some(Err(error));
        }
        let checked = expected.check(&self.path);
        if checked.is_err() {
            let _ = system::exchange(&self.path, target);
        }
        Some(checked)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_named {
            let _ = fs::remove_file(&self.path);
        }
        let _ = self.file.unlock();
    }
}

pub fn is_draft(name: &OsStr) -> bool {
    let id = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX));
    id.is_some_and(|id| id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Removes the drafts in `folder` whose writers have died.
pub fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if is_draft(&entry.file_name())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Each `None` says that this system, or this file system, has no such call.
mod system {
    use super::*;

    #[cfg(target_os = "linux")]
    pub fn create_unnamed(folder: &Path, is_private: bool) -> Option<File> {
        use rustix::fs::{Mode, OFlags};

        let mode = Mode::from_raw_mode(if is_private { 0o600 } else { 0o666 });
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, mode).ok()?);
        descriptor_path(&file).exists().then_some(file)
    }

    #[cfg(target_os = "linux")]
    pub fn give_name(file: &File, path: &Path) -> io::Result<()> {
        use rustix::fs::{AtFlags, CWD};

        Ok(rustix::fs::linkat(CWD, descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    #[cfg(target_os = "linux")]
    fn descriptor_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
    }

    #[cfg(not(target_os = "linux"))]
    pub fn create_unnamed(_folder: &Path, _is_private: bool) -> Option<File> {
        None
    }

    #[cfg(not(target_os = "linux"))]
    pub fn give_name(_file: &File, _path: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    pub fn rename_unless_taken(from: &Path, to: &Path) -> Option<io::Result<()>> {
        rename_with(from, to, rustix::fs::RenameFlags::NOREPLACE)
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    pub fn exchange(one: &Path, other: &Path) -> Option<io::Result<()>> {
        rename_with(one, other, rustix::fs::RenameFlags::EXCHANGE)
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn rename_with(
        from: &Path,
        to: &Path,
        flags: rustix::fs::RenameFlags,
    ) -> Option<io::Result<()>> {
        use rustix::fs::CWD;
        use rustix::io::Errno;

        match rustix::fs::renameat_with(CWD, from, CWD, to, flags) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::PERM) => None,
            other => Some(other.map_err(io::Error::from)),
        }
    }

    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    pub fn rename_unless_taken(_from: &Path, _to: &Path) -> Option<io::Result<()>> {
        None
    }

    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    pub fn exchange(_one: &Path, _other: &Path) -> Option<io::Result<()>> {
        None
    }
}
