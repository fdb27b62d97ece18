//! Failures, as JSON-RPC errors.

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use serde_json::json;

use crate::agent;
use crate::base::text;
use crate::store::StoreError;

pub fn error(code: ErrorCode, message: impl AsRef<str>) -> Error {
    Error::new(code.into(), text::one_line(message.as_ref(), 1_000))
}

pub fn invalid_params(message: impl AsRef<str>) -> Error {
    error(ErrorCode::InvalidParams, message)
}

pub fn no_session(id: &str) -> Error {
    let id = text::head(id, 200);
    error(ErrorCode::ResourceNotFound, format!("There is no open or stored session {id}"))
        .data(json!({ "sessionId": id }))
}

pub fn from_agent(failure: impl Into<agent::Error>, session_id: &str) -> Error {
    let failure = failure.into();
    let code = match &failure {
        agent::Error::Store(StoreError::NotFound) => return no_session(session_id),
        _ if failure.needs_sign_in() => ErrorCode::AuthRequired,
        agent::Error::Invalid(_) => ErrorCode::InvalidParams,
        agent::Error::Cancelled => ErrorCode::RequestCancelled,
        _ => ErrorCode::InternalError,
    };
    tracing::warn!(session = session_id, "{failure}");
    error(code, failure.to_string())
}
