//! Results for the calls that a dead process left without one.

use tokio_util::sync::CancellationToken;

use super::request::{bare_card, translate_card};
use crate::agent::session::Session;
use crate::agent::step::MAX_RESULT_BYTES;
use crate::base::blocking;
use crate::message::{Call, Outcome, Part, ToolCall};
use crate::store::Tool;
use crate::tools::{EditTools, Registry, ToolSetup, Toolset};

const CRASHED: &str = "Interrupted: Talaria stopped before this call's result was stored. It may or may not have run.";

pub async fn results_after_crash(session: &Session, calls: Vec<ToolCall>) -> Vec<Tool> {
    if calls.is_empty() {
        return Vec::new();
    }
    let config = &session.config();
    let offer = ToolSetup { config, toolsets: &Toolset::ALL, edit_tools: EditTools::Patch };
    let tools = Registry::new(&offer).list(&[]);
    let cx = session.tool_context(MAX_RESULT_BYTES, &CancellationToken::new());
    let result = move |call: &ToolCall| {
        let mut card = bare_card(call);
        if translate_card(&mut card, &tools, &cx).is_ok()
            && let Ok(action) = tools.parse(&card.name, &card.input, &cx)
        {
            card = Call { id: card.id, name: card.name, input: card.input, ..action.call() };
        }
        Tool { crashed: true, ..Tool::new(card, Outcome::Interrupted, vec![Part::text(CRASHED)]) }
    };
    blocking(move || calls.iter().map(result).collect()).await
}
