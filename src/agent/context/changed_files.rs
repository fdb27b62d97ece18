//! Notices that a file has changed since the model last saw it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::base::{bash_paths, text};
use crate::store::Sighting;
use crate::tools::files::sighting;
use crate::workspace::text::TextFile;

/// A larger file counts as changed once it is written to, without being read.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
const MAX_NAMED: usize = 10;

/// How each file stood on disk when it last matched a digest, so that a step reads no file again.
#[derive(Clone, Default)]
pub struct FileWatch(Arc<Mutex<HashMap<PathBuf, (String, Stamp)>>>);

/// A file's size and time of change, or `None` if there is no such file.
type Stamp = Option<(u64, Option<SystemTime>)>;

/// When the sightings that are new to a watch were made.
#[derive(Clone, Copy, PartialEq)]
pub enum Sighted {
    /// The disk is taken to match them. It may not, if the model was shown an unsaved buffer.
    JustNow,
    Earlier,
}

impl FileWatch {
    /// It looks at the disk, and so blocks.
    pub fn changed(&self, mut watched: Vec<Sighting>, when: Sighted) -> Vec<PathBuf> {
        watched.retain(|seen| self.has_changed(seen, when));
        watched.into_iter().map(|seen| seen.path).collect()
    }

    fn has_changed(&self, seen: &Sighting, when: Sighted) -> bool {
        let metadata = seen.path.metadata().ok().filter(|metadata| metadata.is_file());
        let stamp = metadata.map(|metadata| (metadata.len(), metadata.modified().ok()));
        let last = self.0.lock().insert(seen.path.clone(), (seen.digest.clone(), stamp));
        match last.filter(|(digest, _)| *digest == seen.digest) {
            Some((_, last)) if last == stamp => false,
            Some(_) => matches_disk(seen, stamp) != Some(true),
            None => when == Sighted::Earlier && matches_disk(seen, stamp) == Some(false),
        }
    }
}

/// `None` if the file cannot be compared.
fn matches_disk(seen: &Sighting, stamp: Stamp) -> Option<bool> {
    let Some((size, _)) = stamp else {
        return Some(false);
    };
    if size > MAX_COMPARED_BYTES {
        return None;
    }
    let file = TextFile::decode(std::fs::read(&seen.path).ok()?).ok()?;
    Some(sighting(&seen.path, &file, 0..0).digest == seen.digest)
}

pub fn reminder(changed: &[PathBuf], cwd: &Path) -> String {
    let name = |path: &PathBuf| {
        text::one_line(&bash_paths::with_slashes(path.strip_prefix(cwd).unwrap_or(path)), 200)
    };
    let names = Vec::from_iter(changed.iter().take(MAX_NAMED).map(name)).join(", ");
    let rest = if changed.len() > MAX_NAMED { ", and more" } else { "" };
    format!("These files have changed since you last read them, or are gone: {names}{rest}.")
}
