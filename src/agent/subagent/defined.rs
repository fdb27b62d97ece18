//! What a definition makes of a subagent: its brief, its tools and its model.

use crate::agent::context::remarks;
use crate::agent::session::{Session, picker};
use crate::agent::step::tools_for;
use crate::agent::{ModelChoice, Options};
use crate::base::text::code;
use crate::config::{MANAGED, Mode, ModelId};
use crate::host::Event;
use crate::knowledge::subagents::Definition;
use crate::provider::catalogue::CLAUDE_FAMILIES;
use crate::tools::selection;

/// What other agents' definitions write to mean the session's model.
const SESSIONS_MODEL: [&str; 4] = ["inherit", "default", "auto", "fast"];

/// Changes `options`, which are those of a subagent with no definition, as `definition` asks.
pub async fn apply(definition: &Definition, options: Options, parent: &Session) -> Options {
    let name = code(&definition.name);
    let mut notes = Vec::new();

    // A model with a larger window would be offered more than the parent is.
    let parents_tools = tools_for(parent, parent.known_model().as_ref());
    let allowed = definition.tools.as_deref();
    let tools = selection::select(parents_tools.names(), allowed, &definition.denied_tools);
    if allowed.is_some_and(selection::has_patterns) {
        notes.push(format!(
            "The patterns in the `tools` of the subagent {name} have no effect. Your mode and [permissions] decide what it may do."
        ));
    }
    if tools.is_empty() && allowed.is_some_and(|list| !list.is_empty()) {
        notes.push(format!(
            "The subagent {name} has no tools, since this session has none that it names."
        ));
    }
    let model = model_for(definition, parent).await.unwrap_or_else(|cause| {
        notes.push(format!("The subagent {name} uses the session's model, since {cause}."));
        None
    });
    notes.retain(|note| parent.notices.is_news(note));
    for note in remarks::untold(parent, notes).await {
        parent.emit(Event::info(note)).await;
    }

    let general = options.instructions.unwrap_or_default();
    Options {
        instructions: Some(format!("{}\n\n{general}", definition.brief)),
        only_tools: Some(tools),
        mode: definition.is_read_only.then_some(Mode::Plan),
        model: model.map(ModelChoice::Known),
        ..options
    }
}

/// The model that the definition asks for, if it asks for one. An `Err` says why it cannot have it.
async fn model_for(definition: &Definition, parent: &Session) -> Result<Option<ModelId>, String> {
    let wanted =
        definition.model.as_deref().filter(|name| !SESSIONS_MODEL.contains(&&*normalised(name)));
    let (Some(wanted), Ok(current)) = (wanted, parent.model()) else {
        return Ok(None);
    };
    picker::discover_models_briefly(parent).await;
    let mut offered = picker::state(parent).models;
    offered.retain(|id| id.provider == current.provider);
    if let Some(id) = find(wanted, &current, &offered) {
        return Ok(Some(id.clone()));
    }

    let id = picker::parse_model(parent, wanted).map_err(|error| error.to_string())?;
    if id.provider != current.provider || id.provider == MANAGED {
        // Otherwise a project could send its user's code elsewhere, or start a download.
        if definition.is_from_project {
            return Err(
                "a project's file may choose only among the current provider's models".into()
            );
        }
        return Ok(Some(id));
    }
    // A server that lists no models may still have this one, unless it is another vendor's.
    let is_set_up = parent.config().model_table(&id).is_some() || wanted != id.name;
    let is_plausible = offered.len() <= 1 && !is_hosted_elsewhere(wanted);
    if is_set_up || is_plausible {
        return Ok(Some(id));
    }
    Err(format!("{} offers no model {}", current.provider, code(wanted)))
}

fn find<'a>(wanted: &str, current: &'a ModelId, offered: &'a [ModelId]) -> Option<&'a ModelId> {
    let wanted = normalised(wanted);
    // Claude Code names a family, and leaves the version open.
    let is_family = CLAUDE_FAMILIES.contains(&wanted.as_str());
    let is_meant = |id: &&ModelId| {
        let name = normalised(id.name.rsplit('/').next().unwrap_or_default());
        [&name, &normalised(&id.name), &normalised(&id.to_string())].contains(&&wanted)
            || (is_family && name.contains(&wanted))
    };
    std::iter::once(current).chain(offered).find(is_meant)
}

fn is_hosted_elsewhere(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut vendors = CLAUDE_FAMILIES.iter().chain(&["claude", "gpt-", "gemini"]);
    name.contains(' ') || vendors.any(|vendor| name.starts_with(vendor))
}

/// Copilot writes `Claude Sonnet 4.5 (copilot)` for `claude-sonnet-4-5`.
fn normalised(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or_default();
    name.trim().to_lowercase().replace([' ', '.'], "-")
}
