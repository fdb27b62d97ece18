//! The file system as a sandbox with namespaces sees it: read-only, but for what the rules open.
//!
//! Landlock can only grant. Mounts can also take a path away inside a granted folder.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode};

use super::layers::Layers;
use super::mount_calls::{self, c_path};
use super::namespaces::{self, Owner};
use crate::workspace::os::in_helper;
use crate::workspace::sandbox::Rules;

/// A hidden file is covered with a link to this, which cannot exist, so that it looks absent.
const NOWHERE: &CStr = c"/proc/hidden-by-the-sandbox";
/// That link needs a file system of its own for a moment. Any folder can carry it.
const SCRATCH_MOUNT: &CStr = c"/proc";
const LINK: &CStr = c"/proc/link";

/// Of two views of one path, the later one here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum View {
    /// An exception inside what is hidden.
    Readable,
    Writable,
    Guarded,
    Hidden,
}

/// Outer paths sort before inner ones, which is the order to mount them in.
type Views<'a> = BTreeMap<&'a Path, View>;

struct Mount {
    target: CString,
    view: View,
    is_folder: bool,
    /// What must be made in a hidden folder's stand-in for there to be a target, outermost first.
    missing: Vec<CString>,
    source: OnceCell<OwnedFd>,
}

/// Makes a mount namespace for `rules`, on top of the session's cache layers.
pub fn namespace(owner: &Owner, layers: Option<&Layers>, rules: &Rules) -> io::Result<OwnedFd> {
    let root = Path::new("/");
    let mut views = views(rules, layers);
    let is_all_writable = views.remove(root) == Some(View::Writable);
    let mounts = views.iter().map(|(path, view)| Mount::new(path, *view, &views));
    let mounts = mounts.collect::<io::Result<Vec<_>>>()?;
    in_helper(|| {
        owner.enter()?;
        if let Some(layers) = layers {
            namespaces::enter(&layers.namespace)?;
        }
        let namespace = mount_calls::split_off()?;
        // Sources are taken first, while they are still writable and in sight.
        mount_calls::mount(c"tmpfs", SCRATCH_MOUNT, c"")?;
        rustix::fs::symlink(NOWHERE, LINK)?;
        mounts.iter().try_for_each(Mount::take_source)?;
        mount_calls::unmount(SCRATCH_MOUNT)?;
        if !is_all_writable {
            mount_calls::freeze_all()?;
        }
        mounts.iter().try_for_each(Mount::attach)?;
        let mut stand_ins = mounts.iter().filter(|mount| mount.is_hidden_folder());
        stand_ins.try_for_each(|mount| mount_calls::freeze(&mount.target))?;
        Ok(namespace)
    })
}

/// The mounts that make a difference.
fn views<'a>(rules: &'a Rules, layers: Option<&'a Layers>) -> Views<'a> {
    let mut wanted = Views::new();
    wanted.extend(rules.readable.iter().map(|path| (&**path, View::Readable)));
    wanted.extend(rules.writable.iter().map(|path| (&**path, View::Writable)));
    if !rules.read_only {
        let caches = layers.into_iter().flat_map(Layers::folders);
        wanted.extend(caches.chain([Path::new("/dev/shm")]).map(|path| (path, View::Writable)));
    }
    wanted.extend(rules.guarded.iter().map(|path| (&**path, View::Guarded)));
    for path in &rules.unreadable {
        // A link must stay as it is. Its target has an entry of its own.
        wanted.insert(path, if path.is_symlink() { View::Guarded } else { View::Hidden });
    }

    let mut views = Views::new();
    for (path, view) in wanted {
        let around = enclosing(path, &views);
        let is_needed = match (view, around.map(|(_, view)| view)) {
            (View::Readable, around) => around == Some(View::Hidden),
            (View::Guarded, around) => around == Some(View::Writable),
            (view, around) => around != Some(view),
        };
        if !is_needed || path.symlink_metadata().is_err() {
            continue;
        }
        if let Some((outer, View::Writable)) = around {
            // A mount point cannot be moved. Moving a folder on the way would free the path's name.
            let on_the_way = path.ancestors().skip(1).take_while(|folder| *folder != outer);
            views.extend(on_the_way.map(|folder| (folder, View::Writable)));
        }
        views.insert(path, view);
    }
    views
}

fn enclosing<'a>(path: &'a Path, views: &Views) -> Option<(&'a Path, View)> {
    path.ancestors().skip(1).find_map(|outer| Some((outer, *views.get(outer)?)))
}

impl Mount {
    fn new(path: &Path, view: View, views: &Views) -> io::Result<Self> {
        let mut missing = Vec::new();
        if let Some((outer, View::Hidden)) = enclosing(path, views) {
            for inner in path.ancestors().take_while(|inner| *inner != outer) {
                missing.insert(0, c_path(inner)?);
            }
        }
        let is_folder = path.symlink_metadata()?.is_dir();
        Ok(Self { target: c_path(path)?, view, is_folder, missing, source: OnceCell::new() })
    }

    fn is_hidden_folder(&self) -> bool {
        self.view == View::Hidden && self.is_folder
    }

    fn take_source(&self) -> io::Result<()> {
        let source = match self.view {
            View::Hidden if self.is_folder => return Ok(()),
            View::Hidden => mount_calls::copy(LINK)?,
            _ => mount_calls::copy(&self.target)?,
        };
        if self.view != View::Writable {
            mount_calls::freeze_copy(&source)?;
        }
        self.source.get_or_init(|| source);
        Ok(())
    }

    fn attach(&self) -> io::Result<()> {
        for path in &self.missing {
            // Another mount may have made it. Any other failure shows when attaching.
            let _ = if *path == self.target && !self.is_folder {
                rustix::fs::mknodat(CWD, &**path, FileType::RegularFile, Mode::RUSR, 0)
            } else {
                rustix::fs::mkdir(&**path, Mode::RWXU)
            };
        }
        match self.source.get() {
            Some(source) => mount_calls::attach(source, &self.target),
            None => mount_calls::mount(c"tmpfs", &self.target, c"mode=700"),
        }
    }
}
