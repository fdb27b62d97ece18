//! The machine that the agent works on: text files, processes, the sandbox and checkpoints.

pub mod atomic;
pub mod checkpoint;
pub mod chromium;
pub mod image;
pub mod job_control;
pub mod logfile;
pub mod os;
pub mod process;
pub mod sandbox;
pub mod shell;
pub mod text;
pub mod versioned;

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::task::JoinError;

/// Locks `mutex` even after a panic elsewhere, because one failed call must not fail the rest.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs blocking work off the event loop. A panic in it goes on in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and this task with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
