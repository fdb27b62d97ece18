//! Keeps a turn's tools from step to step. Building their schemas anew would be much of a short step.

use std::sync::Arc;

use super::config::{ModelTraits, tools_suiting};
use crate::agent::session::{Session, Surroundings};
use crate::host::Tool;
use crate::provider::Model;
use crate::tools::Registry;

#[derive(Default)]
pub struct ToolCache(Option<Built>);

/// The tools, and all that they were built from.
struct Built {
    tools: Arc<Registry>,
    tokens: u64,
    traits: ModelTraits,
    surroundings: Arc<Surroundings>,
    mcp_tools: Vec<Arc<dyn Tool>>,
}

impl ToolCache {
    /// The tools that `model` is offered now, and the tokens that their definitions take.
    pub fn get(&mut self, session: &Session, model: &Model) -> (Arc<Registry>, u64) {
        let traits = ModelTraits::of(Some(model));
        let surroundings = session.surroundings();
        let mcp_tools = surroundings.mcp.tools();
        self.0.take_if(|built| {
            built.traits != traits
                || !Arc::ptr_eq(&built.surroundings, &surroundings)
                || !are_same(&built.mcp_tools, &mcp_tools)
        });
        let built = self.0.get_or_insert_with(|| {
            let tools = Arc::new(tools_suiting(session, traits));
            Built { tokens: tools.tokens(), tools, traits, surroundings, mcp_tools }
        });
        (Arc::clone(&built.tools), built.tokens)
    }
}

fn are_same(old: &[Arc<dyn Tool>], new: &[Arc<dyn Tool>]) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| Arc::ptr_eq(old, new))
}
