//! "Always allow": what it covers, and the file that keeps it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::command::options::listed;
use crate::base::file_lock::FileLock;
use crate::base::versioned::Format;

const FORMAT: Format = Format { version: 1, if_damaged: "delete it to be asked afresh" };

/// Commands whose further arguments only say what to work on. `_` stands for a name that becomes
/// part of the grant. Any other command, be it an interpreter or a wrapper, is granted exactly.
const FAMILIES: &[(&str, &str)] = &[
    ("cargo", "bench build check clippy doc fmt test tree"),
    ("go", "build fmt test vet"),
    ("dotnet", "build test"),
    ("swift", "build test"),
    ("mix", "compile format test"),
    ("git", "add commit"),
    ("ruff", "check format"),
    ("npm", "test"),
    ("pnpm", "test"),
    ("yarn", "test"),
    ("npm run", "_"),
    ("pnpm run", "_"),
    ("yarn run", "_"),
    ("", "black ctest eslint jest mkdir mypy prettier pytest rspec touch tsc vitest"),
];

/// Options by which a member of those families runs a program that the command line chooses.
const RUNNERS: &str = "config Z exec toolexec vettool ldflags gcflags script-shell node-options \
    build-and-test test-command python-executable";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Grant {
    /// One command that starts with these words and names nothing outside the project.
    Prefix {
        project: PathBuf,
        words: Vec<String>,
    },
    /// This very line, run in this folder.
    Exact {
        project: PathBuf,
        folder: PathBuf,
        line: String,
    },
    Tool {
        name: String,
    },
    Web {
        host: String,
    },
}

impl Grant {
    /// Names the scope, to follow "Always allow ".
    pub fn label(&self) -> String {
        match self {
            Self::Prefix { words, .. } => format!("`{} …` in this project", words.join(" ")),
            Self::Exact { project, folder, line } if folder == project => {
                format!("exactly `{line}` in this project")
            }
            Self::Exact { project, folder, line } => {
                let folder = folder.strip_prefix(project).unwrap_or(folder).display();
                format!("exactly `{line}` in this project's {folder}")
            }
            Self::Tool { name } => format!("the tool `{name}` in every project"),
            Self::Web { host } => format!("web access to {host} in every project"),
        }
    }

    fn applies_in(&self, folder: &Path) -> bool {
        match self {
            Self::Prefix { project, .. } | Self::Exact { project, .. } => project == folder,
            Self::Tool { .. } | Self::Web { .. } => true,
        }
    }
}

/// The words that name the family of `command`, if it has one.
pub fn family(command: &[String]) -> Option<&[String]> {
    let chooses_program = |word: &String| {
        let option = word.trim_start_matches('-').split('=').next();
        word.starts_with('-') && option.is_some_and(|it| listed(RUNNERS, it))
    };
    if command.iter().any(chooses_program) {
        return None;
    }
    FAMILIES.iter().find_map(|(start, members)| {
        let family = command.get(..=start.split_whitespace().count())?;
        let (member, before) = family.split_last()?;
        let is_name = member.starts_with(char::is_alphabetic) && !member.contains(['*', '?', '[']);
        let is_member = listed(members, member) || *members == "_" && is_name;
        (is_member && before.iter().eq(start.split_whitespace())).then_some(family)
    })
}

/// Read anew at every use, so that all sessions and processes see each other's changes.
pub struct GrantFile {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    #[serde(default)]
    grants: Vec<Grant>,
}

impl GrantFile {
    pub fn in_folder(folder: &Path) -> Self {
        let folder = folder.to_owned();
        Self { folder }
    }

    pub fn for_project(&self, project: &Path) -> Result<Vec<Grant>, String> {
        let mut grants = self.read()?;
        grants.retain(|grant| grant.applies_in(project));
        grants.sort();
        Ok(grants)
    }

    pub fn change(&self, change: impl FnOnce(&mut Vec<Grant>)) -> Result<(), String> {
        // The file itself is replaced on each write, so it cannot carry the lock.
        let _lock = FileLock::wait_for(&self.folder.join("permissions.lock"))?;
        let mut grants = self.read()?;
        change(&mut grants);
        grants.sort();
        grants.dedup();
        FORMAT.write(&self.path(), &Contents { grants })
    }

    fn read(&self) -> Result<Vec<Grant>, String> {
        let contents: Contents = FORMAT.read(&self.path())?.unwrap_or_default();
        Ok(contents.grants)
    }

    fn path(&self) -> PathBuf {
        self.folder.join("permissions.json")
    }
}
