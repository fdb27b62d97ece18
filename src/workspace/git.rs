//! The state of a git repository, read without running anything that its configuration names.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::process::Processes;
use crate::base::blocking;
use crate::config::Config;

/// In a repository that takes longer, the changes go untold.
const STATUS_WAIT: Duration = Duration::from_millis(200);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
const MAX_POINTER_BYTES: u64 = 4096;
/// The files in git's folder that mark an unfinished operation.
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisection"),
];

pub struct State {
    pub branch: Option<String>,
    pub operation: Option<&'static str>,
    /// Changed and untracked paths, from the repository's top. `None` if git did not say in time.
    pub changed: Option<Vec<String>>,
}

struct Git<'a> {
    folder: &'a Path,
    config: &'a Config,
    processes: &'a Processes,
}

/// `None` if `folder` is in no repository.
pub async fn state(folder: &Path, config: &Config, processes: &Processes) -> Option<State> {
    let start = folder.to_owned();
    let state = blocking(move || read_head(&start)).await?;
    let git = Git { folder, config, processes };
    let changed = tokio::time::timeout(STATUS_WAIT, git.changed()).await.ok().flatten();
    Some(State { changed, ..state })
}

fn read_head(folder: &Path) -> Option<State> {
    let own = folder.ancestors().find_map(git_folder)?;
    let head = read_pointer(&own.join("HEAD"))?;
    let marked = OPERATIONS.iter().find(|(marker, _)| own.join(marker).exists());
    // With the reftable format, this file holds only a placeholder.
    let branch = head.strip_prefix("ref: refs/heads/");
    let branch = branch.map(|name| if name == ".invalid" { "(unknown)" } else { name });
    Some(State {
        branch: branch.map(str::to_owned),
        operation: marked.map(|(_, operation)| *operation),
        changed: None,
    })
}

/// In a worktree or a submodule, `.git` is a file that names the folder.
fn git_folder(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    if entry.is_dir() {
        return Some(entry);
    }
    Some(top.join(read_pointer(&entry)?.strip_prefix("gitdir: ")?))
}

fn read_pointer(path: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return None;
    }
    let mut text = String::new();
    std::fs::File::open(path).ok()?.take(MAX_POINTER_BYTES).read_to_string(&mut text).ok()?;
    Some(text.trim_end().to_owned())
}

impl Git<'_> {
    /// `git status` can start a file monitor, content filters, hooks as it refreshes the index, git
    /// in each submodule, and a fetch of missing objects. Each is turned off.
    async fn changed(&self) -> Option<Vec<String>> {
        let names = self.run(&["config", "-z", "--name-only", "--list"]).await?;
        let mut settings = vec!["core.fsmonitor=".to_owned()];
        for name in names.split('\0').filter(|name| name.starts_with("filter.")) {
            // No option can spell such a name, so that filter cannot be turned off.
            if name.contains(['=', char::REPLACEMENT_CHARACTER]) {
                return None;
            }
            settings.push(format!("{name}="));
        }
        let mut arguments: Vec<_> = settings.iter().flat_map(|setting| ["-c", setting]).collect();
        arguments.extend(["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"]);
        arguments.extend(["--ignore-submodules=all", "--untracked-files=normal"]);
        let status = self.run(&arguments).await?;
        Some(status.split('\0').filter_map(|entry| Some(entry.get(3..)?.to_owned())).collect())
    }

    /// All that git printed, if it succeeded.
    async fn run(&self, arguments: &[&str]) -> Option<String> {
        let mut command = Command::new(self.config.env.which("git")?);
        command.args(arguments).current_dir(self.folder);
        command.env_clear().envs(self.config.child_env.iter());
        // That variable would have `git config` list another file than `git status` reads.
        command.env_remove("GIT_CONFIG");
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut child, _group) = self.processes.spawn(command).ok()?;
        let mut output = Vec::new();
        child.stdout.take()?.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.ok()?;
        let is_whole = (output.len() as u64) < MAX_OUTPUT_BYTES;
        if !is_whole || !child.wait().await.ok()?.success() {
            return None;
        }
        Some(String::from_utf8_lossy(&output).into_owned())
    }
}
