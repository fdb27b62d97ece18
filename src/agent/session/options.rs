//! What an entry point says about a session. The configuration decides the rest.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::agent::subagent::Parent;
use crate::config::{Mode, ModelId};
use crate::host::Tool;
use crate::mcp::ServerSpec;

pub enum Identity {
    New(String),
    Stored(String),
    /// A subagent, with its parent's model, mode and MCP servers.
    Child(Parent),
}

#[derive(Clone, Default)]
pub struct Options {
    /// The session's folder, then any further ones. All absolute.
    pub folders: Vec<PathBuf>,
    /// Added to the system prompt.
    pub instructions: Option<String>,
    /// Used beside those in the configuration.
    pub mcp_servers: Vec<ServerSpec>,
    /// The entry point's own tools.
    pub tools: Vec<Arc<dyn Tool>>,
    /// No tool is offered but these.
    pub only_tools: Option<BTreeSet<String>>,
    /// In place of the mode that is configured or stored.
    pub mode: Option<Mode>,
    /// In place of the model that is configured or stored.
    pub model: Option<ModelChoice>,
}

#[derive(Clone)]
pub enum ModelChoice {
    /// As a user types it. The session does not open unless it names a usable model.
    Named(String),
    /// One that was in use before. If it is gone, the default serves and the user is told.
    Known(ModelId),
}
