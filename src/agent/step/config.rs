//! What a step needs to know of its model: the tools on offer, and the limits on size.

use std::sync::Arc;

use super::tool_cache::ToolCache;
use crate::agent::session::Session;
use crate::config::file::HookEvent;
use crate::provider::Model;
use crate::tools::{EditTools, Registry, ToolSetup, Toolset};

/// Below this window, only the core toolsets are on by default.
pub const SMALL_WINDOW: u64 = 16_000;
pub const MAX_RESULT_BYTES: usize = 50_000;
/// MCP tools load late if their definitions pass this, or a tenth of the window.
const MAX_MCP_TOKENS: u64 = 10_000;
/// The share of the window at which compaction starts.
const DEFAULT_THRESHOLD: f64 = 0.8;
/// The rest is room for the error in our estimate of a request.
const SHARE_OF_CHEAP_TIER: f64 = 0.9;
const MIN_RESULT_BYTES: usize = 600;
pub const BYTES_PER_TOKEN: u64 = 3;

/// It is resolved again at every step, since the user may change the model and a server its tools.
pub struct StepConfig {
    pub model: Model,
    pub tools: Arc<Registry>,
    pub tool_tokens: u64,
    /// The size of request, in tokens, at which history is compacted.
    pub compact_at: u64,
    /// The edge of a dearer price tier, if that and not the window decides `compact_at`.
    pub dearer_above: Option<u64>,
}

/// All of a model that bears on its tools.
#[derive(Clone, Copy, PartialEq)]
pub struct ModelTraits {
    is_small: bool,
    knows_apply_patch: bool,
    room_for_mcp: u64,
}

impl ModelTraits {
    pub fn of(model: Option<&Model>) -> Self {
        Self {
            is_small: model.is_some_and(|model| model.window < SMALL_WINDOW || model.needs_care()),
            knows_apply_patch: model.is_some_and(|model| model.knows_apply_patch),
            room_for_mcp: model
                .map_or(MAX_MCP_TOKENS, |model| MAX_MCP_TOKENS.min(model.window / 10)),
        }
    }
}

/// The tools that `model` is offered. With no model, all that are switched on.
pub fn tools_for(session: &Session, model: Option<&Model>) -> Registry {
    tools_suiting(session, ModelTraits::of(model))
}

pub fn tools_suiting(session: &Session, model: ModelTraits) -> Registry {
    let surroundings = session.surroundings();
    let is_on = |toolset: &Toolset| {
        let by_default = toolset.is_core() || !model.is_small;
        let is_wanted = toolset.switch(&surroundings.config.file.toolsets).unwrap_or(by_default);
        is_wanted && (session.parent.is_none() || toolset.suits_subagent())
    };
    let toolsets: Vec<_> = Toolset::ALL.into_iter().filter(is_on).collect();
    let edit_tools = edit_tools(session, model);
    let mut tools =
        Registry::new(&ToolSetup { config: &surroundings.config, toolsets: &toolsets, edit_tools });
    let mut servers = Vec::new();
    if toolsets.contains(&Toolset::Mcp) {
        tools.add_external(Some(Toolset::Mcp), &surroundings.mcp.tools(), model.room_for_mcp);
        servers.extend(surroundings.mcp.status().into_iter().map(|server| server.name));
    }
    tools.add_external(None, &surroundings.options.tools, u64::MAX);
    if let Some(chosen) = &surroundings.options.only_tools {
        tools.retain(|name| chosen.contains(name));
    }
    tools.list(&servers)
}

/// GPT models are trained on `apply_patch`. It must be no way around a rule or a hook that the user
/// wrote for the other two tools that edit.
fn edit_tools(session: &Session, model: ModelTraits) -> EditTools {
    let surroundings = session.surroundings();
    let is_denied = |tool| {
        let chosen = surroundings.options.only_tools.as_ref();
        surroundings.policy.refuse_tool(tool).is_some()
            || chosen.is_some_and(|it| !it.contains(tool))
    };
    let escapes_hook = |event| {
        let hooks = surroundings.config.file.hooks.iter().filter(|hook| hook.event == event);
        hooks.map(|hook| &hook.tools).any(|tools| {
            let names = |wanted: &str| tools.iter().any(|tool| tool == wanted);
            (names("patch") || names("write_file")) && !names("apply_patch")
        })
    };
    if is_denied("patch") || is_denied("write_file") || escapes_hook(HookEvent::BeforeTool) {
        return EditTools::OnlyPatch;
    }
    if model.knows_apply_patch && !is_denied("apply_patch") && !escapes_hook(HookEvent::AfterTool) {
        return EditTools::ApplyPatch;
    }
    EditTools::Patch
}

impl StepConfig {
    pub fn resolve(session: &Session, model: Model, cache: &mut ToolCache) -> Self {
        let (tools, tool_tokens) = cache.get(session, &model);

        let config = session.config();
        let own_threshold =
            config.model_table(&model.id).and_then(|table| table.compaction_threshold);
        let set_threshold = own_threshold.or(config.file.compaction.threshold);
        let threshold = set_threshold.map_or(DEFAULT_THRESHOLD, |share| share.0);
        let room_for_reply = model.cap_for(session.effort()).unwrap_or(0).min(model.window / 2);
        let when_full =
            ((model.window as f64 * threshold) as u64).min(model.window - room_for_reply);

        let is_left_to_us = set_threshold.is_none() && config.window_setting(&model.id).is_none();
        let before = |edge: u64| (edge as f64 * SHARE_OF_CHEAP_TIER) as u64;
        let dearer_above =
            model.price.dearer_above().filter(|edge| is_left_to_us && before(*edge) < when_full);
        let compact_at = dearer_above.map_or(when_full, before);
        Self { model, tools, tool_tokens, compact_at, dearer_above }
    }

    /// Tells why compaction comes early, if it does, and how to put it off.
    pub fn tier_advice(&self) -> Option<String> {
        Some(format!(
            "{} costs more above {} tokens of input, so the conversation is compacted before that. \
             To use the whole window, set `compaction_threshold = 0.8` under [models.\"{}\"].",
            self.model.id, self.dearer_above?, self.model.id.name
        ))
    }

    pub fn window_bytes(&self) -> usize {
        (self.model.window * BYTES_PER_TOKEN) as usize
    }

    /// The bytes that each of a step's results may take: a fifth of the window for one, and a third
    /// for all of them together.
    pub fn result_cap(&self, results: usize) -> usize {
        let window = self.window_bytes();
        (window / 5).min(window / 3 / results.max(1)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES)
    }
}
