//! The pickers for mode, model and reasoning effort. `modes` and the `mode` option move together.

use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    self as acp, Error, SessionConfigOptionCategory as Category,
};

use super::Server;
use super::errors::{from_agent, invalid_params};
use super::rpc::Request;
use super::sessions::Open;
use crate::agent::PickerState;
use crate::config::Mode;
use crate::store::SessionOverrides;

const MODE: &str = "mode";
const MODEL: &str = "model";
const EFFORT: &str = "reasoning_effort";

pub async fn set_mode(
    server: Arc<Server>,
    params: acp::SetSessionModeRequest,
    request: Request,
) -> Result<acp::SetSessionModeResponse, Error> {
    set(&server, &params.session_id.0, MODE, &params.mode_id.0, &request).await?;
    Ok(acp::SetSessionModeResponse::new())
}

pub async fn set_config_option(
    server: Arc<Server>,
    params: acp::SetSessionConfigOptionRequest,
    request: Request,
) -> Result<acp::SetSessionConfigOptionResponse, Error> {
    let acp::SessionConfigOptionValue::ValueId { value } = &params.value else {
        return Err(invalid_params("Every option takes the id of one of its values"));
    };
    let open = set(&server, &params.session_id.0, &params.config_id.0, &value.0, &request).await?;
    Ok(acp::SetSessionConfigOptionResponse::new(options(&open.host.choices_to_send(&open.agent))))
}

pub fn modes(choices: &PickerState) -> acp::SessionModeState {
    let modes = Mode::ALL
        .iter()
        .map(|mode| acp::SessionMode::new(mode.id(), mode.label()).description(mode.description()));
    acp::SessionModeState::new(choices.mode.id(), modes.collect())
}

pub fn options(choices: &PickerState) -> Vec<acp::SessionConfigOption> {
    use acp::{SessionConfigOption as Picker, SessionConfigSelectOption as Value};
    let modes: Vec<_> = Mode::ALL
        .iter()
        .map(|mode| Value::new(mode.id(), mode.label()).description(mode.description()))
        .collect();
    let models: Vec<_> = choices
        .models
        .iter()
        .map(|id| Value::new(id.to_string(), &id.name).description(id.provider.clone()))
        .collect();
    let efforts: Vec<_> =
        choices.efforts.iter().map(|effort| Value::new(effort.id(), effort.label())).collect();
    let pickers = [
        Some(Picker::select(MODE, "Mode", choices.mode.id(), modes).category(Category::Mode)),
        choices.model.as_ref().map(|id| {
            Picker::select(MODEL, "Model", id.to_string(), models).category(Category::Model)
        }),
        Some(
            Picker::select(EFFORT, "Reasoning effort", choices.effort.id(), efforts)
                .category(Category::ThoughtLevel),
        ),
    ];
    pickers.into_iter().flatten().collect()
}

async fn set(
    server: &Server,
    session_id: &str,
    option: &str,
    value: &str,
    request: &Request,
) -> Result<Open, Error> {
    let session = server.sessions.find(session_id)?;
    session.enter(request).await;
    let open = session.open()?;
    let mut change = SessionOverrides::default();
    match option {
        MODE => change.mode = Some(value.parse().map_err(invalid_params)?),
        EFFORT => change.effort = Some(value.parse().map_err(invalid_params)?),
        MODEL => {
            let listed = open.agent.find_model(value).await;
            change.model = Some(listed.ok_or_else(|| {
                invalid_params(format!("{value} is not among the models on offer"))
            })?);
        }
        _ => {
            return Err(invalid_params(format!(
                "There is no option {option}; use {MODE}, {MODEL} or {EFFORT}"
            )));
        }
    }
    let stored = open.agent.choose(change).await;
    open.host.announce_choices().await;
    stored.map_err(|error| from_agent(error, &session.id))?;
    if option == MODEL {
        open.agent.warm_up();
    }
    Ok(open)
}
