//! Overlays on the user's package caches. A command reads the real cache, and what it writes goes
//! to a folder of Talaria's, where no program outside looks.

use std::cell::OnceCell;
use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::Mode;

use super::mount_calls::{self, c_path};
use super::namespaces::{self, Owner};
use crate::base::file_lock::FileLock;
use crate::base::private;
use crate::workspace::os::in_helper;

/// A project's layers are deleted once no session has used them for this long.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Layers {
    /// The machine's mounts, and the overlays.
    pub namespace: OwnedFd,
    /// The caches that were asked for. One that cannot have an overlay stays read-only.
    caches: Vec<PathBuf>,
    store: PathBuf,
    /// Each overlay that was mounted, and its top.
    layers: Vec<(Layer, OwnedFd)>,
    /// Two overlays must not share a folder, so sessions that run at once each take a slot.
    _slot: FileLock,
}

struct Layer {
    cache: PathBuf,
    written: PathBuf,
    target: CString,
    programs: CString,
    /// The layer's own folder, which holds `upper` and `work`.
    folder: CString,
    /// `written`, as the system calls take it.
    upper: CString,
    work: CString,
    options: CString,
}

impl Layers {
    /// `store` is the project's own folder, beside those of other projects.
    pub fn new(owner: &Owner, caches: &[PathBuf], store: &Path) -> io::Result<Self> {
        let (slot, lock) = take_slot(store).map_err(io::Error::other)?;
        let layers =
            caches.iter().map(|cache| Ok((Layer::prepare(cache, &slot)?, OnceCell::new())));
        let layers = layers.collect::<io::Result<Vec<_>>>()?;
        let namespace = in_helper(|| {
            owner.enter()?;
            let namespace = mount_calls::split_off()?;
            for (layer, top) in &layers {
                if let Ok(mounted) = layer.mount() {
                    top.get_or_init(|| mounted);
                }
            }
            Ok(namespace)
        })?;
        let mounted =
            layers.into_iter().filter_map(|(layer, top)| Some((layer, top.into_inner()?)));
        File::open(store)?.set_modified(SystemTime::now())?;
        remove_unused_beside(store);
        Ok(Self {
            namespace,
            caches: caches.to_vec(),
            store: store.to_owned(),
            layers: mounted.collect(),
            _slot: lock,
        })
    }

    pub fn are_for(&self, caches: &[PathBuf], store: &Path) -> bool {
        self.caches == caches && self.store == store
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.layers.iter().map(|(layer, _)| &*layer.cache)
    }

    pub fn tops(&self) -> impl Iterator<Item = &OwnedFd> {
        self.layers.iter().map(|(_, top)| top)
    }

    /// Where a file that a command wrote to `path` would really be.
    pub fn written_copy(&self, path: &Path) -> Option<PathBuf> {
        let copy = |layer: &Layer| Some(layer.written.join(path.strip_prefix(&layer.cache).ok()?));
        self.layers.iter().find_map(|(layer, _)| copy(layer))
    }
}

impl Layer {
    fn prepare(cache: &Path, slot: &Path) -> io::Result<Self> {
        let digest = blake3::hash(cache.as_os_str().as_bytes()).to_hex();
        let folder = slot.join(&digest[..16]);
        let written = folder.join("written");
        let work = folder.join("work");
        // A volatile overlay leaves a mark there, which would stop the next one.
        remove_tree(&work);
        private::create_dir(&written)?;
        private::create_dir(&work)?;
        // Unless it is volatile, the end of a session waits for the whole disk to be synced.
        let mut options = b"userxattr,volatile".to_vec();
        for (name, path) in [("lowerdir", cache), ("upperdir", &written), ("workdir", &work)] {
            options.extend(format!(",{name}=").bytes());
            for byte in path.as_os_str().as_bytes() {
                if b",:\\".contains(byte) {
                    options.push(b'\\');
                }
                options.push(*byte);
            }
        }
        Ok(Self {
            cache: cache.to_owned(),
            target: c_path(cache)?,
            programs: c_path(&cache.join("bin"))?,
            folder: c_path(&folder)?,
            upper: c_path(&written)?,
            work: c_path(&work)?,
            options: CString::new(options)?,
            written,
        })
    }

    fn mount(&self) -> io::Result<OwnedFd> {
        let programs = mount_calls::copy(&self.programs);
        if mount_calls::mount(c"overlay", &self.target, &self.options).is_err() {
            // Some file systems, such as NFS, cannot carry an overlay. Then it lasts one session.
            mount_calls::mount(c"tmpfs", &self.folder, c"mode=700")?;
            rustix::fs::mkdir(self.upper.as_c_str(), Mode::RWXU)?;
            rustix::fs::mkdir(self.work.as_c_str(), Mode::RWXU)?;
            mount_calls::mount(c"overlay", &self.target, &self.options)?;
        }
        // Installing a program must fail, and not merely seem to work.
        if let Ok(programs) = programs {
            mount_calls::freeze_copy(&programs)?;
            mount_calls::attach(&programs, &self.programs)?;
        }
        namespaces::open(&self.target)
    }
}

fn take_slot(store: &Path) -> Result<(PathBuf, FileLock), String> {
    let mut number = 0;
    loop {
        let slot = store.join(number.to_string());
        if let Some(lock) = FileLock::try_for(&slot.join("lock"))? {
            return Ok((slot, lock));
        }
        number += 1;
    }
}

fn remove_unused_beside(store: &Path) {
    let is_old = |project: &PathBuf| {
        let used = project.metadata().and_then(|it| it.modified());
        used.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > MAX_AGE))
    };
    let old: Vec<_> = store.parent().into_iter().flat_map(entries).filter(is_old).collect();
    if old.is_empty() {
        return;
    }
    let remove = move || {
        for project in old {
            for slot in entries(&project) {
                if let Ok(Some(_unused)) = FileLock::try_for(&slot.join("lock")) {
                    remove_tree(&slot);
                }
            }
            let _ = fs::remove_dir(project);
        }
    };
    // If no thread starts, the next session tries again.
    let _ = std::thread::Builder::new().spawn(remove);
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Go's modules and an overlay's own folder are read-only, and must be opened before they can go.
fn remove_tree(top: &Path) {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        if folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            folders.extend(entries(&folder));
        }
    }
    let _ = fs::remove_dir_all(top);
}
