//! A subagent's [`Host`]. Its progress and its questions appear in a session of its own where the
//! entry point shows one, and otherwise on the call that delegated.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::stored::Note;
use crate::agent::{Agent, Error, Prompt};
use crate::base::text;
use crate::host::{
    Approval, Decision, Event, EventSink, FinalText, Host, Level, StopReason, Subagent,
};
use crate::message::Call;
use crate::tools::Task;

const MAX_TITLE_CHARS: usize = 80;

/// The delegating call, which its subagents share.
pub struct Card {
    host: Arc<dyn Host>,
    id: String,
    /// Held during a question, so that nothing replaces what the user is deciding on.
    asking: tokio::sync::Mutex<()>,
    unshown: Mutex<String>,
}

pub struct SubagentHost {
    card: Arc<Card>,
    number: usize,
    reply: Mutex<FinalText>,
    own_host: OnceLock<Arc<dyn Host>>,
}

impl Card {
    pub fn new(host: Arc<dyn Host>, id: &str) -> Self {
        Self {
            host,
            id: id.to_owned(),
            asking: tokio::sync::Mutex::default(),
            unshown: Mutex::default(),
        }
    }

    /// Call it only while holding `asking`.
    async fn flush(&self) {
        loop {
            let text = std::mem::take(&mut *self.unshown.lock());
            if text.is_empty() {
                return;
            }
            self.host.emit(Event::ToolProgress { id: self.id.clone(), text }).await;
        }
    }
}

impl SubagentHost {
    pub fn new(card: &Arc<Card>, number: usize) -> Self {
        Self { card: Arc::clone(card), number, reply: Mutex::default(), own_host: OnceLock::new() }
    }

    /// Shows `child` to the user and runs its one turn, which they can cancel apart from `cancel`.
    pub async fn run(
        &self,
        child: &Agent,
        task: &Task,
        prompt: Prompt,
        cancel: &CancellationToken,
    ) -> Result<StopReason, Error> {
        let cancel = cancel.child_token();
        let secrets = &child.config().secrets;
        let mut note = Note {
            call_id: self.card.id.clone(),
            title: secrets.one_line(&task.goal, MAX_TITLE_CHARS),
            task: secrets.scrub(&task.brief).into_owned(),
            ending: None,
        };
        note.write(&child.session.file).await;
        let Note { call_id, title, task, .. } = &note;
        let subagent = Subagent { id: child.id(), call_id, title, task, cancel: Some(&cancel) };
        match self.card.host.subagent(subagent).await {
            Some(host) => drop(self.own_host.set(host)),
            None => self.show(title).await,
        }
        let ended = child.prompt(prompt, &cancel).await;
        let masked = |error: &Error| secrets.scrub(&error.to_string()).into_owned();
        note.ending = Some(ended.as_ref().copied().map_err(masked));
        note.write(&child.session.file).await;
        ended
    }

    pub fn last_reply(&self) -> String {
        self.reply.lock().take().trim().to_owned()
    }

    /// Never waits for a sibling's question: the line is shown once that is answered.
    pub async fn show(&self, line: &str) {
        if self.own_host.get().is_some() {
            return;
        }
        let line = format!("[{}] {}\n", self.number, text::one_line(line, 200));
        self.card.unshown.lock().push_str(&line);
        if let Ok(_free) = self.card.asking.try_lock() {
            self.card.flush().await;
        }
    }
}

#[async_trait]
impl EventSink for SubagentHost {
    async fn emit(&self, event: Event) {
        self.reply.lock().follow(&event);
        if let Some(host) = self.own_host.get() {
            return host.emit(event).await;
        }
        match event {
            Event::ToolAnnounced(call) => self.show(&call.title).await,
            Event::ToolFinished { result, .. } if result.has_failed() => {
                let why = match result.command() {
                    Some((_, ending)) => format!("[{}]", ending.describe()),
                    None => result.text.lines().last().unwrap_or_default().to_owned(),
                };
                self.show(&format!("Failed: {why}")).await;
            }
            event if let Some(notice) = event.as_notice() => match notice.level {
                Level::Info => self.show(&notice.text).await,
                // Not every host shows a call's progress.
                Level::Warning => {
                    self.card
                        .host
                        .emit(Event::warning(format!("Subagent {}: {}", self.number, notice.text)))
                        .await
                }
            },
            _ => {}
        }
    }
}

#[async_trait]
impl Host for SubagentHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        if let Some(host) = self.own_host.get() {
            return host.approve(approval).await;
        }
        let card = &self.card;
        let _asking = card.asking.lock().await;
        card.flush().await;
        let call = Call { id: card.id.clone(), ..approval.call.clone() };
        let reason =
            format!("Subagent {} asks. {}", self.number, approval.reason.unwrap_or_default());
        let asked = Approval { call: &call, reason: Some(reason.trim_end()), ..*approval };
        let decision = card.host.approve(&asked).await;
        card.host.emit(Event::ToolStarted { id: card.id.clone() }).await;
        card.flush().await;
        decision
    }

    async fn read_buffer(&self, path: &Path) -> Option<String> {
        self.card.host.read_buffer(path).await
    }

    fn writes_buffers(&self) -> bool {
        self.card.host.writes_buffers()
    }

    async fn write_buffer(&self, path: &Path, text: &str) -> Result<(), String> {
        self.card.host.write_buffer(path, text).await
    }
}
