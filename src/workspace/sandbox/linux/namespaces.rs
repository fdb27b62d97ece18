//! Linux namespaces, held by descriptor. A process with threads cannot enter a user namespace, so
//! short-lived helpers make them, and each command enters them before it starts.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use libc::c_long;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::checked;
use crate::workspace::os::in_helper;
use crate::workspace::sandbox::loopback::{Loopback, Tables};

/// The user namespace that owns a session's other namespaces. Root needs none, and in one would
/// lose its rights over other users' files.
pub struct Owner(Option<OwnedFd>);

/// A network with nothing but a loopback.
pub struct Network {
    pub namespace: Arc<OwnedFd>,
    pub loopback: Arc<Loopback>,
}

impl Owner {
    pub fn new() -> io::Result<Self> {
        let user = rustix::process::geteuid();
        if user.is_root() && in_helper(|| unshare(libc::CLONE_NEWNS)).is_ok() {
            return Ok(Self(None));
        }
        // Each id stands for itself inside.
        let users = format!("{0} {0} 1", user.as_raw());
        let groups = format!("{0} {0} 1", rustix::process::getegid().as_raw());
        let namespace = in_helper(|| {
            unshare(libc::CLONE_NEWUSER)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &users)?;
            write(c"/proc/self/gid_map", &groups)?;
            open(c"/proc/self/ns/user")
        })?;
        Ok(Self(Some(namespace)))
    }

    /// Gives the calling process the right to make and enter the namespaces that this owns.
    pub fn enter(&self) -> io::Result<()> {
        self.0.as_ref().map_or(Ok(()), enter)
    }
}

impl Network {
    pub fn new(owner: &Arc<Owner>) -> io::Result<Self> {
        let (namespace, sockets, totals, counters) = in_helper(|| {
            owner.enter()?;
            unshare(libc::CLONE_NEWNET)?;
            bring_up_loopback()?;
            // A kernel without IPv6 lacks the second of each pair.
            let sockets = [c"/proc/self/net/tcp", c"/proc/self/net/tcp6"].map(open);
            let totals = [c"/proc/self/net/sockstat", c"/proc/self/net/sockstat6"].map(open);
            Ok((open(c"/proc/self/ns/net")?, sockets, totals, [open(c"/proc/self/net/snmp")]))
        })?;
        let tables =
            Tables { sockets: files(sockets), totals: files(totals), counters: files(counters) };
        let namespace = Arc::new(namespace);
        let open_socket = {
            let owner = Arc::clone(owner);
            let namespace = Arc::clone(&namespace);
            move |address: IpAddr| {
                let socket = in_helper(|| {
                    owner.enter()?;
                    enter(&namespace)?;
                    socket(if address.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 })
                });
                socket.map(Into::into)
            }
        };
        let loopback = Loopback { open_socket: Box::new(open_socket), tables: Mutex::new(tables) };
        Ok(Self { namespace, loopback: Arc::new(loopback) })
    }
}

pub fn enter(namespace: &OwnedFd) -> io::Result<()> {
    // SAFETY: the call takes an open descriptor and flags.
    checked(unsafe { libc::setns(namespace.as_raw_fd(), 0) }.into())
}

/// Entering a mount namespace leads to its root, so this goes back to the folder of the same name.
pub fn enter_mounts(namespace: &OwnedFd) -> io::Result<()> {
    let mut folder = [0u8; libc::PATH_MAX as usize];
    // SAFETY: the kernel writes no more than the given length, and ends it with a null.
    checked(unsafe { libc::syscall(libc::SYS_getcwd, folder.as_mut_ptr(), folder.len()) })?;
    enter(namespace)?;
    // SAFETY: as above.
    checked(unsafe { libc::chdir(folder.as_ptr().cast()) }.into())
}

pub fn unshare(kind: c_int) -> io::Result<()> {
    // SAFETY: the call takes flags alone.
    checked(unsafe { libc::unshare(kind) }.into())
}

pub fn open(path: &CStr) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)
}

/// Takes over the descriptor that a system call has just returned.
///
/// # Safety
///
/// `result` is negative, or a descriptor that nothing else owns.
pub unsafe fn descriptor(result: c_long) -> io::Result<OwnedFd> {
    checked(result)?;
    // SAFETY: the caller vouches for it.
    Ok(unsafe { OwnedFd::from_raw_fd(result as c_int) })
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes())?;
    Ok(())
}

fn files(opened: impl IntoIterator<Item = io::Result<OwnedFd>>) -> Vec<File> {
    opened.into_iter().flatten().map(File::from).collect()
}

fn socket(family: c_int) -> io::Result<OwnedFd> {
    let kind = libc::SOCK_STREAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: the call returns a new descriptor.
    unsafe { descriptor(libc::socket(family, kind, 0).into()) }
}

fn bring_up_loopback() -> io::Result<()> {
    let socket = socket(libc::AF_INET)?;
    // SAFETY: all zeros is a valid request, and the kernel only reads it.
    unsafe {
        let mut request = std::mem::zeroed::<libc::ifreq>();
        request.ifr_name[0] = b'l' as _;
        request.ifr_name[1] = b'o' as _;
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request).into())
    }
}
