//! The system calls that arrange mounts. None allocates, so a helper may make them.

use std::ffi::{CStr, CString, c_long, c_ulong};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use super::{checked, namespaces};

const HERE: c_long = libc::AT_FDCWD as c_long;
const RECURSIVE: c_long = 0x8000;

pub fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// Moves the caller to a copy of its mounts, from which no change leads back, and returns that copy.
pub fn split_off() -> io::Result<OwnedFd> {
    namespaces::unshare(libc::CLONE_NEWNS)?;
    mount_with(c"none", c"/", libc::MS_SLAVE | libc::MS_REC, c"")?;
    namespaces::open(c"/proc/self/ns/mnt")
}

pub fn mount(kind: &CStr, target: &CStr, options: &CStr) -> io::Result<()> {
    mount_with(kind, target, libc::MS_NOSUID | libc::MS_NODEV, options)
}

pub fn unmount(target: &CStr) -> io::Result<()> {
    // SAFETY: the string ends in null.
    checked(unsafe { libc::umount2(target.as_ptr(), libc::MNT_DETACH) }.into())
}

/// A detached copy of what is now at and below `path`. A symlink is copied, not followed.
pub fn copy(path: &CStr) -> io::Result<OwnedFd> {
    const CLONE: c_long = 1;
    let flags = CLONE | RECURSIVE | c_long::from(libc::O_CLOEXEC | libc::AT_SYMLINK_NOFOLLOW);
    // SAFETY: the string ends in null, and the call returns a new descriptor.
    unsafe {
        namespaces::descriptor(libc::syscall(libc::SYS_open_tree, HERE, path.as_ptr(), flags))
    }
}

/// Puts a copy over `target`, which is not followed if it is a symlink.
pub fn attach(copy: &OwnedFd, target: &CStr) -> io::Result<()> {
    const FROM_DESCRIPTOR: c_long = 4;
    let copy = c_long::from(copy.as_raw_fd());
    let call = libc::SYS_move_mount;
    // SAFETY: both strings end in null.
    checked(unsafe {
        libc::syscall(call, copy, c"".as_ptr(), HERE, target.as_ptr(), FROM_DESCRIPTOR)
    })
}

/// Makes a copy read-only, with every mount inside it.
pub fn freeze_copy(copy: &OwnedFd) -> io::Result<()> {
    set_read_only(copy.as_raw_fd().into(), c"", RECURSIVE | c_long::from(libc::AT_EMPTY_PATH))
}

/// Makes the mount at `path` read-only, but not those inside it.
pub fn freeze(path: &CStr) -> io::Result<()> {
    set_read_only(HERE, path, 0)
}

pub fn freeze_all() -> io::Result<()> {
    set_read_only(HERE, c"/", RECURSIVE)
}

fn set_read_only(folder: c_long, path: &CStr, flags: c_long) -> io::Result<()> {
    // The attributes to set, those to clear, the propagation and a user namespace.
    let change: [u64; 4] = [1, 0, 0, 0];
    let call = libc::SYS_mount_setattr;
    // SAFETY: the string ends in null, and `change` has the layout of `mount_attr`.
    checked(unsafe {
        libc::syscall(
            call,
            folder,
            path.as_ptr(),
            flags,
            ptr::from_ref(&change),
            size_of_val(&change),
        )
    })
}

fn mount_with(kind: &CStr, target: &CStr, flags: c_ulong, options: &CStr) -> io::Result<()> {
    let kind = kind.as_ptr();
    // SAFETY: all the strings end in null.
    checked(
        unsafe { libc::mount(kind, target.as_ptr(), kind, flags, options.as_ptr().cast()) }.into(),
    )
}
