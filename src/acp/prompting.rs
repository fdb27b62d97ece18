//! Prompts, and messages that join a running turn.

use std::sync::Arc;

use agent_client_protocol_schema::v1::{self as acp, Error};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::errors::from_agent;
use super::rpc::Request;
use super::sessions::Session;
use super::{Server, from_proto, to_proto};
use crate::agent::Prompt;
use crate::host::{Event, EventSink, StopReason};

pub async fn prompt(
    server: Arc<Server>,
    params: acp::PromptRequest,
    request: Request,
) -> Result<acp::PromptResponse, Error> {
    let session = server.sessions.find(&params.session_id.0)?;
    let blocks = from_proto::blocks(params.prompt)?;
    let _listed = session.list_turn(&request.cancel);
    tokio::select! {
        biased;
        place = session.line() => request.hold_until_reply(place),
        () = request.cancel.cancelled() => return Ok(acp::PromptResponse::new(acp::StopReason::Cancelled)),
    }
    let blocks = match session.open() {
        Ok(open) => open.host.avante.unwrap_prompt(blocks, &open.host.channel).await,
        Err(_) => blocks,
    };
    let prompt = Prompt::new(blocks).await.map_err(|error| from_agent(error, &session.id))?;
    let reason = run_turn(&session, prompt, &request.cancel).await?;
    Ok(acp::PromptResponse::new(to_proto::stop_reason(reason)))
}

/// `_session/steering`, as other agents have it.
pub async fn steer(
    server: Arc<Server>,
    params: acp::PromptRequest,
    request: Request,
) -> Result<Value, Error> {
    let session = server.sessions.find(&params.session_id.0)?;
    let blocks = from_proto::blocks(params.prompt)?;
    session.enter(&request).await;
    let prompt = Prompt::new(blocks).await.map_err(|error| from_agent(error, &session.id))?;
    let open = session.open()?;
    let Err(prompt) = open.agent.steer(prompt) else {
        return Ok(json!({ "outcome": "injected" }));
    };
    let when_idle = params.meta.as_ref().and_then(|meta| meta.get("steering")?.get("idleBehavior"));
    if when_idle.is_some_and(|wish| wish == "promptRequired") {
        return Ok(json!({ "outcome": "promptRequired", "reason": "noRunningTurn" }));
    }
    let tasks = server.tasks.clone();
    let cancel = server.abort.child_token();
    let listed = session.list_turn(&cancel);
    request.after_reply(move || {
        tasks.spawn(async move {
            let _place = (listed, session.line().await);
            // No request is open that could carry the error.
            if let Err(error) = run_turn(&session, prompt, &cancel).await {
                open.host.emit(Event::warning(error.message)).await;
            }
        });
    });
    Ok(json!({ "outcome": "startedNewTurn" }))
}

async fn run_turn(
    session: &Session,
    prompt: Prompt,
    cancel: &CancellationToken,
) -> Result<StopReason, Error> {
    let open = match session.open() {
        Err(_) if cancel.is_cancelled() => return Ok(StopReason::Cancelled),
        open => open?,
    };
    open.host.begin_turn().await;
    let ended = open.agent.prompt(prompt, cancel).await;
    if !cancel.is_cancelled() {
        // The turn may have written a skill or a command.
        open.host.announce_commands().await;
    }
    ended.map_err(|error| from_agent(error, &session.id))
}
