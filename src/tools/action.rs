//! The contract between a tool and the agent that runs it.

use async_trait::async_trait;

use super::files::Edit;
use super::{Context, UndoPause};
use crate::config::Mode;
use crate::host::{ApprovalOption, Decision};
use crate::message::{Call, Outcome, Part, ResultDetail, Todo};
use crate::policy::{Effect, Permit};
use crate::store::Sighting;

/// One call, parsed. An `Err` from any method is told to the model, and the turn goes on.
#[async_trait]
pub trait Action: Send + Sync {
    /// How the call looks now. It may gain detail in `preview` and in `run`.
    fn call(&self) -> Call;

    /// All that the call may touch. The effects are judged together, and asked about on one card.
    fn effects(&self) -> Vec<Effect> {
        Vec::new()
    }

    fn schedule(&self, _permit: &Permit) -> Schedule {
        Schedule::Alone
    }

    /// Whether the same call may rightly give the same result again and again.
    fn is_polling(&self) -> bool {
        false
    }

    /// Whether `run` heeds `cx.cancel` and ends cleanly. Otherwise a cancel drops it.
    fn stops_itself(&self) -> bool {
        false
    }

    /// The answers to offer, if the call is itself a question to the user.
    fn own_question(&self) -> Option<Vec<ApprovalOption>> {
        None
    }

    /// Works out what the call would do, and changes nothing.
    async fn preview(&mut self, _cx: &Context, _permit: &Permit) -> Result<(), String> {
        Ok(())
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String>;
}

/// How a call takes its turn among the others of one reply.
#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    /// The call runs at the same time as neighbouring calls that are scheduled so too.
    Beside,
    Alone,
    /// The call runs alone, and waits on a person, a job or subagents. What happens to files
    /// meanwhile is not its doing, so no undo scope is opened for it.
    Waiting,
}

/// What a call is given once it may run.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub call_id: &'a str,
    pub permit: &'a Permit,
    /// The user's answer, if they were asked.
    pub decision: Option<Decision>,
    /// A call that asks the user something while it runs must wait inside this.
    pub undo_pause: &'a UndoPause,
}

#[derive(Default)]
pub struct Output {
    pub outcome: Outcome,
    pub content: Vec<Part>,
    /// Remarks for the model. They follow the content, however much of that has to be cut.
    pub notes: Vec<String>,
    pub detail: Option<ResultDetail>,
    /// Changes to files. The agent makes them, once it has stored what they replace, and then leaves
    /// here what was really written.
    pub edit: Option<Edit>,
    pub seen: Vec<Sighting>,
    pub plan: Option<Vec<Todo>>,
    pub switch_to: Option<Mode>,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Outcome::Done, text)
    }

    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        Self { outcome, content: vec![Part::text(text)], ..Self::default() }
    }
}
