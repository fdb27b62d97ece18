//! What a session file holds. These serde shapes are format version 1: add optional fields freely,
//! and raise the version for anything that an older release would misread.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::{Effort, Mode, ModelId};
use crate::message::{Assistant, Block, Call, Exit, Part, Todo, ToolResult, Usage};
use crate::workspace::checkpoint::Change;

/// A record's place in its session's log.
pub type Seq = i64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Record {
    /// Written once, so that every request starts with the same bytes.
    System {
        content: String,
        briefing: Briefing,
    },
    User(User),
    Assistant {
        #[serde(flatten)]
        message: Assistant,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
        /// The user stopped the reply, so this is only its start.
        #[serde(default, skip_serializing_if = "is_default")]
        interrupted: bool,
    },
    Tool(Box<Tool>),
    /// What a step did to files.
    Changes {
        changes: Vec<Change>,
    },
    /// The model no longer sees long tool output from before this record.
    Pruned {
        before: Seq,
    },
    /// The model sees `content` in place of every message before `keep_from`.
    Summarised {
        keep_from: Seq,
        content: Vec<Part>,
        summary: String,
        usage: Option<Usage>,
    },
    /// The provider refused the signed reasoning so far, so it is no longer sent.
    Rebased,
    /// The model refused the turn that starts at `from`, and no longer sees it.
    Refused {
        from: Seq,
    },
    /// The turn that starts at `from` is taken back. `applied` is what that did to files.
    Undone {
        from: Seq,
        applied: Vec<Change>,
    },
    Redone {
        undo: Seq,
    },
    /// A request outside the conversation, such as a subagent's.
    Spent {
        usage: Usage,
    },
    /// A slash command and its answer, which the model never sees.
    #[serde(rename = "aside")]
    SlashCommand {
        shown: Vec<Block>,
        reply: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    /// Sent ahead of `content`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reminder: Option<String>,
    pub content: Vec<Part>,
    /// What the user sent. Empty if this is a reminder alone.
    pub shown: Vec<Block>,
    /// It is a prompt, rather than something added to a running turn.
    pub starts_turn: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub briefing: Option<Briefing>,
    /// The files that it mentions, as in [`Tool::seen`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<(PathBuf, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tool {
    #[serde(flatten)]
    pub result: ToolResult,
    pub call: Call,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<Exit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Vec<Todo>>,
    /// A file, and the digest of the text that the model now knows it to have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<(PathBuf, String)>,
}

/// What the model has been told of its surroundings, so that a change can be told too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Briefing {
    pub mode: Mode,
    pub folders: Vec<PathBuf>,
    /// The digest of each source of instructions, by its name.
    pub instructions: BTreeMap<String, String>,
}

/// What the user chose for one session. Unset choices follow the configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionOverrides {
    /// The session's folder, then any further ones.
    pub folders: Option<Vec<PathBuf>>,
    pub mode: Option<Mode>,
    pub model: Option<ModelId>,
    pub effort: Option<Effort>,
    pub title: Option<String>,
}

impl Record {
    pub fn starts_turn(&self) -> bool {
        matches!(self, Self::User(user) if user.starts_turn)
    }

    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::Assistant { usage, .. } | Self::Summarised { usage, .. } => *usage,
            Self::Spent { usage } => Some(*usage),
            _ => None,
        }
    }

    /// It changes which earlier records count.
    pub fn rewinds(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Undone { .. } | Self::Redone { .. })
    }
}

impl SessionOverrides {
    pub fn merge(&mut self, newer: Self) {
        self.folders = newer.folders.or(self.folders.take());
        self.mode = newer.mode.or(self.mode);
        self.model = newer.model.or(self.model.take());
        self.effort = newer.effort.or(self.effort);
        self.title = newer.title.or(self.title.take());
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
