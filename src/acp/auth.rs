//! Signing in, which for Talaria means having a model to use.

use std::sync::Arc;
use std::time::SystemTime;

use agent_client_protocol_schema::v1::{self as acp, Error, ErrorCode};
use serde_json::json;

use super::Server;
use super::capabilities::meta;
use super::errors::{error, invalid_params};
use super::rpc::Request;
use crate::base::blocking;
use crate::config::Config;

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
    methods
}

pub async fn authenticate(
    server: Arc<Server>,
    params: acp::AuthenticateRequest,
    _: Request,
) -> Result<acp::AuthenticateResponse, Error> {
    if ![EXISTING, SETUP].contains(&&*params.method_id.0) {
        return Err(invalid_params(format!("There is no such sign-in method; use {EXISTING}")));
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
    let env = Arc::clone(&server.services.env);
    let forgotten = blocking(move || crate::provider::keys::forget_all(&env)).await;
    forgotten.map_err(|cause| error(ErrorCode::InternalError, cause))?;
    *server.logged_out.lock() = Some(stamp(&server));
    Ok(acp::LogoutResponse::new())
}

pub fn check_signed_in(server: &Server) -> Result<(), Error> {
    match server.logged_out.lock().is_some_and(|then| then == stamp(server)) {
        true => Err(error(
            ErrorCode::AuthRequired,
            "You have logged out; sign in again, or run `talaria setup`",
        )),
        false => Ok(()),
    }
}

fn stamp(server: &Server) -> Stamp {
    let home = &server.services.env.home;
    [home.config_file(), home.env_file()]
        .map(|file| file.metadata().and_then(|file| file.modified()).ok())
}
