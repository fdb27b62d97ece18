//! The list of sessions, newest first.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rusqlite::Connection;

use super::index::folder_key;
use super::{Store, StoreError};
use crate::base::any_path;

const PAGE_SIZE: usize = 50;

pub struct Page {
    pub sessions: Vec<ListedSession>,
    pub next: Option<Cursor>,
}

pub struct ListedSession {
    pub id: String,
    pub folders: Vec<PathBuf>,
    pub title: Option<String>,
    /// In Unix milliseconds.
    pub updated: i64,
}

/// A place in the list, which stays valid while sessions come and go.
pub struct Cursor {
    updated: i64,
    id: String,
}

impl Store {
    pub fn list(&self, cwd: Option<&Path>, after: Option<&Cursor>) -> Result<Page, StoreError> {
        if !self.sessions().exists() {
            return Ok(Page { sessions: Vec::new(), next: None });
        }
        // One more than a page is read, to learn whether another page follows.
        let mut sessions =
            self.with_index(|index| read(index, cwd, after, PAGE_SIZE as i64 + 1).map(Some))?;
        let mut next = None;
        if sessions.len() > PAGE_SIZE {
            sessions.truncate(PAGE_SIZE);
            next =
                sessions.last().map(|last| Cursor { updated: last.updated, id: last.id.clone() });
        }
        // A file removed by hand leaves no marker.
        sessions.retain(|listing| self.session(&listing.id).is_ok_and(|file| file.exists()));
        Ok(Page { sessions, next })
    }

    /// Lists every session. It also looks for files that were added by hand, which a page does not.
    pub fn list_all(&self) -> Result<Vec<ListedSession>, StoreError> {
        if !self.sessions().exists() {
            return Ok(Vec::new());
        }
        self.with_index(|index| {
            self.match_folder(index, self.stored_ids())?;
            read(index, None, None, i64::MAX).map(Some)
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = format!("{}.{}", self.updated, self.id);
        // The digest tells a cursor of ours from a guess.
        write!(f, "{place}.{}", &crate::base::text::digest(&place)[..8])
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let mut pieces = text.split('.');
        let updated = pieces.next().and_then(|time| time.parse().ok()).ok_or(())?;
        let cursor = Self { updated, id: pieces.next().ok_or(())?.to_owned() };
        if cursor.to_string() == text { Ok(cursor) } else { Err(()) }
    }
}

fn read(
    index: &Connection,
    cwd: Option<&Path>,
    after: Option<&Cursor>,
    limit: i64,
) -> rusqlite::Result<Vec<ListedSession>> {
    let in_folder = match cwd {
        // Editors differ in the letter case of a drive, and Windows ignores it.
        Some(_) if cfg!(windows) => "cwd = ?1 COLLATE NOCASE",
        Some(_) => "cwd = ?1",
        None => "?1 IS NULL",
    };
    let mut statement = index.prepare(&format!(
        "SELECT id, folders, title, updated FROM sessions WHERE {in_folder} AND (updated, id) < (?2, ?3)
         ORDER BY updated DESC, id DESC LIMIT ?4"
    ))?;
    let (updated, id) = after.map_or((i64::MAX, ""), |cursor| (cursor.updated, &cursor.id));
    let rows = statement.query_map((cwd.map(folder_key), updated, id, limit), |row| {
        let mut folders = serde_json::Deserializer::from_str(row.get_ref(1)?.as_str()?);
        Ok(ListedSession {
            id: row.get(0)?,
            folders: any_path::list::deserialize(&mut folders).unwrap_or_default(),
            title: row.get(2)?,
            updated: row.get(3)?,
        })
    })?;
    rows.collect()
}
