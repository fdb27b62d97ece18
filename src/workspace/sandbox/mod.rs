//! Keeps a command, and all that it starts, within given folders and off the network.

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod syscalls;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use linux::{Sandbox, availability};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Confinement {
    None,
    ReadOnly,
    Workspace,
}

/// What a confined command may touch. Whatever is not listed can be read but not changed.
///
/// Paths have their symlinks resolved. Where one lies inside another, the inner one decides.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Rules {
    /// No entry can be added or removed directly in a folder that leads to an unreadable path.
    pub writable: Vec<PathBuf>,
    /// Neither readable nor writable, though the names in them can be listed.
    pub unreadable: Vec<PathBuf>,
    /// Exceptions inside `unreadable`.
    pub readable: Vec<PathBuf>,
    pub network: bool,
    /// Also refuses terminals, shared memory and every change of mode, owner, times or attributes.
    pub read_only: bool,
}

#[cfg(not(target_os = "linux"))]
pub fn availability() -> Result<String, String> {
    Err("Talaria has a sandbox only on Linux".into())
}

#[cfg(not(target_os = "linux"))]
pub enum Sandbox {}

#[cfg(not(target_os = "linux"))]
impl Sandbox {
    pub fn new(_: &Rules) -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    pub fn is_current(&self) -> bool {
        match *self {}
    }
}

/// Whether a failed command's output suggests that the sandbox stopped it.
pub fn looks_blocked(output: &str) -> bool {
    const SIGNS: &[&str] = &[
        "permission denied",
        "operation not permitted",
        "invalid cross-device link",
        "bad system call",
        "eacces",
        "eperm",
        "eai_again",
        "network is unreachable",
        "could not resolve",
        "couldn't resolve",
        "unable to resolve host",
        "failure in name resolution",
        "failure resolving",
        "name or service not known",
        "failed to lookup address",
        "couldn't connect to server",
        "could not connect to server",
    ];
    let output = output.to_ascii_lowercase();
    SIGNS.iter().any(|sign| output.contains(sign))
}
