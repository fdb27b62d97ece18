//! The host of a session that nobody watches.

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::base::text;
use crate::host::{Approval, Decision, Event, EventSink, FinalText, Host, Level};

const MAX_REFUSALS: usize = 50;

#[derive(Default)]
pub struct Unattended(Mutex<TurnNotes>);

/// What a run's log needs from the events and approvals of its turn.
#[derive(Default)]
pub struct TurnNotes {
    pub reply: FinalText,
    pub refused: Vec<String>,
    pub last_warning: Option<String>,
    /// The session is on disk. A title shows that, since it comes only once the prompt is stored.
    pub is_stored: bool,
}

impl Unattended {
    pub fn take(&self) -> TurnNotes {
        std::mem::take(&mut self.0.lock())
    }
}

#[async_trait]
impl EventSink for Unattended {
    async fn emit(&self, event: Event) {
        let notes = &mut *self.0.lock();
        notes.reply.follow(&event);
        match event {
            Event::Title(_) => notes.is_stored = true,
            Event::Notice(notice) if notice.level == Level::Warning => {
                notes.last_warning = Some(notice.text)
            }
            _ => {}
        }
    }
}

#[async_trait]
impl Host for Unattended {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let call = approval.call.summary(200);
        let refusal = match approval.reason {
            Some(reason) => format!("{call} ({})", text::one_line(reason, 200)),
            None => call,
        };
        let refused = &mut self.0.lock().refused;
        if refused.len() < MAX_REFUSALS && !refused.contains(&refusal) {
            refused.push(refusal);
        }
        Decision::Unanswered
    }
}
