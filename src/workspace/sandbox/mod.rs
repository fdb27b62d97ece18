//! Keeps a command, and all that it starts, within given folders and off the machine's network.

#[cfg(target_os = "linux")]
mod linux;
mod loopback;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod seatbelt;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;

use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use linux::{Sandbox, Sandboxes, availability, isolation};
pub use loopback::{Failures, Loopback, machine_ports};
#[cfg(target_os = "macos")]
pub use macos::{Sandbox, Sandboxes, availability};
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub use unsupported::{Sandbox, Sandboxes, availability};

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
    /// Without namespaces, no entry can be added or removed directly in a folder that leads to an
    /// unreadable path.
    pub writable: Vec<PathBuf>,
    /// Read-only exceptions inside `writable`. On Linux they need namespaces, and must exist.
    pub guarded: Vec<PathBuf>,
    /// Neither readable nor writable. With namespaces a file looks absent, and a folder empty.
    pub unreadable: Vec<PathBuf>,
    /// Exceptions inside `unreadable`.
    pub readable: Vec<PathBuf>,
    /// Folders that seem writable, while the changes go to `cache_store`. They need namespaces.
    pub caches: Vec<PathBuf>,
    pub cache_store: PathBuf,
    /// The machine's own network. Otherwise there is a private loopback, or nothing.
    pub network: bool,
    /// Also refuses terminals, shared memory and the private loopback.
    pub read_only: bool,
    /// Whether to use namespaces. Set it only where [`isolation`] succeeds.
    pub is_isolated: bool,
}

/// Says why there are no namespaces.
#[cfg(not(target_os = "linux"))]
pub fn isolation() -> Result<(), String> {
    Err("only Linux has them".into())
}
