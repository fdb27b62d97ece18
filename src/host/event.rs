//! What the core reports. A replay gives a turn's lasting events again, but not its progress.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::message::{Block, Call, CallResult, Todo};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Names the prompt or reply that comes next, alike in a live turn and in a replay.
    MessageId(String),
    /// Something the user said earlier. Live prompts are not echoed.
    Prompt(Vec<Block>),
    /// A model request is about to start. Counted from 1 in each turn.
    Step(u32),
    Text(String),
    Thought(String),
    ToolAnnounced(Call),
    ToolStarted {
        id: String,
    },
    /// More output from a running command.
    ToolProgress {
        id: String,
        text: String,
    },
    ToolFinished {
        call: Call,
        result: CallResult,
    },
    Plan(Vec<Todo>),
    Usage {
        used: u64,
        window: u64,
        /// The session's total in US dollars.
        cost: Option<f64>,
    },
    Retry {
        attempt: u32,
        delay: Duration,
        cause: String,
        /// Part of a reply had been shown, and is void.
        discarded: bool,
    },
    Fallback {
        to: String,
        cause: String,
        discarded: bool,
    },
    Compaction {
        id: String,
        state: Compaction,
    },
    Notice(Notice),
    /// A page for the user to open.
    Link {
        purpose: String,
        url: String,
    },
    /// The mode, the model, the effort or the choices for them changed.
    SettingsChanged,
    Title(String),
    /// The session can be forked after all that has been shown, by giving this name.
    ForkPoint(String),
    /// The last event of every turn. An `Err` says why the turn failed.
    TurnEnded(Result<StopReason, String>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Compaction {
    Started,
    /// No summary means that dropping old tool output was enough.
    Finished {
        summary: Option<String>,
    },
    Failed(String),
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub level: Level,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The model finished.
    EndTurn,
    /// Its reply kept reaching the output limit.
    MaxTokens,
    /// The turn reached its limit of steps.
    MaxTurnRequests,
    /// The model refused.
    Refusal,
    /// The turn was cancelled.
    Cancelled,
}

impl Event {
    pub fn info(text: impl Into<String>) -> Self {
        Self::notice(Level::Info, text.into())
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self::notice(Level::Warning, text.into())
    }

    pub fn sign_in_link(url: String) -> Self {
        Self::Link { purpose: "Open this link to sign in".into(), url }
    }

    /// The event in words, for a host that has no better way to show it.
    pub fn as_notice(&self) -> Option<Notice> {
        let void =
            if self.voids_text() { "The reply above broke off and is discarded. " } else { "" };
        let (level, text) = match self {
            Self::Notice(notice) => return Some(notice.clone()),
            Self::Link { purpose, url } => (Level::Info, format!("{purpose}: {url}")),
            Self::Retry { attempt, delay, cause, .. } => (
                Level::Warning,
                format!(
                    "{void}Retrying in {:.1} s (retry {attempt}): {cause}",
                    delay.as_secs_f64()
                ),
            ),
            Self::Fallback { to, cause, .. } => {
                (Level::Warning, format!("{void}Falling back to {to} after a failure of {cause}"))
            }
            Self::Compaction { state, .. } => match state {
                Compaction::Started => (Level::Info, "Compacting the conversation…".into()),
                Compaction::Finished { summary: None } => {
                    (Level::Info, "Compacted: old tool output was dropped.".into())
                }
                Compaction::Finished { .. } => {
                    (Level::Info, "Compacted: the earlier conversation was summarised.".into())
                }
                Compaction::Failed(cause) => {
                    (Level::Warning, format!("Compaction failed, and nothing is lost: {cause}"))
                }
                Compaction::Cancelled => return None,
            },
            _ => return None,
        };
        Some(Notice { level, text })
    }

    /// About how many bytes it holds, if it is of a kind that can be large.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Thought(text) => text.len(),
            Self::Prompt(blocks) => blocks.iter().map(Block::size).sum(),
            Self::ToolAnnounced(call) => call.size(),
            Self::ToolFinished { call, result } => call.size() + result.text.len(),
            _ => 0,
        }
    }

    /// What was shown of the current reply no longer counts.
    pub fn voids_text(&self) -> bool {
        matches!(self, Self::Retry { discarded: true, .. } | Self::Fallback { discarded: true, .. })
    }

    fn notice(level: Level, text: String) -> Self {
        Self::Notice(Notice { level, text })
    }
}
