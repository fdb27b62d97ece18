//! What a step needs to know of its model: the tools on offer, and the limits on size.

use std::sync::Arc;

use crate::agent::session::Session;
use crate::config::file::HookEvent;
use crate::provider::Model;
use crate::tools::{EditTools, Offer, Registry, Toolset};

/// Below this window, only the core toolsets are on by default.
pub const SMALL_WINDOW: u64 = 16_000;
pub const MAX_RESULT_BYTES: usize = 50_000;
/// MCP tools load late if their definitions pass this, or a tenth of the window.
const MAX_MCP_TOKENS: u64 = 10_000;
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
    let is_small = model.is_some_and(|model| {
        model.window < SMALL_WINDOW || model.is_small && model.guidance.is_some()
    });
    let is_on = |toolset: &Toolset| {
        let by_default = toolset.is_core() || !is_small;
        let is_wanted = toolset.switch(&surroundings.config.file.toolsets).unwrap_or(by_default);
        is_wanted && (session.parent.is_none() || toolset.suits_subagent())
    };
    let toolsets: Vec<_> = Toolset::ALL.into_iter().filter(is_on).collect();
    let edit_tools = edit_tools(session, model);
    let mut tools =
        Registry::new(&Offer { config: &surroundings.config, toolsets: &toolsets, edit_tools });
    let mut servers = Vec::new();
    if toolsets.contains(&Toolset::Mcp) {
        let room = model.map_or(MAX_MCP_TOKENS, |model| MAX_MCP_TOKENS.min(model.window / 10));
        tools.add_external(Some(Toolset::Mcp), &surroundings.mcp.tools(), room);
        servers.extend(surroundings.mcp.status().into_iter().map(|server| server.name));
    }
    tools.add_external(None, &surroundings.options.tools, u64::MAX);
    tools.list(&servers)
}

/// GPT models are trained on `apply_patch`. It must be no way around a rule or a hook that the user
/// wrote for the other two tools that edit.
fn edit_tools(session: &Session, model: Option<&Model>) -> EditTools {
    let surroundings = session.surroundings();
    let is_denied = |tool| surroundings.policy.refuse_tool(tool).is_some();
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
    let is_trained = model.is_some_and(|model| knows_apply_patch(&model.id.name));
    if is_trained && !is_denied("apply_patch") && !escapes_hook(HookEvent::AfterTool) {
        return EditTools::ApplyPatch;
    }
    EditTools::Patch
}

/// Codex models, and GPT from version 5 on.
fn knows_apply_patch(model: &str) -> bool {
    let model = model.to_lowercase();
    let version = model.split_once("gpt-").and_then(|(_, rest)| {
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
    });
    // Azure spells 3.5 as 35.
    model.contains("codex") || version.is_some_and(|version| (5..35).contains(&version))
}

impl StepConfig {
    pub fn resolve(session: &Session, model: Model) -> Self {
        let tools = tools_for(session, Some(&model));
        let tool_tokens = tools.tokens();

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
