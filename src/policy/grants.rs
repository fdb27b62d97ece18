//! "Always allow": what it covers, and the file that keeps it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::any_path;
use crate::base::file_lock::FileLock;
use crate::base::versioned::Format;

const FORMAT: Format = Format { version: 2, if_damaged: "delete it to be asked afresh" };

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Grant {
    /// A command that starts with these words, behind any runner, and names nothing outside the project.
    Prefix {
        #[serde(with = "any_path")]
        project: PathBuf,
        words: Vec<String>,
    },
    /// This very command or line, run in this folder.
    Exact {
        #[serde(with = "any_path")]
        project: PathBuf,
        #[serde(with = "any_path")]
        folder: PathBuf,
        line: String,
    },
    Tool {
        name: String,
    },
    Web {
        host: String,
    },
    /// Reading what is below this folder, other than protected files.
    Read {
        #[serde(with = "any_path")]
        project: PathBuf,
        #[serde(with = "any_path")]
        folder: PathBuf,
    },
    /// What a grant for commands covers, with no sandbox around it.
    OutsideSandbox {
        command: Box<Grant>,
    },
    /// It switches the session's mode, and is never stored.
    #[serde(skip)]
    AllEdits,
}

impl Grant {
    pub fn outside_sandbox(self) -> Self {
        Self::OutsideSandbox { command: Box::new(self) }
    }

    pub fn covers(&self, needed: &Self) -> bool {
        self == needed || matches!(self, Self::OutsideSandbox { command } if **command == *needed)
    }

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
            Self::Read { folder, .. } => format!("reading {} in this project", folder.display()),
            Self::OutsideSandbox { command } => format!("{}, outside the sandbox", command.label()),
            Self::AllEdits => "all edits in this session".into(),
        }
    }

    /// The first version of the file's format that has this kind.
    fn format_version(&self) -> u64 {
        match self {
            Self::Prefix { .. } | Self::Exact { .. } | Self::Tool { .. } | Self::Web { .. } => 1,
            _ => 2,
        }
    }

    fn applies_in(&self, folder: &Path) -> bool {
        match self {
            Self::Prefix { project, .. }
            | Self::Exact { project, .. }
            | Self::Read { project, .. } => project == folder,
            Self::OutsideSandbox { command } => command.applies_in(folder),
            Self::AllEdits => false,
            Self::Tool { .. } | Self::Web { .. } => true,
        }
    }
}

/// The file is read anew at every use, so that all sessions and processes see each other's changes.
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
        Self { folder: folder.to_owned() }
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
        // An older release can go on reading the file for as long as it knows every kind in it.
        let version = grants.iter().map(Grant::format_version).max().unwrap_or(1);
        Format { version, ..FORMAT }.write(&self.path(), &Contents { grants })
    }

    fn read(&self) -> Result<Vec<Grant>, String> {
        let contents: Contents = FORMAT.read(&self.path())?.unwrap_or_default();
        Ok(contents.grants)
    }

    fn path(&self) -> PathBuf {
        self.folder.join("permissions.json")
    }
}
