//! A subagent's [`Host`]: its progress and its questions appear on the call that delegated.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::base::text;
use crate::host::{Approval, Decision, Event, EventSink, FinalText, Host, Level};
use crate::message::Call;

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
        Self { card: Arc::clone(card), number, reply: Mutex::default() }
    }

    pub fn last_reply(&self) -> String {
        self.reply.lock().take().trim().to_owned()
    }

    /// Never waits for a sibling's question: the line is shown once that is answered.
    pub async fn show(&self, line: &str) {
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
