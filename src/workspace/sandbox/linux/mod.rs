//! Landlock for files, seccomp for the rest, and none of root's powers over the system. Where the
//! system allows namespaces, they add a private loopback and a file system arranged by the rules.

mod files;
mod layers;
mod mount_calls;
mod mounts;
mod namespaces;
mod syscalls;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::{Arc, OnceLock};

use libc::{c_long, c_ulong};
use parking_lot::Mutex;

use super::{Loopback, Rules};
use layers::Layers;
use namespaces::{Network, Owner};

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

/// Says why there are no namespaces, and how to get them.
pub fn isolation() -> Result<(), String> {
    // This is a fact about the system, and learning it takes longer than a short command.
    static PROBED: OnceLock<Result<(), String>> = OnceLock::new();
    let probe = || {
        let owner = Arc::new(Owner::new()?);
        Network::new(&owner)?;
        mounts::namespace(&owner, None, &Rules::default()).map(drop)
    };
    let explain = |error| format!("the system forbids them ({error}); {}", way_to_namespaces());
    PROBED.get_or_init(|| probe().map_err(explain)).clone()
}

fn way_to_namespaces() -> &'static str {
    let is_set = |name, value| {
        std::fs::read_to_string(Path::new("/proc/sys").join(name))
            .is_ok_and(|it| it.trim() == value)
    };
    if is_set("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "give this program an AppArmor profile with the rule `userns,`, or set the sysctl \
         kernel.apparmor_restrict_unprivileged_userns to 0"
    } else if is_set("kernel/unprivileged_userns_clone", "0") {
        "set the sysctl kernel.unprivileged_userns_clone to 1"
    } else if is_set("user/max_user_namespaces", "0") {
        "raise the sysctl user.max_user_namespaces"
    } else {
        "in a container, use seccomp and AppArmor profiles that allow `unshare` and `mount`"
    }
}

/// Makes one session's sandboxes, which share a loopback and cache layers.
#[derive(Default)]
pub struct Sandboxes(Mutex<Shared>);

/// Each part is made when a command first needs it.
#[derive(Default)]
struct Shared {
    owner: Option<Arc<Owner>>,
    network: Option<Arc<Network>>,
    layers: Option<Arc<Layers>>,
    /// Earlier layers, whose slots a job may still be using.
    retired: Vec<Arc<Layers>>,
    /// The last sandbox that can write, and the last that cannot.
    kept: Vec<(Rules, Arc<Sandbox>)>,
}

/// A sandbox that is ready for any number of processes to enter.
pub struct Sandbox {
    namespaces: Option<Namespaces>,
    ruleset: OwnedFd,
    basis: files::Basis,
    filter: seccompiler::BpfProgram,
}

struct Namespaces {
    owner: Arc<Owner>,
    mounts: OwnedFd,
    network: Option<Arc<Network>>,
    layers: Option<Arc<Layers>>,
}

impl Sandboxes {
    /// A sandbox is used again for as long as the same rules would make the same one.
    pub fn get(&self, rules: &Rules) -> io::Result<Arc<Sandbox>> {
        let mut shared = self.0.lock();
        let kept =
            shared.kept.iter().find(|(same, sandbox)| same == rules && sandbox.basis.holds());
        if let Some((_, sandbox)) = kept {
            return Ok(Arc::clone(sandbox));
        }
        let version = landlock_version().map_err(io::Error::other)?;
        let mut basis = files::Basis::default();
        let mut namespaces = None;
        if rules.is_isolated {
            basis.add_mount_points(rules);
            namespaces = Some(shared.namespaces(rules).map_err(|error| {
                io::Error::other(format!(
                    "the sandbox's namespaces could not be set up ({error}); the user can do \
                     without them, by sandbox.namespaces = false in config.toml"
                ))
            })?);
        }
        let layers = namespaces.as_ref().and_then(|it| it.layers.as_deref());
        let ruleset = files::ruleset(rules, layers, &mut basis)?;
        let filter =
            syscalls::filter(rules, version >= GUARDS_UNIX_SOCKETS).map_err(io::Error::other)?;
        let sandbox = Arc::new(Sandbox { namespaces, ruleset, basis, filter });
        shared.kept.retain(|(other, _)| other.read_only != rules.read_only);
        shared.kept.push((rules.clone(), Arc::clone(&sandbox)));
        Ok(sandbox)
    }

    /// Where a file that a command wrote to `path`, in a package cache, would really be.
    pub fn cached_copy(&self, path: &Path) -> Option<PathBuf> {
        self.0.lock().layers.as_ref()?.written_copy(path)
    }
}

impl Shared {
    fn namespaces(&mut self, rules: &Rules) -> io::Result<Namespaces> {
        let owner = made_once(&mut self.owner, Owner::new)?;
        let mut network = None;
        if !rules.read_only && !rules.network {
            network = Some(made_once(&mut self.network, || Network::new(&owner))?);
        }
        let has_right_layers = match &self.layers {
            Some(layers) => layers.are_for(&rules.caches, &rules.cache_store),
            None => rules.caches.is_empty(),
        };
        // A reader sees the layers that there are, and needs none made for it.
        if !rules.read_only && !has_right_layers {
            let layers = Layers::new(&owner, &rules.caches, &rules.cache_store)?;
            self.retired.extend(self.layers.replace(Arc::new(layers)));
            self.kept.clear();
        }
        let mounts = mounts::namespace(&owner, self.layers.as_deref(), rules)?;
        Ok(Namespaces { owner, mounts, network, layers: self.layers.clone() })
    }
}

impl Sandbox {
    /// Confines the calling process for good. It makes system calls only.
    pub fn enter(&self) -> io::Result<()> {
        if let Some(Namespaces { owner, mounts, network, .. }) = &self.namespaces {
            owner.enter()?;
            if let Some(network) = network {
                namespaces::enter(&network.namespace)?;
            }
            namespaces::enter_mounts(mounts)?;
        }
        enter(&self.ruleset, &self.filter)
    }

    pub fn loopback(&self) -> Option<&Arc<Loopback>> {
        Some(&self.namespaces.as_ref()?.network.as_ref()?.loopback)
    }

    pub fn has_layer_over(&self, path: &Path) -> bool {
        let layers = self.namespaces.as_ref().and_then(|it| it.layers.as_ref());
        layers.is_some_and(|layers| layers.folders().any(|cache| path.starts_with(cache)))
    }
}

fn made_once<T>(
    slot: &mut Option<Arc<T>>,
    make: impl FnOnce() -> io::Result<T>,
) -> io::Result<Arc<T>> {
    match slot {
        Some(made) => Ok(Arc::clone(made)),
        None => Ok(Arc::clone(slot.insert(Arc::new(make()?)))),
    }
}

fn landlock_version() -> Result<c_long, String> {
    const ASK_VERSION: c_ulong = 1;
    syscalls::architecture().map_err(|_| "the sandbox does not support this processor")?;
    // SAFETY: this query takes no arguments.
    if unsafe { libc::prctl(libc::PR_GET_SECCOMP) } < 0 {
        return Err("this kernel has no seccomp".into());
    }
    let call = libc::SYS_landlock_create_ruleset;
    // SAFETY: with this flag the kernel reads no memory.
    match unsafe { libc::syscall(call, ptr::null::<u8>(), 0usize, ASK_VERSION) } {
        version @ GUARDS_TRUNCATION.. => Ok(version),
        1.. => Err("this kernel's Landlock is too old; the sandbox needs Linux 6.2".into()),
        _ => Err("Landlock is missing, switched off or blocked by a container; \
                  the sandbox needs Linux 6.2 with `landlock` in its `lsm=` list"
            .into()),
    }
}

fn enter(ruleset: &OwnedFd, filter: &[seccompiler::sock_filter]) -> io::Result<()> {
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
