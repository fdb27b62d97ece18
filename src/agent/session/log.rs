//! The session's records and the history folded from them, kept in step: nothing enters the
//! history before it is stored.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::surroundings::Current;
use super::{Session, Totals, masking};
use crate::agent::Services;
use crate::agent::context::history::History;
use crate::agent::context::meter::TokenMeter;
use crate::base::blocking;
use crate::store::{Record, Seq, SessionFile, SessionOverrides, StoreError, Timeline, Writer};

pub struct Log {
    pub history: History,
    pub meter: TokenMeter,
    recorder: Recorder,
    /// For a subagent: the log of the turn that pays for it.
    payer: Option<Recorder>,
    file: SessionFile,
    services: Arc<Services>,
    surroundings: Current,
    syncing: Option<JoinHandle<Result<(), StoreError>>>,
}

/// A shared handle that stores what the model never sees: changes to files, and costs. Calls and
/// subagents use it while the turn holds the history.
#[derive(Clone, Default)]
pub struct Recorder {
    /// Present during a turn. It is locked only on pool threads, since writing waits for the disk.
    writer: Arc<Mutex<Option<Writer>>>,
    tally: Arc<Mutex<Tally>>,
}

#[derive(Default)]
struct Tally {
    last: Seq,
    totals: Totals,
    is_reverting: bool,
}

impl Log {
    pub fn new(session: &Session) -> Self {
        Self {
            history: History::default(),
            meter: TokenMeter::default(),
            recorder: Recorder::default(),
            payer: session.parent.as_ref().map(|parent| parent.shared.recorder().clone()),
            file: session.file.clone(),
            services: Arc::clone(&session.services),
            surroundings: session.current.clone(),
            syncing: None,
        }
    }

    /// Takes the turn lock, and reads what other processes have added. Returns the stored choices.
    pub async fn open(&mut self) -> Result<SessionOverrides, StoreError> {
        self.settled().await;
        let file = self.file.clone();
        let known = self.next_seq() - 1;
        let (writer, overrides, records) = blocking(move || {
            let writer = file.begin_turn()?;
            let records = if writer.last_seq()? == known { None } else { Some(writer.records()?) };
            let overrides = writer.settings()?;
            Ok::<_, StoreError>((writer, overrides, records))
        })
        .await?;
        *self.recorder.writer.lock() = Some(writer);
        self.services.has_stored.store(true, Ordering::Relaxed);
        if let Some(records) = records {
            self.refold(records).await;
        }
        Ok(overrides)
    }

    pub async fn append(&mut self, records: Vec<Record>) -> Result<(), StoreError> {
        if records.is_empty() {
            return Ok(());
        }
        self.append_with(records, SessionOverrides::default()).await
    }

    /// Stores `records` and the choices that `overrides` sets, in one transaction.
    pub async fn append_with(
        &mut self,
        mut records: Vec<Record>,
        overrides: SessionOverrides,
    ) -> Result<(), StoreError> {
        if let Some(payer) = &self.payer {
            for usage in records.iter().filter_map(Record::usage) {
                payer.append(Record::Spent { usage }).await?;
            }
        }
        let secrets = Arc::clone(&self.surroundings.get().config.secrets);
        let recorder = self.recorder.clone();
        let stored = blocking(move || {
            for record in &mut records {
                masking::mask_record(record, &secrets);
                record.shrink();
            }
            let places = recorder.write(&records, &overrides)?;
            Ok::<Vec<_>, StoreError>(places.into_iter().zip(records).collect())
        })
        .await?;
        if stored.iter().any(|(_, record)| record.rewinds()) {
            let records = self.records().await?;
            self.refold(records).await;
            return Ok(());
        }
        for (seq, record) in stored {
            self.history.push(seq, record);
        }
        Ok(())
    }

    /// Reads the whole log again, since only the model's view of it is kept in memory.
    pub async fn timeline(&self) -> Result<Timeline, StoreError> {
        let records = self.records().await?;
        Ok(blocking(|| Timeline::new(records)).await)
    }

    pub fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    pub fn next_seq(&self) -> Seq {
        self.recorder.tally.lock().last + 1
    }

    /// An undo or a redo was begun, and has not ended.
    pub fn is_reverting(&self) -> bool {
        self.recorder.tally.lock().is_reverting
    }

    pub fn totals(&self) -> Totals {
        self.recorder.tally.lock().totals
    }

    /// Starts syncing the turn to disk, which also gives up the lock.
    pub fn close(&mut self) {
        if let Some(writer) = self.recorder.writer.lock().take() {
            self.syncing = Some(self.services.unfinished.spawn_blocking(|| writer.finish()));
        }
    }

    pub async fn synced(&mut self) -> Result<(), StoreError> {
        match self.syncing.take() {
            Some(syncing) => syncing.await.unwrap_or(Ok(())),
            None => Ok(()),
        }
    }

    /// Like `synced`, for a sync whose request has already been answered.
    pub async fn settled(&mut self) {
        if let Err(error) = self.synced().await {
            tracing::error!("a cancelled turn was not synced: {error}");
        }
    }

    async fn records(&self) -> Result<Vec<(Seq, Record)>, StoreError> {
        let writer = Arc::clone(&self.recorder.writer);
        blocking(move || writer.lock().as_ref().ok_or(StoreError::Busy)?.records()).await
    }

    async fn refold(&mut self, records: Vec<(Seq, Record)>) {
        let tally = Tally {
            last: records.last().map_or(0, |(seq, _)| *seq),
            totals: Totals::of(&records),
            is_reverting: records
                .iter()
                .fold(false, |was, (_, record)| record.leaves_reverting(was)),
        };
        self.history = blocking(move || History::from_records(records)).await;
        *self.recorder.tally.lock() = tally;
    }
}

impl Recorder {
    /// Returns the record's place.
    pub async fn append(&self, record: Record) -> Result<Seq, StoreError> {
        let recorder = self.clone();
        let places =
            blocking(move || recorder.write(&[record], &SessionOverrides::default())).await?;
        Ok(places.last().copied().unwrap_or_default())
    }

    fn write(
        &self,
        records: &[Record],
        overrides: &SessionOverrides,
    ) -> Result<Vec<Seq>, StoreError> {
        let mut writer = self.writer.lock();
        let places = writer.as_mut().ok_or(StoreError::Busy)?.append(records, overrides)?;
        let mut tally = self.tally.lock();
        for (seq, record) in places.iter().zip(records) {
            tally.last = *seq;
            tally.totals.add(record);
            tally.is_reverting = record.leaves_reverting(tally.is_reverting);
        }
        Ok(places)
    }
}
