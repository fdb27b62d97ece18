//! The stretch of one call in which changes to files count as the agent's, for `/undo`.
//!
//! A scope is made after its call's approval, and ends with that call. So it is never open while
//! the user is asked something, and what they save meanwhile stays theirs.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use crate::agent::hooks;
use crate::agent::session::Session;
use crate::agent::subagent::TurnShared;
use crate::base::blocking;
use crate::config::file::HookEvent;
use crate::host::Event;
use crate::message::Call;
use crate::policy::{self, Permit};
use crate::store::{Record, Seq, StoreError};
use crate::tools::UndoPause;
use crate::tools::files::Edit;
use crate::workspace::checkpoint::{Activity, Change, Checkpoints, Reach, Recorded, Snapshot};

const TURNED_OFF: &str = "checkpoints were turned off in config.toml";

pub struct UndoScope<'a> {
    session: &'a Session,
    /// Absent outside a turn, where there is no log to undo from.
    shared: Option<&'a TurnShared>,
    checkpoints: Option<Arc<Checkpoints>>,
    watch: Option<Watch>,
    /// The notice to other sessions, while an edit is being made.
    editing: Option<Activity>,
    pause: UndoPause,
    write_lock: Option<OwnedMutexGuard<()>>,
    /// The first failure to store a change, which `close` reports.
    failure: Option<StoreError>,
}

struct Watch {
    activity: Activity,
    /// The files before the call, or why there is no checkpoint of them.
    before: Result<Snapshot, String>,
}

/// An edit whose old and new text are stored, and the place of its record.
pub struct PlannedEdit(Seq, Vec<Change>);

impl<'a> UndoScope<'a> {
    pub fn new(session: &'a Session, shared: Option<&'a TurnShared>) -> Self {
        let checkpoints = session.surroundings().checkpoints.clone();
        Self {
            session,
            shared,
            checkpoints,
            watch: None,
            editing: None,
            pause: UndoPause::default(),
            write_lock: None,
            failure: None,
        }
    }

    pub fn pause(&self) -> UndoPause {
        self.pause.clone()
    }

    /// Takes the write lock and a snapshot of the session's folders, unless it has them. A
    /// checkpoint that fails stops nothing, but the user hears of it.
    pub async fn open(&mut self, call: Option<(&Call, &Permit)>, cancel: &CancellationToken) {
        self.lock().await;
        if self.watch.is_some() {
            return;
        }
        let Some(checkpoints) = self.checkpoints.clone() else {
            if self.shared.is_some() {
                self.failure = self.record_work(Recorded::unwatched(TURNED_OFF)).await.err();
            }
            return;
        };
        let surroundings = self.session.surroundings();
        let (call, permit) = call.unzip();
        let permit = permit.cloned();
        let command =
            call.and_then(Call::command).map(|(line, cwd)| (line.to_owned(), cwd.to_owned()));
        // A hook may write wherever it likes.
        let has_hook = call
            .is_some_and(|call| hooks::any(self.session, HookEvent::AfterTool, Some(&call.name)));
        let is_in_turn = self.shared.is_some();
        let token = cancel.clone();
        let watch = blocking(move || {
            let folders = &surroundings.options.folders;
            let user_home = surroundings.config.env.user_home.as_deref();
            let targets = match &command {
                Some((line, cwd)) if surroundings.shell.is_bash && !has_hook => {
                    policy::writes_only(line, cwd, user_home)
                }
                _ => None,
            };
            let activity = checkpoints
                .announce(targets.map_or_else(|| Reach::Within(folders.clone()), Reach::Only));
            let named = permit.as_ref().map(Permit::named_paths).unwrap_or_default();
            let before = if is_in_turn {
                checkpoints.snapshot(folders, named, &token)
            } else {
                Err(String::new())
            };
            Watch { activity, before }
        });
        let watch = watch.await;
        if let Err(cause) = &watch.before
            && is_in_turn
            && !cancel.is_cancelled()
        {
            self.note_unwatched(cause).await;
        }
        self.watch = Some(watch);
    }

    /// Compares the files with the snapshot from `open`, records the difference, and releases the
    /// write lock. Returns that difference.
    pub async fn close(mut self) -> Result<Vec<Change>, StoreError> {
        let mut changes = Vec::new();
        let has_used_store = self.write_lock.is_some();
        if let Some(Watch { activity, before: Ok(before) }) = self.watch.take()
            && let Some(checkpoints) = self.checkpoints.clone()
        {
            let waits = self.pause.waits();
            let store = Arc::clone(&checkpoints);
            match blocking(move || store.work_since(before, activity, &waits)).await {
                Ok(recorded) if recorded.is_empty() => {}
                Ok(recorded) => {
                    changes.clone_from(&recorded.changes);
                    self.session.buffers.command_changed(&changes, &checkpoints);
                    self.record_work(recorded).await?;
                }
                Err(cause) => self.note_unwatched(&cause).await,
            }
        }
        if has_used_store {
            self.session.prune_checkpoints();
        }
        self.failure.map_or(Ok(changes), Err)
    }

    /// Takes the write lock, and stores the text that `edit` will replace.
    pub async fn before_edit(&mut self, edit: &Edit) -> Result<Option<PlannedEdit>, StoreError> {
        self.lock().await;
        let Some(checkpoints) = self.checkpoints.clone() else {
            if self.shared.is_some() {
                self.record_work(Recorded::unwatched(TURNED_OFF)).await?;
            }
            return Ok(None);
        };
        let reach =
            Reach::Only(edit.changes.iter().map(|change| change.before.real.clone()).collect());
        let announcer = Arc::clone(&checkpoints);
        self.editing = Some(blocking(move || announcer.announce(reach)).await);
        if self.shared.is_none() {
            return Ok(None);
        }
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
                self.note_unwatched_edit(&cause).await;
                Ok(None)
            }
        }
    }

    /// Records which of the planned changes were made.
    pub async fn after_edit(&mut self, planned: Option<PlannedEdit>, made: &Edit) {
        self.editing = None;
        let (Some(PlannedEdit(seq, planned)), Some(checkpoints)) =
            (planned, self.checkpoints.clone())
        else {
            return;
        };
        let made = made.clone();
        let settling = blocking(move || {
            let written = made
                .changes
                .iter()
                .map(|change| (change.before.real.clone(), change.bytes_after().map(Vec::from)));
            checkpoints.settle_edit(planned, &HashMap::from_iter(written))
        });
        match settling.await {
            Ok(recorded) => {
                self.failure =
                    self.record(Record::Changes { recorded, settles: Some(seq) }).await.err()
            }
            Err(cause) => self.note_unwatched_edit(&cause).await,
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

    async fn record_work(&self, recorded: Recorded) -> Result<(), StoreError> {
        self.record(Record::Changes { recorded, settles: None }).await.map(drop)
    }

    async fn note_unwatched(&mut self, cause: &str) {
        self.session
            .notices
            .warn_once(format!("/undo will not cover what commands change here: {cause}"))
            .await;
        self.failure = self.record_work(Recorded::unwatched(cause)).await.err();
    }

    async fn note_unwatched_edit(&mut self, cause: &str) {
        self.session.emit(Event::warning(format!("/undo will not cover this edit: {cause}"))).await;
        self.failure = self.record_work(Recorded::unwatched(cause)).await.err();
    }
}
