//! A turn's pieces and failures, in the shapes that OpenAI's clients read.

use std::convert::Infallible;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::request::Delivery;
use super::turn::{Ending, Piece, RunningTurn};
use crate::agent::Error;
use crate::host::StopReason;
use crate::message::Usage;

pub const MODEL: &str = "talaria";

/// An error as OpenAI's API would send it.
pub struct Problem {
    status: StatusCode,
    code: &'static str,
    message: String,
}

/// What every part of one response repeats.
struct Envelope {
    id: String,
    created: i64,
    delivery: Delivery,
}

pub fn json(body: &Value) -> Response {
    let kind = [(header::CONTENT_TYPE, "application/json")];
    (kind, body.to_string()).into_response()
}

pub async fn answer(mut running: RunningTurn, delivery: Delivery) -> Result<Response, Problem> {
    let session = match running.pieces.recv().await {
        Some(Piece::Began(session)) => session,
        Some(Piece::Ended(Err(error))) => return Err(error.into()),
        _ => return Err(Problem::crashed()),
    };
    let envelope = Envelope {
        id: format!("chatcmpl-{}", uuid::Uuid::new_v4().simple()),
        created: jiff::Timestamp::now().as_second(),
        delivery,
    };
    let response = match delivery {
        Delivery::Whole => envelope.whole(running).await.into_response(),
        Delivery::Stream | Delivery::StreamWithUsage => envelope.stream(running),
    };
    Ok(([("x-talaria-session", session)], response).into_response())
}

impl Envelope {
    async fn whole(self, mut running: RunningTurn) -> Result<Response, Problem> {
        let mut reasoning = String::new();
        let ending = loop {
            match running.pieces.recv().await.ok_or_else(Problem::crashed)? {
                Piece::Reasoning(text) => reasoning.push_str(&text),
                Piece::Ended(ending) => break ending?,
                Piece::Began(_) | Piece::Text(_) => {}
            }
        };
        let reasoning = reasoning.trim();
        let message = json!({
            "role": "assistant",
            "content": ending.text,
            "refusal": null,
            "reasoning_content": if reasoning.is_empty() { None } else { Some(reasoning) },
        });
        let reason = finish_reason(&ending)?;
        let choice =
            json!({ "index": 0, "message": message, "logprobs": null, "finish_reason": reason });
        Ok(json(&self.wrap(json!([choice]), Some(ending.usage))))
    }

    fn stream(self, running: RunningTurn) -> Response {
        let opening = self.delta(json!({ "role": "assistant", "content": "" }), None);
        let rest = stream::unfold(Some((self, running)), async |state| {
            let (envelope, mut running) = state?;
            let piece = running.pieces.recv().await;
            let is_last = matches!(piece, None | Some(Piece::Ended(_)));
            let chunks = envelope.chunks(piece);
            let chunks = chunks.unwrap_or_else(|problem| vec![problem.body()]);
            let next_state = if is_last { None } else { Some((envelope, running)) };
            Some((stream::iter(chunks), next_state))
        });
        let events = stream::iter([opening])
            .chain(rest.flatten())
            .map(|chunk| chunk.to_string())
            .chain(stream::iter(["[DONE]".to_owned()]))
            .map(|data| Ok::<_, Infallible>(sse::Event::default().data(data)));
        // nginx would otherwise hold the stream back until it ends.
        let unbuffered = [("x-accel-buffering", "no")];
        (unbuffered, Sse::new(events).keep_alive(KeepAlive::new())).into_response()
    }

    fn chunks(&self, piece: Option<Piece>) -> Result<Vec<Value>, Problem> {
        Ok(match piece.ok_or_else(Problem::crashed)? {
            Piece::Began(_) => Vec::new(),
            Piece::Text(text) => vec![self.delta(json!({ "content": text }), None)],
            Piece::Reasoning(text) => vec![self.delta(json!({ "reasoning_content": text }), None)],
            Piece::Ended(ending) => {
                let ending = ending?;
                let mut chunks = vec![self.delta(json!({}), Some(finish_reason(&ending)?))];
                if self.delivery == Delivery::StreamWithUsage {
                    chunks.push(self.wrap(json!([]), Some(ending.usage)));
                }
                chunks
            }
        })
    }

    fn delta(&self, delta: Value, reason: Option<&str>) -> Value {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": reason });
        self.wrap(json!([choice]), None)
    }

    fn wrap(&self, choices: Value, usage: Option<Usage>) -> Value {
        let object = match self.delivery {
            Delivery::Whole => "chat.completion",
            Delivery::Stream | Delivery::StreamWithUsage => "chat.completion.chunk",
        };
        json!({
            "id": self.id,
            "object": object,
            "created": self.created,
            "model": MODEL,
            "choices": choices,
            "usage": usage.map(|usage| json!({
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input.saturating_add(usage.output),
                "prompt_tokens_details": { "cached_tokens": usage.cache_read },
            })),
        })
    }
}

fn finish_reason(ending: &Ending) -> Result<&'static str, Problem> {
    match ending.reason {
        StopReason::EndTurn => Ok("stop"),
        StopReason::MaxTokens | StopReason::MaxTurnRequests => Ok("length"),
        StopReason::Refusal => Ok("content_filter"),
        // A client that cancels has gone, so whoever reads this was stopped by the gateway.
        StopReason::Cancelled => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "shutting_down",
            "The turn was stopped, because the gateway is shutting down",
        )),
    }
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    fn crashed() -> Self {
        let message = "The turn failed with an internal error; Talaria's log has the details";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "agent_error", message)
    }

    fn body(&self) -> Value {
        let kind =
            if self.status.is_server_error() { "server_error" } else { "invalid_request_error" };
        json!({ "error": { "message": self.message, "type": kind, "param": null, "code": self.code } })
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, code) = match &error {
            Error::Invalid(message) => return Self::invalid(message),
            Error::NoModel(_) => (StatusCode::SERVICE_UNAVAILABLE, "no_model"),
            Error::Model(_) | Error::EmptyReplies(_) => (StatusCode::BAD_GATEWAY, "model_error"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "agent_error"),
        };
        tracing::warn!("a request to the HTTP endpoint failed: {error}");
        Self::new(status, code, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, json(&self.body())).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => ("www-authenticate", "Bearer"),
            StatusCode::TOO_MANY_REQUESTS => ("retry-after", "2"),
            // OpenAI's clients would repeat a failed request by themselves, and with it the turn's
            // effects.
            _ => ("x-should-retry", "false"),
        };
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
        response
    }
}
