//! Landlock for files, seccomp for the rest, and none of root's powers over the system.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr;

use libc::{c_long, c_ulong};

use super::{Rules, files, syscalls};

/// Landlock's versions, by what they added. Before the first of these, any file could be emptied.
const GUARDS_TRUNCATION: c_long = 3;
const GUARDS_SIGNALS: c_long = 6;
const GUARDS_UNIX_SOCKETS: c_long = 9;

/// Says what is enforced, or why nothing can be.
pub fn availability() -> Result<String, String> {
    let version = landlock_version()?;
    let signals = match version {
        GUARDS_SIGNALS.. => "no signals to outside processes",
        _ => "signals are not restricted (that needs Linux 6.12)",
    };
    let sockets = match version {
        GUARDS_UNIX_SOCKETS.. => "no Unix sockets of outside processes",
        _ => "no Unix sockets except pairs",
    };
    Ok(format!(
        "Landlock ABI {version} and seccomp: files and network restricted; {sockets}; {signals}"
    ))
}

/// A sandbox that is ready for any number of processes to enter.
pub struct Sandbox {
    ruleset: OwnedFd,
    basis: files::Basis,
    filter: seccompiler::BpfProgram,
}

impl Sandbox {
    pub fn new(rules: &Rules) -> io::Result<Self> {
        let version = landlock_version().map_err(io::Error::other)?;
        let (ruleset, basis) = files::ruleset(rules)?;
        let filter =
            syscalls::filter(rules, version >= GUARDS_UNIX_SOCKETS).map_err(io::Error::other)?;
        Ok(Self { ruleset, basis, filter })
    }

    /// Whether the same rules would still make the same sandbox.
    pub fn is_current(&self) -> bool {
        self.basis.holds()
    }

    /// Confines the calling thread for good. It makes system calls only.
    pub fn enter(&self) -> io::Result<()> {
        enter(&self.ruleset, &self.filter)
    }
}

fn landlock_version() -> Result<c_long, String> {
    const ASK_VERSION: c_ulong = 1;
    syscalls::architecture().map_err(|_| "the sandbox does not support this processor")?;
    // SAFETY: this query takes no arguments.
    if unsafe { libc::prctl(libc::PR_GET_SECCOMP) } < 0 {
        return Err("this kernel has no seccomp".into());
    }
    let (call, nothing) = (libc::SYS_landlock_create_ruleset, ptr::null::<u8>());
    // SAFETY: with this flag the kernel reads no memory.
    match unsafe { libc::syscall(call, nothing, 0usize, ASK_VERSION) } {
        version @ GUARDS_TRUNCATION.. => Ok(version),
        1.. => Err("this kernel's Landlock is too old; the sandbox needs Linux 6.2".into()),
        _ => Err("Landlock is missing, switched off or blocked by a container; \
                  the sandbox needs Linux 6.2 with `landlock` in its `lsm=` list"
            .into()),
    }
}

pub fn enter(ruleset: &OwnedFd, filter: &[seccompiler::sock_filter]) -> io::Result<()> {
    drop_capabilities()?;
    // This also sets `no_new_privs`, which Landlock needs and which keeps capabilities dropped.
    seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
    let ruleset = c_long::from(ruleset.as_raw_fd());
    // SAFETY: the call takes an open descriptor and flags.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0usize) })
}

/// In a container the user is often root, who could read our keys from `/proc` or load a module.
fn drop_capabilities() -> io::Result<()> {
    /// `CHOWN`, `DAC_OVERRIDE`, `FOWNER` and `FSETID`, for a project that another user owns.
    const KEPT: u32 = 0b1_1011;
    const VERSION_3: u32 = 0x2008_0522;
    let mut header = [VERSION_3, 0];
    // The effective, permitted and inheritable sets: their low halves, then their high halves.
    let mut sets = [[0u32; 3]; 2];
    // SAFETY: both arrays have the layout that version 3 asks for.
    checked(unsafe { libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()) })?;
    let kept = [sets[0].map(|set| set & KEPT), [0; 3]];
    if kept == sets {
        return Ok(());
    }
    // SAFETY: as above.
    checked(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), kept.as_ptr()) })
}

fn checked(result: c_long) -> io::Result<()> {
    match result {
        0.. => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
