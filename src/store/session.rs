//! One session's file. It is open only while in use, so an idle session holds nothing.

use std::path::PathBuf;

use super::database::Database;
use super::marker::{self, TurnLock};
use super::{OnFile, Record, Reservation, Seq, SessionOverrides, Store, StoreError};

#[derive(Clone)]
pub struct SessionFile {
    pub(super) store: Store,
    pub(super) path: PathBuf,
    pub(super) marker: PathBuf,
    /// What stands for the session until its first prompt.
    pub reservation: Reservation,
    /// Where this session's oversize tool output is kept.
    pub outputs: PathBuf,
}

/// The right to append, which one turn in one process has at a time.
pub struct Writer {
    database: Database,
    created: bool,
    _lock: TurnLock,
}

impl SessionFile {
    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn settings(&self) -> Result<SessionOverrides, StoreError> {
        match Database::open(&self.path) {
            Err(StoreError::NotFound) => self.reservation.read(),
            database => database?.settings(),
        }
    }

    pub fn records(&self) -> Result<Vec<(Seq, Record)>, StoreError> {
        Database::open(&self.path)?.records()
    }

    /// The time of each record, in Unix milliseconds.
    pub fn times(&self) -> Result<Vec<i64>, StoreError> {
        Database::open(&self.path)?.times()
    }

    pub(super) fn records_after(
        &self,
        seq: Seq,
        limit: i64,
    ) -> Result<Vec<(Seq, Record)>, StoreError> {
        Database::open(&self.path)?.records_after(seq, limit)
    }

    /// The settings, and the last record's place and time in Unix milliseconds.
    pub fn summary(&self) -> Result<(SessionOverrides, Seq, i64), StoreError> {
        let database = Database::open(&self.path)?;
        let (last, at) = database.last()?.ok_or(StoreError::NotFound)?;
        Ok((database.settings()?, last, at))
    }

    /// Stores the choices that `change` sets. A running turn is no obstacle.
    pub fn update(&self, change: &SessionOverrides) -> Result<(), StoreError> {
        let mut database = match Database::open(&self.path) {
            Err(StoreError::NotFound) => return self.reservation.update(change),
            database => database?,
        };
        // Before, in case we die; after, in case the indexer came in between.
        marker::mark(&self.marker)?;
        database.write([], change)?;
        marker::mark(&self.marker).map(drop)
    }

    /// Takes the turn lock, and creates the file if this is the first prompt.
    pub fn begin_turn(&self) -> Result<Writer, StoreError> {
        let lock = marker::lock(&self.marker)?;
        let created = super::create_private(&self.path)?;
        let mut database = Database::connect(&self.path)?;
        let is_empty = database.version()? == 0;
        if is_empty {
            // There is nothing to lose yet, and the end of the turn syncs it all.
            database.pragma("synchronous", "OFF")?;
        }
        database.choose_journal();
        database.migrate()?;
        database.sync_as_needed()?;
        if is_empty && let Ok(chosen) = self.reservation.read() {
            database.write([], &chosen)?;
            self.reservation.remove()?;
        }
        Ok(Writer { database, created: created || is_empty, _lock: lock })
    }

    /// Stores a whole session from elsewhere, with its records' own times. It appears complete or
    /// not at all, and never in the place of another.
    pub fn create(
        &self,
        records: &[(i64, Record)],
        settings: &SessionOverrides,
    ) -> Result<(), StoreError> {
        let records = records.iter().map(|(at, record)| (*at, record));
        self.create_with(|database| database.write(records, settings).map(drop))
    }

    pub(super) fn create_with(
        &self,
        fill: impl FnOnce(&mut Database) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let _lock = marker::lock(&self.marker)?;
        if self.exists() {
            return Err(StoreError::Busy);
        }
        let draft = self.path.with_extension("draft");
        super::remove_database(&draft)?;
        super::create_private(&draft)?;
        let mut database = Database::connect(&draft)?;
        database.pragma("synchronous", "OFF")?;
        database.migrate()?;
        fill(&mut database)?;
        database.choose_journal();
        drop(database);
        let file = std::fs::File::options().write(true).open(&draft);
        file.and_then(|file| file.sync_all()).on(&draft)?;
        std::fs::rename(&draft, &self.path).on(&self.path)
    }

    /// Adds records from elsewhere, with their own times, if the log still has just `known` others.
    pub fn extend(&self, known: usize, records: &[(i64, Record)]) -> Result<(), StoreError> {
        let mut writer = self.begin_turn()?;
        if writer.last_seq()? != known as Seq {
            return Err(StoreError::Busy);
        }
        let records = records.iter().map(|(at, record)| (*at, record));
        writer.database.write(records, &SessionOverrides::default())?;
        writer.finish()
    }

    /// Removes the session, its kept output and its text in the index.
    pub fn delete(&self) -> Result<(), StoreError> {
        self.reservation.remove()?;
        if !self.exists() && !self.outputs.exists() {
            return Ok(());
        }
        self.remove(&marker::lock(&self.marker)?)?;
        if let Err(error) = self.store.purge_index() {
            tracing::warn!("the index will drop a deleted session later: {error}");
        }
        Ok(())
    }

    /// Removes the session unless it has a record from `time` on, and says whether it did. The index
    /// is left for one [`Store::purge_index`] after many of these.
    pub fn delete_if_idle_since(&self, time: i64) -> Result<bool, StoreError> {
        let lock = marker::lock(&self.marker)?;
        let (_, _, updated) = self.summary()?;
        if updated < time {
            self.remove(&lock)?;
        }
        Ok(updated < time)
    }

    /// The output goes first, so that a failure leaves a session that can be deleted again.
    fn remove(&self, _: &TurnLock) -> Result<(), StoreError> {
        match std::fs::remove_dir_all(&self.outputs) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            removed => removed.on(&self.outputs)?,
        }
        super::remove_database(&self.path)
    }
}

impl Writer {
    pub fn settings(&self) -> Result<SessionOverrides, StoreError> {
        self.database.settings()
    }

    pub fn records(&self) -> Result<Vec<(Seq, Record)>, StoreError> {
        self.database.records()
    }

    /// Zero if there are no records.
    pub fn last_seq(&self) -> Result<Seq, StoreError> {
        Ok(self.database.last()?.map_or(0, |(seq, _)| seq))
    }

    /// One transaction, which survives this process's death as soon as it returns.
    pub fn append(
        &mut self,
        records: &[Record],
        settings: &SessionOverrides,
    ) -> Result<Vec<Seq>, StoreError> {
        let now = jiff::Timestamp::now().as_millisecond();
        self.database.write(records.iter().map(|record| (now, record)), settings)
    }

    /// Makes all that was appended survive a power cut too, and gives up the lock.
    pub fn finish(self) -> Result<(), StoreError> {
        let Self { database, created, _lock } = self;
        let path = database.path.clone();
        database.sync_and_close()?;
        if created {
            crate::workspace::os::sync_dir(path.parent().unwrap_or(&path)).on(&path)?;
        }
        Ok(())
    }
}
