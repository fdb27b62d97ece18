//! All that is known of one model, from every source in its order of precedence.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::catalogue::{self, Entry, Price};
use super::guidance::{self, Guidance, LearnedCalls};
use super::ollama;
use super::output_cap::OutputCap;
use super::remedy::Remedy;
use super::served::Served;
use super::server_info::ServerInfo;
use super::wire::{Extra, TemplateRule};
use crate::config::{ApiMode, Config, Effort, ModelId, Provider, ToolCalls};

const DEFAULT_WINDOW: u64 = 32_768;
/// Vendors no longer sell smaller models, and say so plainly when a request is too long.
const VENDOR_WINDOW: u64 = 128_000;
/// What Ollama serves on most machines, until it says otherwise.
const OLLAMA_WINDOW: u64 = 4_096;
/// Keeps arithmetic on windows far from overflow, whatever a server claims.
const WINDOWS: std::ops::RangeInclusive<u64> = 256..=1 << 32;
/// What a vendor's model can be expected to write, if nothing says.
const VENDOR_OUTPUT: u64 = 32_000;

#[derive(Clone)]
pub struct Model {
    pub id: ModelId,
    pub provider: Arc<Provider>,
    pub window: u64,
    pub window_source: WindowSource,
    pub(super) output_cap: OutputCap,
    pub price: Price,
    pub vision: bool,
    /// It is known or expected to reason unasked.
    pub reasons: bool,
    /// The levels of effort that it takes, lowest first.
    pub efforts: Vec<Effort>,
    /// Those levels are more than a guess.
    pub are_efforts_known: bool,
    pub adaptive_thinking: bool,
    pub is_claude: bool,
    pub knows_apply_patch: bool,
    pub is_ollama: bool,
    /// Its server says that it has few parameters.
    pub is_small: bool,
    /// Why its calls are guided, if they are.
    pub guidance: Option<Guidance>,
    /// The user has left that choice to us, and the server is of a kind that can guide.
    pub may_choose_guidance: bool,
    pub extra_body: Map<String, Value>,
    /// What its requests do without.
    pub(super) remedies: Vec<Remedy>,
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
#[derive(Clone, Default)]
pub struct LearnedLimits {
    pub window: Option<u64>,
    pub max_tokens: Option<u64>,
    /// One of its replies ran into an output cap.
    pub was_cut_off: bool,
    pub remedies: Vec<Remedy>,
    /// Its name in its server's replies, which may tell more than a deployment's or an alias.
    pub served_by: Option<String>,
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
        let is_vendor = provider.preset.is_some() && !serves_weights;
        let given_name = table.same_as.as_deref().unwrap_or(&id.name);
        let names = Vec::from_iter([given_name].into_iter().chain(learned.served_by.as_deref()));
        let look_up = |name: &&str| catalogue::lookup(provider.preset_name(), name);
        let entry = if serves_weights { None } else { names.iter().find_map(look_up) };
        let entry = entry.as_ref();

        let windows = [
            (learned.window, WindowSource::Overflow),
            (config.window_setting(id), WindowSource::Setting),
            (survey.window_of(&id.name), WindowSource::Server),
            (entry.map(|entry| entry.window), WindowSource::Catalogue),
        ];
        let known = windows.into_iter().find_map(|(window, source)| Some((window?, source)));
        let runs_in_ollama = is_ollama && !is_in_ollamas_cloud(id, &provider);
        let default = match (runs_in_ollama, is_vendor) {
            (true, _) => OLLAMA_WINDOW,
            (false, true) => VENDOR_WINDOW,
            (false, false) => DEFAULT_WINDOW,
        };
        let (window, window_source) = known.unwrap_or((default, WindowSource::Default));
        let window = window.clamp(*WINDOWS.start(), *WINDOWS.end());

        let stated_output = served.max_output.or(entry.and_then(|entry| entry.max_output));
        let output = stated_output.or(is_vendor.then_some(VENDOR_OUTPUT));
        let output_cap = match learned.max_tokens.or(table.max_output_tokens.map(u64::from)) {
            Some(cap) => OutputCap::fixed(cap),
            None if learned.was_cut_off => OutputCap::choose(&provider, output, window).raised(),
            None => OutputCap::choose(&provider, output, window),
        };

        let own_price = table.input_price.zip(table.output_price);
        let known_efforts = served.efforts.clone().or(entry.and_then(|it| it.efforts.clone()));
        let mut extra_body = provider.extra_body.clone();
        extra_body.extend(table.extra_body.clone());
        let mut model = Self {
            id: id.clone(),
            window,
            window_source,
            output_cap,
            price: match own_price {
                Some((input, output)) => Price::flat(input, output),
                // A plan is not billed by the token.
                None if provider.subscription().is_some() => Price::default(),
                None => listed_price(&served, entry),
            },
            vision: table.vision.or(entry.map(|entry| entry.vision)).unwrap_or(true),
            // An Azure deployment's name says nothing, and most have a reasoning model behind them.
            reasons: entry.map_or(provider.preset_name() == "azure", |entry| entry.reasoning),
            are_efforts_known: known_efforts.is_some(),
            efforts: known_efforts
                .unwrap_or_else(|| provider.quirks().effort.usual_levels().into()),
            adaptive_thinking: (served.adaptive_thinking)
                .unwrap_or(entry.is_some_and(|entry| entry.adaptive_thinking)),
            is_claude: !serves_weights && names.iter().any(|name| catalogue::is_claude(name)),
            knows_apply_patch: catalogue::knows_apply_patch(given_name),
            is_ollama,
            is_small: guidance::is_small(weights),
            guidance: Guidance::choose(tool_calls, &provider, weights, learned.calls),
            may_choose_guidance: tool_calls == ToolCalls::Auto && guidance::can_guide(&provider),
            extra_body,
            provider,
            remedies: Vec::new(),
        };
        for remedy in learned.remedies {
            model.apply(remedy);
        }
        model
    }

    /// Has the model's requests do without what `remedy` takes away.
    pub(super) fn apply(&mut self, remedy: Remedy) {
        match &remedy {
            Remedy::WithoutLevel(refused) => self.efforts.retain(|level| level != refused),
            Remedy::WithoutEffort => self.efforts.clear(),
            Remedy::AdaptiveThinking => self.adaptive_thinking = true,
            Remedy::WithoutCap => self.output_cap = OutputCap::default(),
            Remedy::NoVision => self.vision = false,
            _ => {}
        }
        self.remedies.push(remedy);
    }

    /// A cap stays if the format requires one or the user has set one.
    pub(super) fn must_keep_cap(&self, config: &Config) -> bool {
        let has_own_cap =
            config.model_table(&self.id).is_some_and(|table| table.max_output_tokens.is_some());
        has_own_cap || self.provider.api_mode == ApiMode::AnthropicMessages
    }

    pub(super) fn left_out(&self) -> Vec<Extra> {
        let extras = self.remedies.iter().filter_map(|remedy| match remedy {
            Remedy::Without(extra) => Some(*extra),
            _ => None,
        });
        extras.collect()
    }

    pub(super) fn template_rules(&self) -> Vec<TemplateRule> {
        let rules = self.remedies.iter().filter_map(|remedy| match remedy {
            Remedy::Follow(rule) => Some(*rule),
            _ => None,
        });
        rules.collect()
    }

    /// Whether its server has refused `level`, which the user was told at the time.
    pub fn has_refused(&self, level: Effort) -> bool {
        self.remedies.contains(&Remedy::WithoutLevel(level))
            || self.remedies.contains(&Remedy::WithoutEffort)
    }

    /// The effort that is sent when `wanted` is asked for.
    pub fn effort_for(&self, wanted: Effort) -> Effort {
        let is_off_unasked = self.provider.quirks().thinks_on_request
            && self.efforts == [Effort::None, Effort::High];
        if wanted == Effort::Default && is_off_unasked {
            return Effort::High;
        }
        wanted.nearest(&self.efforts)
    }

    /// The output cap that is sent with `effort`.
    pub fn cap_for(&self, effort: Effort) -> Option<u64> {
        self.output_cap.at(self.effort_for(effort))
    }

    /// It is small and guided, so it is told less and helped more.
    pub fn needs_care(&self) -> bool {
        self.is_small && self.guidance.is_some()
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

pub(super) fn is_in_ollamas_cloud(id: &ModelId, provider: &Provider) -> bool {
    id.name.ends_with("cloud") || provider.base_url.contains("//ollama.com")
}

/// A server knows its own price best.
fn listed_price(served: &Served, entry: Option<&Entry>) -> Price {
    match entry {
        Some(entry) if !served.price.is_known() => entry.price.clone(),
        _ => served.price.clone(),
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
