//! What a session file holds. These serde shapes are format version 2: add optional fields freely,
//! and raise the version for anything that an older release would misread.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::any_path;
use crate::config::{Effort, Mode, ModelId};
use crate::message::{
    Assistant, Block, Call, CallResult, Outcome, Part, ResultDetail, Todo, ToolResult, Usage,
    text_of,
};
use crate::workspace::checkpoint::{Change, Plan, Recorded};

const MAX_STORED_DIFF_BYTES: usize = 2_000;

/// A record's place in its session's log.
pub type Seq = i64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Record {
    /// The system prompt. It is written once, so that every request starts with the same bytes.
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
    /// What an edit is about to do to files. It is stored first, so that no kill loses the old text.
    Editing {
        changes: Vec<Change>,
    },
    /// What a call did to files.
    Changes {
        #[serde(flatten)]
        recorded: Recorded,
        /// The `Editing` record that this one replaces.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        settles: Option<Seq>,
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
    /// What an undo or a redo is about to do to files. If no `Undone`, `Redone` or `Reversed`
    /// follows, it was cut short.
    Reverting(Reverting),
    /// The changes of a `Reverting` that was cut short have been taken back.
    Reversed,
    /// The turns from the one that starts at `from` are taken back. `applied` is what that did to files.
    Undone {
        from: Seq,
        applied: Vec<Change>,
    },
    Redone {
        undo: Seq,
        #[serde(default)]
        applied: Vec<Change>,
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
    /// Text from Talaria, which is sent ahead of `content`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reminder: Option<String>,
    pub content: Vec<Part>,
    /// What the user sent. Empty if this is a reminder alone.
    pub shown: Vec<Block>,
    /// The message is a prompt, rather than something added to a running turn.
    pub starts_turn: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub briefing: Option<Briefing>,
    /// What the model was shown of the files that the message mentions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<Sighting>,
    /// The model's surroundings, which are sent ahead of all else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opening: Option<Opening>,
    /// The files that `reminder` reports as changed.
    #[serde(skip_serializing_if = "Vec::is_empty", with = "any_path::list")]
    pub changed: Vec<PathBuf>,
    /// The message was copied from the session that this one is a fork of.
    #[serde(rename = "inherited", skip_serializing_if = "is_default")]
    pub is_inherited: bool,
}

/// The description of its surroundings that the model was given, with the day and folder that it
/// holds for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    pub date: String,
    #[serde(with = "any_path")]
    pub folder: PathBuf,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reverting {
    pub goal: Goal,
    pub plan: Plan,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Undo { from: Seq },
    Redo { undo: Seq },
}

/// A call and its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tool {
    #[serde(flatten)]
    pub result: ToolResult,
    pub call: Call,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<ResultDetail>,
    /// The process died during the call, so this result was written afterwards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crashed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Vec<Todo>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<Sighting>,
}

/// The lines of a file that the model was shown, or wrote itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    /// The file's path, with symlinks resolved.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// The digest of the file's whole text at the time.
    pub digest: String,
    /// Line numbers count from 0.
    #[serde(default)]
    pub lines: Range<usize>,
    /// How many lines the file had. Version 1 kept neither this nor `lines`.
    #[serde(default)]
    pub total_lines: Option<usize>,
}

/// What the model has been told of its surroundings, so that a change can be told too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Briefing {
    pub mode: Mode,
    #[serde(with = "any_path::list")]
    pub folders: Vec<PathBuf>,
    /// The digest of each source of instructions, by its name.
    pub instructions: BTreeMap<String, String>,
}

/// What the user chose for one session. Unset choices follow the configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionOverrides {
    /// The session's folder, then any further ones.
    #[serde(with = "any_path::optional_list")]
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

    pub fn is_inherited(&self) -> bool {
        matches!(self, Self::User(user) if user.is_inherited)
    }

    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::Assistant { usage, .. } | Self::Summarised { usage, .. } => *usage,
            Self::Spent { usage } => Some(*usage),
            _ => None,
        }
    }

    /// Cuts a call's diffs down to the places that changed, so that a session grows with the size
    /// of its edits and not with that of the edited files.
    pub fn shrink(&mut self) {
        if let Self::Tool(tool) = self {
            let diffs = std::mem::take(&mut tool.call.diffs).into_iter();
            tool.call.diffs = diffs.flat_map(|diff| diff.within(MAX_STORED_DIFF_BYTES)).collect();
        }
    }

    /// Whether an undo or a redo is under way after this record, given whether one was before.
    pub fn leaves_reverting(&self, was_reverting: bool) -> bool {
        match self {
            Self::Reverting(_) => true,
            Self::Undone { .. } | Self::Redone { .. } | Self::Reversed => false,
            _ => was_reverting,
        }
    }

    /// Whether this record changes which earlier records count.
    pub fn rewinds(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Undone { .. } | Self::Redone { .. })
    }
}

impl Opening {
    pub fn tagged(&self) -> String {
        format!("<environment>\n{}\n</environment>", self.text)
    }
}

impl Tool {
    pub fn new(call: Call, outcome: Outcome, content: Vec<Part>) -> Self {
        let result = ToolResult {
            tool_call_id: call.id.clone(),
            content,
            is_error: outcome != Outcome::Done,
        };
        Self { result, call, outcome, detail: None, crashed: false, plan: None, seen: Vec::new() }
    }

    /// The result as hosts are given it, live and in replay.
    pub fn call_result(&self) -> CallResult {
        CallResult {
            outcome: self.outcome,
            text: text_of(&self.result.content),
            detail: self.detail.clone(),
        }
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
