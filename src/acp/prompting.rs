//! Prompts, and messages that join a running turn.

use std::sync::Arc;

use agent_client_protocol_schema::v1::{self as acp, Error};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::errors::{from_agent, invalid_params};
use super::rpc::Request;
use super::sessions::Session;
use super::{Server, from_proto, to_proto};
use crate::agent::Prompt;
use crate::base::blocking_if_large;
use crate::host::{Event, EventSink, StopReason};
use crate::message::Block;

/// The params of a prompt. Its blocks stay unparsed until it has its place in line, since a large
/// one is parsed on a pool thread, and a later prompt must not overtake it meanwhile.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params {
    session_id: acp::SessionId,
    prompt: Box<RawValue>,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

pub async fn prompt(
    server: Arc<Server>,
    params: Params,
    request: Request,
) -> Result<acp::PromptResponse, Error> {
    let session = server.sessions.find(&params.session_id.0)?;
    let _listed = session.list_turn(&request.cancel);
    let waiting = async { tokio::try_join!(biased; session.line().map(Ok), blocks(params.prompt)) };
    let (place, blocks) = tokio::select! {
        biased;
        ready = waiting => ready?,
        () = request.cancel.cancelled() => return Ok(acp::PromptResponse::new(acp::StopReason::Cancelled)),
    };
    request.hold_until_reply(place);
    let blocks = match session.open() {
        Ok(open) => open.host.avante.unwrap_prompt(blocks, &open.host.channel).await,
        Err(_) => blocks,
    };
    let prompt = Prompt::new(blocks).await.map_err(|error| from_agent(error, &session.id))?;
    let reason = run_turn(&session, prompt, &request.cancel).await?;
    Ok(acp::PromptResponse::new(to_proto::stop_reason(reason)))
}

/// `_session/steering`, as other agents have it.
pub async fn steer(server: Arc<Server>, params: Params, request: Request) -> Result<Value, Error> {
    let session = server.sessions.find(&params.session_id.0)?;
    session.enter(&request).await;
    let blocks = blocks(params.prompt).await?;
    let prompt = Prompt::new(blocks).await.map_err(|error| from_agent(error, &session.id))?;
    let open = session.open()?;
    let Err(prompt) = open.agent.steer(prompt) else {
        return Ok(json!({ "outcome": "injected" }));
    };
    if params.meta["steering"]["idleBehavior"] == "promptRequired" {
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

async fn blocks(json: Box<RawValue>) -> Result<Vec<Block>, Error> {
    blocking_if_large(json.get().len(), move || {
        let blocks = serde_json::from_str(json.get());
        from_proto::blocks(
            blocks.map_err(|cause| invalid_params(format!("Invalid params: {cause}")))?,
        )
    })
    .await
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
