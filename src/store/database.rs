//! A session's file as SQLite sees it: its tables, its version and its transactions.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior};
use rusqlite_migration::{M, Migrations};
use serde_json::{Map, Value};

use super::{OnFile, Record, Seq, SessionOverrides, StoreError, version_1};
use crate::base::disk;

/// The format version is the number of these that have run. Never edit one: append.
const MIGRATIONS: &[M] = &[M::up(
    "CREATE TABLE records (seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
     CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;",
),
// Version 2 has the same tables, and records that version 1 would misread.
M::up(""),
];
const VERSION: i64 = MIGRATIONS.len() as i64;

pub struct Database {
    connection: Connection,
    pub path: PathBuf,
}

impl Database {
    /// Opens a file that has had its first prompt. Only a turn raises its version.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        if !path.exists() {
            return Err(StoreError::NotFound);
        }
        let checked = |database: Self| {
            if database.version()? == 0 { Err(StoreError::NotFound) } else { Ok(database) }
        };
        match Self::connect(path).and_then(checked) {
            Err(error @ StoreError::Unusable { .. }) => Self::connect_without_side_files(path)
                .and_then(checked)
                .map_err(|other| match other {
                    StoreError::Unusable { .. } => error,
                    other => other,
                }),
            opened => opened,
        }
    }

    /// Even reading a WAL database makes files beside it, which a full or read-only disk refuses.
    fn connect_without_side_files(path: &Path) -> Result<Self, StoreError> {
        let has_log = |suffix| {
            std::fs::metadata(super::side_file(path, suffix)).is_ok_and(|log| log.len() > 0)
        };
        if has_log("-wal") || has_log("-journal") {
            // In this mode SQLite keeps the log's index in memory.
            let database = Self::connect(path)?;
            database.pragma("locking_mode", "EXCLUSIVE")?;
            return Ok(database);
        }
        let address = url::Url::from_file_path(path).map_err(|()| StoreError::NotFound)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection =
            Connection::open_with_flags(format!("{address}?immutable=1"), flags).on(path)?;
        Ok(Self { connection, path: path.to_owned() })
    }

    pub fn connect(path: &Path) -> Result<Self, StoreError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).on(path)?;
        connection.busy_timeout(Duration::from_secs(10)).on(path)?;
        if cfg!(target_os = "macos") {
            // There a plain sync leaves the data in the drive's cache.
            connection.pragma_update(None, "fullfsync", true).on(path)?;
        }

        Ok(Self { connection, path: path.to_owned() })
    }

    pub fn version(&self) -> Result<i64, StoreError> {
        let version = self.connection.pragma_query_value(None, "user_version", |row| row.get(0));
        match version.on(&self.path)? {
            version if version > VERSION => {
                // Even folding in its write-ahead log would change a file that is not ours to change.
                let leave_log = rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
                self.connection.set_db_config(leave_log, true).on(&self.path)?;
                Err(StoreError::Newer { path: self.path.clone(), version })
            }
            version => Ok(version),
        }
    }

    pub fn migrate(&mut self) -> Result<(), StoreError> {
        if self.version()? == VERSION {
            return Ok(());
        }
        match Migrations::from_slice(MIGRATIONS).to_latest(&mut self.connection) {
            Err(rusqlite_migration::Error::RusqliteError { err, .. }) => Err(err).on(&self.path),
            migrated => migrated.map_err(|error| self.damaged(error)),
        }
    }

    /// WAL needs memory that all readers share, which machines on a network do not. There, and
    /// wherever else it fails, the rollback journal serves.
    pub fn choose_journal(&self) {
        let mode = if disk::is_on_network(&self.path) { "DELETE" } else { "WAL" };
        if let Err(error) = self.pragma("journal_mode", mode) {
            tracing::warn!("the journal mode stays as it was: {error}");
        }
    }

    /// WAL survives a power cut without a sync at each commit, and the rollback journal does not.
    pub fn sync_as_needed(&self) -> Result<(), StoreError> {
        let mode: String = self
            .connection
            .pragma_query_value(None, "journal_mode", |row| row.get(0))
            .on(&self.path)?;
        self.pragma("synchronous", if mode == "wal" { "NORMAL" } else { "FULL" })
    }

    pub fn sync_and_close(self) -> Result<(), StoreError> {
        // A synced commit carries the whole log before it, whoever else has the file open.
        self.pragma("synchronous", "FULL")?;
        self.pragma("user_version", VERSION)?;
        let closed = self.connection.close();
        closed.map_err(|(_, error)| error).on(&self.path)
    }

    pub fn pragma(&self, name: &str, value: impl rusqlite::ToSql) -> Result<(), StoreError> {
        self.connection.pragma_update(None, name, value).on(&self.path)
    }

    pub fn settings(&self) -> Result<SessionOverrides, StoreError> {
        let sql = "SELECT json_group_object(key, json(value)) FROM settings";
        let json: String = self.connection.query_row(sql, [], |row| row.get(0)).on(&self.path)?;
        serde_json::from_str(&json).map_err(|error| self.damaged(format!("settings: {error}")))
    }

    pub fn records(&self) -> Result<Vec<(Seq, Record)>, StoreError> {
        self.records_after(0, i64::MAX)
    }

    pub fn records_after(&self, seq: Seq, limit: i64) -> Result<Vec<(Seq, Record)>, StoreError> {
        let path = &self.path;
        let sql = "SELECT seq, body FROM records WHERE seq > ? ORDER BY seq LIMIT ?";
        let mut statement = self.connection.prepare(sql).on(path)?;
        let rows = statement.query_map([seq, limit], |row| {
            let body = row.get_ref(1)?.as_bytes()?;
            let record =
                serde_json::from_slice(body).or_else(|error| version_1::upgrade(body).ok_or(error));
            Ok((row.get(0)?, record))
        });
        let parsed = rows.on(path)?.map(|row| match row.on(path)? {
            (seq, Ok(record)) => Ok((seq, record)),
            (seq, Err(error)) => Err(self.damaged(format!("record {seq}: {error}"))),
        });
        parsed.collect()
    }

    /// The last record's place and time.
    pub fn last(&self) -> Result<Option<(Seq, i64)>, StoreError> {
        let sql = "SELECT seq, at FROM records ORDER BY seq DESC LIMIT 1";
        self.connection.query_row(sql, [], |row| row.try_into()).optional().on(&self.path)
    }

    pub fn times(&self) -> Result<Vec<i64>, StoreError> {
        let mut statement =
            self.connection.prepare("SELECT at FROM records ORDER BY seq").on(&self.path)?;
        let times = statement.query_map([], |row| row.get(0));
        times.and_then(Iterator::collect).on(&self.path)
    }

    /// Each record comes with its time.
    pub fn write<'r>(
        &mut self,
        records: impl IntoIterator<Item = (i64, &'r Record)>,
        settings: &SessionOverrides,
    ) -> Result<Vec<Seq>, StoreError> {
        self.write_at(records.into_iter().map(|(at, record)| (None, at, record)), settings)
    }

    /// Like `write`, for records that may come with their places too.
    pub fn write_at<'r>(
        &mut self,
        records: impl IntoIterator<Item = (Option<Seq>, i64, &'r Record)>,
        settings: &SessionOverrides,
    ) -> Result<Vec<Seq>, StoreError> {
        let path = &self.path;
        let encode = || -> serde_json::Result<(Vec<_>, Map<String, Value>)> {
            let bodies = records
                .into_iter()
                .map(|(seq, at, record)| Ok((seq, at, serde_json::to_string(record)?)))
                .collect::<serde_json::Result<_>>()?;
            Ok((bodies, serde_json::from_value(serde_json::to_value(settings)?)?))
        };
        let (bodies, settings) = encode().map_err(std::io::Error::from).on(path)?;
        let mut insert = || -> rusqlite::Result<Vec<Seq>> {
            let transaction =
                self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (key, value) in settings.iter().filter(|(_, value)| !value.is_null()) {
                let sql = "INSERT OR REPLACE INTO settings VALUES (?, ?)";
                transaction.prepare_cached(sql)?.execute((key, value.to_string()))?;
            }
            let sql = "INSERT INTO records (seq, at, body) VALUES (?, ?, ?)";
            let insert = |(seq, at, body): &(Option<Seq>, i64, String)| {
                transaction.prepare_cached(sql)?.insert((seq, at, body))
            };
            let seqs = bodies.iter().map(insert).collect::<Result<_, _>>()?;
            transaction.commit()?;
            Ok(seqs)
        };
        insert().on(path)
    }

    fn damaged(&self, cause: impl ToString) -> StoreError {
        StoreError::Damaged { path: self.path.clone(), cause: cause.to_string() }
    }
}
