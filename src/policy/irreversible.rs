//! Finds a file that a command would destroy and that `/undo` could not bring back.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::command::glob::fits;
use super::command::losses::{Loss, LossScope, Losses};
use super::command::steps::Step;
use super::places::Places;
use crate::workspace::checkpoint::Coverage;

/// The most entries to look at for one command.
const MAX_ENTRIES: usize = 20_000;

/// What becomes of one entry.
enum EntryFate {
    Lost,
    Spared,
    /// The folder stays, but what it holds may not.
    Searched,
}

/// Why the user should see this command first, if it destroys such a file. What lies outside the
/// session's folders is the sandbox's concern.
pub fn reason_to_ask(places: &Places, coverage: &Coverage, steps: &[Step]) -> Option<String> {
    let mut budget = MAX_ENTRIES;
    let losses = Losses::of(steps, places.user_home()).found;
    let lost = losses.iter().find_map(|loss| {
        places.roots.iter().find_map(|root| first_lost(coverage, loss, root, &mut budget))
    })?;
    let project = places.roots.first()?;
    let shown = match lost.strip_prefix(project) {
        Ok(within) if lost != *project => within.display(),
        _ => lost.display(),
    };
    Some(if lost.is_dir() {
        format!("It destroys files in {shown}, too many to tell whether /undo could restore them.")
    } else {
        format!("It destroys {shown}, which /undo could not bring back.")
    })
}

/// If the budget runs out, the folder that was being searched counts as lost.
fn first_lost(
    coverage: &Coverage,
    loss: &Loss,
    root: &Path,
    budget: &mut usize,
) -> Option<PathBuf> {
    let start = if root.starts_with(&loss.path) { root } else { &loss.path };
    if !start.starts_with(root) {
        return None;
    }
    let mut pending = vec![start.to_owned()];
    while let Some(path) = pending.pop() {
        let fate = fate(loss, &path);
        if matches!(fate, EntryFate::Spared) {
            continue;
        }
        // A folder that is covered whole needs no search, which keeps this out of dependencies.
        let Some(uncovered) = coverage.first_uncovered(root, &path) else {
            continue;
        };
        if matches!(fate, EntryFate::Lost) {
            return Some(uncovered);
        }
        for entry in entries(loss, &path) {
            let Some(left) = budget.checked_sub(1) else {
                return Some(start.to_owned());
            };
            *budget = left;
            pending.push(entry);
        }
    }
    None
}

fn fate(loss: &Loss, path: &Path) -> EntryFate {
    let Ok(is_folder) = path.symlink_metadata().map(|metadata| metadata.is_dir()) else {
        return EntryFate::Spared;
    };
    let within = path.strip_prefix(&loss.path).unwrap_or(path);
    let is_lost = match &loss.scope {
        LossScope::Everything => true,
        LossScope::Found(filter) => filter.selects(within, is_folder),
        LossScope::CopiedFrom(source) if !source.join(within).exists() => return EntryFate::Spared,
        LossScope::CopiedFrom(_) => !is_folder,
        LossScope::Cleaned(clean) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_named = |it: &String| fits(it, &name) || fits(it, &within.to_string_lossy());
            let is_repository = path != loss.path && path.join(".git").exists();
            if name == ".git" || clean.spared.iter().any(is_named) {
                return EntryFate::Spared;
            }
            if is_repository && !clean.takes_repositories {
                return EntryFate::Spared;
            }
            is_repository || !is_folder
        }
    };
    if is_lost {
        EntryFate::Lost
    } else if is_folder {
        EntryFate::Searched
    } else {
        EntryFate::Spared
    }
}

fn entries(loss: &Loss, folder: &Path) -> impl Iterator<Item = PathBuf> {
    let spares_ignored = matches!(&loss.scope, LossScope::Cleaned(clean) if !clean.takes_ignored);
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(spares_ignored).hidden(false).ignore(false).max_depth(Some(1));
    walk.build().flatten().skip(1).map(ignore::DirEntry::into_path)
}
