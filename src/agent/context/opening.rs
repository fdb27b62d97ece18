//! Where the model is: the date, git's state and the folder's files. It goes with the first
//! message, so that the system prompt stays the same from one session to the next.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::history::History;
use crate::agent::session::Session;
use crate::base::{bash_paths, blocking, text};
use crate::policy::{self, Policy};
use crate::store::Opening;
use crate::workspace::git;

const MAX_LISTED: usize = 40;
const MAX_LISTING_BYTES: usize = 1_000;
const MAX_NAME_CHARS: usize = 100;
/// These two bound the work, however large the folder is.
const MAX_READ_IN_FOLDER: usize = 1_000;
const MAX_FOLDERS_OPENED: usize = 16;
const MAX_CHANGES_NAMED: usize = 8;

/// What the next prompt opens with, unless the model has one for this day and folder.
pub async fn if_due(session: &Session, history: &History) -> Option<Opening> {
    let surroundings = session.surroundings();
    let folder = surroundings.cwd();
    if let Some(told) = &history.opening
        && told.folder == folder
        && told.date == blocking(today).await
    {
        return None;
    }
    let policy = Arc::clone(&surroundings.policy);
    let root = folder.clone();
    let ((date, files), repository) = tokio::join!(
        blocking(move || (today(), listing(&policy::resolve(&root), &policy))),
        git::state(&folder, &surroundings.config, &session.services.processes),
    );
    let mut lines = vec![format!("Date: {date}")];
    lines.extend(repository.map(describe));
    lines.push(format!("Files: {files}"));
    Some(Opening { date, folder, text: lines.join("\n") })
}

/// It blocks, since the first look at the time zone lists all of the system's.
fn today() -> String {
    Timestamp::now().to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d, %A").to_string()
}

fn describe(state: git::State) -> String {
    let mut facts = vec![match state.branch {
        Some(branch) => format!("on branch {}", shown(&branch)),
        None => "on no branch".into(),
    }];
    facts.extend(state.operation.map(|operation| format!("a {operation} is in progress")));
    match state.changed.as_deref() {
        None => {}
        Some([]) => facts.push("clean".into()),
        Some(paths) => {
            let names = paths.iter().take(MAX_CHANGES_NAMED).map(|path| shown(path)).collect();
            facts.push(format!("uncommitted changes in {}", joined(names, paths.len())));
        }
    }
    format!("Git: {}", facts.join("; "))
}

/// The top of the folder. Subfolders are opened, the shallowest first, as far as they fit.
fn listing(root: &Path, policy: &Policy) -> String {
    let name = |(path, is_folder): &(PathBuf, bool)| {
        let relative = bash_paths::with_slashes(path.strip_prefix(root).unwrap_or(path));
        shown(&relative) + if *is_folder { "/" } else { "" }
    };
    let fits = |entries: &[(PathBuf, bool)]| {
        entries.len() <= MAX_LISTED
            && entries.iter().map(|entry| name(entry).len() + 2).sum::<usize>() <= MAX_LISTING_BYTES
    };
    let mut entries = children(root, policy);
    if entries.is_empty() {
        return "none".into();
    }
    if !fits(&entries) {
        let total = entries.len();
        entries.sort_by_key(|(_, is_folder)| !is_folder);
        while !fits(&entries) {
            entries.pop();
        }
        return joined(entries.iter().map(name).collect(), total);
    }
    let mut closed: VecDeque<_> = entries.iter().filter(|entry| entry.1).cloned().collect();
    for _ in 0..MAX_FOLDERS_OPENED {
        let Some(folder) = closed.pop_front() else { break };
        let inside = children(&folder.0, policy);
        let others = entries.iter().filter(|entry| **entry != folder);
        let opened: Vec<_> = others.chain(&inside).cloned().collect();
        if !inside.is_empty() && fits(&opened) {
            entries = opened;
            closed.extend(inside.into_iter().filter(|entry| entry.1));
        }
    }
    entries.sort();
    joined(entries.iter().map(name).collect(), entries.len())
}

/// What is in `folder` and is neither hidden, ignored nor protected, and whether each is a folder.
fn children(folder: &Path, policy: &Policy) -> Vec<(PathBuf, bool)> {
    let walk = ignore::WalkBuilder::new(folder).max_depth(Some(1)).build();
    let found = walk.take(MAX_READ_IN_FOLDER).flatten().filter(|entry| entry.depth() == 1);
    let mut entries: Vec<_> = found
        .filter(|entry| !policy.is_protected(entry.path()))
        .map(|entry| (entry.path().to_owned(), entry.file_type().is_some_and(|kind| kind.is_dir())))
        .collect();
    entries.sort();
    entries
}

fn joined(names: Vec<String>, total: usize) -> String {
    let rest = if total > names.len() { ", and more" } else { "" };
    names.join(", ") + rest
}

/// Anyone may have chosen a name, so it can neither start a line nor close the tag.
fn shown(name: &str) -> String {
    text::one_line(name, MAX_NAME_CHARS).replace('<', "&lt;")
}
