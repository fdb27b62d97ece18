//! One request to one model, with no second try.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::time::{Instant, timeout, timeout_at};

use super::batches::{Batches, FULL_BATCH_BYTES};
use super::wire::{self, Decoder, Delta, ThinkTags};
use super::{
    Client, ErrorKind, Model, ModelError, ModelRequest, PartialReply, Reply, guidance, http,
    request_log,
};
use crate::base::{blocking, blocking_if_large};
use crate::config::file::Seconds;
use crate::config::{ApiMode, Config, Provider};
use crate::host::{Event, EventSink};
use crate::net::CappedBody;

/// Reading a long prompt on a CPU can take this long, and a retry would start it over.
const LOCAL_WAIT: Duration = Duration::from_secs(3600);
/// Keep-alives stretch the wait this many times, since a server may be holding back a long call.
const KEPT_ALIVE: u32 = 4;
/// A reply may repeat itself for this long, since the user may have asked for just that.
const LOOP_PATIENCE: Duration = Duration::from_secs(5);
const MAX_ERROR_BODY: usize = 64 << 10;
const ERROR_BODY_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Attempt<'a> {
    pub client: &'a Client,
    pub config: &'a Config,
    pub model: &'a Model,
    pub request: &'a ModelRequest,
    pub events: &'a dyn EventSink,
}

/// Looks at a reply now and then, to see whether it is still in a loop.
#[derive(Default)]
struct LoopWatch {
    /// The time spent waiting for the model since the last look. A slow reader is not its fault.
    waited: Duration,
    was_looping: bool,
}

impl LoopWatch {
    fn has_lasted(&mut self, decoder: &Decoder) -> bool {
        if self.waited < LOOP_PATIENCE {
            return false;
        }
        self.waited = Duration::ZERO;
        std::mem::replace(&mut self.was_looping, decoder.is_looping()) && self.was_looping
    }
}

impl Attempt<'_> {
    /// Dropping the future closes the connection, which is what stops a local model.
    /// `if_accepted` is told to the user once the server has taken the request.
    pub async fn run(
        &self,
        partial: &mut PartialReply,
        if_accepted: Option<String>,
    ) -> Result<Reply, ModelError> {
        let api_mode = self.model.provider.api_mode;
        if self.request.guide(self.model).is_some() && api_mode != ApiMode::ChatCompletions {
            let message = format!(
                "`tool_calls = \"guided\"` needs the chat_completions format, and this provider uses {api_mode}; change one of them"
            );
            return Err(ModelError::new(ErrorKind::Fatal, message));
        }
        let mut outcome = self.exchange(partial, if_accepted).await;
        match &mut outcome {
            Ok(reply) => {
                reply.message.origin = self.model.origin();
                guidance::note_calls(self.client, self.model, reply);
                self.note_think_tags(reply);
                if let Some(usage) = &mut reply.usage {
                    usage.cost = usage.cost.or(self.model.price.cost(usage));
                }
            }
            // Some servers quote the key that they reject.
            Err(error) => self.config.secrets.scrub_in_place(&mut error.message),
        }
        request_log::outcome(self.config, self.model, &outcome).await;
        outcome
    }

    /// The first reply that begins inside a think block is shown as an answer. Later ones are not.
    fn note_think_tags(&self, reply: &mut Reply) {
        let Some(tags) = reply.think_tags else { return };
        let starts_in_thought = tags != ThinkTags::Absent;
        self.client.learn(&self.model.id, |learned| learned.starts_in_thought = starts_in_thought);
        if let ThinkTags::OpenedByTemplate { thought_bytes } = tags {
            let message = &mut reply.message;
            message.reasoning.extend(message.content.drain(..thought_bytes));
            message.opaque = None;
        }
    }

    async fn exchange(
        &self,
        partial: &mut PartialReply,
        if_accepted: Option<String>,
    ) -> Result<Reply, ModelError> {
        let provider = &self.model.provider;
        let retry = &self.config.file.retry;
        let hosted_wait = Duration::from_secs(provider.quirks().reply_wait);
        let default_wait = if self.model.runs_locally() { LOCAL_WAIT } else { hosted_wait };
        let wait = |setting: Option<Seconds>| setting.map_or(default_wait, |seconds| seconds.0);
        let first_token = Instant::now() + wait(retry.first_token_timeout);
        let no_token =
            || timed_out("no reply began", wait(retry.first_token_timeout), "first_token_timeout");
        let stalled = || timed_out("the reply stalled", wait(retry.stall_timeout), "stall_timeout");

        let response = timeout_at(first_token, self.send()).await.map_err(|_| no_token())??;
        if let Some(text) = if_accepted {
            self.events.emit(Event::warning(text)).await;
        }
        let tools =
            if self.request.allow_tools { Arc::clone(&self.request.tools) } else { Arc::default() };
        let mut decoder = Decoder::new(provider.api_mode, &provider.quirks(), tools);
        if let Some(guide) = self.request.guide(self.model) {
            decoder.expect_guided(guide.tools);
        } else if self.client.learned(&self.model.id).starts_in_thought {
            decoder.expect_thought();
        }
        let mut loops = LoopWatch::default();
        let mut body = Batches::of(response);
        let stall = wait(retry.stall_timeout);
        let mut last_progress = Instant::now();
        let mut received = 0;
        let mut received_by_last_progress = 0;
        while !decoder.is_done() {
            let patience = (stall * KEPT_ALIVE).saturating_sub(last_progress.elapsed());
            let asked = Instant::now();
            let batch = if decoder.has_started() {
                timeout(stall.min(patience), body.next()).await.map_err(|_| stalled())?
            } else {
                timeout_at(first_token, body.next()).await.map_err(|_| no_token())?
            };
            loops.waited += asked.elapsed();
            let Some(batch) = batch.map_err(|error| http::failure(&error))? else {
                break;
            };
            if !decoder.has_started() && memchr::memmem::find(&batch, b"\"fp_ollama\"").is_some() {
                self.client.learn(&self.model.id, |learned| learned.is_ollama = true);
            }
            let progress = decoder.progress();
            received += batch.len();
            // One event can hold a whole file, and is parsed when its last byte comes.
            let work = received - received_by_last_progress;
            decoder = self.decode(decoder, batch, work, partial).await?;
            if decoder.progress() > progress {
                last_progress = Instant::now();
                received_by_last_progress = received;
                if !decoder.is_done() && loops.has_lasted(&decoder) {
                    // Closing the connection is what stops the model.
                    drop(body);
                    decoder.cut_off();
                    return self.finish(decoder, received, partial).await;
                }
            }
        }
        body.drain_in_background();
        self.finish(decoder, received, partial).await
    }

    /// Shows what `batch` completes. `work` is how many bytes may have to be parsed for that.
    async fn decode(
        &self,
        mut decoder: Decoder,
        batch: Vec<u8>,
        work: usize,
        partial: &mut PartialReply,
    ) -> Result<Decoder, ModelError> {
        // A full batch means that more is waiting, which this thread can read meanwhile.
        let is_full = batch.len() >= FULL_BATCH_BYTES;
        let decode = move || {
            let mut deltas = Vec::new();
            (decoder.push(&batch, &mut deltas).map(|()| decoder), deltas)
        };
        let (decoder, deltas) =
            if is_full { blocking(decode).await } else { blocking_if_large(work, decode).await };
        self.show(deltas, partial).await;
        decoder
    }

    async fn finish(
        &self,
        decoder: Decoder,
        received: usize,
        partial: &mut PartialReply,
    ) -> Result<Reply, ModelError> {
        let decoding = blocking_if_large(received, move || {
            let mut deltas = Vec::new();
            (decoder.finish(&mut deltas), deltas)
        });
        let (reply, deltas) = decoding.await;
        self.show(deltas, partial).await;
        reply
    }

    /// Sends the request, and returns once the server has accepted it.
    pub async fn send(&self) -> Result<Response, ModelError> {
        let request = self.request.clone();
        let model = self.model.clone();
        let cache_key = self.client.cache_key.clone();
        let encoding = blocking_if_large(request.size(), move || request.body(&model, &cache_key));
        let body = Bytes::from(encoding.await);
        request_log::request(self.config, self.model, &body).await;
        let access = self.client.providers.access(self.config, &self.model.provider)?;
        access.with_key(|provider| self.post(provider, body.clone())).await
    }

    async fn post(&self, provider: Arc<Provider>, body: Bytes) -> Result<Response, ModelError> {
        let request = http::client(&self.client.providers, self.config)?
            .post(wire::url(provider.api_mode, &provider.base_url))
            .header(CONTENT_TYPE, "application/json")
            .headers(http::headers(&provider)?);
        let mut response =
            request.body(body).send().await.map_err(|error| http::failure(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let body = timeout(ERROR_BODY_WAIT, CappedBody::read(&mut response, MAX_ERROR_BODY)).await;
        let body = body.map(|body| body.bytes).unwrap_or_default();
        // Scrubbed first, since shortening the message could leave half a key unrecognised.
        let body = String::from_utf8_lossy(&body);
        Err(ModelError::from_response(
            status,
            &headers,
            self.config.secrets.scrub(&body).as_bytes(),
        ))
    }

    async fn show(&self, deltas: Vec<Delta>, partial: &mut PartialReply) {
        if !self.request.shown {
            return;
        }
        for delta in deltas {
            let event = match delta {
                Delta::Text(text) => {
                    partial.text.push_str(&text);
                    Event::Text(text)
                }
                Delta::Thought(text) => {
                    partial.thought.push_str(&text);
                    Event::Thought(text)
                }
            };
            self.events.emit(event).await;
        }
    }
}

fn timed_out(what: &str, wait: Duration, setting: &str) -> ModelError {
    let message = format!("{what} for {} s (retry.{setting})", wait.as_secs_f64());
    ModelError::new(ErrorKind::Transient, message)
}
