//! Another program's SQLite database, read through a copy. Even a read-only connection to the
//! original would create or change the files that SQLite keeps beside it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::side_file;
use crate::base::private;

/// The files of a database that are copied. SQLite rebuilds `-shm` from the write-ahead log.
const SUFFIXES: [&str; 3] = ["", "-wal", "-journal"];
const ATTEMPTS: usize = 5;

pub struct Foreign {
    connection: Connection,
    _folder: TempDir,
}

impl Foreign {
    /// Opens a private copy under `scratch`, which is removed when this value is dropped.
    pub fn open(path: &Path, scratch: &Path) -> io::Result<Self> {
        // SQLite looks for the log beside the file itself, not beside a link to it.
        let path = &path.canonicalize()?;
        for _ in 0..ATTEMPTS {
            let folder = tempfile::tempdir_in(scratch)?;
            let copy = folder.path().join("copy.db");
            let before = stamps(path);
            for suffix in SUFFIXES {
                copy_if_present(&side_file(path, suffix), &side_file(&copy, suffix))?;
            }
            if stamps(path) == before {
                return Ok(Self {
                    connection: Connection::open(copy).map_err(io::Error::other)?,
                    _folder: folder,
                });
            }
        }
        Err(io::Error::other("it keeps changing; stop the program that is writing it"))
    }

    /// Returns each row as an object by column name, so that the caller can cope with a missing
    /// column.
    pub fn rows(&self, sql: &str, parameters: &[&str]) -> io::Result<Vec<Value>> {
        let read = || -> rusqlite::Result<_> {
            let mut statement = self.connection.prepare_cached(sql)?;
            let names: Vec<_> = statement.column_names().map(String::from).collect();
            let rows = statement.query_map(rusqlite::params_from_iter(parameters), |row| {
                let mut cells = Map::new();
                for (column, name) in names.iter().enumerate() {
                    cells.insert(name.clone(), json(row.get_ref(column)?));
                }
                Ok(Value::Object(cells))
            })?;
            rows.collect()
        };
        read().map_err(io::Error::other)
    }
}

fn json(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

fn copy_if_present(from: &Path, to: &Path) -> io::Result<()> {
    // Opening a FIFO would wait for ever.
    if !from.is_file() {
        return Ok(());
    }
    let mut copy = private::file().write(true).create_new(true).open(to)?;
    io::copy(&mut File::open(from)?, &mut copy).map(drop)
}

/// The size and time of each file, which show whether the database changed during the copy.
fn stamps(path: &Path) -> impl PartialEq {
    SUFFIXES.map(|suffix| {
        let metadata = fs::metadata(side_file(path, suffix)).ok()?;
        Some((metadata.len(), metadata.modified().ok()))
    })
}
