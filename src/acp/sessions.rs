//! The connection's sessions, and the order of the requests to each.
//!
//! Prompts always wait in line. Other requests act at once, so that a picker works in mid-turn,
//! except in a script: a client that prompts before its session has been answered reads no answers,
//! and means each line to follow the last.

use std::collections::HashMap;
use std::sync::Arc;

use agent_client_protocol_schema::v1::Error;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use super::errors::{invalid_params, no_session};
use super::host::AcpHost;
use super::rpc::Request;
use super::subagents::RunningSubagents;
use crate::agent::Agent;

#[derive(Default)]
pub struct Sessions {
    /// By id, and by alias.
    known: Mutex<HashMap<String, Arc<Session>>>,
    pub subagents: RunningSubagents,
}

pub struct Session {
    pub id: String,
    /// Fair: it is granted in the order that it was asked for.
    line: Arc<tokio::sync::Mutex<()>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    /// Why the last attempt to open it failed.
    failure: Option<Error>,
    is_scripted: bool,
    /// The running turn, then those that wait.
    turns: Vec<CancellationToken>,
}

#[derive(Clone)]
pub struct Open {
    pub agent: Arc<Agent>,
    pub host: Arc<AcpHost>,
}

/// A turn's place among those that a cancel can reach.
pub struct Listed {
    session: Arc<Session>,
    cancel: CancellationToken,
}

impl Sessions {
    pub fn find(&self, id: &str) -> Result<Arc<Session>, Error> {
        self.known.lock().get(id).cloned().ok_or_else(|| no_session(id))
    }

    pub fn find_or_add(&self, id: &str) -> Arc<Session> {
        let new = || {
            Arc::new(Session { id: id.to_owned(), line: Arc::default(), state: Mutex::default() })
        };
        Arc::clone(self.known.lock().entry(id.to_owned()).or_insert_with(new))
    }

    pub fn add_with_alias(&self, id: &str, alias: Option<String>) -> Result<Arc<Session>, Error> {
        let is_taken = |alias: &&String| {
            self.find(alias).is_ok_and(|session| session.is_open() || session.is_busy())
        };
        if let Some(alias) = alias.as_ref().filter(is_taken) {
            return Err(invalid_params(format!("The alias {alias} is in use on this connection")));
        }
        let session = self.find_or_add(id);
        self.known.lock().extend(alias.map(|alias| (alias, Arc::clone(&session))));
        Ok(session)
    }

    /// Drops the entry of a session that is not open, unless an alias or a request still needs it.
    pub fn release(&self, session: Arc<Session>) {
        if !session.is_open() && Arc::strong_count(&session) == 2 {
            self.known.lock().remove(&session.id);
        }
    }

    /// Waits for the lines of a script that came before this one.
    pub async fn after_scripts(&self) {
        let scripted: Vec<_> = self
            .known
            .lock()
            .values()
            .filter(|session| session.state.lock().is_scripted)
            .cloned()
            .collect();
        join_all(scripted.iter().map(|session| async { drop(session.line().await) })).await;
    }

    pub async fn close_all(&self) {
        let open: Vec<_> =
            self.known.lock().values().filter_map(|session| session.take()).collect();
        join_all(open.iter().map(|open| open.agent.close())).await;
    }
}

impl Session {
    pub async fn line(&self) -> OwnedMutexGuard<()> {
        Arc::clone(&self.line).lock_owned().await
    }

    /// For a request other than a prompt: waits in line, and keeps the place until the reply, if the
    /// session is scripted or not yet open. True if it did.
    pub async fn enter(&self, request: &Request) -> bool {
        let must_wait = {
            let mut state = self.state.lock();
            state.is_scripted &= self.is_busy();
            state.is_scripted || state.open.is_none()
        };
        if must_wait {
            request.hold_until_reply(self.line().await);
        }
        must_wait
    }

    pub fn list_turn(self: &Arc<Self>, cancel: &CancellationToken) -> Listed {
        let mut state = self.state.lock();
        state.is_scripted = self.is_busy() && (state.is_scripted || state.open.is_none());
        state.turns.push(cancel.clone());
        Listed { session: Arc::clone(self), cancel: cancel.clone() }
    }

    /// A cancel belongs to one turn: those that wait behind it still run.
    pub fn cancel_turn(&self) {
        self.state
            .lock()
            .turns
            .iter()
            .find(|turn| !turn.is_cancelled())
            .inspect(|turn| turn.cancel());
    }

    pub fn cancel_all(&self) {
        self.state.lock().turns.iter().for_each(CancellationToken::cancel);
    }

    pub fn open(&self) -> Result<Open, Error> {
        let state = self.state.lock();
        state
            .open
            .clone()
            .ok_or_else(|| state.failure.clone().unwrap_or_else(|| no_session(&self.id)))
    }

    pub fn set(&self, opened: Result<Open, Error>) -> Result<Open, Error> {
        let mut state = self.state.lock();
        state.open = opened.clone().ok();
        state.failure = opened.clone().err();
        opened
    }

    pub fn take(&self) -> Option<Open> {
        self.state.lock().open.take()
    }

    fn is_open(&self) -> bool {
        self.state.lock().open.is_some()
    }

    fn is_busy(&self) -> bool {
        self.line.try_lock().is_err()
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.session.state.lock().turns.retain(|turn| *turn != self.cancel);
    }
}
