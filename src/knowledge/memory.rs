//! What the agent keeps from one session to the next: two small files of entries, in the format
//! of Hermes Agent.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::base::file_lock::FileLock;
use crate::base::{atomic, source, text};
use crate::config::Home;

const SEPARATOR: &str = "\n§\n";
const LOCK_PATIENCE: Duration = Duration::from_secs(20);
const LOCK_RETRY: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    #[default]
    Memory,
    User,
}

/// One file's entries, as they were when it was read.
pub struct Notes {
    pub target: Target,
    pub entries: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Imported {
    pub added: usize,
    /// The reason for each entry that was left out.
    pub skipped: Vec<String>,
}

/// Adds the entries of a Hermes memory file that are new and that fit.
pub fn import(
    home: &Home,
    target: Target,
    hermes_text: &str,
    dry_run: bool,
) -> Result<Imported, String> {
    let merge = |notes: &mut Notes| {
        let mut imported = Imported::default();
        for entry in parse(hermes_text) {
            match notes.add(&entry) {
                Ok(is_new) => imported.added += usize::from(is_new),
                Err(cause) => {
                    imported.skipped.push(format!("\"{}\": {cause}", text::one_line(&entry, 40)))
                }
            }
        }
        Ok(imported)
    };
    if dry_run { merge(&mut Notes::read(home, target)?) } else { update(home, target, merge) }
}

/// Reads, changes and writes a file under a lock that other processes heed. It blocks.
pub fn update<T>(
    home: &Home,
    target: Target,
    change: impl FnOnce(&mut Notes) -> Result<T, String>,
) -> Result<T, String> {
    let path = target.path(home);
    let cannot = |cause: String| format!("{} was not written: {cause}.", path.display());
    let _lock = lock(home, target).map_err(cannot)?;
    let mut notes = Notes::read(home, target)?;
    let before = notes.text();
    let outcome = change(&mut notes)?;
    if notes.text() != before {
        atomic::write_private(&path, notes.text().as_bytes())
            .map_err(|error| cannot(error.to_string()))?;
    }
    Ok(outcome)
}

impl Target {
    pub const ALL: [Self; 2] = [Self::Memory, Self::User];

    /// The most characters that the file may hold, separators included.
    pub fn limit(self) -> usize {
        match self {
            Self::Memory => 2_200,
            Self::User => 1_375,
        }
    }

    pub fn path(self, home: &Home) -> PathBuf {
        folder(home).join(self.file_name())
    }

    fn file_name(self) -> &'static str {
        match self {
            Self::Memory => "MEMORY.md",
            Self::User => "USER.md",
        }
    }
}

impl Notes {
    pub fn read(home: &Home, target: Target) -> Result<Self, String> {
        let entries = parse(&source::read(&target.path(home))?.unwrap_or_default());
        Ok(Self { target, entries })
    }

    pub fn text(&self) -> String {
        self.entries.join(SEPARATOR)
    }

    /// Whether the file is over its limit, which only an edit by hand can cause.
    pub fn is_overfull(&self) -> bool {
        size(&self.entries) > self.target.limit()
    }

    pub fn usage(&self) -> String {
        let name = self.target.file_name();
        let limit = self.target.limit();
        format!("{name} holds {} of {limit} characters", size(&self.entries))
    }

    /// Adds an entry, and returns whether it was new.
    pub fn add(&mut self, content: &str) -> Result<bool, String> {
        let count = self.entries.len();
        self.accept([self.entries.as_slice(), &[one_entry(content)?]].concat())?;
        Ok(self.entries.len() > count)
    }

    /// Replaces the entry that holds `old_text`, or removes it if there is no `content`. Returns
    /// the old entry.
    pub fn replace(&mut self, old_text: &str, content: Option<&str>) -> Result<String, String> {
        let old = self.find(&source::decode(old_text.trim().as_bytes()))?;
        let new = content.map(one_entry).transpose()?;
        let swap = |entry: &String| if *entry == old { new.clone() } else { Some(entry.clone()) };
        self.accept(self.entries.iter().filter_map(swap).collect())?;
        Ok(old)
    }

    fn find(&self, part: &str) -> Result<String, String> {
        let holders: Vec<_> = self.entries.iter().filter(|entry| entry.contains(part)).collect();
        let whole = holders.iter().find(|entry| **entry == part);
        match (whole, holders.as_slice()) {
            (Some(entry), _) | (None, [entry]) => Ok(entry.to_string()),
            (None, []) => Err("no entry contains old_text".into()),
            (None, several) => Err(format!(
                "{} entries contain old_text; give more of the one you mean",
                several.len()
            )),
        }
    }

    /// Takes `entries` if they fit the limit. An overfull file may still shrink.
    fn accept(&mut self, entries: Vec<String>) -> Result<(), String> {
        let entries = distinct(entries);
        let new_size = size(&entries);
        let limit = self.target.limit();
        if new_size > limit.max(size(&self.entries)) {
            return Err(format!(
                "{} would hold {new_size} characters, and its limit is {limit}; shorten or remove entries to make room",
                self.target.file_name()
            ));
        }
        self.entries = entries;
        Ok(())
    }
}

fn parse(text: &str) -> Vec<String> {
    let text = source::decode(text.as_bytes());
    let lines: Vec<_> = text.lines().collect();
    let entries = lines
        .split(|line| line.trim() == SEPARATOR.trim())
        .map(|lines| lines.join("\n").trim().to_owned());
    distinct(entries.filter(|entry| !entry.is_empty()).collect())
}

fn one_entry(content: &str) -> Result<String, String> {
    match parse(content).as_slice() {
        [entry] => Ok(entry.clone()),
        [] => Err("the entry is empty".into()),
        _ => Err("a line with only § on it separates entries; send one at a time".into()),
    }
}

fn distinct(mut entries: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    entries.retain(|entry| seen.insert(entry.clone()));
    entries
}

fn size(entries: &[String]) -> usize {
    entries.join(SEPARATOR).chars().count()
}

fn folder(home: &Home) -> PathBuf {
    home.config.join("memories")
}

/// Locks a file beside the memory file, which is replaced on each write and so cannot carry the
/// lock.
fn lock(home: &Home, target: Target) -> Result<FileLock, String> {
    let path = target.path(home).with_extension("md.lock");
    let deadline = Instant::now() + LOCK_PATIENCE;
    while Instant::now() < deadline {
        if let Some(lock) = FileLock::try_for(&path)? {
            return Ok(lock);
        }
        std::thread::sleep(LOCK_RETRY);
    }
    Err("another process keeps it locked".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_merges_what_fits_and_is_safe_to_repeat() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::at(scratch.path().into());
        let theirs = format!("\u{feff}one\r\n§\r\n{}\r\n§\r\ntwo", "x".repeat(1_375));
        let check = |dry_run, added| {
            let imported = import(&home, Target::User, &theirs, dry_run).unwrap();
            assert_eq!((imported.added, imported.skipped.len()), (added, 1));
            assert!(imported.skipped[0].contains("its limit is 1375"));
        };
        check(true, 2);
        assert!(!folder(&home).exists());
        update(&home, Target::User, |notes| notes.add("two")).unwrap();
        check(false, 1);
        check(false, 0);
        let stored = std::fs::read_to_string(Target::User.path(&home)).unwrap();
        assert_eq!(stored, "two\n§\none");
    }
}
