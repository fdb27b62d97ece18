//! `session/fork`, and the cursors at which a client may ask for it. Both are still unstable in the
//! protocol, so their few shapes are spelled out here.

use std::sync::Arc;

use agent_client_protocol_schema::v1::{self as acp, Error};
use serde_json::{Value, json};

use super::errors::{from_agent, invalid_params};
use super::from_proto::Opening;
use super::lifecycle::{self, Params};
use super::rpc::Request;
use super::sessions::{Open, Session};
use super::{Server, auth, pickers};
use crate::agent::{Fork, Identity, Options};
use crate::base::blocking;
use crate::store::Store;

/// Something that the client has been shown, and that a cursor can follow.
pub enum Anchor {
    Message(acp::MessageId),
    Thought(acp::MessageId),
    Call(String),
}

/// The answer has the shape of that to `session/new`.
pub async fn fork(
    server: Arc<Server>,
    mut params: Params,
    request: Request,
) -> Result<acp::NewSessionResponse, Error> {
    auth::check_signed_in(&server)?;
    let point = match params.remove("cursorId") {
        None | Some(Value::Null) => None,
        Some(Value::String(cursor)) => Some(cursor),
        Some(_) => return Err(invalid_params("Invalid params: cursorId must be a string")),
    };
    let opening = Opening::parse(params)?;
    let named = opening.session_id()?;
    let alias = opening.alias()?;
    let options = opening.options(alias.as_ref().map(|_| server.services.env.cwd.as_path()))?;
    let open_source = server.sessions.find(&named).ok();

    let id = Store::new_id();
    let session = server.sessions.add_with_alias(&id, alias)?;
    request.hold_until_reply(session.line().await);
    if let Some(source) = &open_source {
        source.enter(&request).await;
    }
    let source = open_source.map_or(named, |source| source.id.clone());
    let fork = Fork { source, point, id: id.clone(), folders: options.folders.clone() };
    let opened = session.set(store_and_open(fork, options, &server, &session).await);
    server.sessions.release(session);

    let choices = lifecycle::greet(opened?, &request);
    Ok(acp::NewSessionResponse::new(id)
        .modes(pickers::modes(&choices))
        .config_options(pickers::options(&choices)))
}

pub fn cursor_update(cursor_id: &str, after: Anchor) -> Value {
    let mut anchor = match after {
        Anchor::Message(id) => json!({ "type": "agent_message", "messageId": id }),
        Anchor::Thought(id) => json!({ "type": "agent_thought", "messageId": id }),
        Anchor::Call(id) => json!({ "type": "tool_call", "toolCallId": id }),
    };
    anchor["position"] = "after".into();
    json!({
        "sessionUpdate": "cursor_update",
        "cursorId": cursor_id,
        "anchor": anchor,
        "capabilities": { "fork": {} },
    })
}

/// A fork that cannot be opened is not kept, since the client never learns its id.
async fn store_and_open(
    fork: Fork,
    options: Options,
    server: &Server,
    session: &Session,
) -> Result<Open, Error> {
    let source = fork.source.clone();
    fork.store(&server.services).await.map_err(|error| from_agent(error, &source))?;
    let opened =
        lifecycle::open(server, session, Identity::Stored(session.id.clone()), options).await;
    if opened.is_err()
        && let Ok(file) = server.services.store.session(&session.id)
    {
        let _ = blocking(move || file.delete()).await;
    }
    opened
}
