//! Which hosts a session's commands reach through the proxy, and the questions that decide it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::ports::{Ports, serve};
use crate::base::blocking;
use crate::config::Config;
use crate::host::Decision;
use crate::policy::{Grant, Permit, Ruling};
use crate::web::proxy::{Failure, Route, Visit};

const MAX_NOTES: usize = 3;

pub struct Hosts {
    ports: Arc<Ports>,
    state: Mutex<State>,
    /// The number of connections bounds this queue, since each has one question open at most.
    questions: mpsc::UnboundedSender<Question>,
    /// This lock is held while the user is asked, so that two calls never ask about one host.
    unasked: tokio::sync::Mutex<mpsc::UnboundedReceiver<Question>>,
}

struct State {
    /// The permit and settings are the latest command's, so that a job follows them as they change.
    permit: Permit,
    config: Arc<Config>,
    allowed: HashSet<String>,
    /// A refusal lasts until the next command, so that retries do not ask again.
    refused: HashMap<String, String>,
    /// Failures that the model has not yet heard of.
    notes: Vec<String>,
}

/// A connection that waits for the user's word on its host.
pub struct Question {
    pub host: String,
    pub grant: Option<Grant>,
    /// Why no grant is offered.
    pub reason: Option<String>,
    /// Dropping it wakes the connection.
    waiting: oneshot::Sender<()>,
}

/// The right to ask the user, which one call has at a time.
pub type TurnToAsk<'a> = tokio::sync::MutexGuard<'a, mpsc::UnboundedReceiver<Question>>;

impl Hosts {
    pub fn start(
        listener: TcpListener,
        ports: Arc<Ports>,
        permit: &Permit,
        config: &Arc<Config>,
        session_end: CancellationToken,
    ) -> Arc<Self> {
        let state = State {
            permit: permit.clone(),
            config: Arc::clone(config),
            allowed: HashSet::new(),
            refused: HashMap::new(),
            notes: Vec::new(),
        };
        let (questions, unasked) = mpsc::unbounded_channel();
        let hosts =
            Arc::new(Self { ports, state: Mutex::new(state), questions, unasked: unasked.into() });
        let serving = Arc::clone(&hosts);
        serve(listener, session_end, move |client| Arc::clone(&serving).handle(client));
        hosts
    }

    /// Judges later connections by this permit and these settings. Call it as each command starts.
    pub fn judge_by(&self, permit: &Permit, config: &Arc<Config>) {
        let mut state = self.state.lock();
        state.permit = permit.clone();
        state.config = Arc::clone(config);
        state.refused.clear();
    }

    /// The next question that is still open. Safe to drop and call again.
    pub async fn next_question(&self) -> (Question, TurnToAsk<'_>) {
        let mut unasked = self.unasked.lock().await;
        loop {
            // The sender lives as long as `self`.
            if let Some(question) = unasked.recv().await
                && !question.waiting.is_closed()
                && self.answer_for(&question.host).is_none()
            {
                return (question, unasked);
            }
        }
    }

    /// Records the user's answer, and wakes the connection. It fails if "always" could not be
    /// saved.
    pub async fn settle(&self, question: Question, decision: Decision) -> Result<(), String> {
        let Question { host, grant, .. } = question;
        let permit = {
            let mut state = self.state.lock();
            match decision {
                Decision::Once | Decision::Always => {
                    state.allowed.insert(host);
                }
                Decision::Refuse => {
                    let refusal = format!(
                        "The user refused access to {host}. Do not try to reach it another way."
                    );
                    state.refused.insert(host, refusal);
                }
                Decision::Unanswered => {
                    let refusal = format!("Access to {host} needs approval, and nobody gave it.");
                    state.refused.insert(host, refusal);
                }
            }
            state.permit.clone()
        };
        if decision == Decision::Always
            && let Some(grant) = grant
        {
            return blocking(move || permit.remember(&grant)).await;
        }
        Ok(())
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().notes)
    }

    async fn handle(self: Arc<Self>, client: TcpStream) {
        let Some(visit) = Visit::receive(client).await else { return };
        match self.route(&visit).await {
            Ok(route) => drop(visit.pass_on(route).await),
            Err(failure) => {
                self.note(failure.text());
                visit.refuse(&failure).await;
            }
        }
    }

    async fn route(&self, visit: &Visit) -> Result<Route, Failure> {
        // Some programs send even `localhost` to the proxy.
        if let Some(port) = visit.local_port()
            && let Some(server) = self.ports.connect_inside(port).await
        {
            return Ok(Route::direct(server));
        }
        let config = Arc::clone(&self.state.lock().config);
        visit.precheck(&config)?;
        let host = visit.host();
        tokio::select! {
            biased;
            admitted = self.admit(host) => admitted.map_err(Failure::Refused)?,
            () = visit.abandoned() => return Err(Failure::Refused(format!(
                "A connection to {host} gave up while it waited for the user's approval. Run it again."
            ))),
        }
        visit.route(&config).await
    }

    async fn admit(&self, host: &str) -> Result<(), String> {
        loop {
            let permit = self.state.lock().permit.clone();
            let name = host.to_owned();
            let (reason, grant) = match blocking(move || permit.judge_host(&name)).await {
                Ruling::Allow => return Ok(()),
                Ruling::Deny(reason) => return Err(format!("{host} was not reached. {reason}")),
                Ruling::Ask { reason, mut grants } => (reason, grants.pop()),
            };
            if let Some(answer) = self.answer_for(host) {
                return answer;
            }
            let (waiting, settled) = oneshot::channel();
            let _ = self.questions.send(Question { host: host.to_owned(), grant, reason, waiting });
            // If the question was dropped with its turn, the next call asks it again.
            let _ = settled.await;
        }
    }

    fn answer_for(&self, host: &str) -> Option<Result<(), String>> {
        let state = self.state.lock();
        if state.allowed.contains(host) {
            return Some(Ok(()));
        }
        state.refused.get(host).cloned().map(Err)
    }

    fn note(&self, text: &str) {
        let notes = &mut self.state.lock().notes;
        let note = format!("The sandbox's proxy: {text}");
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }
}
