//! Writes that change a file's content and nothing else about it, wholly or not at all.

mod draft;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub use self::draft::{Draft, is_draft, sweep};
use super::private;

const MAX_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub expected: Expected<'a>,
    /// The file, and any folder made for it, is for the owner alone.
    pub is_private: bool,
    pub is_synced: bool,
}

/// What must be at a path for a write to go ahead.
#[derive(Clone, Copy)]
pub enum Expected<'a> {
    Anything,
    Nothing,
    Bytes(&'a [u8]),
}

/// Creates or replaces a file, and syncs it. Links, mode, owner and extended attributes stay.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_with(path, bytes, Options::default())
}

/// Like [`write`], but the file, and any folder made for it, is for the owner alone.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_with(path, bytes, Options { is_private: true, ..Options::default() })
}

/// Like [`write_private`], with an error in words for the user.
pub fn save_private(path: &Path, text: &str) -> Result<(), String> {
    write_private(path, text.as_bytes())
        .map_err(|error| format!("{} cannot be written: {error}", path.display()))
}

pub fn write_with(path: &Path, bytes: &[u8], options: Options) -> io::Result<()> {
    let existing = inspect(path)?;
    let path = follow_links(path)?;
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let Some(metadata) = existing else {
        if options.is_private {
            private::create_dir(folder)?
        } else {
            fs::create_dir_all(folder)?
        }
        return swap_in(folder, &path, bytes, options, |_| Ok(()));
    };
    let restrict =
        |file: &File| if options.is_private { platform::make_private(file) } else { Ok(()) };
    if !platform::has_other_names(&metadata) {
        // The copy stays private until it has the original's permissions.
        let swapped =
            swap_in(folder, &path, bytes, Options { is_private: true, ..options }, |copy| {
                platform::copy_properties(&path, &metadata, copy)?;
                restrict(copy)
            });
        if !swapped.as_ref().is_err_and(forbids_swapping) {
            return swapped;
        }
    }
    let mut file = File::options().write(true).open(&path)?;
    restrict(&file)?;
    let old = fs::read(&path)?;
    if !options.expected.allows(Some(&old)) {
        return Err(changed_meanwhile());
    }
    overwrite(&mut file, &old, bytes)
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { expected: Expected::Anything, is_private: false, is_synced: true }
    }
}

impl<'a> From<Option<&'a [u8]>> for Expected<'a> {
    fn from(bytes: Option<&'a [u8]>) -> Self {
        bytes.map_or(Self::Nothing, Self::Bytes)
    }
}

impl Expected<'_> {
    pub fn check(self, path: &Path) -> io::Result<()> {
        if matches!(self, Self::Anything) {
            return Ok(());
        }
        let found = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other?),
        };
        if self.allows(found.as_deref()) { Ok(()) } else { Err(changed_meanwhile()) }
    }

    fn allows(self, found: Option<&[u8]>) -> bool {
        match self {
            Self::Anything => true,
            Self::Nothing => found.is_none(),
            Self::Bytes(bytes) => found == Some(bytes),
        }
    }
}

fn changed_meanwhile() -> io::Error {
    io::Error::other("another program changed it at the same moment")
}

/// The file's metadata if it exists, or the reason why it must not be written.
fn inspect(path: &Path) -> io::Result<Option<Metadata>> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    let refuse = |kind, reason: &str| Err(io::Error::new(kind, reason));
    if metadata.is_dir() {
        return refuse(ErrorKind::IsADirectory, "it is a folder, not a file");
    }
    if !metadata.is_file() {
        return refuse(ErrorKind::InvalidInput, "it is not a regular file");
    }
    if metadata.permissions().readonly() {
        let reason = "the file is read-only; make it writable first if it is meant to change";
        return refuse(ErrorKind::PermissionDenied, reason);
    }
    // Renaming asks only for the folder's permission, so ask for the file's too.
    match File::options().write(true).open(path) {
        Err(error) if error.kind() != ErrorKind::ExecutableFileBusy => Err(error),
        _ => Ok(Some(metadata)),
    }
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = Path::new(".").join(path);
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            return Ok(path);
        };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// Writes a draft in `folder`, lets `prepare` set its properties, and moves it to `path`.
fn swap_in(
    folder: &Path,
    path: &Path,
    bytes: &[u8],
    options: Options,
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = Draft::create(folder, options)?;
    draft.file.write_all(bytes)?;
    prepare(&draft.file)?;
    if options.is_synced {
        draft.file.sync_all()?;
    }
    draft.put(path, options.expected)?;
    if options.is_synced {
        // Not every system can sync a folder, and the file is in place either way.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
    Ok(())
}

/// Whether `error` says that the file can only be written in place: its folder is closed to us, it
/// is a mount point, or its properties cannot be copied.
fn forbids_swapping(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem
            | ErrorKind::ResourceBusy
            | ErrorKind::CrossesDevices
            | ErrorKind::InvalidInput
            | ErrorKind::Unsupported
    )
}

/// Writes a file in place. It grows the file first, so that a full disk shows before any old byte
/// is lost, and puts the old content back after a failure.
fn overwrite(file: &mut File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let mut put = |offset: usize, bytes: &[u8], len: usize| {
        file.seek(SeekFrom::Start(offset as u64))?;
        file.write_all(bytes)?;
        file.set_len(len as u64)?;
        file.sync_all()
    };
    let (start, growth) = new.split_at(old.len().min(new.len()));
    if let Err(error) = put(old.len(), growth, old.len() + growth.len()) {
        return put(0, &[], old.len()).and(Err(error));
    }
    put(0, start, new.len()).map_err(|error| match put(0, old, old.len()) {
        Ok(()) => error,
        Err(_) => io::Error::other(format!("{error}; the file may be partly written")),
    })
}

#[cfg(unix)]
mod platform {
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    use std::path::Path;

    pub fn has_other_names(metadata: &Metadata) -> bool {
        metadata.nlink() > 1
    }

    pub fn make_private(file: &File) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(0o600))
    }

    /// The owner goes first, because changing it clears set-id bits and capabilities.
    pub fn copy_properties(path: &Path, metadata: &Metadata, copy: &File) -> io::Result<()> {
        fchown(copy, Some(metadata.uid()), Some(metadata.gid()))?;
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        copy_attributes(&File::open(path)?, copy)?;
        copy.set_permissions(metadata.permissions())
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn copy_attributes(original: &File, copy: &File) -> io::Result<()> {
        use rustix::fs::{XattrFlags, fremovexattr, fsetxattr};

        let wanted = attributes(original)?;
        let inherited = attributes(copy)?;
        // A folder's default access list must not open the file to more people.
        for name in inherited.keys().filter(|name| !wanted.contains_key(*name)) {
            fremovexattr(copy, name.as_slice())?;
        }
        for (name, value) in &wanted {
            if inherited.get(name) != Some(value) {
                fsetxattr(copy, name.as_slice(), value, XattrFlags::empty())?;
            }
        }
        Ok(())
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn attributes(file: &File) -> io::Result<std::collections::BTreeMap<Vec<u8>, Vec<u8>>> {
        use rustix::fs::{fgetxattr, fgetxattr_query, flistxattr, flistxattr_query};

        let mut names = match flistxattr_query(file) {
            Err(rustix::io::Errno::NOTSUP) => return Ok(Default::default()),
            len => vec![0; len?],
        };
        flistxattr(file, &mut names)?;
        let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        names
            .map(|name| {
                let mut value = vec![0; fgetxattr_query(file, name)?];
                fgetxattr(file, name, &mut value)?;
                Ok((name.into(), value))
            })
            .collect()
    }
}

/// The standard library can neither count links nor copy access lists here, so an existing file
/// is always written in place, which keeps both.
#[cfg(not(unix))]
mod platform {
    use std::fs::{File, Metadata};
    use std::io;
    use std::path::Path;

    pub fn has_other_names(_metadata: &Metadata) -> bool {
        true
    }

    pub fn make_private(_file: &File) -> io::Result<()> {
        Ok(())
    }

    pub fn copy_properties(_path: &Path, _metadata: &Metadata, _copy: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
