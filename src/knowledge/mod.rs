//! What users write down for the agent: instruction files, slash commands, skills and memory.

pub mod commands;
mod front_matter;
pub mod instructions;
pub mod memory;
pub mod skills;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::source;
use crate::config::Home;
use crate::policy::{self, Policy};
use commands::Template;
use skills::{Skill, Skills};

/// Where one session finds its skills and commands. Every method reads files, and so blocks.
#[derive(Clone)]
pub struct Knowledge {
    home: Home,
    cwd: PathBuf,
    policy: Arc<Policy>,
}

impl Knowledge {
    pub fn new(home: Home, cwd: PathBuf, policy: Arc<Policy>) -> Self {
        Self { home, cwd, policy }
    }

    pub fn skills(&self) -> Skills {
        Skills::gather(&self.home, &self.cwd, &self.policy)
    }

    /// The user's Markdown commands by name, or why each cannot be used.
    pub fn commands(&self) -> BTreeMap<String, Result<Template, String>> {
        commands::gather(&self.home, &self.cwd, &self.policy)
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
}

/// The folders from the repository's root down to `cwd`, or `cwd` alone outside a repository.
fn project_folders(cwd: &Path) -> Vec<&Path> {
    let depth = cwd.ancestors().position(|folder| folder.join(".git").exists());
    let mut folders: Vec<_> = cwd.ancestors().take(depth.unwrap_or(0) + 1).collect();
    folders.reverse();
    folders
}

/// Whether a folder of this name holds installed packages, whose authors do not instruct the agent.
fn is_foreign(name: &OsStr) -> bool {
    let folders = ["node_modules", "site-packages", "venv", ".venv"];
    folders.iter().any(|folder| name == *folder)
}

/// Reads a file that a project supplies. Such a file goes to the model unasked, so a link in its
/// place must not lead out of the project or to a secret.
fn read_project_file(path: &Path, root: &Path, policy: &Policy) -> Result<Option<String>, String> {
    if !path.exists() {
        return Ok(None);
    }
    let real = policy::resolve(path);
    if !real.starts_with(policy::resolve(root)) || (path.is_symlink() && policy.is_protected(&real))
    {
        return Err(format!("{} links out of the project or to a protected file", path.display()));
    }
    source::read(&real)
}
