//! The other coding agents whose instructions, commands, skills and subagents Talaria reads.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Environment;

/// The folder that all agents share, in a project and in the user's home.
pub const SHARED_FOLDER: &str = ".agents";

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OtherAgent {
    Claude,
    Codex,
    Cursor,
    Copilot,
}

impl OtherAgent {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Cursor, Self::Copilot];

    pub fn project_folder(self) -> &'static str {
        match self {
            Self::Claude => ".claude",
            Self::Codex => ".codex",
            Self::Cursor => ".cursor",
            Self::Copilot => ".github",
        }
    }

    /// Where it keeps the user's own files.
    pub fn home(self, env: &Environment) -> Option<PathBuf> {
        let (moved, usual) = match self {
            Self::Claude => (env.var("CLAUDE_CONFIG_DIR"), ".claude"),
            Self::Codex => (env.var("CODEX_HOME"), ".codex"),
            Self::Cursor => (None, ".cursor"),
            Self::Copilot => (env.var("COPILOT_HOME"), ".copilot"),
        };
        // A relative path would let a project supply the home.
        let moved = moved.map(|path| env.expand(Path::new(path))).filter(|path| path.is_absolute());
        moved.or_else(|| Some(env.user_home.as_ref()?.join(usual)))
    }
}

pub fn shared_home(env: &Environment) -> Option<PathBuf> {
    Some(env.user_home.as_ref()?.join(SHARED_FOLDER))
}

/// The folders outside Talaria's home that hold the user's skills, with their scripts and references.
pub fn skill_folders(env: &Environment) -> Vec<PathBuf> {
    let homes = OtherAgent::ALL.into_iter().filter_map(|agent| agent.home(env));
    let mut folders: Vec<_> =
        homes.chain(shared_home(env)).map(|home| home.join("skills")).collect();
    if let Some(home) = OtherAgent::Claude.home(env) {
        folders.extend([home.join("plugins/cache"), home.join("plugins/marketplaces")]);
    }
    folders.retain(|folder| folder.is_dir());
    folders
}
