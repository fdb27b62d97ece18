//! The Landlock ruleset. Landlock only grants, so a path is hidden by granting all around it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, Dir, FileType, Mode, OFlags, openat};

use super::layers::Layers;
use crate::workspace::sandbox::Rules;

/// The newest version whose rights were considered here. Older kernels get those that they know.
const KNOWN: ABI = ABI::V9;

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const TERMINALS_AND_MEMORY: &[&str] = &["/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

/// A folder that changed this lately could change again with the same timestamp.
const SETTLING: Duration = Duration::from_millis(20);

/// The files that a sandbox was made from. Checking them is far quicker than making it again.
#[derive(Default)]
pub struct Basis {
    paths: Vec<Watched>,
    is_unsettled: bool,
}

struct Watched {
    path: PathBuf,
    dependence: Dependence,
    stamp: Option<Stamp>,
}

/// What a sandbox relies on at one path.
#[derive(Clone, Copy)]
enum Dependence {
    /// The folder was listed, so it must keep its entries.
    Entries,
    /// The path must go on leading to the same file or folder.
    Identity,
}

#[derive(PartialEq)]
struct Stamp {
    device: u64,
    inode: u64,
    /// When a listed folder last changed. Anything else has the time of its birth instead, since a
    /// new file may get the number of the one that it replaced.
    time: Option<SystemTime>,
}

impl Basis {
    pub fn holds(&self) -> bool {
        !self.is_unsettled && self.paths.iter().all(|it| stamp(&it.path, it.dependence) == it.stamp)
    }

    /// A mount is lost when its mount point is replaced from outside, as git does with its config.
    pub fn add_mount_points(&mut self, rules: &Rules) {
        for path in rules.guarded.iter().chain(&rules.unreadable) {
            self.add(path, Dependence::Identity);
        }
    }

    fn add(&mut self, path: &Path, dependence: Dependence) {
        let stamp = stamp(path, dependence);
        let changed = stamp.as_ref().and_then(|stamp| stamp.time);
        self.is_unsettled |= changed.is_some_and(|at| at.elapsed().is_ok_and(|age| age < SETTLING));
        self.paths.push(Watched { path: path.to_owned(), dependence, stamp });
    }
}

fn stamp(path: &Path, dependence: Dependence) -> Option<Stamp> {
    let metadata = path.symlink_metadata().ok()?;
    let time = match dependence {
        Dependence::Entries => metadata.modified(),
        Dependence::Identity => metadata.created().or_else(|_| metadata.modified()),
    };
    Some(Stamp { device: metadata.dev(), inode: metadata.ino(), time: time.ok() })
}

pub fn ruleset(rules: &Rules, layers: Option<&Layers>, basis: &mut Basis) -> io::Result<OwnedFd> {
    let read = AccessFs::ReadFile | AccessFs::Execute;
    // These are never granted: a new device node would expose a disk, and an outside socket
    // its server.
    let write = AccessFs::from_all(KNOWN)
        & !(AccessFs::MakeBlock | AccessFs::MakeChar | AccessFs::ResolveUnix);
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(KNOWN))
        .and_then(|ruleset| ruleset.scope(Scope::from_all(KNOWN)))
        .and_then(Ruleset::create)
        .map_err(io::Error::other)?;

    let mut hidden: Vec<&Path> = rules.unreadable.iter().map(PathBuf::as_path).collect();
    if rules.is_isolated {
        // A mount hides these instead, which leaves the folders around them whole.
        let is_in_writable = |path: &Path| rules.writable.iter().any(|it| path.starts_with(it));
        hidden.retain(|path| !(is_in_writable(path) && is_under_mount(path, rules)));
    }
    // A raw disk holds every hidden file.
    hidden.push(Path::new("/dev"));
    let root = Path::new("/");
    grant(&mut ruleset, CWD, root, AccessFs::ReadDir.into())?;
    grant_around(&mut ruleset, basis, root, read, &hidden)?;
    for path in &rules.readable {
        grant_around(&mut ruleset, basis, path, read, &hidden)?;
    }
    let interactive = if rules.read_only { &[] } else { TERMINALS_AND_MEMORY };
    let devices = DEVICES.iter().chain(interactive).map(Path::new);
    for path in devices.chain(rules.writable.iter().map(PathBuf::as_path)) {
        grant_around(&mut ruleset, basis, path, write, &hidden)?;
    }
    for top in layers.into_iter().flat_map(Layers::tops) {
        let access = if rules.read_only { read } else { write };
        (&mut ruleset).add_rule(PathBeneath::new(top.as_fd(), access)).map_err(io::Error::other)?;
    }
    Option::from(ruleset).ok_or_else(|| io::Error::other("Landlock made no ruleset"))
}

/// Only what exists can be covered by a mount.
fn is_under_mount(hidden: &Path, rules: &Rules) -> bool {
    let mut around = rules.unreadable.iter().filter(|it| hidden.starts_with(it));
    around.any(|it| it.symlink_metadata().is_ok())
}

/// Grants all of `path` but for the hidden paths at or below it.
fn grant_around(
    ruleset: &mut RulesetCreated,
    basis: &mut Basis,
    path: &Path,
    access: BitFlags<AccessFs>,
    hidden: &[&Path],
) -> io::Result<()> {
    if hidden.contains(&path) {
        return Ok(());
    }
    // The names in this folder that are hidden, or lead to something that is.
    let below = hidden.iter().filter_map(|it| it.strip_prefix(path).ok());
    let mut on_the_way: Vec<_> = below.filter_map(|it| it.iter().next()).collect();
    if on_the_way.is_empty() {
        basis.add(path, Dependence::Identity);
        return grant(ruleset, CWD, path, access);
    }
    basis.add(path, Dependence::Entries);
    on_the_way.sort_unstable();
    on_the_way.dedup();
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    // What cannot be opened or listed is not granted, which errs on the safe side.
    let Ok(mut folder) = openat(CWD, path, flags, Mode::empty()).and_then(Dir::new) else {
        return Ok(());
    };
    while let Some(Ok(entry)) = folder.read() {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if on_the_way.contains(&name) {
            grant_around(ruleset, basis, &path.join(name), access, hidden)?;
        } else if name != "." && name != ".." && entry.file_type() != FileType::Symlink {
            grant(ruleset, folder.fd()?, Path::new(name), access)?;
        }
    }
    Ok(())
}

fn grant(
    ruleset: &mut RulesetCreated,
    folder: BorrowedFd,
    path: &Path,
    access: BitFlags<AccessFs>,
) -> io::Result<()> {
    // A symlink is never followed: its target is judged where it really is.
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    if let Ok(file) = openat(folder, path, flags, Mode::empty()) {
        let rule = PathBeneath::new(file.as_fd(), access);
        ruleset.add_rule(rule).map_err(io::Error::other)?;
    }
    Ok(())
}
