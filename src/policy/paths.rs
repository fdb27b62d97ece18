//! Where a path really leads.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// No system follows this many, so a path that is given up on cannot be opened either.
const MAX_LINKS: usize = 256;
const MAX_CASE_PROBES: usize = 32;

/// Resolves symlinks component by component, also where the path or a link's target is missing.
pub fn resolve(path: &Path) -> PathBuf {
    follow(path).real
}

/// Like [`resolve`], unless the way leads through `/proc`, whose links differ for each process.
pub fn resolve_for_child(path: &Path) -> Option<PathBuf> {
    let Followed { real, through_proc } = follow(path);
    (!through_proc).then_some(real)
}

/// Like [`resolve`], but a link at the very end stays, as it does for a program that removes it.
pub fn resolve_entry(path: &Path) -> PathBuf {
    let spelled = path.to_string_lossy();
    let names_contents = spelled.ends_with('/') || spelled.ends_with("/.");
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !names_contents => resolve(parent).join(name),
        _ => resolve(path),
    }
}

/// Whether the file system takes names at or around `path` whatever their letter case.
pub fn ignores_case(path: &Path) -> bool {
    // A folder can differ from its parent, so the two nearest that can tell are asked.
    path.ancestors().filter_map(folder_ignores_case).take(2).any(|ignores| ignores)
}

/// `None` if the folder has no entry to try.
fn folder_ignores_case(folder: &Path) -> Option<bool> {
    let mut entries = fs::read_dir(folder).ok()?.flatten().take(MAX_CASE_PROBES);
    entries.find_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let mut spellings = [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter();
        let other = spellings.find(|other| *other != name)?;
        Some(is_same_entry(&entry.path(), &folder.join(other)))
    })
}

#[cfg(unix)]
fn is_same_entry(one: &Path, other: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path| fs::symlink_metadata(path).map(|it| (it.dev(), it.ino())).ok();
    identity(one) == identity(other)
}

#[cfg(not(unix))]
fn is_same_entry(_one: &Path, other: &Path) -> bool {
    other.symlink_metadata().is_ok()
}

/// Removes `.` and `..` by spelling alone.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    path.components().for_each(|it| step(&mut tidy, it));
    tidy
}

struct Followed {
    real: PathBuf,
    through_proc: bool,
}

fn follow(path: &Path) -> Followed {
    let mut real = PathBuf::new();
    let mut rest = path.to_owned();
    let mut through_proc = false;
    for _ in 0..MAX_LINKS {
        let mut components = rest.components();
        let target = components.by_ref().find_map(|component| {
            step(&mut real, component);
            fs::read_link(&real).ok()
        });
        let Some(target) = target else {
            return Followed { real, through_proc };
        };
        through_proc |= real.starts_with("/proc");
        real.pop();
        rest = target.join(components.as_path());
    }
    // A loop is left as it was given, so that opening it fails. No child is trusted with it either.
    Followed { real: path.to_owned(), through_proc: true }
}

fn step(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => drop(path.pop()),
        other => path.push(other),
    }
}
