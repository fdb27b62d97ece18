//! What a turn holds, and how it begins and ends whatever happens in between.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::{MutexGuard, mpsc};
use tokio_util::sync::CancellationToken;

use super::invocation::describe;
use super::log::Log;
use super::snapshots::Snapshots;
use super::team::{Parent, Team};
use super::{Agent, Error, Prompt};
use crate::config::file::HookEvent;
use crate::host::{Event, StopReason};
use crate::message::{Part, ToolResult};
use crate::provider::Fallbacks;
use crate::store::{self, Record, SessionOverrides};
use crate::tools::Context;

pub const CUT_SHORT: &str = "Interrupted: Talaria stopped before this call's result was stored. It may or may not have run.";

pub struct Turn<'a> {
    pub agent: &'a Arc<Agent>,
    pub log: MutexGuard<'a, Log>,
    pub cancel: &'a CancellationToken,
    /// Set at the first model request.
    pub chain: Option<Fallbacks>,
    /// For the model, at the next step.
    pub reminders: Vec<&'static str>,
    pub has_changed_files: bool,
    pub team: Team,
    /// What the team has changed and spent, and is not stored yet.
    pub news: mpsc::UnboundedReceiver<Record>,
    /// It is more than a slash command.
    pub has_prompt: bool,
    is_open: bool,
}

impl<'a> Turn<'a> {
    pub fn new(
        agent: &'a Arc<Agent>,
        log: MutexGuard<'a, Log>,
        cancel: &'a CancellationToken,
    ) -> Self {
        agent.state.lock().inbox = Some(Vec::new());
        let (own_team, news) = Team::new();
        Self {
            team: agent.parent.as_ref().map_or(own_team, |parent| parent.team.clone()),
            news,
            agent,
            log,
            cancel,
            chain: None,
            reminders: Vec::new(),
            has_changed_files: false,
            has_prompt: false,
            is_open: false,
        }
    }

    /// Takes the session's lock, and mends what a crash left unfinished.
    pub async fn begin(&mut self) -> Result<(), Error> {
        self.agent.reload().await?;
        let stored = self.log.open().await?;
        self.is_open = true;
        self.agent.services.has_stored.store(true, Ordering::Relaxed);
        {
            // Another process may have named the session. Its mode, though, is not for it to set here.
            let settings = &mut self.agent.state.lock().settings;
            settings.title = stored.title.or(settings.title.take());
        }
        self.close_open_calls().await
    }

    async fn close_open_calls(&mut self) -> Result<(), Error> {
        let cx = self.context();
        let results = self.log.history.open_calls().into_iter().map(|call| {
            let result = ToolResult {
                tool_call_id: call.id.clone(),
                content: vec![Part::text(CUT_SHORT)],
                is_error: true,
            };
            Record::Tool(Box::new(store::Tool {
                result,
                call: describe(&call, &cx),
                exit: None,
                plan: None,
                seen: None,
            }))
        });
        let results = results.collect();
        Ok(self.log.append(results).await?)
    }

    async fn run_end_hooks(&mut self, result: &Result<StopReason, Error>) -> Result<(), Error> {
        let has_hook =
            self.agent.config().file.hooks_for(HookEvent::TurnEnd, None).next().is_some();
        if !has_hook || !self.has_prompt || self.agent.parent.is_some() {
            return Ok(());
        }
        // What a formatter does to the turn's changes is part of them, for `/undo`.
        let snapshots = Snapshots::new(self.agent, Some(&self.team));
        if self.has_changed_files && !self.cancel.is_cancelled() {
            snapshots.open(self.cancel).await;
        }
        self.agent.after_turn(result, self.cancel).await;
        snapshots.close().await;
        self.store_with_news(Vec::new()).await
    }

    /// A message that came too late for this turn is there for the next.
    async fn store_leftovers(&mut self) -> Result<(), Error> {
        let unread = self.agent.state.lock().inbox.take().unwrap_or_default();
        if !self.is_open {
            if !unread.is_empty() {
                self.emit(Event::warning(
                    "The turn did not begin, so send the message that you added again.",
                ))
                .await;
            }
            return Ok(());
        }
        self.log.append(self.agent.take_unbilled()).await?;
        if !unread.is_empty() {
            self.close_open_calls().await?;
        }
        self.store_steering(unread).await
    }

    pub async fn end(mut self, result: Result<StopReason, Error>) -> Result<StopReason, Error> {
        let kept = self.run_end_hooks(&result).await.and(self.store_leftovers().await);
        let services = &self.agent.services;
        self.log.close(&services.unfinished);
        if self.has_changed_files {
            let bench = Arc::clone(&self.agent.bench);
            tokio::task::spawn_blocking(move || {
                bench.checkpoints.as_ref().map(|store| store.prune())
            });
        }
        let result = match result {
            // The answer to a cancel does not wait for the disk, nor tell of errors that it caused.
            _ if self.cancel.is_cancelled() => Ok(StopReason::Cancelled),
            result => {
                let synced = self.log.synced().await.map_err(Error::from);
                result.and_then(|reason| kept.and(synced).map(|()| reason))
            }
        };
        let reason = result?;
        self.emit(Event::TurnEnded(reason)).await;
        Ok(reason)
    }

    pub async fn emit(&self, event: Event) {
        self.agent.bench.host.emit(event).await;
    }

    pub fn remind(&mut self, text: &'static str) {
        self.reminders.push(text);
    }

    pub fn context(&self) -> Context {
        Context {
            seen: Arc::clone(&self.log.history.seen),
            subagents: Some(Arc::new(Parent {
                agent: Arc::clone(self.agent),
                team: self.team.clone(),
            })),
            ..self.agent.context(self.cancel)
        }
    }

    /// The session's choices and folders, to store beside a prompt.
    pub fn settings(&self) -> SessionOverrides {
        let state = self.agent.state.lock();
        SessionOverrides { folders: Some(state.folders.clone()), ..state.settings.clone() }
    }

    pub fn take_steering(&self) -> Vec<Prompt> {
        self.agent.state.lock().inbox.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// In one move, so that no message is accepted and then never read.
    pub fn close_inbox_if_empty(&self) -> bool {
        let inbox = &mut self.agent.state.lock().inbox;
        inbox.take_if(|inbox| inbox.is_empty());
        inbox.is_none()
    }

    pub fn take_steering_or_close(&self) -> Option<Prompt> {
        let inbox = &mut self.agent.state.lock().inbox;
        inbox.take_if(|inbox| inbox.is_empty());
        inbox.as_mut().map(|inbox| inbox.remove(0))
    }
}

impl Drop for Turn<'_> {
    /// Even a panic leaves the session unlocked and idle.
    fn drop(&mut self) {
        self.agent.state.lock().inbox = None;
        self.log.close(&self.agent.services.unfinished);
    }
}
