//! Uses the time in which the user types the first prompt, so that its first token comes sooner.

use super::{Session, masking};
use crate::agent::context::changed_files::Sighted;
use crate::agent::context::history::History;
use crate::agent::context::{briefing, opening};
use crate::agent::step::{self, Purpose, StepConfig, ToolCache};
use crate::base::blocking;
use crate::provider::WarmUp;
use crate::store::{Record, User};

const TURN_IS_RUNNING: &str = "a turn is running";

pub async fn run(session: &Session) {
    match warm_up(session).await {
        Ok(()) => tracing::debug!("the warm-up has ended: the server has read the prompt"),
        Err(reason) => tracing::debug!("the warm-up has ended early: {reason}"),
    }
}

async fn warm_up(session: &Session) -> Result<(), String> {
    let config = session.config();
    if config.file.warm_up == Some(false) {
        return Err("it is switched off".into());
    }
    if session.inbox.is_open() {
        return Err(TURN_IS_RUNNING.into());
    }
    let id = session.model().map_err(|error| error.to_string())?;
    let server = WarmUp::connect(&session.client, &config, &id).await?;
    check_unneeded(&server, session).await?;
    let surroundings = session.surroundings();
    tokio::join!(server.load_model(), surroundings.mcp.settle());

    let model = session.client.describe(&config, &id).map_err(|error| error.message)?;
    let step_config = StepConfig::resolve(session, model, &mut ToolCache::default());
    let history = start_of_history(session, &step_config).await;
    let request = step::request(session, &history, &step_config, Purpose::Work);
    // Loading may have taken long.
    check_unneeded(&server, session).await?;
    server.prefill(step_config.model, &request).await
}

/// Fails if someone may still need what the server has in its cache.
async fn check_unneeded(server: &WarmUp<'_>, session: &Session) -> Result<(), &'static str> {
    if !server.is_server_idle().await {
        return Err("the server may be busy");
    }
    let file = session.file.clone();
    let store = session.services.store.clone();
    blocking(move || {
        // The server looks idle while a turn runs a tool or waits for the user.
        if store.is_any_turn_running() {
            return Err(TURN_IS_RUNNING);
        }
        if file.exists() {
            return Err("the server may still hold this session's whole conversation");
        }
        Ok(())
    })
    .await
}

/// All of the first request that comes before the user's words. None of it is stored or shown.
async fn start_of_history(session: &Session, config: &StepConfig) -> History {
    let mut history = History::default();
    let opening = opening::if_due(session, &history).await;
    let (briefed, _remarks) = briefing::gather(session, &history, config, Sighted::Earlier).await;
    let user = User { reminder: briefed.changes, opening, ..User::default() };
    let secrets = &session.config().secrets;
    for (seq, mut record) in (1..).zip(briefed.system.into_iter().chain([Record::User(user)])) {
        masking::mask_record(&mut record, secrets);
        history.push(seq, record);
    }
    history
}
