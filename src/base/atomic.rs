//! Writes that change a file's content and nothing else about it, wholly or not at all.

#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::private;

const MAX_LINKS: usize = 40;

/// Creates or replaces a file, and syncs it. Links, mode, owner and extended attributes stay.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_as(Access::Usual, path, bytes)
}

/// Like [`write`], but the file, and any folder made for it, is for the owner alone.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_as(Access::Private, path, bytes)
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Usual,
    Private,
}

fn write_as(access: Access, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = inspect(path)?;
    let path = follow_links(path)?;
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let Some(metadata) = existing else {
        match access {
            Access::Usual => fs::create_dir_all(folder)?,
            Access::Private => private::create_dir(folder)?,
        }
        return swap_in(folder, &path, access, bytes, |_| Ok(()));
    };
    let restrict = |file: &File| match access {
        Access::Usual => Ok(()),
        Access::Private => platform::make_private(file),
    };
    if !platform::has_other_names(&metadata) {
        // The copy stays private until it has the original's permissions.
        let swapped = swap_in(folder, &path, Access::Private, bytes, |copy| {
            platform::copy_properties(&path, &metadata, copy)?;
            restrict(copy)
        });
        if !swapped.as_ref().is_err_and(forbids_swapping) {
            return swapped;
        }
    }
    let mut file = File::options().write(true).open(&path)?;
    restrict(&file)?;
    overwrite(&mut file, &fs::read(&path)?, bytes)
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

fn swap_in(
    folder: &Path,
    path: &Path,
    access: Access,
    bytes: &[u8],
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let mut options = match access {
        Access::Usual => File::options(),
        Access::Private => private::file(),
    };
    options.write(true).create_new(true);
    // The name does not include the file's own, which may be as long as a name can be.
    let mut copy =
        tempfile::Builder::new().prefix(".talaria-").make_in(folder, |path| options.open(path))?;
    copy.as_file_mut().write_all(bytes)?;
    prepare(copy.as_file())?;
    copy.as_file().sync_all()?;
    copy.persist(path).map_err(|failure| failure.error)?;
    // Not every system can sync a folder, and the file is in place either way.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// The folder is closed to us, the file is a mount point, or its properties cannot be copied.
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

/// Grows the file first, so that a full disk shows before any old byte is lost.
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

        let (wanted, inherited) = (attributes(original)?, attributes(copy)?);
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
