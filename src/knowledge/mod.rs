//! What users write down for the agent: instruction files, slash commands, skills and memory.

pub mod commands;
mod front_matter;
pub mod instructions;
pub mod memory;
pub mod skills;

use std::ffi::OsStr;
use std::path::Path;

use crate::base::source;
use crate::policy::{self, Policy};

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
