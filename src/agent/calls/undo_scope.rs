//! The stretch of one call in which changes to files count as the agent's, for `/undo`.
//!
//! A scope is made after its call's approval, and ends with that call. So it is never open while
//! the user is asked something, and what they save meanwhile stays theirs.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use crate::agent::session::Session;
use crate::agent::subagent::TurnShared;
use crate::base::blocking;
use crate::host::Event;
use crate::store::{Record, Seq, StoreError};
use crate::tools::files::Edit;
use crate::workspace::checkpoint::{Change, Checkpoints, Snapshot};

pub struct UndoScope<'a> {
    session: &'a Session,
    /// Absent outside a turn, where there is no log to undo from.
    shared: Option<&'a TurnShared>,
    checkpoints: Option<Arc<Checkpoints>>,
    before: Option<Snapshot>,
    write_lock: Option<OwnedMutexGuard<()>>,
    /// The first failure to store a change, which `close` reports.
    failure: Option<StoreError>,
}

/// An edit whose old and new text are stored, and the place of its record.
pub struct PlannedEdit(Seq, Vec<Change>);

impl<'a> UndoScope<'a> {
    pub fn new(session: &'a Session, shared: Option<&'a TurnShared>) -> Self {
        let checkpoints = shared.and_then(|_| session.surroundings().checkpoints.clone());
        Self { session, shared, checkpoints, before: None, write_lock: None, failure: None }
    }

    /// Takes the write lock and a snapshot of the session's folders, unless it has them. A
    /// checkpoint that fails stops nothing, but the user hears of it.
    pub async fn open(&mut self, cancel: &CancellationToken) {
        self.lock().await;
        let Some(checkpoints) = self.checkpoints.clone().filter(|_| self.before.is_none()) else {
            return;
        };
        let folders = self.session.surroundings().options.folders.clone();
        let token = cancel.clone();
        match blocking(move || checkpoints.snapshot(&folders, &token)).await {
            Ok(snapshot) => self.before = Some(snapshot),
            Err(_) if cancel.is_cancelled() => {}
            Err(cause) => self.warn_of_commands(&cause).await,
        }
    }

    /// Compares the files with the snapshot from `open`, records the difference, and releases the write lock.
    pub async fn close(mut self) -> Result<(), StoreError> {
        if let Some(before) = self.before.take()
            && let Some(checkpoints) = self.checkpoints.clone()
        {
            match blocking(move || checkpoints.changes_since(before)).await {
                Ok(changes) if changes.is_empty() => {}
                Ok(changes) => drop(self.record(Record::Changes { changes, settles: None }).await?),
                Err(cause) => self.warn_of_commands(&cause).await,
            }
        }
        self.failure.map_or(Ok(()), Err)
    }

    /// Takes the write lock, and stores the text that `edit` will replace.
    pub async fn before_edit(&mut self, edit: &Edit) -> Result<Option<PlannedEdit>, StoreError> {
        self.lock().await;
        let Some(checkpoints) = self.checkpoints.clone() else {
            return Ok(None);
        };
        let edit = edit.clone();
        let planning = blocking(move || {
            let mut changes = Vec::new();
            for change in &edit.changes {
                changes.extend(checkpoints.plan_edit(
                    &change.before.real,
                    change.bytes_before(),
                    change.bytes_after(),
                )?);
            }
            Ok::<_, String>(changes)
        });
        match planning.await {
            Ok(changes) => {
                let seq = self.record(Record::Editing { changes: changes.clone() }).await?;
                Ok(Some(PlannedEdit(seq, changes)))
            }
            Err(cause) => {
                self.warn_of_edit(&cause).await;
                Ok(None)
            }
        }
    }

    /// Records which of the planned changes were made.
    pub async fn after_edit(&mut self, planned: Option<PlannedEdit>, made: &Edit) {
        let (Some(PlannedEdit(seq, planned)), Some(checkpoints)) =
            (planned, self.checkpoints.clone())
        else {
            return;
        };
        let written = made
            .changes
            .iter()
            .map(|change| (change.before.real.clone(), change.bytes_after().map(Vec::from)));
        let written: HashMap<_, _> = written.collect();
        match blocking(move || checkpoints.settle_edit(planned, &written)).await {
            Ok(changes) => {
                self.failure =
                    self.record(Record::Changes { changes, settles: Some(seq) }).await.err()
            }
            Err(cause) => self.warn_of_edit(&cause).await,
        }
    }

    async fn lock(&mut self) {
        if self.write_lock.is_none()
            && let Some(shared) = self.shared
        {
            self.write_lock = Some(shared.lock_for_writing().await);
        }
    }

    async fn record(&self, record: Record) -> Result<Seq, StoreError> {
        let shared = self.shared.ok_or(StoreError::NotFound)?;
        shared.note_changed_files();
        shared.recorder().append(record).await
    }

    async fn warn_of_commands(&self, cause: &str) {
        self.session
            .notices
            .warn_once(format!("/undo will not cover what commands change here: {cause}"))
            .await;
    }

    async fn warn_of_edit(&self, cause: &str) {
        self.session.emit(Event::warning(format!("/undo will not cover this edit: {cause}"))).await;
    }
}
