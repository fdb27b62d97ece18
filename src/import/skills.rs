//! The skills that the user wrote, installed or changed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use md5::{Digest, Md5};

use super::{Import, Section};
use crate::base::{private, source};

/// A link may lead to a tree of any size.
const MAX_FILES: usize = 2_000;
const MAX_BYTES: u64 = 100 << 20;
const GENERATED: [&str; 5] = [".git", ".venv", "venv", "node_modules", "__pycache__"];

struct Contents {
    /// Relative to the skill's folder, in order.
    files: Vec<PathBuf>,
    /// Links that lead out of it, and whatever else is not a file.
    strays: Vec<PathBuf>,
}

pub fn import(import: &Import, section: &mut Section) -> Result<(), String> {
    let (theirs, ours) = (
        import.source.folder.join("skills"),
        crate::knowledge::skills::home_folder(&import.env.home),
    );
    // Each line is a bundled skill's name and its digest as shipped.
    let manifest = source::read(&theirs.join(".bundled_manifest"))?.unwrap_or_default();
    let shipped: HashSet<_> =
        manifest.lines().filter_map(|line| Some(line.rsplit_once(':')?.1.trim())).collect();
    let mut bundled = 0;
    for relative in find(&theirs) {
        let (from, to, name) =
            (theirs.join(&relative), ours.join(&relative), relative.display().to_string());
        let mut import = || -> io::Result<()> {
            let contents = Contents::of(&from)?;
            let digest = contents.digest(&from)?;
            if shipped.contains(digest.as_str()) {
                bundled += 1;
            } else if to.symlink_metadata().is_err() {
                if !import.dry_run {
                    contents.copy(&from, &to)?;
                }
                section.added.push(name.clone());
                for stray in &contents.strays {
                    section.skip(
                        &relative.join(stray).to_string_lossy(),
                        "it is not a file inside the skill",
                    );
                }
            } else if contents.digest(&to).is_ok_and(|stored| stored == digest) {
                section.present += 1;
            } else {
                section.skip(&name, "Talaria has another version, which stays");
            }
            Ok(())
        };
        if let Err(error) = import() {
            section.failed.push(format!("{name}: {error}"));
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

/// The folders that have a `SKILL.md`, relative to `top`. Others are categories.
fn find(top: &Path) -> Vec<PathBuf> {
    let (mut found, mut seen, mut waiting) = (Vec::new(), HashSet::new(), vec![PathBuf::new()]);
    while let Some(relative) = waiting.pop().filter(|_| seen.len() < 10 * MAX_FILES) {
        let folder = top.join(&relative);
        if !folder.is_dir() || !seen.insert(folder.canonicalize().unwrap_or_default()) {
            continue;
        }
        if relative.parent().is_some() && folder.join("SKILL.md").is_file() {
            found.push(relative);
            continue;
        }
        let names =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let names = names.filter(|name| {
            !name.as_encoded_bytes().starts_with(b".") && !GENERATED.iter().any(|it| name == it)
        });
        waiting.extend(names.map(|name| relative.join(name)));
    }
    found.sort();
    found
}

impl Contents {
    fn of(folder: &Path) -> io::Result<Self> {
        let folder = folder.canonicalize()?;
        let (mut files, mut strays, mut bytes) = (Vec::new(), Vec::new(), 0);
        let walk = ignore::WalkBuilder::new(&folder)
            .standard_filters(false)
            .filter_entry(|entry| !GENERATED.iter().any(|name| entry.file_name() == *name))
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

    /// Of these files in `folder`, made as Hermes makes the digests of its manifest.
    fn digest(&self, folder: &Path) -> io::Result<String> {
        let mut digest = Md5::new();
        for file in &self.files {
            digest.update(file.as_os_str().as_encoded_bytes());
            digest.update(fs::read(folder.join(file))?);
        }
        Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The skill appears whole or not at all.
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
