//! Standing instructions: the user's own, then the project's from its root down.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use crate::base::source;
use crate::config::Home;
use crate::policy::{self, Policy};

/// In each folder the first of these that says anything is taken.
const NAMES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".rules"];

pub struct Instructions {
    pub source: String,
    pub text: String,
}

/// The most general first. An `Err` is a file that could not be used, and why.
pub fn gather(home: &Home, cwd: &Path, policy: &Policy) -> Vec<Result<Instructions, String>> {
    let own = home.config.join(NAMES[0]);
    let folders = super::project_folders(cwd);
    let root = folders.first().copied().unwrap_or(cwd);
    let project = folders
        .into_iter()
        .filter_map(|folder| in_folder(folder, root, policy, |path| *path != own));
    instructions(&own, source::read(&own)).into_iter().chain(project).collect()
}

/// Those of the `visited` folders and their parents, within the session's folders, that [`gather`]
/// does not give. `roots` starts with the session's own folder.
pub fn gather_below(
    visited: &BTreeSet<PathBuf>,
    roots: &[PathBuf],
    policy: &Policy,
) -> Vec<Result<Instructions, String>> {
    let Some(cwd) = roots.first().filter(|_| !visited.is_empty()) else {
        return Vec::new();
    };
    let mut done: BTreeSet<_> =
        super::project_folders(cwd).into_iter().map(policy::resolve).collect();
    let mut found = Vec::new();
    for root in roots {
        let real_root = policy::resolve(root);
        for relative in visited.iter().filter_map(|it| within(it, root, &real_root)) {
            let mut parents: Vec<_> = relative.ancestors().collect();
            parents
                .retain(|it| !it.iter().any(super::is_foreign) && done.insert(real_root.join(it)));
            for parent in parents.into_iter().rev() {
                let is_open = |path: &PathBuf| !policy.is_protected(path);
                found.extend(in_folder(&real_root.join(parent), root, policy, is_open));
            }
        }
    }
    for file in found.iter_mut().flatten() {
        file.source.push_str(" (for work in that folder)");
    }
    found
}

/// This runs at every step, so only an indirect path is put to the file system.
fn within(folder: &Path, root: &Path, real_root: &Path) -> Option<PathBuf> {
    match folder.strip_prefix(root) {
        Ok(rest) if rest.components().all(|it| it != Component::ParentDir) => Some(rest.into()),
        _ => Some(policy::resolve(folder).strip_prefix(real_root).ok()?.into()),
    }
}

fn in_folder(
    folder: &Path,
    root: &Path,
    policy: &Policy,
    is_wanted: impl Fn(&PathBuf) -> bool,
) -> Option<Result<Instructions, String>> {
    let paths = NAMES.iter().map(|name| folder.join(name));
    paths
        .filter(|path| path.exists() && !path.is_dir() && is_wanted(path))
        .find_map(|path| instructions(&path, super::read_project_file(&path, root, policy)))
}

fn instructions(
    path: &Path,
    read: Result<Option<String>, String>,
) -> Option<Result<Instructions, String>> {
    let text =
        read.map(|text| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()));
    Some(text.transpose()?.map(|text| Instructions { source: path.display().to_string(), text }))
}
