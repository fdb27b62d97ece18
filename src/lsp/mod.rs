//! Language servers, which are asked one thing: what errors an edit brought into a file.
//!
//! Servers are heavy, so the sessions of a process share them, and few run at once.

mod connection;
mod document;
mod mailbox;
mod problem;
mod server;

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::AbortHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::workspace::shell::Running;
pub use mailbox::{Check, Mailbox};

const MAX_SERVERS: usize = 4;
/// A server that fails is not started again until this long after its last start.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(180);

/// The servers that run now. The most recently used is last.
#[derive(Default)]
pub struct Servers(Mutex<Vec<Handle>>);

/// Checks whose ids are equal go to the same server.
#[derive(Clone, PartialEq)]
pub struct ServerId {
    pub name: String,
    pub command_line: String,
    pub root: PathBuf,
    pub is_sandboxed: bool,
    pub idle_timeout: Duration,
}

/// What an edit did to one file. A text is absent where there was, or is, no file.
pub struct Change {
    pub path: PathBuf,
    /// The path as the model is told it.
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Dropping it stops the server.
struct Handle {
    id: ServerId,
    checks: UnboundedSender<Check>,
    task: AbortHandle,
    failed: CancellationToken,
    started: Instant,
}

impl Servers {
    /// Gives `check` to its server, which is started if need be. The server lives in the sandbox of
    /// the session that starts it, so it also ends at that session's end.
    pub fn submit(
        &self,
        id: ServerId,
        check: Check,
        start: impl FnOnce(&ServerId) -> Result<Running, String>,
        session_end: &CancellationToken,
    ) -> Result<(), String> {
        let mut handles = self.0.lock();
        handles.retain(|handle| !handle.checks.is_closed() || handle.is_resting());
        let handle = match handles.iter().position(|handle| handle.id == id) {
            Some(index) => handles.remove(index),
            None => Handle::start(start(&id)?, id, check.mailbox().clone(), session_end.clone()),
        };
        // A server that is resting takes no check, and the user has been told of it.
        let _ = handle.checks.send(check);
        handles.push(handle);
        if handles.len() > MAX_SERVERS {
            handles.remove(0);
        }
        Ok(())
    }
}

impl Handle {
    fn start(process: Running, id: ServerId, mailbox: Mailbox, end: CancellationToken) -> Self {
        let (checks, mut waiting) = mpsc::unbounded_channel();
        let failed = CancellationToken::new();
        let mark_failed = failed.clone();
        let server = id.clone();
        let task = tokio::spawn(end.run_until_cancelled_owned(async move {
            // The check that it failed on is kept open until the failure can be read.
            let mut current = None;
            if let Err(cause) = server::serve(process, &server, &mut waiting, &mut current).await {
                mark_failed.cancel();
                mailbox.post_failure(format!(
                    "The language server `{}` {cause}, so edits go unchecked for now. To see why, run: {}",
                    server.name, server.command_line
                ));
            }
        }));
        Self { id, checks, task: task.abort_handle(), failed, started: Instant::now() }
    }

    fn is_resting(&self) -> bool {
        self.failed.is_cancelled() && self.started.elapsed() < REST_AFTER_FAILURE
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.task.abort();
    }
}
