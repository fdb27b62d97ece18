//! All that is known of one model, from every source in its order of precedence.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::catalogue::{self, Price};
use super::guidance::{self, Guidance, LearnedCalls};
use super::ollama;
use super::server_info::ServerInfo;
use crate::config::{ApiMode, Config, ModelId, Provider, ToolCalls};

const DEFAULT_WINDOW: u64 = 32_768;
/// What Ollama serves on most machines, until it says otherwise.
const OLLAMA_WINDOW: u64 = 4_096;
/// Keeps arithmetic on windows far from overflow, whatever a server claims.
const WINDOWS: std::ops::RangeInclusive<u64> = 256..=1 << 32;

#[derive(Clone)]
pub struct Model {
    pub id: ModelId,
    pub provider: Arc<Provider>,
    pub window: u64,
    pub window_source: WindowSource,
    pub max_tokens: Option<u64>,
    pub price: Option<Price>,
    pub vision: bool,
    /// `None` if the catalogue does not know.
    pub reasoning: Option<bool>,
    pub adaptive_thinking: bool,
    pub plain_schemas: bool,
    pub is_ollama: bool,
    /// Its server says that it has few parameters.
    pub is_small: bool,
    /// Why its calls are guided, if they are.
    pub guidance: Option<Guidance>,
    /// The user has left that choice to us, and the server is of a kind that can guide.
    pub may_choose_guidance: bool,
    pub extra_body: Map<String, Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WindowSource {
    Overflow,
    Setting,
    Server,
    Catalogue,
    Default,
}

/// What a model's own answers have taught one session about it.
#[derive(Clone, Copy, Default)]
pub struct LearnedLimits {
    pub window: Option<u64>,
    pub max_tokens: Option<u64>,
    pub no_images: bool,
    pub no_effort: bool,
    pub plain_schemas: bool,
    pub is_ollama: bool,
    pub ollama: ollama::LearnedLimits,
    pub calls: LearnedCalls,
    /// Its chat template opens a think block, so its replies begin inside one.
    pub starts_in_thought: bool,
    /// Its server was slow to describe itself once, so requests no longer wait for that.
    pub slow_survey: bool,
}

impl Model {
    pub fn resolve(
        config: &Config,
        id: &ModelId,
        provider: Arc<Provider>,
        survey: &ServerInfo,
        learned: LearnedLimits,
    ) -> Self {
        let table = config.model_table(id).cloned().unwrap_or_default();
        let served = survey.model(&id.name).cloned().unwrap_or_default();
        let tool_calls = table.tool_calls.unwrap_or(ToolCalls::Auto);
        let weights = survey.weights_of(&id.name);
        let is_ollama = provider.preset_name() == "ollama" || survey.is_ollama || learned.is_ollama;
        // A local server's window is a matter of its memory, not of the model's name.
        let serves_weights = is_ollama || provider.preset.is_some_and(|preset| preset.local);
        let entry = (!serves_weights)
            .then(|| catalogue::lookup(provider.preset_name(), &id.name))
            .flatten();

        let windows = [
            (learned.window, WindowSource::Overflow),
            (config.window_setting(id), WindowSource::Setting),
            (survey.window_of(&id.name), WindowSource::Server),
            (entry.map(|entry| entry.window), WindowSource::Catalogue),
        ];
        let known = windows.into_iter().find_map(|(window, source)| Some((window?, source)));
        let runs_in_ollama =
            is_ollama && !id.name.ends_with("cloud") && !provider.base_url.contains("//ollama.com");
        let default = if runs_in_ollama { OLLAMA_WINDOW } else { DEFAULT_WINDOW };
        let (window, window_source) = known.unwrap_or((default, WindowSource::Default));
        let window = window.clamp(*WINDOWS.start(), *WINDOWS.end());

        // Only Anthropic's format insists on a cap. Elsewhere one can only do harm.
        let required_cap = (provider.api_mode == ApiMode::AnthropicMessages).then(|| {
            let most = served.max_output.or(entry.and_then(|entry| entry.max_output));
            most.unwrap_or(8_192).min(32_000).min(window / 5)
        });
        let own_price = table.input_price.zip(table.output_price);
        let own_price = own_price.map(|(input, output)| Price {
            input,
            output,
            cache_read: input,
            cache_write: input,
        });
        let mut extra_body = provider.extra_body.clone();
        extra_body.extend(table.extra_body);
        Self {
            id: id.clone(),
            window,
            window_source,
            max_tokens: learned
                .max_tokens
                .or(table.max_output_tokens.map(u64::from))
                .or(required_cap),
            price: own_price.or(served.price).or(entry.and_then(|entry| entry.price)),
            vision: !learned.no_images
                && table.vision.or(entry.map(|entry| entry.vision)).unwrap_or(true),
            reasoning: (learned.no_effort.then_some(false)).or(entry.map(|entry| entry.reasoning)),
            adaptive_thinking: !learned.no_effort
                && entry.is_some_and(|entry| entry.adaptive_thinking),
            plain_schemas: learned.plain_schemas,
            is_ollama,
            is_small: guidance::is_small(weights),
            guidance: Guidance::choose(tool_calls, &provider, weights, learned.calls),
            may_choose_guidance: tool_calls == ToolCalls::Auto && guidance::can_guide(&provider),
            extra_body,
            provider,
        }
    }

    pub fn runs_locally(&self) -> bool {
        guidance::is_local(&self.provider)
    }

    /// Marks what this model wrote, so that its opaque data goes back to it alone.
    pub fn origin(&self) -> String {
        let origin = format!("{} {}", self.id, self.provider.api_mode);
        // One name may stand for another service tomorrow. A local server's address says nothing.
        let url = url::Url::parse(&self.provider.base_url).ok();
        match url.as_ref().and_then(url::Url::host_str) {
            Some(host) if !self.provider.is_local() => format!("{origin} {host}"),
            _ => origin,
        }
    }
}

impl WindowSource {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Overflow => "learned from an overflow",
            Self::Setting => "from your settings",
            Self::Server => "reported by the server",
            Self::Catalogue => "from the bundled catalogue",
            Self::Default => "a cautious default; set context_window if you know better",
        }
    }
}
