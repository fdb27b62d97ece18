//! What people are shown, in terms that suit any entry point.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Image;

/// One piece of a prompt, as the user sent it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text { text: String },
    Image(Image),
    Link { uri: String, name: String },
    Resource { uri: String, text: String },
}

/// A tool call as it appears in a panel or a terminal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Plain text. For a command, the command itself.
    pub title: String,
    pub kind: CallKind,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<CallDetail>,
    /// The arguments. History already holds them, so they are not stored twice.
    #[serde(skip)]
    pub input: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Read,
    Edit,
    Search,
    Execute,
    Think,
    Fetch,
    SwitchMode,
    #[default]
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub path: PathBuf,
    /// Counted from 1.
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CallDetail {
    /// Whole texts. `old` is absent for a new file.
    Diff {
        path: PathBuf,
        old: Option<String>,
        new: String,
    },
    Command {
        cwd: PathBuf,
        /// The host's own terminal runs and shows it.
        #[serde(skip)]
        hosted: bool,
    },
    Markdown {
        text: String,
    },
}

/// How a command ended. Both are absent if it never did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    pub id: String,
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    #[default]
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

impl Exit {
    pub fn describe(self) -> String {
        match (self.code, self.signal) {
            (Some(code), _) => format!("exit code {code}"),
            (None, Some(signal)) => format!("killed by signal {signal}"),
            (None, None) => "ended without an exit code".into(),
        }
    }
}

impl TodoStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::InProgress => "in_progress",
            Self::Completed => "completed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Call {
    pub fn new(kind: CallKind, title: impl Into<String>) -> Self {
        Self { kind, title: title.into(), ..Self::default() }
    }

    pub fn at(mut self, path: impl Into<PathBuf>, line: Option<u32>) -> Self {
        let path = path.into();
        self.locations.push(Location { path, line });
        self
    }

    /// The folders that it works in.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        let cwd = match &self.detail {
            Some(CallDetail::Command { cwd, .. }) => Some(cwd.as_path()),
            _ => None,
        };
        self.locations.iter().filter_map(|place| place.path.parent()).chain(cwd)
    }

    pub fn with(mut self, detail: CallDetail) -> Self {
        self.detail = Some(detail);
        self
    }
}
