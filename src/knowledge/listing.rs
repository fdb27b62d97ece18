//! Finds the files in a folder of set-up files, and gives them names.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use crate::policy;

/// The search is bounded, since a link may lead to a tree of any size.
const MAX_FOLDERS: usize = 2_000;
const MAX_FILES: usize = 1_000;
const MAX_NAME_CHARS: usize = 64;

pub struct Listed {
    pub path: PathBuf,
    /// The subfolders that lead to it, and then its name without the suffix.
    pub parts: Vec<String>,
}

/// The files in and below `top` whose names end in one of `suffixes`, the shallowest first.
pub fn files(top: &Path, suffixes: &[&str], faults: &mut Vec<String>) -> Vec<Listed> {
    if top.is_file() {
        return Vec::from_iter(listed(top, top.parent().unwrap_or(top), suffixes));
    }
    let mut found = Vec::new();
    walk(top, faults, |_, entries| {
        let mut rest = Vec::new();
        for path in entries {
            match listed(&path, top, suffixes) {
                Some(file) if path.is_file() => found.push(file),
                _ => rest.push(path),
            }
        }
        rest
    });
    if found.len() > MAX_FILES {
        found.truncate(MAX_FILES);
        faults.push(format!("only the first {MAX_FILES} files in {} were read", top.display()));
    }
    found
}

/// Gives `visit` each folder and its visible entries, the shallowest first and through links.
/// `visit` returns the entries to go into.
pub fn walk(
    top: &Path,
    faults: &mut Vec<String>,
    mut visit: impl FnMut(&Path, Vec<PathBuf>) -> Vec<PathBuf>,
) {
    let mut seen = HashSet::new();
    let mut waiting = VecDeque::from([top.to_owned()]);
    while let Some(folder) = waiting.pop_front() {
        let entries = match std::fs::read_dir(&folder) {
            Ok(entries) => entries,
            Err(error) => {
                faults.extend(fault_of(&folder, &error));
                continue;
            }
        };
        if seen.len() == MAX_FOLDERS {
            let top = top.display();
            faults.push(format!("only the first {MAX_FOLDERS} folders in {top} were searched"));
            return;
        }
        if seen.insert(policy::resolve(&folder)) {
            let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
            names.retain(|name| !name.as_encoded_bytes().starts_with(b".") && !is_foreign(name));
            names.sort();
            waiting.extend(visit(&folder, names.iter().map(|name| folder.join(name)).collect()));
        }
    }
}

/// Whether a folder of this name holds installed packages, whose authors do not instruct the agent.
pub fn is_foreign(name: &OsStr) -> bool {
    let folders = ["node_modules", "site-packages", "venv", ".venv"];
    folders.iter().any(|folder| name == *folder)
}

/// `name` as it can be typed after a slash.
pub fn slug(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(MAX_NAME_CHARS).collect()
}

/// Finds the entry that `name` means. Texts written for other agents may add a plug-in's prefix to
/// the name of a skill or a subagent, or leave out the prefix that it has here.
pub fn find<'a, T>(entries: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    let parts: Vec<_> = name.split(':').map(slug).collect();
    let spellings = [parts.join(":"), parts.join("-"), parts.last()?.clone()];
    let exact = spellings.iter().find_map(|spelling| entries.get(spelling));
    exact.or_else(|| only_one_called(entries, &parts.join(":")))
}

/// The entry whose name is `name` after some prefix, if there is just one.
pub fn only_one_called<'a, T>(entries: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    let ending = format!(":{name}");
    let mut matches = entries.iter().filter(|(full, _)| full.ends_with(&ending));
    let (_, first) = matches.next()?;
    matches.next().is_none().then_some(first)
}

fn listed(path: &Path, top: &Path, suffixes: &[&str]) -> Option<Listed> {
    let relative = path.strip_prefix(top).ok()?;
    let mut parts: Vec<_> =
        relative.iter().map(|part| part.to_string_lossy().into_owned()).collect();
    let name = parts.last_mut().filter(|name| *name != "README.md")?;
    let suffix = suffixes.iter().find(|suffix| name.to_ascii_lowercase().ends_with(*suffix))?;
    name.truncate(name.len() - suffix.len());
    Some(Listed { path: path.to_owned(), parts })
}

/// A plain file, or a folder that was never made, is no fault.
fn fault_of(folder: &Path, error: &io::Error) -> Option<String> {
    let name = folder.display();
    match error.kind() {
        io::ErrorKind::NotFound if folder.is_symlink() => Some(format!("{name} links to nothing")),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => None,
        _ => Some(format!("{name} cannot be read: {error}")),
    }
}
