//! What a turn shares with its subagents: the step budget, the write lock, and the log that takes
//! their costs and their changes to files.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::agent::session::{Log, Recorder, Session};

#[derive(Clone)]
pub struct TurnShared {
    iterations: Arc<AtomicU32>,
    write_lock: Arc<Mutex<()>>,
    has_changed_files: Arc<AtomicBool>,
    recorder: Recorder,
}

impl TurnShared {
    /// A subagent's turn joins that of its parent.
    pub fn for_turn(session: &Session, log: &Log) -> Self {
        match &session.parent {
            Some(parent) => parent.shared.clone(),
            None => Self {
                iterations: Arc::default(),
                write_lock: Arc::default(),
                has_changed_files: Arc::default(),
                recorder: log.recorder().clone(),
            },
        }
    }

    /// Returns false once `budget` iterations have been taken.
    pub fn take_iteration(&self, budget: u32) -> bool {
        let next = |used: u32| (used < budget).then(|| used + 1);
        self.iterations.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next).is_ok()
    }

    /// One agent changes files at a time, so that each change has one author and one place in the log.
    pub async fn lock_for_writing(&self) -> OwnedMutexGuard<()> {
        Arc::clone(&self.write_lock).lock_owned().await
    }

    /// The log of the turn that the user started.
    pub fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    pub fn note_changed_files(&self) {
        self.has_changed_files.store(true, Ordering::Relaxed);
    }

    pub fn has_changed_files(&self) -> bool {
        self.has_changed_files.load(Ordering::Relaxed)
    }
}
