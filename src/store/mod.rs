//! Sessions on disk: one SQLite file each, which is the truth, and a disposable index over them.
//! Everything here blocks.

mod child;
mod database;
mod foreign;
mod fork;
mod fulltext;
mod index;
mod list;
mod marker;
mod record;
mod reservation;
mod search;
mod session;
mod timeline;
mod version_1;
mod words;

use std::io;
use std::path::{Path, PathBuf};

use crate::base::private;
use crate::config::Home;
pub use foreign::Foreign;
pub use fulltext::SEARCH_TOOL;
pub use list::{Cursor, ListedSession};
pub use record::{
    Briefing, Goal, Opening, Record, Reverting, Seq, SessionOverrides, Sighting, Tool, User,
};
use reservation::Reservation;
pub use search::Found;
pub use session::{SessionFile, Writer};
pub use timeline::Timeline;

#[derive(Clone)]
pub struct Store {
    home: Home,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("There is no such session")]
    NotFound,
    #[error("Another Talaria process is running a turn in this session; wait for it or stop it")]
    Busy,
    #[error("{} was written by a newer Talaria (format {version}); upgrade to open it", path.display())]
    Newer { path: PathBuf, version: i64 },
    #[error("{} is damaged ({cause}); other sessions are not affected", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} cannot be used ({cause}); free some disk space, or make the folder writable or set TALARIA_HOME", path.display())]
    Unusable { path: PathBuf, cause: String },
}

impl Store {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone() }
    }

    /// Ids sort by age, and are safe as file names.
    pub fn new_id() -> String {
        uuid::Uuid::now_v7().to_string()
    }

    /// Touches no file. An id that could not be one of ours is not found.
    pub fn session(&self, id: &str) -> Result<SessionFile, StoreError> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        if !(1..=128).contains(&id.len()) || !id.chars().all(is_plain) {
            return Err(StoreError::NotFound);
        }
        Ok(SessionFile {
            store: self.clone(),
            path: self.sessions().join(format!("{id}.db")),
            marker: self.markers().join(id),
            reservation: Reservation(self.home.data.join("unprompted").join(id)),
            outputs: self.home.outputs().join(id),
        })
    }

    /// Whether any process that shares this home is in the middle of a turn.
    pub fn is_any_turn_running(&self) -> bool {
        let mut markers = std::fs::read_dir(self.markers()).into_iter().flatten().flatten();
        markers.any(|marker| marker::is_locked(&marker.path()))
    }

    fn sessions(&self) -> PathBuf {
        self.home.data.join("sessions")
    }

    fn markers(&self) -> PathBuf {
        self.home.data.join("unindexed")
    }
}

/// Turns a failure on a file into an error that names the file.
trait OnFile<T> {
    fn on(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> OnFile<T> for io::Result<T> {
    fn on(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| StoreError::Unusable {
            path: path.to_owned(),
            cause: error.to_string(),
        })
    }
}

impl<T> OnFile<T> for rusqlite::Result<T> {
    fn on(self, path: &Path) -> Result<T, StoreError> {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
        self.map_err(|error| {
            let path = path.to_owned();
            let cause = error.to_string();
            match error.sqlite_error_code() {
                // `Unknown` is a missing table or column; no code at all is a value of the wrong type.
                Some(DatabaseCorrupt | NotADatabase | Unknown) | None => {
                    StoreError::Damaged { path, cause }
                }
                Some(_) => StoreError::Unusable { path, cause },
            }
        })
    }
}

/// Removes a database and the files that SQLite keeps beside it.
fn remove_database(path: &Path) -> Result<(), StoreError> {
    for suffix in ["", "-wal", "-shm", "-journal"] {
        match std::fs::remove_file(side_file(path, suffix)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            result => result.on(path)?,
        }
    }
    Ok(())
}

fn side_file(database: &Path, suffix: &str) -> PathBuf {
    let mut file = database.as_os_str().to_owned();
    file.push(suffix);
    file.into()
}

/// Creates an empty file for the owner alone, unless it exists. SQLite gives its side files the same
/// mode. An existing file is never opened: closing it would drop this process's SQLite locks.
fn create_private(path: &Path) -> Result<bool, StoreError> {
    private::create_dir(path.parent().unwrap_or(path)).on(path)?;
    match private::file().write(true).create_new(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        created => created.map(|_| true).on(path),
    }
}
