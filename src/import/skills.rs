//! The skills that the user wrote, installed or changed.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use md5::{Digest, Md5};

use super::{Import, Section};
use crate::base::{private, source};

/// A skill's size is limited, because a link may lead to a tree of any size.
const MAX_FILES: usize = 2_000;
const MAX_BYTES: u64 = 100 << 20;
const GENERATED: [&str; 5] = [".git", ".venv", "venv", "node_modules", "__pycache__"];

struct Contents {
    /// The files, sorted, and relative to the skill's folder.
    files: Vec<PathBuf>,
    /// Links that lead out of it, and whatever else is not a file.
    strays: Vec<PathBuf>,
}

/// What became of one skill.
enum Outcome {
    /// Hermes ships it, and the user has not changed it.
    Bundled,
    Added {
        strays: Vec<PathBuf>,
    },
    Present,
    Differs,
}

pub fn import(import: &Import, section: &mut Section) -> Result<(), String> {
    let theirs = import.source.folder.join("skills");
    let ours = crate::knowledge::skills::home_folder(&import.env.home);
    // Each line is a bundled skill's name and its digest as shipped.
    let manifest = source::read(&theirs.join(".bundled_manifest"))?.unwrap_or_default();
    let shipped: HashSet<_> =
        manifest.lines().filter_map(|line| Some(line.rsplit_once(':')?.1.trim())).collect();
    let mut bundled = 0;
    for relative in find(&theirs) {
        let name = relative.display().to_string();
        match import_one(import, &theirs.join(&relative), &ours.join(&relative), &shipped) {
            Ok(Outcome::Bundled) => bundled += 1,
            Ok(Outcome::Added { strays }) => {
                section.added.push(name);
                for stray in strays {
                    let stray = relative.join(stray);
                    section.skip(&stray.to_string_lossy(), "it is not a file inside the skill");
                }
            }
            Ok(Outcome::Present) => section.present += 1,
            Ok(Outcome::Differs) => section.skip(&name, "Talaria has another version, which stays"),
            Err(error) => section.failed.push(format!("{name}: {error}")),
        }
    }
    if bundled > 0 {
        section.skip(
            &format!("{bundled} bundled with Hermes and unchanged"),
            "copy any that you want into skills/",
        );
    }
    Ok(())
}

fn import_one(
    import: &Import,
    from: &Path,
    to: &Path,
    shipped: &HashSet<&str>,
) -> io::Result<Outcome> {
    let contents = Contents::of(from)?;
    let digest = contents.digest(from)?;
    if shipped.contains(digest.as_str()) {
        return Ok(Outcome::Bundled);
    }
    if to.symlink_metadata().is_ok() {
        let is_same = contents.digest(to).is_ok_and(|stored| stored == digest);
        return Ok(if is_same { Outcome::Present } else { Outcome::Differs });
    }
    if !import.dry_run {
        contents.copy(from, to)?;
    }
    Ok(Outcome::Added { strays: contents.strays })
}

/// The folders that have a `SKILL.md`, relative to `top`. Others are categories.
fn find(top: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut waiting = vec![PathBuf::new()];
    while seen.len() < 10 * MAX_FILES
        && let Some(relative) = waiting.pop()
    {
        let folder = top.join(&relative);
        if !folder.is_dir() || !seen.insert(folder.canonicalize().unwrap_or_default()) {
            continue;
        }
        if relative.parent().is_some() && folder.join("SKILL.md").is_file() {
            found.push(relative);
            continue;
        }
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if !name.as_encoded_bytes().starts_with(b".") && !is_generated(&name) {
                waiting.push(relative.join(name));
            }
        }
    }
    found.sort();
    found
}

fn is_generated(name: &OsStr) -> bool {
    GENERATED.iter().any(|generated| name == *generated)
}

impl Contents {
    fn of(folder: &Path) -> io::Result<Self> {
        let folder = folder.canonicalize()?;
        let mut files = Vec::new();
        let mut strays = Vec::new();
        let mut bytes = 0;
        let walk = ignore::WalkBuilder::new(&folder)
            .standard_filters(false)
            .filter_entry(|entry| !is_generated(entry.file_name()))
            .build();
        for entry in walk {
            let entry = entry.map_err(io::Error::other)?;
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                continue;
            }
            let relative = entry.path().strip_prefix(&folder).map_err(io::Error::other)?.to_owned();
            let is_inside = entry.path().canonicalize().is_ok_and(|real| real.starts_with(&folder));
            if entry.path().is_file() && (is_inside || relative == Path::new("SKILL.md")) {
                bytes += entry.path().metadata()?.len();
                files.push(relative);
            } else {
                strays.push(relative);
            }
            if files.len() > MAX_FILES || bytes > MAX_BYTES {
                return Err(io::Error::other(
                    "it has over 2,000 files or 100 MiB; copy it by hand",
                ));
            }
        }
        files.sort();
        Ok(Self { files, strays })
    }

    /// Hashes the skill's files as they are in `folder`, in the way that Hermes does for its
    /// manifest.
    fn digest(&self, folder: &Path) -> io::Result<String> {
        let mut digest = Md5::new();
        for file in &self.files {
            digest.update(file.as_os_str().as_encoded_bytes());
            digest.update(fs::read(folder.join(file))?);
        }
        Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// Copies the skill through a hidden folder, so that it appears whole or not at all.
    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let category = to.parent().unwrap_or(to);
        private::create_dir(category)?;
        let hidden = tempfile::Builder::new().prefix(".import").tempdir_in(category)?;
        let draft = hidden.path().join("skill");
        for file in &self.files {
            let copy = draft.join(file);
            private::create_dir(copy.parent().unwrap_or(&draft))?;
            fs::copy(from.join(file), copy)?;
        }
        fs::rename(draft, to)
    }
}
