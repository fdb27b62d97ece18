//! The session's records and the history folded from them, kept in step: nothing enters the
//! history before it is stored.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::history::History;
use super::team::Team;
use crate::base::blocking;
use crate::store::{Record, Seq, SessionFile, SessionOverrides, StoreError, Timeline, Writer};

pub struct Log {
    pub history: History,
    /// The provider's token counts over our estimates.
    pub scale: f64,
    /// After a compaction that did not help, the context size before which none is tried again.
    pub compaction_paused_below: u64,
    file: SessionFile,
    last: Seq,
    /// For a subagent: the turn that pays for it.
    payer: Option<Team>,
    /// Present during a turn.
    writer: Arc<Mutex<Option<Writer>>>,
    syncing: Option<JoinHandle<Result<(), StoreError>>>,
}

impl Log {
    pub fn new(file: SessionFile, payer: Option<Team>) -> Self {
        Self {
            history: History::default(),
            scale: 1.0,
            compaction_paused_below: 0,
            file,
            last: 0,
            payer,
            writer: Arc::default(),
            syncing: None,
        }
    }

    /// Takes the turn lock, and reads what other processes have added. Returns the stored settings.
    pub async fn open(&mut self) -> Result<SessionOverrides, StoreError> {
        self.settled().await;
        let (file, last) = (self.file.clone(), self.last);
        let (writer, settings, changed) = blocking(move || {
            let writer = file.begin_turn()?;
            let changed = if writer.last_seq()? == last { None } else { Some(writer.records()?) };
            let settings = writer.settings()?;
            Ok::<_, StoreError>((writer, settings, changed))
        })
        .await?;
        *self.writer.lock() = Some(writer);
        if let Some(records) = changed {
            self.refold(records);
        }
        Ok(settings)
    }

    pub async fn append(&mut self, records: Vec<Record>) -> Result<(), StoreError> {
        if records.is_empty() {
            return Ok(());
        }
        self.append_with(records, SessionOverrides::default()).await
    }

    pub async fn append_with(
        &mut self,
        records: Vec<Record>,
        settings: SessionOverrides,
    ) -> Result<(), StoreError> {
        if let Some(payer) = &self.payer {
            let spent = records.iter().filter_map(Record::usage);
            spent.for_each(|usage| payer.report(Record::Spent { usage }));
        }
        let rewinds = records.iter().any(Record::rewinds);
        let stored = self
            .write(move |writer| Ok(writer.append(&records, &settings)?.into_iter().zip(records)))
            .await?;
        if rewinds {
            let records = self.write(|writer| writer.records()).await?;
            self.refold(records);
            return Ok(());
        }
        for (seq, record) in stored {
            self.last = seq;
            self.history.push(seq, record);
        }
        Ok(())
    }

    /// Reads the whole log again, since only the model's view of it is kept in memory.
    pub async fn timeline(&self) -> Result<Timeline, StoreError> {
        self.write(|writer| writer.records().map(Timeline::new)).await
    }

    pub fn next_seq(&self) -> Seq {
        self.last + 1
    }

    /// Starts syncing the turn to disk, which also gives up the lock.
    pub fn close(&mut self, tasks: &TaskTracker) {
        if let Some(writer) = self.writer.lock().take() {
            self.syncing = Some(tasks.spawn_blocking(|| writer.finish()));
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

    fn refold(&mut self, records: Vec<(Seq, Record)>) {
        self.last = records.last().map_or(0, |(seq, _)| *seq);
        self.history = History::from_records(records);
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Writer) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let writer = Arc::clone(&self.writer);
        blocking(move || work(writer.lock().as_mut().ok_or(StoreError::Busy)?)).await
    }
}
