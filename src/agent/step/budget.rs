//! The bounds that end a turn which would otherwise go on for ever.

use crate::agent::context::reminders::Reminder;
use crate::agent::subagent::TurnShared;
use crate::config::Config;

/// Empty or cut-off replies in a row after which the model is no longer asked to go on.
const CONTINUATIONS: u32 = 2;
const WARN_AT_REPEAT: u32 = 3;
const STOP_AT_REPEAT: u32 = 6;

pub struct Budget {
    steps: u32,
    max_steps: u32,
    max_iterations_in_all: u32,
    shared: TurnShared,
    continuations: u32,
    last_trace: Option<Trace>,
    repeats: u32,
}

pub enum Limit {
    Steps(u32),
    Iterations,
    Repeats,
}

/// A digest of one step's calls and their results.
pub type Trace = blake3::Hash;

impl Budget {
    pub fn new(config: &Config, shared: &TurnShared) -> Self {
        Self {
            steps: 0,
            max_steps: config.max_iterations,
            max_iterations_in_all: config.iteration_budget,
            shared: shared.clone(),
            continuations: 0,
            last_trace: None,
            repeats: 0,
        }
    }

    pub fn steps(&self) -> u32 {
        self.steps
    }

    pub fn take_step(&mut self) -> Result<(), Limit> {
        if self.repeats >= STOP_AT_REPEAT {
            return Err(Limit::Repeats);
        }
        if self.steps >= self.max_steps {
            return Err(Limit::Steps(self.max_steps));
        }
        if !self.shared.take_iteration(self.max_iterations_in_all) {
            return Err(Limit::Iterations);
        }
        self.steps += 1;
        Ok(())
    }

    pub fn take_continuation(&mut self) -> bool {
        self.continuations += 1;
        self.continuations <= CONTINUATIONS
    }

    /// Counts repetitions, and says when it is time to warn of them. A step that polls has no trace.
    pub fn note_calls(&mut self, trace: Option<Trace>) -> Option<Reminder> {
        let is_repeat = trace.is_some() && trace == self.last_trace;
        self.repeats = if is_repeat { self.repeats + 1 } else { 1 };
        self.last_trace = trace;
        self.continuations = 0;
        (self.repeats == WARN_AT_REPEAT).then_some(Reminder::Repeating)
    }
}

impl Limit {
    pub fn describe(&self) -> String {
        match self {
            Self::Steps(limit) => format!(
                "This turn has used its {limit} steps (max_iterations). Prompt again to go on."
            ),
            Self::Iterations => {
                "This turn has spent its iteration_budget. Prompt again to go on.".into()
            }
            Self::Repeats => {
                "The model keeps repeating one call with the same result, so the turn is stopped."
                    .into()
            }
        }
    }
}
