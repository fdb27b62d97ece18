//! Middleware around an attempt: mend the request, try again, then try the next model.
//! What only a change of history can mend is left to the caller.

use std::collections::VecDeque;
use std::time::Duration;

use super::attempt::Attempt;
use super::{Client, ErrorKind, Model, ModelError, ModelRequest, PartialReply, Reply};
use crate::config::{Config, Effort, ModelId};
use crate::host::{Event, EventSink};
use crate::message::Message;

const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A longer Retry-After is an outage, not a pause.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
/// With less room than this for a reply, it is the input that must shrink.
const MIN_OUTPUT_TOKENS: u64 = 256;

/// The models that a turn may use, in order. Once it has moved on, it stays there for the turn.
pub struct Fallbacks {
    pub first: ModelId,
    pub current: ModelId,
    rest: VecDeque<ModelId>,
}

impl Fallbacks {
    pub fn new(config: &Config, first: ModelId) -> Self {
        let default = config.selection.provider.as_deref().unwrap_or(&first.provider);
        let fallbacks = config
            .file
            .fallback
            .iter()
            .filter_map(|text| config.parse_model(text, Some(default)).ok());
        Self { rest: fallbacks.filter(|id| *id != first).collect(), ..Self::only(first) }
    }

    pub fn only(model: ModelId) -> Self {
        Self { first: model.clone(), current: model, rest: VecDeque::new() }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }
}

impl Client {
    /// `partial` holds what has been shown of the current attempt, for a caller that drops this future.
    pub async fn complete(
        &self,
        config: &Config,
        fallbacks: &mut Fallbacks,
        request: ModelRequest<'_>,
        events: &dyn EventSink,
        partial: &mut PartialReply,
    ) -> Result<Reply, ModelError> {
        loop {
            let mut error =
                match self.with_retries(config, &fallbacks.current, request, events, partial).await
                {
                    Ok(reply) => return Ok(reply),
                    Err(error) => error,
                };
            error.message = format!("{}: {}{}", fallbacks.current, error.message, advice(&error));
            let needs_new_history =
                matches!(error.kind, ErrorKind::Overflow { .. } | ErrorKind::StaleReasoning);
            let Some(next) = fallbacks.rest.pop_front_if(|_| !needs_new_history) else {
                return Err(error);
            };
            let discarded = !std::mem::take(partial).is_empty();
            events
                .emit(Event::Fallback { to: next.to_string(), cause: error.message, discarded })
                .await;
            fallbacks.current = next;
        }
    }

    async fn with_retries(
        &self,
        config: &Config,
        id: &ModelId,
        request: ModelRequest<'_>,
        events: &dyn EventSink,
        partial: &mut PartialReply,
    ) -> Result<Reply, ModelError> {
        let mut retries = 0;
        for attempt in 1.. {
            let model = &self.prepare(config, id, events).await?;
            let mut error = match (Attempt { client: self, config, model, request, events })
                .run(partial)
                .await
            {
                Ok(mut reply) => {
                    if model.is_ollama || self.learned(id).is_ollama {
                        self.notice_truncation(config, model, request, &mut reply, events).await;
                    }
                    return Ok(reply);
                }
                Err(error) => error,
            };
            tracing::warn!(model = %id, attempt, "{error}");
            let (delay, cause) =
                match (self.mend(model, request, &mut error), backoff(config, &error, retries)) {
                    (Some(mended), _) => (Duration::ZERO, format!("{mended} ({error})")),
                    (None, Some(delay)) => {
                        retries += 1;
                        (delay, error.message)
                    }
                    (None, None) => return Err(error),
                };
            let discarded = !std::mem::take(partial).is_empty();
            events.emit(Event::Retry { attempt, delay, cause, discarded }).await;
            tokio::time::sleep(delay).await;
        }
        Err(ModelError::new(ErrorKind::Fatal, "too many attempts"))
    }

    /// Learns what the error teaches, and says so if the next request will differ because of it.
    fn mend(
        &self,
        model: &Model,
        request: ModelRequest<'_>,
        error: &mut ModelError,
    ) -> Option<&'static str> {
        if let Some(mended) = self.mend_guidance(model, error) {
            return Some(mended);
        }
        match error.kind {
            ErrorKind::Images
                if model.vision && request.messages.iter().any(Message::has_images) =>
            {
                self.learn(&model.id, |learned| learned.no_images = true);
                Some("leaving out images")
            }
            ErrorKind::Effort
                if request.effort != Effort::Default && model.reasoning != Some(false) =>
            {
                self.learn(&model.id, |learned| learned.no_effort = true);
                Some("leaving out the reasoning effort")
            }
            ErrorKind::Schema if !model.plain_schemas && !request.tools.is_empty() => {
                self.learn(&model.id, |learned| learned.plain_schemas = true);
                Some("simplifying tool schemas")
            }
            ErrorKind::OutputCap { limit } => {
                let sent = model.max_tokens.unwrap_or(model.window / 2);
                let lower = limit.filter(|limit| *limit < sent).unwrap_or(sent / 2);
                if lower < MIN_OUTPUT_TOKENS {
                    error.kind = ErrorKind::Overflow { limit: None };
                    return None;
                }
                // Rounded down, so that a server which lowers its limit by one each time cannot keep us here.
                self.learn(&model.id, |learned| learned.max_tokens = Some(lower.min(sent * 3 / 4)));
                Some("asking for a shorter reply")
            }
            ErrorKind::Overflow { limit: Some(limit) } => {
                self.learn_window(&model.id, limit);
                None
            }
            ErrorKind::StaleReasoning if replays_reasoning(model, request) => None,
            // The words named a remedy that would change nothing, so the status decides.
            ErrorKind::Images
            | ErrorKind::Schema
            | ErrorKind::Effort
            | ErrorKind::StaleReasoning => {
                error.kind = match error.status {
                    Some(500..) => ErrorKind::Transient,
                    _ => ErrorKind::Fatal,
                };
                None
            }
            _ => None,
        }
    }
}

fn replays_reasoning(model: &Model, request: ModelRequest<'_>) -> bool {
    let origin = model.origin();
    request.messages.iter().any(|message| {
        matches!(message, Message::Assistant(reply) if reply.origin == origin && reply.opaque.is_some() && !reply.rebased)
    })
}

fn backoff(config: &Config, error: &ModelError, retries: u32) -> Option<Duration> {
    let retry = &config.file.retry;
    if !matches!(error.kind, ErrorKind::RateLimit | ErrorKind::Transient)
        || retries >= retry.max_retries
    {
        return None;
    }
    if let Some(asked) = error.retry_after {
        return (asked <= MAX_RETRY_AFTER).then_some(asked);
    }
    // Up to a quarter more, so that sessions which failed together do not return together.
    let jitter = 1.0 + f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 1024.0;
    Some(
        retry.initial_delay.0.saturating_mul(1 << retries.min(16)).min(MAX_BACKOFF).mul_f64(jitter),
    )
}

fn advice(error: &ModelError) -> String {
    let advice = match (error.kind, error.status, error.retry_after) {
        (ErrorKind::Auth, ..) => "check the key with `talaria doctor`",
        (ErrorKind::Billing, ..) => "check the account's balance",
        (ErrorKind::NoTools, ..) => "choose a model and server set up for tool calls",
        (_, Some(300..400), _) => "redirects are not followed; set the base URL to where it leads",
        (_, Some(404), _) => "check the model's name, the base URL and the API mode",
        (.., Some(wait)) if wait > MAX_RETRY_AFTER => {
            return format!(" (it asks for a wait of {} s)", wait.as_secs());
        }
        _ => return String::new(),
    };
    format!(" ({advice})")
}
