//! Finds a file that a command would destroy and that `/undo` could not bring back.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::Policy;
use super::command::glob::fits;
use super::command::losses::{Extent, Loss, Losses};
use super::command::steps::Step;

/// The most entries to look at for one command.
const MAX_ENTRIES: usize = 20_000;

/// What becomes of one entry.
enum Fate {
    Lost,
    Spared,
    /// It stays, but what it holds may not.
    Searched,
}

impl Policy {
    /// Why the user should see this command first, if it destroys such a file. What lies outside
    /// the session's folders is the sandbox's concern.
    pub(super) fn irreversible_loss(&self, steps: &[Step]) -> Option<String> {
        let mut budget = MAX_ENTRIES;
        let losses = Losses::of(steps, self.user_home()).found;
        let lost = losses.iter().find_map(|loss| {
            self.places.roots.iter().find_map(|root| self.first_lost(loss, root, &mut budget))
        })?;
        let shown =
            lost.strip_prefix(&self.permissions.project).ok().filter(|it| it.iter().count() > 0);
        let shown = shown.unwrap_or(&lost).display();
        Some(if lost.is_dir() {
            format!(
                "It destroys files in {shown}, too many to tell whether /undo could restore them."
            )
        } else {
            format!("It destroys {shown}, which /undo could not bring back.")
        })
    }

    fn first_lost(&self, loss: &Loss, root: &Path, budget: &mut usize) -> Option<PathBuf> {
        let start = if root.starts_with(&loss.path) { root } else { &loss.path };
        if !start.starts_with(root) {
            return None;
        }
        let mut pending = vec![start.to_owned()];
        while let Some(path) = pending.pop() {
            let fate = fate(loss, &path);
            if matches!(fate, Fate::Spared) {
                continue;
            }
            // A folder that is covered whole needs no search, which keeps this out of dependencies.
            let Some(uncovered) = self.coverage.first_uncovered(root, &path) else {
                continue;
            };
            if matches!(fate, Fate::Lost) {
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
}

fn fate(loss: &Loss, path: &Path) -> Fate {
    let Ok(is_folder) = path.symlink_metadata().map(|metadata| metadata.is_dir()) else {
        return Fate::Spared;
    };
    let within = path.strip_prefix(&loss.path).unwrap_or(path);
    let is_lost = match &loss.extent {
        Extent::Everything => true,
        Extent::Found(filter) => filter.selects(within, is_folder),
        Extent::CopiedFrom(source) if !source.join(within).exists() => return Fate::Spared,
        Extent::CopiedFrom(_) => !is_folder,
        Extent::Cleaned(clean) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_named = |it: &String| fits(it, &name) || fits(it, &within.to_string_lossy());
            let is_repository = path != loss.path && path.join(".git").exists();
            if name == ".git" || clean.spared.iter().any(is_named) {
                return Fate::Spared;
            }
            if is_repository && !clean.takes_repositories {
                return Fate::Spared;
            }
            is_repository || !is_folder
        }
    };
    match (is_lost, is_folder) {
        (true, _) => Fate::Lost,
        (false, true) => Fate::Searched,
        (false, false) => Fate::Spared,
    }
}

fn entries(loss: &Loss, folder: &Path) -> impl Iterator<Item = PathBuf> {
    let spares_ignored = matches!(&loss.extent, Extent::Cleaned(clean) if !clean.takes_ignored);
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(spares_ignored).hidden(false).ignore(false).max_depth(Some(1));
    walk.build().flatten().skip(1).map(ignore::DirEntry::into_path)
}
