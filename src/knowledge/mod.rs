//! What users write down for an agent, whether for Talaria or for another: instruction files, slash
//! commands, skills, subagents and memory.

pub mod commands;
mod front_matter;
pub mod index;
pub mod instructions;
mod listing;
mod markup;
pub mod memory;
mod origin;
mod places;
mod plugins;
pub mod skills;
pub mod subagents;
mod unused;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::source;
use crate::config::other_agents::OtherAgent;
use crate::config::{Config, Environment};
use crate::policy::{self, Policy};
use commands::Commands;
use instructions::{Gathered, Work};
use skills::{Skill, Skills};
use subagents::Definitions;

/// Where one session finds those files. Every method reads the disk, and so blocks.
#[derive(Clone)]
pub struct Knowledge {
    env: Arc<Environment>,
    other_agents: Vec<OtherAgent>,
    cwd: PathBuf,
    policy: Arc<Policy>,
}

/// Why one of the user's files has no effect, in words for them.
#[derive(Clone, PartialEq)]
pub enum Remark {
    /// It is broken, or may not be read.
    Fault(String),
    /// It is sound, and Talaria does not use it as its own agent would.
    ByDesign(String),
}

impl Knowledge {
    pub fn new(config: &Config, cwd: PathBuf, policy: Arc<Policy>) -> Self {
        let mut other_agents = OtherAgent::ALL.to_vec();
        if let Some(wanted) = &config.file.other_agents {
            other_agents.retain(|agent| wanted.contains(agent));
        }
        Self { env: Arc::clone(&config.env), other_agents, cwd, policy }
    }

    pub fn instructions(&self, work: &Work) -> Gathered {
        instructions::gather(self, work)
    }

    pub fn skills(&self) -> Skills {
        Skills::gather(self)
    }

    pub fn commands(&self) -> Commands {
        Commands::gather(self)
    }

    pub fn subagents(&self) -> Definitions {
        Definitions::gather(self)
    }

    /// Other agents' settings that a newcomer may expect to hold here too.
    pub fn unused_settings(&self) -> Vec<Remark> {
        unused::gather(self)
    }

    /// The text of a file in a skill's folder.
    pub fn skill_file(&self, skill: &Skill, name: &str) -> Result<String, String> {
        let real = policy::resolve(&skill.file(name)?);
        if self.policy.is_protected(&real) {
            return Err(format!("{name} is protected, so only read_file can ask for it"));
        }
        match source::read(&real)? {
            None => Err(format!("{name} does not exist")),
            Some(text) if text.contains('\0') => Err(format!("{name} is not text")),
            Some(text) if text.is_empty() => Ok(format!("{name} is empty.")),
            Some(text) => Ok(text),
        }
    }

    /// The folders from the repository's root down to the session's, or that alone outside a repository.
    fn project_folders(&self) -> Vec<&Path> {
        let depth = self.cwd.ancestors().position(|folder| folder.join(".git").exists());
        let mut folders: Vec<_> = self.cwd.ancestors().take(depth.unwrap_or(0) + 1).collect();
        folders.reverse();
        folders
    }

    fn project_root(&self) -> &Path {
        self.project_folders().first().copied().unwrap_or(&self.cwd)
    }

    fn reads(&self, agent: OtherAgent) -> bool {
        self.other_agents.contains(&agent)
    }

    fn home_of(&self, agent: OtherAgent) -> Option<PathBuf> {
        agent.home(&self.env).filter(|home| self.reads(agent) && home.is_dir())
    }
}

impl Remark {
    pub fn text(&self) -> &str {
        match self {
            Self::Fault(text) | Self::ByDesign(text) => text,
        }
    }
}
