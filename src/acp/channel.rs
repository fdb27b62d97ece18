//! One session's way to the client: its updates, and its requests for permission.

use agent_client_protocol_schema::v1::{
    self as acp, PermissionOptionKind as Kind, SessionUpdate as Update,
};
use parking_lot::Mutex;
use serde::Serialize;

use super::capabilities::Capabilities;
use super::rpc::{Encoded, Peer};
use super::to_proto::Converter;
use crate::base::blocking_if_large;
use crate::host::{Approval, ApprovalOption, Decision, Event};

pub struct Channel {
    pub peer: Peer,
    pub session_id: acp::SessionId,
    pub client: Capabilities,
    pub converter: Mutex<Converter>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Notification<'a, U> {
    session_id: &'a acp::SessionId,
    update: U,
}

/// The protocol's types leave out a call's status while it is the default. Without the field, avante
/// draws no buttons on the call.
#[derive(Serialize)]
struct PendingCall {
    #[serde(flatten)]
    update: Update,
    status: acp::ToolCallStatus,
}

impl Channel {
    pub fn new(peer: Peer, session_id: &str, client: Capabilities) -> Self {
        let converter = Mutex::new(Converter::new(client));
        Self { peer, session_id: acp::SessionId::new(session_id), client, converter }
    }

    pub async fn show(&self, event: Event) {
        let size = event.size();
        let updates = self.converter.lock().convert(event);
        let session_id = self.session_id.clone();
        let encoding = blocking_if_large(size, move || {
            Vec::from_iter(updates.into_iter().map(|update| encode_update(&session_id, update)))
        });
        for frame in encoding.await {
            self.peer.send(frame).await;
        }
    }

    pub async fn update(&self, update: Update) {
        self.peer.send(encode_update(&self.session_id, update)).await;
    }

    /// Sends an update that the protocol's types cannot express.
    pub async fn send_update(&self, update: impl Serialize) {
        self.peer.send(notification(&self.session_id, update)).await;
    }

    pub async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let options = approval.options.iter().map(permission_option).collect();
        let call = self.converter.lock().cards.asked(approval);
        let picked = self.pick(call, options).await.ok().flatten();
        picked.map_or(Decision::Unanswered, |index| approval.options[index].decision)
    }

    /// The index of the option that was picked. An id that we never offered picks none.
    pub async fn pick(
        &self,
        call: acp::ToolCallUpdate,
        options: Vec<acp::PermissionOption>,
    ) -> Result<Option<usize>, String> {
        let request = acp::RequestPermissionRequest::new(self.session_id.clone(), call, options);
        let response: acp::RequestPermissionResponse =
            self.peer.request("session/request_permission", &request).await?;
        let acp::RequestPermissionOutcome::Selected(selected) = response.outcome else {
            return Ok(None);
        };
        Ok(request.options.iter().position(|option| option.option_id == selected.option_id))
    }
}

fn encode_update(session_id: &acp::SessionId, update: Update) -> Encoded {
    let status = acp::ToolCallStatus::Pending;
    match &update {
        Update::ToolCall(call) if call.status == status => {
            notification(session_id, PendingCall { update, status })
        }
        _ => notification(session_id, update),
    }
}

fn notification(session_id: &acp::SessionId, update: impl Serialize) -> Encoded {
    Encoded::notification("session/update", Notification { session_id, update })
}

fn permission_option(option: &ApprovalOption) -> acp::PermissionOption {
    let (id, kind) = match option.decision {
        Decision::Once => ("allow_once", Kind::AllowOnce),
        Decision::Always => ("allow_always", Kind::AllowAlways),
        Decision::Refuse | Decision::Unanswered => ("reject_once", Kind::RejectOnce),
    };
    acp::PermissionOption::new(id, &option.label, kind)
}
