//! Signing in, which for Talaria means having a model to use.

use std::sync::Arc;
use std::time::SystemTime;

use agent_client_protocol_schema::v1::{self as acp, Error, ErrorCode};
use serde_json::json;

use super::Server;
use super::capabilities::meta;
use super::errors::{error, invalid_params};
use super::rpc::Request;
use crate::agent::Services;
use crate::base::blocking;
use crate::config::save::ConfigEdit;
use crate::config::{CHATGPT, Config, ModelId};
use crate::provider::ErrorKind;
use crate::provider::chatgpt::{self, Plan, SignIn, USAGE_PAGE, WhichAccount};
use crate::workspace::desktop;

const EXISTING: &str = "existing";
const SETUP: &str = "setup";
const SETUP_LABEL: &str = "Set up a model";

/// When the settings files last changed, which is how a later `talaria setup` shows.
pub type Stamp = [Option<SystemTime>; 2];

/// The first needs no terminal, and succeeds whenever a model is configured: some clients call it unasked.
pub fn methods(server: &Server) -> Vec<acp::AuthMethod> {
    let client = server.client();
    let existing = acp::AuthMethodAgent::new(EXISTING, "Use the configured model")
        .description("Check again, after running `talaria setup` or starting a local server");
    let mut methods = vec![acp::AuthMethod::Agent(existing)];
    let description = "Pick a provider, enter its key and pick a model";
    let command = json!({ "label": SETUP_LABEL, "command": server.services.env.executable.to_string_lossy(), "args": [SETUP] });
    let older_form = client.terminal_auth_meta.then(|| meta("terminal-auth", command));
    if client.terminal_auth {
        let setup = acp::AuthMethodTerminal::new(SETUP, SETUP_LABEL).args(vec![SETUP.into()]);
        methods.push(acp::AuthMethod::Terminal(setup.description(description).meta(older_form)));
    } else if older_form.is_some() {
        methods.push(acp::AuthMethod::Agent(
            acp::AuthMethodAgent::new(SETUP, SETUP_LABEL).description(description).meta(older_form),
        ));
    }
    let description = format!(
        "Preview. Requests count against your Plus or Pro plan; see and limit that at {USAGE_PAGE}"
    );
    let with_plan = acp::AuthMethodAgent::new(CHATGPT, chatgpt::LABEL).description(description);
    methods.push(acp::AuthMethod::Agent(with_plan));
    methods
}

pub async fn authenticate(
    server: Arc<Server>,
    params: acp::AuthenticateRequest,
    request: Request,
) -> Result<acp::AuthenticateResponse, Error> {
    match &*params.method_id.0 {
        EXISTING | SETUP => {}
        CHATGPT => {
            let signed_in = request.cancel.run_until_cancelled(use_chatgpt(&server.services)).await;
            signed_in
                .ok_or_else(Error::request_cancelled)?
                .map_err(|cause| error(ErrorCode::AuthRequired, cause))?;
        }
        _ => {
            let advice = format!("There is no such sign-in method; use {EXISTING} or {CHATGPT}");
            return Err(invalid_params(advice));
        }
    }
    server.logged_out.lock().take();
    let config = Config::load(&server.services.env)
        .map_err(|cause| error(ErrorCode::InternalError, cause))?;
    let model = server.services.providers.default_model(&config).await;
    model
        .map(|_| acp::AuthenticateResponse::new())
        .map_err(|advice| error(ErrorCode::AuthRequired, advice))
}

/// A key in the editor's environment is beyond our reach, so the connection also remembers.
pub async fn logout(
    server: Arc<Server>,
    _: acp::LogoutRequest,
    _: Request,
) -> Result<acp::LogoutResponse, Error> {
    let logged_out = server.services.providers.log_out(&server.services.env).await;
    let warning = logged_out.map_err(|cause| error(ErrorCode::InternalError, cause))?;
    *server.logged_out.lock() = Some(stamp(&server));
    match warning {
        // Outside a session, an error is all that an editor shows.
        Some(warning) => Err(error(ErrorCode::InternalError, warning)),
        None => Ok(acp::LogoutResponse::new()),
    }
}

pub fn check_signed_in(server: &Server) -> Result<(), Error> {
    if server.logged_out.lock().is_some_and(|then| then == stamp(server)) {
        let message = "You have logged out; sign in again, or run `talaria setup`";
        return Err(error(ErrorCode::AuthRequired, message));
    }
    Ok(())
}

/// Signs in, unless the stored sign-in works, and makes the plan the default provider.
async fn use_chatgpt(services: &Services) -> Result<(), String> {
    let providers = &services.providers;
    let config = Config::load(&services.env)?;
    let plan = Plan::of(providers, &config)?;
    // Some clients sign in at every start.
    if chatgpt::models(providers, &config).await.is_err_and(|error| error.kind == ErrorKind::Auth) {
        let sign_in = SignIn::begin(plan, WhichAccount::Last).await?;
        if !desktop::open_page(&sign_in.page, &config).await {
            return Err(
                "No browser could be opened; run `talaria setup`, which shows the link".into()
            );
        }
        let answer = sign_in.answer().await?;
        sign_in.finish(&answer).await?;
    }

    let config = Config::load(&services.env)?;
    let models = chatgpt::models(providers, &config).await.map_err(|error| error.message)?;
    if config.selection.provider.as_deref() == Some(CHATGPT) {
        return Ok(());
    }
    let first = models.first().ok_or("Your ChatGPT plan offers no model to other programs")?;
    let id = ModelId::new(CHATGPT, first);
    blocking(move || ConfigEdit::choosing(&id, &config)?.save()).await?;
    match Config::load(&services.env)?.selection.provider.as_deref() {
        Some(CHATGPT) => Ok(()),
        _ => Err("You are signed in, but a TALARIA_ variable chooses another provider; unset it to use your plan".into()),
    }
}

fn stamp(server: &Server) -> Stamp {
    let home = &server.services.env.home;
    [home.config_file(), home.env_file()]
        .map(|file| file.metadata().and_then(|file| file.modified()).ok())
}
