//! Gets a reply whatever it takes: mends the request, waits and tries again, then tries the next
//! model. What only a change of history can mend is left to the caller.

use std::time::Duration;

use super::attempt::Attempt;
use super::error::Blame;
use super::patience::{Alternative, LONGEST_WAIT, Patience};
use super::remedy::{Rejection, Remedy, Trial};
use super::{
    Client, ErrorKind, Fallbacks, Finish, Model, ModelError, ModelRequest, PartialReply, Reply,
    guidance, ollama,
};
use crate::base::blocking;
use crate::config::{Config, ModelId};
use crate::host::{Event, EventSink};
use crate::message::Message;

/// With less room than this for a reply, it is the input that must shrink.
const MIN_OUTPUT_TOKENS: u64 = 256;
/// A lower cap than this is no better than the one that the server would choose.
const MIN_USEFUL_CAP: u64 = 1024;

pub(super) struct Recovery<'a> {
    pub client: &'a Client,
    pub config: &'a Config,
    pub request: &'a ModelRequest,
    pub events: &'a dyn EventSink,
    pub partial: &'a mut PartialReply,
}

impl Recovery<'_> {
    pub async fn ask_any(&mut self, fallbacks: &mut Fallbacks) -> Result<Reply, ModelError> {
        // A refusal is paid for, though another model's reply takes its place.
        let mut cost_of_refusals = 0.0;
        loop {
            let id = fallbacks.current.clone();
            let alternative = fallbacks.alternative(self.config);
            let cause = match self.ask(&id, alternative).await {
                Ok(reply)
                    if reply.finish == Finish::Refusal && alternative == Alternative::Ready =>
                {
                    cost_of_refusals += reply.usage.and_then(|usage| usage.cost).unwrap_or(0.0);
                    fallbacks.move_on();
                    format!(
                        "{id}: it refused: {}",
                        reply.refusal.as_deref().unwrap_or("no reason given")
                    )
                }
                Ok(mut reply) => {
                    if cost_of_refusals > 0.0
                        && let Some(usage) = &mut reply.usage
                    {
                        *usage.cost.get_or_insert(0.0) += cost_of_refusals;
                    }
                    return Ok(reply);
                }
                Err(mut error) => {
                    error.message = format!("{id}: {}{}", error.message, advice(&error));
                    let is_left_early = alternative == Alternative::Ready
                        && self.config.file.retry.max_retries.is_none();
                    if error.is_busy() && is_left_early {
                        fallbacks.note_busy();
                    }
                    let needs_new_history = matches!(
                        error.kind,
                        ErrorKind::Overflow { .. } | ErrorKind::StaleReasoning
                    );
                    if needs_new_history || !fallbacks.move_on() {
                        return Err(error);
                    }
                    error.message
                }
            };
            let discarded = !std::mem::take(self.partial).is_empty();
            let to = fallbacks.current.to_string();
            self.events.emit(Event::Fallback { to, cause, discarded }).await;
        }
    }

    async fn ask(&mut self, id: &ModelId, alternative: Alternative) -> Result<Reply, ModelError> {
        let Self { client, config, request, events, .. } = *self;
        let mut patience = Patience::new(&config.file.retry, alternative);
        let mut trial = Trial::default();
        let mut retries = 0;
        loop {
            let mut model = client.prepare(config, id, events).await?;
            trial.remedies().for_each(|remedy| model.apply(remedy));
            let attempt = Attempt { client, config, model: &model, request, events };
            let mut error = match attempt.run(self.partial, trial.report(&model, request)).await {
                Ok(reply) => return Ok(self.learn_from(reply, &model, &trial).await),
                Err(error) => error,
            };
            tracing::warn!(model = %id, retries, "{error}");
            let (delay, cause) = if let Some(mended) = self.mend(&model, &mut error) {
                (Duration::ZERO, format!("{mended} ({error})"))
            } else if try_without_a_part(&mut trial, &attempt, &error).await {
                // The user hears of the part that helped, and not of each one that did not.
                if self.partial.is_empty() {
                    continue;
                }
                (Duration::ZERO, error.message)
            } else if let Some(mended) = guidance::mend_template(client, &model, &error) {
                trial = Trial::default();
                (Duration::ZERO, format!("{mended} ({error})"))
            } else {
                settle_kind(&mut error);
                match patience.wait_after(&error) {
                    Some(delay) => (delay, error.message),
                    None => return Err(error),
                }
            };
            retries += 1;
            let discarded = !std::mem::take(self.partial).is_empty();
            events.emit(Event::Retry { attempt: retries, delay, cause, discarded }).await;
            tokio::time::sleep(delay).await;
        }
    }

    async fn learn_from(&mut self, mut reply: Reply, model: &Model, trial: &Trial) -> Reply {
        let Self { client, config, request, events, .. } = *self;
        let proven = trial.proven();
        let has_fewer_levels =
            proven.iter().any(|it| matches!(it, Remedy::WithoutLevel(_) | Remedy::WithoutEffort));
        client.learn(&model.id, |learned| {
            learned.remedies.extend(proven);
            learned.was_cut_off |= reply.finish == Finish::Length;
            learned.served_by = reply.served_by.take().or(learned.served_by.take());
        });
        if has_fewer_levels {
            events.emit(Event::SettingsChanged).await;
        }
        if model.is_ollama || client.learned(&model.id).is_ollama {
            ollama::notice_truncation(client, config, model, request, &mut reply, events).await;
        }
        reply
    }

    /// Learns a limit that the error states, and says so if the next request will differ for it.
    fn mend(&self, model: &Model, error: &mut ModelError) -> Option<&'static str> {
        if let Some(mended) = guidance::mend(self.client, model, error) {
            return Some(mended);
        }
        let sent = model.cap_for(self.request.effort);
        let cap = match error.kind {
            ErrorKind::OutputCap { limit } => {
                let sent = sent.unwrap_or(model.window / 2);
                let lower = limit.filter(|limit| *limit < sent).unwrap_or(sent / 2);
                if lower < MIN_OUTPUT_TOKENS {
                    error.kind = match error.status {
                        Some(402) => ErrorKind::Billing,
                        _ => ErrorKind::Overflow { limit: None },
                    };
                    return None;
                }
                // A server that lowers its limit by one each time must not keep us here.
                lower.min(sent * 3 / 4)
            }
            ErrorKind::OverAllowance { excess } => {
                // Half of the room is left for the input to grow into.
                let lower = sent?.saturating_sub(excess) / 2;
                if lower < MIN_USEFUL_CAP {
                    error.kind = ErrorKind::Rejected(Blame::OutputCap);
                    return None;
                }
                lower
            }
            ErrorKind::Overflow { limit: Some(limit) } => {
                self.client.learn_window(&model.id, limit);
                return None;
            }
            ErrorKind::StaleReasoning if !replays_reasoning(model, self.request) => {
                error.kind = ErrorKind::Rejected(Blame::Unclear);
                return None;
            }
            _ => return None,
        };
        self.client.learn(&model.id, |learned| learned.max_tokens = Some(cap));
        Some("asking for a shorter reply")
    }
}

/// Returns whether `trial` has gained a remedy that makes the request differ from `attempt`'s.
async fn try_without_a_part(trial: &mut Trial, attempt: &Attempt<'_>, error: &ModelError) -> bool {
    let ErrorKind::Rejected(blame) = error.kind else {
        return false;
    };
    let is_certain = matches!(error.status, Some(400 | 422) | None);
    let rejection = Rejection { blame, words: error.message.clone(), is_certain };
    let model = attempt.model.clone();
    let request = attempt.request.clone();
    let cache_key = attempt.client.cache_key.clone();
    let keeps_cap = model.must_keep_cap(attempt.config);
    let mut advanced = trial.clone();

    // Each remedy is weighed by encoding the whole request, so this runs on a pool thread.
    let advancing = blocking(move || {
        let sent = request.encode(&model, &cache_key);
        let changes_request = |remedy: &Remedy| {
            if keeps_cap && *remedy == Remedy::WithoutCap {
                return false;
            }
            let mut mended = model.clone();
            mended.apply(remedy.clone());
            // Two levels may be sent alike, and the first must go before the next can be reached.
            let has_fewer_levels = matches!(remedy, Remedy::WithoutLevel(_))
                && mended.efforts.len() < model.efforts.len();
            has_fewer_levels || request.encode(&mended, &cache_key) != sent
        };
        advanced.advance(rejection, &model, &request, changes_request).then_some(advanced)
    });
    let Some(advanced) = advancing.await else {
        return false;
    };
    *trial = advanced;
    true
}

/// With nothing left to take away from a rejected request, its status decides.
fn settle_kind(error: &mut ModelError) {
    if matches!(error.kind, ErrorKind::Rejected(_) | ErrorKind::OverAllowance { .. }) {
        error.kind = match error.status {
            Some(500..) => ErrorKind::Transient,
            _ => ErrorKind::Fatal,
        };
    }
}

fn replays_reasoning(model: &Model, request: &ModelRequest) -> bool {
    let origin = model.origin();
    request.messages.iter().any(|message| {
        matches!(message, Message::Assistant(reply) if reply.origin == origin && reply.opaque.is_some() && !reply.rebased)
    })
}

fn advice(error: &ModelError) -> String {
    let advice = match (error.kind, error.status, error.retry_after) {
        _ if error.has_advice => return String::new(),
        (ErrorKind::Auth, ..) => "check the key with `talaria doctor`",
        (ErrorKind::Billing, ..) => "check the account's balance",
        (ErrorKind::NoTools, ..) => "choose a model and server set up for tool calls",
        (_, Some(300..400), _) => "redirects are not followed; set the base URL to where it leads",
        (_, Some(404), _) => "check the model's name, the base URL and the API mode",
        (.., Some(wait)) if wait > LONGEST_WAIT => {
            return format!(" (it asks for a wait of {} s)", wait.as_secs());
        }
        _ => return String::new(),
    };
    format!(" ({advice})")
}
