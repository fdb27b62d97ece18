//! Opening, listing, closing and deleting sessions.

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{self as acp, Error};
use serde_json::{Map, Value};

use super::errors::{from_agent, invalid_params};
use super::from_proto::{self, Opening};
use super::host::AcpHost;
use super::rpc::Request;
use super::sessions::{Open, Session};
use super::{Server, auth, pickers};
use crate::agent::{Agent, Identity, Options};
use crate::base::{any_path, blocking};
use crate::store::{Cursor, Store};

/// Zed loses an update that comes right behind the response which opens its session.
const REGISTRATION_DELAY: Duration = Duration::from_millis(100);

pub type Params = Map<String, Value>;

pub async fn new(
    server: Arc<Server>,
    params: Params,
    request: Request,
) -> Result<acp::NewSessionResponse, Error> {
    auth::check_signed_in(&server)?;
    let opening = Opening::parse(params)?;
    let alias = opening.alias()?;
    let id = Store::new_id();
    let options = opening.options(alias.as_ref().map(|_| server.services.env.cwd.as_path()))?;
    let session = server.sessions.add_with_alias(&id, alias)?;
    request.hold_until_reply(session.line().await);
    // The lines that were read along with this one take their places first.
    tokio::task::yield_now().await;
    let opened = open(&server, &session, Identity::New(id.clone()), options).await;
    let usable = opened
        .and_then(|open| open.agent.model().map(|_| open).map_err(|error| from_agent(error, &id)));
    if let Ok(open) = &usable {
        open.agent.reserve().await;
    }
    let opened = session.set(usable);
    server.sessions.release(session);
    let choices = greet(opened?, &request);
    Ok(acp::NewSessionResponse::new(id)
        .modes(pickers::modes(&choices))
        .config_options(pickers::options(&choices)))
}

pub async fn load(
    server: Arc<Server>,
    params: Params,
    request: Request,
) -> Result<acp::LoadSessionResponse, Error> {
    let open = reopen(&server, params, &request).await?;
    open.agent.replay().await.map_err(|error| from_agent(error, open.agent.id()))?;
    let choices = greet(open, &request);
    Ok(acp::LoadSessionResponse::new()
        .modes(pickers::modes(&choices))
        .config_options(pickers::options(&choices)))
}

pub async fn resume(
    server: Arc<Server>,
    params: Params,
    request: Request,
) -> Result<acp::ResumeSessionResponse, Error> {
    let choices = greet(reopen(&server, params, &request).await?, &request);
    Ok(acp::ResumeSessionResponse::new()
        .modes(pickers::modes(&choices))
        .config_options(pickers::options(&choices)))
}

pub async fn list(
    server: Arc<Server>,
    params: acp::ListSessionsRequest,
    _: Request,
) -> Result<acp::ListSessionsResponse, Error> {
    let cursor = params.cursor.map(|cursor| cursor.parse::<Cursor>()).transpose();
    let cursor =
        cursor.map_err(|()| invalid_params("The cursor is not one that session/list gave"))?;
    let cwd = params.cwd.map(|cwd| from_proto::absolute(cwd, None)).transpose()?;
    server.sessions.after_scripts().await;
    let store = server.services.store.clone();
    let page = blocking(move || store.list(cwd.as_deref(), cursor.as_ref()))
        .await
        .map_err(|error| from_agent(error, ""))?;
    let sessions = page.sessions.into_iter().filter_map(|listing| {
        let (cwd, more) = listing.folders.split_first()?;
        let updated =
            jiff::Timestamp::from_millisecond(listing.updated).ok().map(|time| time.to_string());
        Some(
            acp::SessionInfo::new(listing.id, any_path::as_text(cwd))
                .additional_directories(
                    more.iter().map(|folder| any_path::as_text(folder)).collect(),
                )
                .title(listing.title)
                .updated_at(updated),
        )
    });
    Ok(acp::ListSessionsResponse::new(sessions.collect())
        .next_cursor(page.next.map(|cursor| cursor.to_string())))
}

pub async fn close(
    server: Arc<Server>,
    params: acp::CloseSessionRequest,
    request: Request,
) -> Result<acp::CloseSessionResponse, Error> {
    shut(&server, &params.session_id.0, &request).await;
    Ok(acp::CloseSessionResponse::new())
}

pub async fn delete(
    server: Arc<Server>,
    params: acp::DeleteSessionRequest,
    request: Request,
) -> Result<acp::DeleteSessionResponse, Error> {
    let id = shut(&server, &params.session_id.0, &request).await;
    if let Ok(file) = server.services.store.session(&id) {
        blocking(move || file.delete()).await.map_err(|error| from_agent(error, &id))?;
    }
    Ok(acp::DeleteSessionResponse::new())
}

pub async fn open(
    server: &Server,
    session: &Session,
    identity: Identity,
    options: Options,
) -> Result<Open, Error> {
    let host = Arc::new(AcpHost::new(server, &session.id));
    let agent = Agent::new(&server.services, identity, options, host.clone()).await;
    let agent = agent.map_err(|error| from_agent(error, &session.id))?;
    host.attach(&agent);
    Ok(Open { agent, host })
}

/// A session that is open here is kept, so that its running turn can still be cancelled.
async fn reopen(server: &Server, params: Params, request: &Request) -> Result<Open, Error> {
    let opening = Opening::parse(params)?;
    let named = opening.session_id()?;
    let is_alias = server.sessions.find(&named).is_ok_and(|session| session.id != named);
    let options = opening.options(is_alias.then_some(&server.services.env.cwd))?;
    let session = server.sessions.find_or_add(&named);
    session.enter(request).await;
    let opened = match session.open() {
        Ok(open) => open
            .agent
            .reopen(options)
            .await
            .map(|()| open)
            .map_err(|error| from_agent(error, &session.id)),
        Err(_) => {
            session.set(open(server, &session, Identity::Stored(session.id.clone()), options).await)
        }
    };
    server.sessions.release(session);
    opened
}

/// Returns the session's real id, since `named` may be an alias.
async fn shut(server: &Server, named: &str, request: &Request) -> String {
    let Ok(session) = server.sessions.find(named) else {
        return named.to_owned();
    };
    let has_waited = session.enter(request).await;
    let open = session.take();
    if !has_waited {
        session.cancel_all();
        request.hold_until_reply(session.line().await);
    }
    if let Some(open) = open {
        open.agent.close().await;
    }
    let id = session.id.clone();
    server.sessions.release(session);
    id
}

/// The pickers' state for the response. Commands, and models that servers name, follow after it.
pub fn greet(open: Open, request: &Request) -> crate::agent::PickerState {
    let choices = open.host.choices_to_send(&open.agent);
    open.host.forget_commands();
    request.after_reply(move || {
        tokio::spawn(open.agent.ended().run_until_cancelled_owned(async move {
            tokio::time::sleep(REGISTRATION_DELAY).await;
            open.agent.warm_up();
            open.host.announce_commands().await;
            open.agent.discover_models().await;
            open.host.announce_choices().await;
        }));
    });
    choices
}
