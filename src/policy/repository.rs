//! The git repository that a session's folder belongs to, found without running git.
//!
//! A command can write a `.git` file, so a link to a git folder elsewhere counts only if that
//! folder links back.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::paths::resolve;

/// What makes git run programs, or look for its config elsewhere, in any git folder.
const GOVERNING: [&str; 5] = ["config", "config.worktree", "hooks", "commondir", "gitdir"];
const MAX_GIT_FOLDERS: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The folder that holds the objects, and the git folders of worktrees and submodules.
    pub common: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        let (top, kind) = folder.ancestors().find_map(|top| {
            let kind = top.join(".git").symlink_metadata().ok()?.file_type();
            Some((top, kind))
        })?;
        let common = if kind.is_dir() { top.join(".git") } else { linked_folder(top)? };
        Some(Self { top: top.to_owned(), common })
    }

    /// All that decides what git runs here, whether it exists or not.
    pub fn governing(&self) -> Vec<PathBuf> {
        let link = self.top.join(".git");
        let mut paths = Vec::new();
        if link != self.common {
            paths.push(link);
        }
        for folder in self.git_folders() {
            paths.extend(GOVERNING.map(|name| folder.join(name)));
            let config = text_of(&folder.join("config"));
            let tree = values(&config, "worktree").next().map(|tree| resolve(&folder.join(tree)));
            paths.extend(tree.as_ref().map(|tree| tree.join(".git")).filter(|it| !it.is_dir()));
            let tree = tree.as_ref().unwrap_or(&self.top);
            paths.extend(values(&config, "hookspath").map(|hooks| tree.join(hooks)));
            paths.extend(values(&config, "path").map(|included| folder.join(included)));
        }
        paths
    }

    /// The common folder, and those of its worktrees and submodules.
    fn git_folders(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut pending = vec![self.common.clone()];
        while found.len() < MAX_GIT_FOLDERS
            && let Some(folder) = pending.pop()
        {
            if folder == self.common || folder.join("HEAD").exists() {
                pending.extend(subfolders(&folder.join("worktrees")));
                pending.extend(subfolders(&folder.join("modules")));
                found.push(folder);
            } else {
                // A submodule's name may hold slashes.
                pending.extend(subfolders(&folder));
            }
        }
        found
    }
}

/// The common folder of the worktree or submodule at `top`.
fn linked_folder(top: &Path) -> Option<PathBuf> {
    let link = top.join(".git");
    let own = resolve(&top.join(text_of(&link).strip_prefix("gitdir:")?.trim()));
    if own.starts_with(top) {
        // Here a command could have written the link back too.
        return None;
    }
    let leads_to = |target: &str, expected: &Path| resolve(&own.join(target.trim())) == expected;
    if values(&text_of(&own.join("config")), "worktree").any(|tree| leads_to(tree, top)) {
        return Some(own);
    }
    let common = own.parent().filter(|it| it.ends_with("worktrees"))?.parent()?;
    let links_back = leads_to(&text_of(&own.join("gitdir")), &link);
    (links_back && common.join("objects").is_dir()).then(|| common.to_owned())
}

/// The values of `key` in a git config, whatever their section.
fn values<'a>(config: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let settings = config.lines().filter_map(|line| line.split_once('='));
    let named = settings.filter(move |(name, _)| name.trim().eq_ignore_ascii_case(key));
    named.map(|(_, value)| value.trim().trim_matches('"')).filter(|value| !value.is_empty())
}

/// The text is empty for anything but a plain file, since opening a pipe would wait for ever.
fn text_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}
