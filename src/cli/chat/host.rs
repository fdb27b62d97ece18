//! The core's side of the chat: everything becomes a message to the task that owns the terminal.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};

use super::dialog::Inquiry;
use crate::host::{Answer, Approval, Decision, Event, EventSink, Host, Question};

pub enum HostMessage {
    Event(Box<Event>),
    Inquiry(Inquiry),
}

/// The channel needs no bound: its receiver shares the turn's thread, so a slow terminal holds the
/// turn back.
pub struct ChatHost(mpsc::UnboundedSender<HostMessage>);

impl ChatHost {
    pub fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<HostMessage>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self(sender)), receiver)
    }
}

#[async_trait]
impl EventSink for ChatHost {
    async fn emit(&self, event: Event) {
        let _ = self.0.send(HostMessage::Event(Box::new(event)));
    }
}

#[async_trait]
impl Host for ChatHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let (reply, decision) = oneshot::channel();
        let _ = self.0.send(HostMessage::Inquiry(Inquiry::Approval {
            call: Box::new(approval.call.clone()),
            reason: approval.reason.map(str::to_owned),
            options: approval.options.to_vec(),
            reply,
        }));
        decision.await.unwrap_or(Decision::Unanswered)
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(HostMessage::Inquiry(Inquiry::Question {
            call_id: question.call_id.to_owned(),
            text: question.text.to_owned(),
            choices: question.choices.to_vec(),
            reply,
        }));
        answer.await.unwrap_or(Answer::Declined)
    }
}
