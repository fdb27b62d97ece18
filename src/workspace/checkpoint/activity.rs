//! Who else is writing. Two scans show what changed, but not who changed it, so every call that may
//! write says so, to all the sessions and processes of one home.
//!
//! ```text
//! active/ID.lock   locked for as long as the call runs
//! active/ID.log    a line for the call itself, then one whenever another starts or ends beside it
//! ```

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::platform;
use crate::base::file_lock::FileLock;
use crate::base::private;

/// A call's notice to the others, which stands until this is dropped.
pub struct Activity {
    folder: PathBuf,
    claim: Claim,
    /// There is no lock if the notice could not be put up.
    lock: Option<FileLock>,
}

/// Where a call may write.
#[derive(Clone)]
pub enum Reach {
    /// These paths and what they hold, and nothing else.
    Only(Vec<PathBuf>),
    /// It is not known, so anywhere in these folders.
    Within(Vec<PathBuf>),
}

/// One line of a log: what a call says of itself.
#[derive(Clone, Serialize, Deserialize)]
struct Claim {
    id: String,
    /// When the call began, in nanoseconds.
    since: i64,
    /// Paths that it may change, with all that they hold.
    places: HashSet<String>,
    /// The paths that it has seen change. They replace `places` once it has ended.
    changed: HashSet<String>,
    /// The places are the call's own targets, not merely its session's folders.
    is_certain: bool,
}

/// A call and those that ran beside it, which together tell who made a change.
pub struct Concurrent {
    own: Claim,
    others: Vec<Claim>,
}

impl Activity {
    pub fn begin(folder: PathBuf, reach: &Reach) -> Self {
        let (Reach::Only(places) | Reach::Within(places)) = reach;
        let claim = Claim {
            id: uuid::Uuid::new_v4().simple().to_string(),
            since: platform::nanoseconds(SystemTime::now()),
            places: places.iter().map(|place| key(place)).collect(),
            changed: HashSet::new(),
            is_certain: matches!(reach, Reach::Only(_)),
        };
        let mut activity = Self { folder, claim, lock: None };
        if let Err(error) = activity.introduce() {
            tracing::warn!("other sessions cannot be told of this one's writes: {error}");
        }
        activity
    }

    /// Tells the others what changed, and learns who they were. It is called after the last scan.
    pub fn end<'a>(mut self, changed: impl Iterator<Item = &'a Path>) -> Concurrent {
        let own = self.claim.clone();
        let mut others = HashMap::new();
        for claim in claims_in(&self.file("log")).into_iter().filter(|claim| claim.id != own.id) {
            // A call that has ended may yet be introduced by one that saw it a moment before.
            if claim.places.is_empty() || !others.contains_key(&claim.id) {
                others.insert(claim.id.clone(), claim);
            }
        }
        if !others.is_empty() {
            self.claim.changed = changed.filter(|path| own.may_write(path)).map(key).collect();
            self.claim.places.clear();
            for id in others.keys() {
                let _ = append(&self.folder.join(format!("{id}.log")), &self.claim);
            }
        }
        Concurrent { own, others: others.into_values().collect() }
    }

    /// Each call puts up its notice before it looks for others, so of any two, one sees the other.
    fn introduce(&mut self) -> io::Result<()> {
        self.lock = FileLock::try_for(&self.file("lock")).map_err(io::Error::other)?;
        private::file().write(true).create_new(true).open(self.file("log"))?;
        append(&self.file("log"), &self.claim)?;
        for log in fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path()) {
            if log.extension().is_none_or(|ending| ending != "log") || log == self.file("log") {
                continue;
            }
            let lock = log.with_extension("lock");
            if let Ok(Some(_abandoned)) = FileLock::try_for(&lock) {
                let _ = fs::remove_file(&log);
                let _ = fs::remove_file(&lock);
            } else if let Some(other) = claims_in(&log).first() {
                append(&self.file("log"), other)?;
                let _ = append(&log, &self.claim);
            }
        }
        Ok(())
    }

    fn file(&self, ending: &str) -> PathBuf {
        self.folder.join(format!("{}.{ending}", self.claim.id))
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.file("log"));
        drop(self.lock.take());
        let _ = fs::remove_file(self.file("lock"));
    }
}

impl Concurrent {
    pub fn is_alone(&self) -> bool {
        self.others.is_empty()
    }

    pub fn is_within_reach(&self, path: &Path) -> bool {
        self.own.may_write(path)
    }

    /// Whether a change to `path` is surely the call's own. `changed_at` is `None` for a removal.
    pub fn is_author(&self, path: &Path, changed_at: Option<i64>) -> bool {
        if !self.is_within_reach(path) {
            return false;
        }
        !self.others.iter().any(|other| {
            let began_later =
                changed_at.is_some_and(|time| platform::is_clearly_before(time, other.since));
            // A call's own target is its own, unless the other aims at it too, or has seen it change.
            let is_rival = other.has_place_for(path) && (other.is_certain || !self.own.is_certain);
            !began_later && (is_rival || other.changed.contains(&key(path)))
        })
    }
}

impl Claim {
    fn may_write(&self, path: &Path) -> bool {
        !self.is_certain || self.has_place_for(path)
    }

    fn has_place_for(&self, path: &Path) -> bool {
        if path.ancestors().any(|folder| self.places.contains(&key(folder))) {
            return true;
        }
        // Making a file may make the folders above it too.
        self.is_certain
            && !path.is_file()
            && self.places.iter().any(|place| Path::new(place).starts_with(path))
    }
}

fn key(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn claims_in(log: &Path) -> Vec<Claim> {
    let text = fs::read_to_string(log).unwrap_or_default();
    text.lines().flat_map(serde_json::from_str).collect()
}

/// The line goes in one write, so that lines from two processes do not mix.
fn append(log: &Path, claim: &Claim) -> io::Result<()> {
    let line = serde_json::to_string(claim)? + "\n";
    File::options().append(true).open(log)?.write_all(line.as_bytes())
}
