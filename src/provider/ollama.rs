//! Ollama states a model's window only once it is loaded, and cuts a prompt that is too long
//! without a word. The count of tokens that it reports is all that gives that away.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::{Client, Model, ModelError, ModelRequest, Reply, http, server_info};
use crate::base::text::estimate_tokens;
use crate::config::{Config, Provider};
use crate::host::{Event, EventSink};
use crate::message::{Message, Part};

const LOAD_WAIT: Duration = Duration::from_secs(600);
const SMALLEST_WINDOW: u64 = 2_048;
/// Real tokens for each estimated one, until a reply tells better.
const USUAL_DENSITY: f64 = 0.75;

#[derive(Clone, Copy, Default)]
pub struct LearnedLimits {
    density: Option<f64>,
    has_truncated: bool,
    loading_is_no_help: bool,
}

/// The size of one prompt, in tokens.
#[derive(Clone, Copy)]
struct Prompt {
    /// What Ollama says that the model read.
    counted: u64,
    /// What it should have said.
    expected: u64,
}

/// Has Ollama load a model, as the request would, so that history is not cut to fit a guess.
pub(super) async fn load(client: &Client, config: &Config, model: &Model) {
    let id = &model.id;
    let is_listed = client.providers.known(&model.provider).model(&id.name).is_some();
    if !is_listed || client.learned(id).ollama.loading_is_no_help {
        return;
    }
    // The request that follows meets any failure again, and reports it.
    let _ = ask_to_load(client, config, model).await;
    if served_window(client, config, model).await.is_none() {
        client.learn(id, |learned| learned.ollama.loading_is_no_help = true);
    }
}

/// A request with no prompt only loads the model.
async fn ask_to_load(client: &Client, config: &Config, model: &Model) -> Result<(), ModelError> {
    let http = &http::client(&client.providers, config)?;
    let body = &json!({ "model": model.id.name, "stream": false });
    let ask = |provider: Arc<Provider>| async move {
        let url = server_info::native_url(&provider, "/api/generate");
        let request = http.post(url).headers(http::headers(&provider)?).timeout(LOAD_WAIT);
        request.json(body).send().await.map(drop).map_err(|error| http::failure(&error))
    };
    client.providers.access(config, &model.provider)?.with_key(ask).await
}

/// If the prompt was cut, learns the window, tells the user, and drops the misleading count, so
/// that the next step compacts.
pub(super) async fn notice_truncation(
    client: &Client,
    config: &Config,
    model: &Model,
    request: &ModelRequest,
    reply: &mut Reply,
    events: &dyn EventSink,
) {
    let Some(counted) = (reply.usage.map(|usage| usage.input)).filter(|input| *input > 0) else {
        return;
    };
    let id = &model.id;
    let estimate = estimate(model, request) as f64;
    let known = client.learned(id).ollama;
    let expected = (estimate * known.density.unwrap_or(USUAL_DENSITY)) as u64;
    let served = served_window(client, config, model).await;
    let Some(window) = (Prompt { counted, expected }).window_that_cut_it(served) else {
        client.learn(id, |learned| {
            // Near the window a cut may be too small to see, and would pass for thin text.
            if served.is_none_or(|window| counted < window / 5 * 4) && request.shown {
                learned.ollama.density = Some((counted as f64 / estimate).min(1.0));
            }
            // The user may have followed the advice by now.
            if known.has_truncated {
                learned.window = served.or(learned.window);
            }
        });
        return;
    };
    reply.usage = None;
    client.learn(id, |learned| {
        learned.window = Some(window);
        learned.ollama.has_truncated = true;
    });
    if !known.has_truncated {
        let text = format!(
            "Ollama truncated the prompt to fit a window of about {window} tokens, so the model did not see all of it. \
                 Restart Ollama with OLLAMA_CONTEXT_LENGTH=64000, or as much as fits in memory."
        );
        events.emit(Event::warning(text)).await;
    }
}

async fn served_window(client: &Client, config: &Config, model: &Model) -> Option<u64> {
    let providers = &client.providers;
    let provider = &model.provider;
    let survey = providers.survey_if_older(config, provider, Duration::ZERO);
    // A server that could not describe itself last time is not waited for.
    if providers.known(provider).failure.is_some() {
        return None;
    }
    survey.await.window_of(&model.id.name)
}

impl Prompt {
    /// Ollama drops old messages until the rest fits, then cuts that to the window or to half of it.
    fn window_that_cut_it(self, served: Option<u64>) -> Option<u64> {
        let Self { counted, expected } = self;
        let is_below = |share: f64| (counted as f64) < expected as f64 * share;
        let Some(window) = served else {
            let is_full = counted >= SMALLEST_WINDOW && counted.is_power_of_two() && is_below(0.9);
            let is_cut = is_full || (expected > SMALLEST_WINDOW && is_below(0.55));
            if !is_cut {
                return None;
            }
            return counted.max(SMALLEST_WINDOW).checked_next_power_of_two();
        };
        let is_cut = counted >= window - 1
            || (expected > window && is_below(0.9))
            || (expected > window / 5 * 4 && is_below(0.6));
        is_cut.then_some(window)
    }
}

/// Reasoning and images are left out, since a model's template may drop the one and size the other.
fn estimate(model: &Model, request: &ModelRequest) -> u64 {
    let of_parts = |parts: &[Part]| -> u64 {
        let texts = parts.iter().filter_map(Part::as_text);
        texts.map(estimate_tokens).sum()
    };
    let messages = request.messages.iter().map(|message| match message {
        Message::User(parts) => of_parts(parts),
        Message::Tool(result) => of_parts(&result.content),
        Message::Assistant(reply) => {
            let calls = reply.tool_calls.iter().map(|call| call.arguments.as_str());
            calls.chain([&*reply.content]).map(estimate_tokens).sum()
        }
    });
    // A guided request describes its tools more briefly, and too high an estimate would cry wolf.
    let has_definitions = request.allow_tools && model.guidance.is_none();
    let tools = if has_definitions { &request.tools[..] } else { &[] };
    let tools = tools
        .iter()
        .map(|tool| estimate_tokens(&format!("{}{}", tool.description, tool.parameters)));
    estimate_tokens(&request.system).max(1) + messages.chain(tools).sum::<u64>()
}
