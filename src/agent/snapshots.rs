//! The pair of snapshots around a step's commands, whose difference is what `/undo` takes back.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use super::Agent;
use super::team::Team;
use crate::base::blocking;
use crate::host::Event;
use crate::store::Record;
use crate::workspace::checkpoint::{Change, Checkpoints, Snapshot};

pub struct Snapshots {
    agent: Arc<Agent>,
    /// Absent outside a turn, where there is no log to undo from.
    team: Option<Team>,
    before: Mutex<Option<Snapshot>>,
    /// The right to change files, from the first change of the step to its end.
    writing: Mutex<Option<OwnedMutexGuard<()>>>,
}

impl Snapshots {
    pub fn new(agent: &Arc<Agent>, team: Option<&Team>) -> Self {
        Self {
            agent: Arc::clone(agent),
            before: Mutex::default(),
            writing: Mutex::default(),
            team: team.cloned(),
        }
    }

    /// Takes the first of the pair, unless it has been taken.
    pub async fn open(&self, cancel: &CancellationToken) {
        self.wait_to_write().await;
        if self.team.is_some() && self.before.lock().is_none() {
            let (folders, token) = (self.agent.folders(), cancel.clone());
            let taken =
                self.with_store(move |store| store.snapshot(&folders, &token), Some(cancel)).await;
            *self.before.lock() = taken;
        }
    }

    /// Makes way for an edit, which brings its own changes.
    pub async fn pause(&self) {
        self.compare().await;
        self.wait_to_write().await;
    }

    /// Takes the second, if there is a first, and lets others write.
    pub async fn close(&self) {
        self.compare().await;
        self.writing.lock().take();
    }

    pub fn keep(&self, changes: Vec<Change>) {
        if let Some(team) = self.team.as_ref().filter(|_| !changes.is_empty()) {
            team.report(Record::Changes { changes });
        }
    }

    async fn wait_to_write(&self) {
        if let Some(team) = self.team.as_ref().filter(|_| self.writing.lock().is_none()) {
            let writing = team.writing().await;
            *self.writing.lock() = Some(writing);
        }
    }

    async fn compare(&self) {
        let Some(before) = self.before.lock().take() else {
            return;
        };
        let changes = self.with_store(|store| store.changes_since(before), None).await;
        self.keep(changes.unwrap_or_default());
    }

    /// A checkpoint that fails stops nothing, but the user hears of it.
    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Checkpoints) -> Result<T, String> + Send + 'static,
        cancel: Option<&CancellationToken>,
    ) -> Option<T> {
        let bench = Arc::clone(&self.agent.bench);
        let result = blocking(move || bench.checkpoints.as_ref().map(work)).await?;
        if let Err(cause) = &result
            && !cancel.is_some_and(CancellationToken::is_cancelled)
        {
            self.agent
                .tell_once(Event::warning(format!(
                    "/undo will not cover what commands change here: {cause}"
                )))
                .await;
        }
        result.ok()
    }
}
