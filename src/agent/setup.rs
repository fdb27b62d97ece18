//! What follows from the model and its window. It is a pure function, run again at every step.

use std::sync::Arc;

use crate::base::text::estimate_tokens;
use crate::config::Config;
use crate::host;
use crate::provider::{MAX_TOOLS, Model};
use crate::tools::{Registry, Toolset};

/// Below this window, only the core toolsets are on by default.
pub const SMALL_WINDOW: u64 = 16_000;
pub const MAX_RESULT_BYTES: usize = 50_000;
const MIN_RESULT_BYTES: usize = 600;
pub const BYTES_PER_TOKEN: u64 = 3;

pub struct Setup {
    pub model: Model,
    pub registry: Registry,
    pub tool_tokens: u64,
    /// The size of request, in tokens, at which history is compacted.
    pub compact_at: u64,
}

/// What a session brings to its tools, beside the configuration.
pub struct Offer {
    pub mcp_tools: Vec<Arc<dyn host::Tool>>,
    pub own_tools: Vec<Arc<dyn host::Tool>>,
    pub is_subagent: bool,
}

impl Offer {
    pub fn registry(&self, config: &Config, window: u64) -> Registry {
        let is_on = |toolset: &Toolset| {
            let fits = toolset.is_core() || window >= SMALL_WINDOW;
            toolset.switch(&config.file.toolsets).unwrap_or(fits)
                && (!self.is_subagent || toolset.suits_subagent())
        };
        let toolsets: Vec<_> = Toolset::ALL.into_iter().filter(is_on).collect();
        let mut registry = Registry::new(config, &toolsets, &self.mcp_tools);
        registry.add_external(None, &self.own_tools);
        registry
    }
}

impl Setup {
    pub fn resolve(config: &Config, model: Model, offer: &Offer) -> Self {
        let registry = offer.registry(config, model.window);
        let specs = registry.specs().iter().take(MAX_TOOLS);
        let tool_tokens = specs
            .map(|spec| {
                estimate_tokens(&format!("{}{}{}", spec.name, spec.description, spec.parameters))
            })
            .sum();

        let own_threshold =
            config.model_table(&model.id).and_then(|table| table.compaction_threshold);
        let threshold = own_threshold.unwrap_or(config.file.compaction.threshold).0;
        let room_for_reply = model.max_tokens.unwrap_or(0).min(model.window / 2);
        let compact_at =
            ((model.window as f64 * threshold) as u64).min(model.window - room_for_reply);
        Self { model, registry, tool_tokens, compact_at }
    }

    /// The bytes that each of a step's results may take: a fifth of the window for one, and a third
    /// for all of them together.
    pub fn result_cap(&self, results: usize) -> usize {
        let window = (self.model.window * BYTES_PER_TOKEN) as usize;
        (window / 5).min(window / 3 / results.max(1)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES)
    }
}
