//! Subagents as sessions of their own, for a client that declares `subagents`.

use std::collections::HashMap;
use std::sync::Arc;

use agent_client_protocol_schema::MaybeUndefined;
use agent_client_protocol_schema::v1::{self as acp, ErrorCode, SessionUpdate as Update};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::channel::Channel;
use super::errors::error;
use crate::host::{Approval, Decision, Event, EventSink, FinalText, Host, StopReason, Subagent};

/// The subagents of the connection that a `session/cancel` can reach.
#[derive(Clone, Default)]
pub struct RunningSubagents(Arc<Mutex<HashMap<acp::SessionId, CancellationToken>>>);

pub struct SubagentSession {
    channel: Channel,
    parent: Arc<Channel>,
    running: RunningSubagents,
    report: Mutex<FinalText>,
}

impl RunningSubagents {
    pub fn cancel(&self, id: &acp::SessionId) {
        if let Some(cancel) = self.0.lock().get(id) {
            cancel.cancel();
        }
    }
}

impl SubagentSession {
    /// Tells the client of the child, links it from the call that delegated, and shows its task.
    pub async fn announce(
        subagent: Subagent<'_>,
        parent: &Arc<Channel>,
        running: &RunningSubagents,
    ) -> Self {
        let channel = Channel::new(parent.peer.clone(), subagent.id, parent.client);
        let id = &channel.session_id;
        let mut update = acp::SubagentUpdate::new(id.clone()).title(subagent.title.to_owned());
        if let Some(cancel) = subagent.cancel {
            running.0.lock().insert(id.clone(), cancel.clone());
            let can = acp::SubagentSessionCapabilities::new()
                .cancel(acp::SessionCancelCapabilities::new());
            update = update.capabilities(can).state(working());
        }
        parent.update(Update::SubagentUpdate(update)).await;
        let link = parent.converter.lock().cards.link_subagent(subagent.call_id, id);
        parent.update(link).await;
        send_message(parent, &channel, &format!("task-{id}"), subagent.task).await;
        Self {
            channel,
            parent: Arc::clone(parent),
            running: running.clone(),
            report: Mutex::default(),
        }
    }

    async fn set_state(&self, state: acp::StateUpdate) {
        let update = acp::SubagentUpdate::new(self.channel.session_id.clone()).state(state);
        self.parent.update(Update::SubagentUpdate(update)).await;
    }

    async fn end(&self, ending: Result<StopReason, String>) {
        let id = &self.channel.session_id;
        let report = self.report.lock().take();
        if !report.trim().is_empty() {
            send_message(&self.channel, &self.parent, &format!("report-{id}"), report.trim()).await;
        }
        let idle = acp::IdleStateUpdate::new().stop_reason(idle_reason(ending));
        let mut update = acp::SubagentUpdate::new(id.clone()).state(acp::StateUpdate::Idle(idle));
        if self.running.0.lock().remove(id).is_some() {
            update.capabilities = MaybeUndefined::Null;
        }
        self.parent.update(Update::SubagentUpdate(update)).await;
    }
}

#[async_trait]
impl EventSink for SubagentSession {
    async fn emit(&self, event: Event) {
        self.report.lock().follow(&event);
        match event {
            Event::TurnEnded(ending) => self.end(ending).await,
            event => self.channel.show(event).await,
        }
    }
}

#[async_trait]
impl Host for SubagentSession {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        self.set_state(acp::StateUpdate::RequiresAction(acp::RequiresActionStateUpdate::new()))
            .await;
        let decision = self.channel.approve(approval).await;
        self.set_state(working()).await;
        decision
    }
}

/// Each side's transcript gets its own copy of the message, which names the other.
async fn send_message(sender: &Channel, recipient: &Channel, id: &str, text: &str) {
    let sent_id = acp::MessageId::new(format!("{id}-sent"));
    let received_id = acp::MessageId::new(format!("{id}-received"));
    let copy = |id: &acp::MessageId| {
        acp::SessionMessage::new(id.clone())
            .sender_session_id(sender.session_id.clone())
            .recipient_session_id(recipient.session_id.clone())
            .content(vec![acp::ContentBlock::from(text)])
    };
    let sent = copy(&sent_id).recipient_message_id(received_id.clone());
    sender.update(Update::SessionMessage(sent)).await;
    let received = copy(&received_id).sender_message_id(sent_id);
    recipient.update(Update::SessionMessage(received)).await;
}

fn working() -> acp::StateUpdate {
    acp::StateUpdate::Running(acp::RunningStateUpdate::new())
}

fn idle_reason(ending: Result<StopReason, String>) -> acp::IdleStopReason {
    use acp::IdleStopReason as Reason;
    match ending {
        Ok(StopReason::EndTurn) => Reason::EndTurn,
        Ok(StopReason::MaxTokens) => Reason::MaxTokens,
        Ok(StopReason::MaxTurnRequests) => Reason::MaxTurnRequests,
        Ok(StopReason::Refusal) => Reason::Refusal,
        Ok(StopReason::Cancelled) => Reason::Cancelled,
        Err(cause) => {
            Reason::Error(acp::ErrorStopReason::new().error(error(ErrorCode::InternalError, cause)))
        }
    }
}
