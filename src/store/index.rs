//! `index.db`, the list of sessions and their searchable text. Turns never write it: they leave a
//! marker, and whoever next reads the index first catches up on the marked sessions. That brings the
//! list up to date; the text, which costs more, may wait for a search. A missing or damaged index is
//! rebuilt.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension};

use super::{OnFile, Seq, Store, StoreError, fulltext, marker};
use crate::base::any_path::Spelling;

/// How long an exiting process spends on indexing text.
const EXIT_SHARE: Duration = Duration::from_millis(10);
/// How long a search indexes text before it lets other processes have the index.
const SEARCH_SHARE: Duration = Duration::from_millis(250);
/// With more sessions than this to catch up on, an exit leaves them all to the next reader.
const EXIT_SESSIONS: usize = 64;
const VERSION: i64 = 2;
/// `indexed` is the last record whose text is in `messages`, and `behind` says there may be more.
/// With `secure-delete`, FTS5 removes a word at once rather than noting that it is gone.
const SCHEMA: &str = "
    CREATE TABLE sessions (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
        cwd TEXT NOT NULL, folders TEXT NOT NULL, title TEXT, updated INTEGER NOT NULL,
        indexed INTEGER NOT NULL DEFAULT 0, behind INTEGER NOT NULL DEFAULT 1,
        title_undone INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE INDEX by_time ON sessions (updated, id);
    CREATE INDEX by_folder ON sessions (cwd, updated, id);
    CREATE INDEX backlog ON sessions (updated) WHERE behind;
    CREATE TABLE messages (key INTEGER PRIMARY KEY, text TEXT NOT NULL) STRICT;
    CREATE VIRTUAL TABLE words USING fts5 (text, content = '', columnsize = 0, tokenize = 'porter ascii');
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);";

impl Store {
    /// Catches up on as much as takes no noticeable time, and waits for nobody.
    pub fn update_index(&self) -> Result<(), StoreError> {
        let path = self.index_path();
        let lock = marker::mark(&path.with_extension("lock"))?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        let has_index = path.metadata().is_ok_and(|file| file.len() > 0);
        let backlog = if has_index { self.markers() } else { self.sessions() };
        let deadline = Instant::now() + EXIT_SHARE;
        let advance =
            |index: &Connection| fulltext::advance(self, index, deadline, &mut HashSet::new());
        let is_too_many = names_in(&backlog).nth(EXIT_SESSIONS).is_some();
        let result = if is_too_many { Ok(()) } else { self.catch_up_and(&path, advance).map(drop) };
        let _ = lock.unlock();
        result
    }

    /// Catches up on the list, which erases the text of deleted sessions.
    pub fn purge_index(&self) -> Result<(), StoreError> {
        self.with_index(|_| Ok(Some(())))
    }

    /// Catches up on everything, however long it takes.
    pub fn complete_index(&self) -> Result<(), StoreError> {
        self.with_whole_index(|_| Ok(()))
    }

    /// Runs `read` once the text of every readable session is indexed.
    pub(super) fn with_whole_index<T>(
        &self,
        read: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let mut unreadable = HashSet::new();
        self.with_index(|index| {
            let mut attempt = || {
                let deadline = Instant::now() + SEARCH_SHARE;
                let is_whole = fulltext::advance(self, index, deadline, &mut unreadable)?;
                if is_whole { read(index).map(Some) } else { Ok(None) }
            };
            // Listing a large folder is slow and seldom finds a change, so it runs beside the
            // reading. If it does find one, the reading is repeated.
            let (value, stored) = thread::scope(|scope| {
                let listing = thread::Builder::new().spawn_scoped(scope, || self.stored_ids());
                (attempt(), listing.ok().and_then(|handle| handle.join().ok()))
            });
            let value = value?;
            let changes_before = index.total_changes();
            self.match_folder(index, stored.unwrap_or_else(|| self.stored_ids()))?;
            if index.total_changes() == changes_before { Ok(value) } else { attempt() }
        })
    }

    /// Catches up on files that were added or removed by hand, which leave no marker.
    pub(super) fn match_folder(
        &self,
        index: &Connection,
        stored: HashSet<String>,
    ) -> rusqlite::Result<()> {
        let mut differing = stored;
        let mut statement = index.prepare("SELECT id FROM sessions")?;
        let mut known = statement.query([])?;
        while let Some(row) = known.next()? {
            let id = row.get_ref(0)?.as_str()?;
            if !differing.remove(id) {
                differing.insert(id.to_owned());
            }
        }
        self.refresh_all(index, differing)
    }

    /// Runs `work` until it gives a value. A full or read-only home gets an index in memory.
    pub(super) fn with_index<T>(
        &self,
        mut work: impl FnMut(&Connection) -> rusqlite::Result<Option<T>>,
    ) -> Result<T, StoreError> {
        match self.with_stored_index(&mut work) {
            Err(error @ StoreError::Unusable { .. }) => {
                tracing::warn!("indexing in memory: {error}")
            }
            result => return result,
        }
        let mut in_memory = || {
            let index = Connection::open_in_memory()?;
            index.execute_batch(SCHEMA)?;
            self.refresh_all(&index, self.stored_ids())?;
            loop {
                if let Some(value) = work(&index)? {
                    return Ok::<_, rusqlite::Error>(value);
                }
            }
        };
        in_memory().on(&self.index_path())
    }

    /// Each run of `work` is one transaction.
    fn with_stored_index<T>(
        &self,
        mut work: impl FnMut(&Connection) -> rusqlite::Result<Option<T>>,
    ) -> Result<T, StoreError> {
        let path = self.index_path();
        let mut may_rebuild = true;
        loop {
            // While this lock is held nobody else has the index open, so it is safe to remove.
            let lock = marker::mark(&path.with_extension("lock"))?;
            lock.lock().on(&path)?;
            let result = match self.catch_up_and(&path, &mut work) {
                Err(error) if may_rebuild => {
                    may_rebuild = false;
                    tracing::warn!("rebuilding the index: {error}");
                    super::remove_database(&path).map(|()| None)
                }
                result => result,
            };
            let _ = lock.unlock();
            if let Some(value) = result? {
                return Ok(value);
            }
            // File locks are not fair: a waiting process needs a moment to take its turn.
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn index_path(&self) -> PathBuf {
        self.home.data.join("index.db")
    }

    /// Brings the list up to date and runs `work`, in one transaction.
    fn catch_up_and<T>(
        &self,
        path: &Path,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        super::create_private(path)?;
        let mut index = Connection::open(path).on(path)?;
        index.pragma_update(None, "secure_delete", true).on(path)?;
        let transaction = index.transaction().on(path)?;
        let markers = Vec::from_iter(names_in(&self.markers()));
        let ids = markers.iter().filter_map(|name| name.split('.').next());
        let mut stale: BTreeSet<_> = ids.map(String::from).collect();
        let version =
            transaction.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0));
        if version.on(path)? != VERSION {
            // On another version's index this fails, which leads to a rebuild.
            transaction.execute_batch(SCHEMA).on(path)?;
            transaction.pragma_update(None, "user_version", VERSION).on(path)?;
            stale.extend(self.stored_ids());
        }
        let claimed: Vec<_> = markers
            .iter()
            .filter_map(|name| marker::claim(&self.markers().join(name)).ok().flatten())
            .collect();
        self.refresh_all(&transaction, stale).on(path)?;
        let value = work(&transaction).on(path)?;
        transaction.commit().on(path)?;
        for marker in claimed {
            // A marker that is left behind only makes the next reader repeat this work.
            let _ = std::fs::remove_file(marker);
        }
        Ok(value)
    }

    fn refresh_all(
        &self,
        index: &Connection,
        ids: impl IntoIterator<Item = String>,
    ) -> rusqlite::Result<()> {
        let exists = |id: &String| self.session(id).is_ok_and(|file| file.exists());
        let (present, gone): (Vec<_>, Vec<_>) = ids.into_iter().partition(exists);
        forget(index, &gone)?;
        present.iter().try_for_each(|id| self.refresh(index, id))
    }

    fn refresh(&self, index: &Connection, id: &str) -> rusqlite::Result<()> {
        let (settings, last, updated) = match self.session(id).and_then(|file| file.summary()) {
            Ok(summary) => summary,
            Err(StoreError::NotFound) => return forget(index, &[id]),
            Err(error) => {
                tracing::warn!("not indexed: {error}");
                return Ok(());
            }
        };
        // A log only grows, so a shorter one has been put back from a copy.
        forget_if_past(index, &[id], last)?;
        let folders = settings.folders.unwrap_or_default();
        let cwd = folders.first().map(|cwd| folder_key(cwd));
        let row = (
            id,
            cwd.unwrap_or_default(),
            serde_json::json!(Spelling::of_all(&folders)).to_string(),
            settings.title,
            updated,
            last,
        );
        let sql = "
            INSERT INTO sessions (id, cwd, folders, title, updated) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (id) DO UPDATE SET cwd = ?2, folders = ?3, title = ?4, updated = ?5, behind = 1
            WHERE (folders, title, updated, indexed) IS NOT (?3, ?4, ?5, ?6)";
        index.prepare_cached(sql)?.execute(row).map(drop)
    }

    pub(super) fn stored_ids(&self) -> HashSet<String> {
        let id = |name: String| name.strip_suffix(".db").map(String::from);
        names_in(&self.sessions()).filter_map(id).collect()
    }
}

/// Removes all trace of these sessions.
fn forget(index: &Connection, ids: &[impl AsRef<str>]) -> rusqlite::Result<()> {
    // Even a session with no text yet is indexed up to 0.
    forget_if_past(index, ids, -1)
}

/// Removes all trace of those sessions that are indexed beyond the record `last`.
fn forget_if_past(index: &Connection, ids: &[impl AsRef<str>], last: Seq) -> rusqlite::Result<()> {
    let sql = "DELETE FROM sessions WHERE id = ? AND indexed > ? RETURNING number";
    let mut numbers = Vec::new();
    for id in ids {
        let number =
            index.prepare_cached(sql)?.query_row((id.as_ref(), last), |row| row.get::<_, i64>(0));
        numbers.extend(number.optional()?);
    }
    fulltext::erase(index, numbers)
}

/// A folder as the index stores it, which is the same with or without a trailing slash.
pub(super) fn folder_key(folder: &Path) -> String {
    folder.components().collect::<PathBuf>().to_string_lossy().into_owned()
}

pub(super) fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
