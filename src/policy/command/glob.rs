//! Wildcards, in rules and in commands.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// Whether `text` fits `pattern`, in which `*` stands for anything.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let rest = text.strip_prefix(start).and_then(|it| it.strip_suffix(end));
    let after = |rest, piece| Some(str::split_once(rest, piece)?.1);
    rest.and_then(|rest| middle.split('*').try_fold(rest, after)).is_some()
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
                let shown = name.to_string_lossy();
                if (text.starts_with('.') || !shown.starts_with('.')) && fits(&pattern, &shown) {
                    found.push(parent.join(name));
                }
            }
        }
    }
    found.retain(|path| folder.join(path).symlink_metadata().is_ok());
    Some(found)
}

/// What `?` and brackets match depends on the locale, so they count as `*`.
fn widen(pattern: &str) -> String {
    let pattern = pattern.replace('?', "*");
    let around = pattern.split_once('[').and_then(|(before, rest)| {
        let (_, after) = rest.rsplit_once(']')?;
        Some(format!("{before}*{after}"))
    });
    around.unwrap_or(pattern)
}
