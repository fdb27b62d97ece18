//! Wildcards, in rules and in commands.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::policy::paths::resolve;

/// The most folder entries to look at for the starts of globs that were too large.
const MAX_ENTRIES_FOR_STARTS: usize = 5000;

/// A glob that was too large to expand.
pub struct Unexpanded {
    /// A folder below which it may match, with its symlinks resolved.
    pub start: PathBuf,
    /// Patterns for the names from there on. With none, it may match anything.
    pub names: Vec<String>,
}

impl Unexpanded {
    /// Expands the folders of each glob if they are few enough, since a link may be among them.
    pub fn all(globs: &[(PathBuf, PathBuf)]) -> Vec<Self> {
        let mut budget = MAX_ENTRIES_FOR_STARTS;
        let mut all = Vec::new();
        for (folder, pattern) in globs {
            let parents = pattern.parent().and_then(|it| matches(folder, it, &mut budget));
            match parents.zip(pattern.file_name()) {
                Some((parents, name)) => all.extend(parents.iter().map(|parent| Self {
                    start: resolve(&folder.join(parent)),
                    names: vec![widen(&name.to_string_lossy())],
                })),
                None => all.push(Self::from_spelling(folder, pattern)),
            }
        }
        all
    }

    /// Works from the pattern alone. Each name that may match `..` moves the start up by one folder.
    fn from_spelling(folder: &Path, pattern: &Path) -> Self {
        let (start, names) = split(pattern);
        let mut start = resolve(&folder.join(start));
        let climbs = names.iter().filter(|name| may_match(&widen(name), "..")).count();
        if climbs == 0 {
            return Self { start, names: names.iter().map(|name| widen(name)).collect() };
        }
        for _ in 0..climbs {
            start.pop();
        }
        Self { start, names: Vec::new() }
    }
}

/// The start of a glob that has no wildcards, and the names after that.
pub fn split(pattern: &Path) -> (PathBuf, Vec<String>) {
    let is_plain = |name: &&OsStr| !name.to_string_lossy().contains(['*', '?', '[']);
    let rest = pattern.iter().skip_while(is_plain).map(|name| name.to_string_lossy().into_owned());
    (pattern.iter().take_while(is_plain).collect(), rest.collect())
}

/// Like [`fits`], for one name in a path. Only a dot matches a leading dot.
pub fn may_match(pattern: &str, name: &str) -> bool {
    (pattern.starts_with('.') || !name.starts_with('.')) && fits(pattern, name)
}

/// Whether `text` fits `pattern`, in which `*` stands for anything.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let Some(mut rest) = text.strip_prefix(start).and_then(|it| it.strip_suffix(end)) else {
        return false;
    };
    for piece in middle.split('*') {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// Every path that bash could make of `pattern` in `folder`, and perhaps a few more, spelled as
/// bash would spell them. Gives up when it has looked at `budget` entries.
pub fn matches(folder: &Path, pattern: &Path, budget: &mut usize) -> Option<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    for component in pattern.components() {
        let text = component.as_os_str().to_string_lossy();
        if !text.contains(['*', '?', '[']) {
            *budget = budget.checked_sub(found.len())?;
            found.iter_mut().for_each(|path| path.push(component));
            continue;
        }
        let pattern = widen(&text);
        for parent in std::mem::take(&mut found) {
            let entries = fs::read_dir(folder.join(&parent)).into_iter().flatten();
            let names = entries.flatten().map(|entry| entry.file_name());
            // Before 5.2, bash lets `.*` match the parent folder.
            for name in names.chain([OsString::from("..")]) {
                *budget = budget.checked_sub(1)?;
                if may_match(&pattern, &name.to_string_lossy()) {
                    found.push(parent.join(name));
                }
            }
        }
    }
    found.retain(|path| folder.join(path).symlink_metadata().is_ok());
    Some(found)
}

/// Makes a pattern for [`fits`]. What `?` and brackets match depends on the locale, so they
/// count as `*`.
pub fn widen(pattern: &str) -> String {
    let pattern = pattern.replace('?', "*");
    if let Some((before, rest)) = pattern.split_once('[')
        && let Some((_, after)) = rest.rsplit_once(']')
    {
        return format!("{before}*{after}");
    }
    pattern
}
