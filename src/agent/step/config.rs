//! What a step needs to know of its model: the tools on offer, and the limits on size.

use std::sync::Arc;

use crate::agent::session::Session;
use crate::base::text::estimate_tokens;
use crate::provider::{MAX_TOOLS, Model};
use crate::tools::{Registry, Toolset};

/// Below this window, only the core toolsets are on by default.
pub const SMALL_WINDOW: u64 = 16_000;
pub const MAX_RESULT_BYTES: usize = 50_000;
const MIN_RESULT_BYTES: usize = 600;
pub const BYTES_PER_TOKEN: u64 = 3;

/// It is resolved again at every step, since the user may change the model and a server its tools.
pub struct StepConfig {
    pub model: Model,
    pub tools: Arc<Registry>,
    pub tool_tokens: u64,
    /// The size of request, in tokens, at which history is compacted.
    pub compact_at: u64,
}

/// The tools that `model` is offered. With no model, all that are switched on.
pub fn tools_for(session: &Session, model: Option<&Model>) -> Registry {
    let surroundings = session.surroundings();
    let is_small = model.is_some_and(|model| model.window < SMALL_WINDOW);
    let is_on = |toolset: &Toolset| {
        let by_default = toolset.is_core() || !is_small;
        let is_wanted = toolset.switch(&surroundings.config.file.toolsets).unwrap_or(by_default);
        is_wanted && (session.parent.is_none() || toolset.suits_subagent())
    };
    let toolsets: Vec<_> = Toolset::ALL.into_iter().filter(is_on).collect();
    let mut tools = Registry::new(&surroundings.config, &toolsets);
    if toolsets.contains(&Toolset::Mcp) {
        tools.add_external(Some(Toolset::Mcp), &surroundings.mcp.tools());
    }
    tools.add_external(None, &surroundings.options.tools);
    tools
}

impl StepConfig {
    pub fn resolve(session: &Session, model: Model) -> Self {
        let tools = tools_for(session, Some(&model));
        let definitions = tools
            .specs()
            .iter()
            .take(MAX_TOOLS)
            .map(|spec| format!("{}{}{}", spec.name, spec.description, spec.parameters));
        let tool_tokens = definitions.map(|definition| estimate_tokens(&definition)).sum();

        let config = session.config();
        let own_threshold =
            config.model_table(&model.id).and_then(|table| table.compaction_threshold);
        let threshold = own_threshold.unwrap_or(config.file.compaction.threshold).0;
        let room_for_reply = model.max_tokens.unwrap_or(0).min(model.window / 2);
        let compact_at =
            ((model.window as f64 * threshold) as u64).min(model.window - room_for_reply);
        Self { model, tools: Arc::new(tools), tool_tokens, compact_at }
    }

    /// The bytes that each of a step's results may take: a fifth of the window for one, and a third
    /// for all of them together.
    pub fn result_cap(&self, results: usize) -> usize {
        let window = (self.model.window * BYTES_PER_TOKEN) as usize;
        (window / 5).min(window / 3 / results.max(1)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES)
    }
}
