//! How a call ended, as data. Only the model has to read it from prose.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Done,
    /// It could not do what was asked, or its command failed.
    Failed,
    /// The mode, a rule, a hook or the user kept it from running.
    Refused,
    /// The turn was cancelled before it started.
    Cancelled,
    /// It was stopped part-way, and may have had effects.
    Interrupted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallResult {
    pub outcome: Outcome,
    /// What the model is told.
    pub text: String,
    pub detail: Option<ResultDetail>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ResultDetail {
    Command {
        ending: Ending,
        /// How much of the text the command printed. The rest is notes for the model.
        printed_bytes: usize,
    },
    /// The user's answer to a question, if they gave one.
    Answer { text: Option<String> },
}

/// How a command that started came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(Exit),
    TimedOut(Duration),
    Cancelled,
}

/// How a command ended. Both are absent if it never did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

impl CallResult {
    pub fn has_failed(&self) -> bool {
        self.outcome != Outcome::Done
    }

    /// What a command printed, and how it ended.
    pub fn command(&self) -> Option<(&str, Ending)> {
        match self.detail {
            Some(ResultDetail::Command { ending, printed_bytes }) => {
                Some((self.text.get(..printed_bytes).unwrap_or(&self.text), ending))
            }
            _ => None,
        }
    }
}

impl Ending {
    pub fn exit(self) -> Exit {
        match self {
            Self::Exited(exit) => exit,
            Self::TimedOut(_) | Self::Cancelled => Exit::default(),
        }
    }

    pub fn outcome(self) -> Outcome {
        match self {
            Self::Exited(Exit { code: Some(0), .. }) => Outcome::Done,
            Self::Exited(_) | Self::TimedOut(_) => Outcome::Failed,
            Self::Cancelled => Outcome::Interrupted,
        }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Exited(exit) => exit.describe(),
            Self::TimedOut(limit) => {
                format!("timed out after {} s and was stopped", limit.as_secs_f64())
            }
            Self::Cancelled => {
                "interrupted by the user while running; it may have had effects".into()
            }
        }
    }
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
