//! What the core needs from the program around it: somewhere to report, and someone to ask.

mod caller;
mod event;
mod final_text;
mod undo_pause;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::message::{Call, Ending, Part, ToolSpec};
pub use caller::{Caller, Form, FormAnswer};
pub use event::{Compaction, Event, Level, StopReason};
pub use final_text::FinalText;
pub use undo_pause::UndoPause;

/// Somewhere to report.
#[async_trait]
pub trait EventSink: Send + Sync {
    /// Shows an event. Waiting here slows the turn, which is how a slow reader pushes back.
    async fn emit(&self, event: Event);
}

/// The sink for work of which nobody needs to hear.
pub struct Silence;

#[async_trait]
impl EventSink for Silence {
    async fn emit(&self, _: Event) {}
}

/// An entry point's side of one session. The core drops a pending question when its turn is
/// cancelled, so every method must tolerate that.
#[async_trait]
pub trait Host: EventSink {
    /// Asks whether a call may run, and waits for as long as that takes.
    async fn approve(&self, approval: &Approval<'_>) -> Decision;

    async fn clarify(&self, _question: &Question<'_>) -> Answer {
        Answer::Unavailable
    }

    async fn fill_form(&self, _form: &Form<'_>) -> FormAnswer {
        FormAnswer::Unavailable
    }

    /// The editor's text for a file, unsaved changes included, where there is an editor to ask.
    async fn read_buffer(&self, _path: &Path) -> Option<String> {
        None
    }

    fn writes_buffers(&self) -> bool {
        false
    }

    /// Replaces and saves the editor's text for a file.
    async fn write_buffer(&self, _path: &Path, _text: &str) -> Result<(), String> {
        Err("there is no editor".into())
    }

    /// The host's own way to run commands, if it has one.
    fn terminal(&self) -> Option<&dyn Terminal> {
        None
    }

    /// The host for a subagent's events and approvals, if subagents are shown as sessions of their own.
    async fn subagent(&self, _subagent: Subagent<'_>) -> Option<Arc<dyn Host>> {
        None
    }
}

pub struct Subagent<'a> {
    pub id: &'a str,
    /// The call that delegated.
    pub call_id: &'a str,
    pub title: &'a str,
    pub task: &'a str,
    /// Stops this subagent alone. A replay has none.
    pub cancel: Option<&'a CancellationToken>,
}

pub struct Approval<'a> {
    /// The call of a subagent that has no host of its own comes under the id of the call that
    /// delegated, and is not announced.
    pub call: &'a Call,
    /// Why this asks, when the mode alone does not explain it.
    pub reason: Option<&'a str>,
    /// What the user can answer, in the order to show it.
    pub options: &'a [ApprovalOption],
}

#[derive(Clone)]
pub struct ApprovalOption {
    pub decision: Decision,
    /// The label of `Always` names its scope.
    pub label: String,
}

/// The answer to an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Run this call.
    Once,
    /// Run it, and remember the grant that was on offer.
    Always,
    /// Do not run it.
    Refuse,
    /// Nobody was there to decide, which also refuses.
    Unanswered,
}

pub struct Question<'a> {
    pub call_id: &'a str,
    pub text: &'a str,
    pub choices: &'a [String],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Text(String),
    Declined,
    /// The host cannot ask in mid-turn.
    Unavailable,
}

#[async_trait]
pub trait Terminal: Send + Sync {
    /// Runs a command to its end, its timeout or a cancel, and leaves nothing running.
    async fn run(
        &self,
        command: HostedCommand<'_>,
        cancel: &CancellationToken,
    ) -> Result<CommandOutcome, String>;
}

pub struct HostedCommand<'a> {
    pub call_id: &'a str,
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    pub timeout: Duration,
}

pub struct CommandOutcome {
    pub output: String,
    pub ending: Ending,
}

/// A tool from outside the core. Its calls go through approval like any other effect.
#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    /// What people see on the call.
    fn title(&self) -> String;

    /// The tool's own claim that it changes nothing. Such a call still asks, but `plan` mode
    /// does not refuse it outright.
    fn read_only(&self) -> bool;

    /// An `Err` goes to the model. A cancel drops the future.
    async fn call(
        &self,
        arguments: Map<String, Value>,
        caller: Caller<'_>,
    ) -> Result<Vec<Part>, String>;
}

impl Approval<'_> {
    /// The label of a decision, if it is on offer.
    pub fn label(&self, decision: Decision) -> Option<&str> {
        let option = self.options.iter().find(|option| option.decision == decision)?;
        Some(&option.label)
    }
}

impl ApprovalOption {
    pub fn new(decision: Decision, label: impl Into<String>) -> Self {
        Self { decision, label: label.into() }
    }

    /// The key that picks it on a terminal.
    pub fn key(&self) -> char {
        match self.decision {
            Decision::Once => 'y',
            Decision::Always => 'a',
            Decision::Refuse | Decision::Unanswered => 'n',
        }
    }
}
