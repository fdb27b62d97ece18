//! A tool call as people see it, in terms that suit any entry point.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::FileDiff;
use crate::base::{any_path, text};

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
    /// What it would do to files, or has done.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diffs: Vec<FileDiff>,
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
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// Counted from 1.
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CallDetail {
    Command {
        #[serde(with = "any_path")]
        cwd: PathBuf,
        /// The host's own terminal runs and shows it.
        #[serde(skip)]
        hosted: bool,
    },
    Markdown {
        text: String,
    },
}

impl Call {
    pub fn new(kind: CallKind, title: impl Into<String>) -> Self {
        Self { kind, title: title.into(), ..Self::default() }
    }

    pub fn at(mut self, path: impl Into<PathBuf>, line: Option<u32>) -> Self {
        self.locations.push(Location { path: path.into(), line });
        self
    }

    pub fn with(mut self, detail: CallDetail) -> Self {
        self.detail = Some(detail);
        self
    }

    /// Shows `diffs`, and points at the first changed line of each file.
    pub fn set_diffs(&mut self, diffs: Vec<FileDiff>) {
        let place =
            |diff: &FileDiff| Location { path: diff.path.clone(), line: diff.changed_line() };
        self.locations = diffs.iter().map(place).collect();
        self.locations.dedup_by(|later, earlier| later.path == earlier.path);
        self.diffs = diffs;
    }

    /// The folders that it works in.
    pub fn folders(&self) -> Vec<&Path> {
        match self.command() {
            Some((_, cwd)) => vec![cwd],
            None => self.locations.iter().filter_map(|place| place.path.parent()).collect(),
        }
    }

    /// The command line and its folder, if the call is a command.
    pub fn command(&self) -> Option<(&str, &Path)> {
        match &self.detail {
            Some(CallDetail::Command { cwd, .. }) => Some((&self.title, cwd)),
            _ => None,
        }
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        let diffs = self.diffs.iter().map(|diff| diff.old_text().len() + diff.new_text().len());
        self.title.len() + size_of_json(&self.input) + diffs.sum::<usize>()
    }

    /// The sign before the call in a list.
    pub fn marker(&self) -> char {
        if self.kind == CallKind::Execute { '$' } else { '•' }
    }

    /// The call on one line of plain text.
    pub fn summary(&self, max_chars: usize) -> String {
        text::one_line(&self.title, max_chars)
    }

    /// All that someone needs in order to approve the call.
    pub fn markdown(&self) -> String {
        let mut blocks = vec![text::fenced("", &self.title)];
        match &self.detail {
            Some(CallDetail::Command { cwd, .. }) => {
                blocks.push(format!("In {}", text::code(&cwd.to_string_lossy())));
            }
            Some(CallDetail::Markdown { text }) => blocks.push(text.clone()),
            None => blocks.extend(self.bare_arguments().map(|json| text::fenced("json", &json))),
        }
        if !self.diffs.is_empty() {
            blocks.push(text::fenced("diff", &self.unified_diff()));
        }
        blocks.join("\n\n")
    }

    /// Its diffs as one text. Files are named only if the title cannot stand for them.
    pub fn unified_diff(&self) -> String {
        let mut unified = String::new();
        for diff in &self.diffs {
            if self.locations.len() > 1 {
                unified += &format!("=== {}\n", text::one_line(&diff.path.to_string_lossy(), 300));
            }
            unified += &text::diff(diff.old_text(), diff.new_text());
        }
        unified
    }

    /// The arguments of a call that has no other way to show what it would do.
    pub fn bare_arguments(&self) -> Option<String> {
        let has_any = self.input.as_object().is_some_and(|map| !map.is_empty());
        let is_bare = self.kind == CallKind::Other && self.detail.is_none();
        (has_any && is_bare).then(|| format!("{:#}", self.input))
    }
}

fn size_of_json(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of_json).sum(),
        Value::Object(fields) => fields.values().map(size_of_json).sum(),
        _ => 1,
    }
}
