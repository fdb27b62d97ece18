//! The bounds that end a turn which would otherwise go on for ever.

use crate::agent::context::reminders::Reminder;
use crate::agent::subagent::TurnShared;
use crate::config::Config;

/// Empty or cut-off replies in a row after which the model is no longer asked to go on.
const CONTINUATIONS: u32 = 2;
const WARN_AT_REPEAT: u32 = 3;
const STOP_AT_REPEAT: u32 = 6;
/// The most steps in a cycle that is noticed.
const LONGEST_CYCLE: usize = 8;

pub struct Budget {
    steps: u32,
    max_steps: u32,
    max_iterations_in_all: u32,
    shared: TurnShared,
    continuations: u32,
    has_asked: bool,
    /// The steps since the last one that polled.
    traces: Vec<Trace>,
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
            has_asked: false,
            traces: Vec::new(),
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

    /// Whether the model may be asked about a call in its prose, which it is once in a turn.
    pub fn take_question(&mut self) -> bool {
        !std::mem::replace(&mut self.has_asked, true)
    }

    /// Counts repetitions, and says when it is time to warn of them. A step that polls has no trace.
    pub fn note_calls(&mut self, trace: Option<Trace>) -> Option<Reminder> {
        self.continuations = 0;
        match trace {
            Some(trace) => self.traces.push(trace),
            None => self.traces.clear(),
        }
        let cycles = (1..=LONGEST_CYCLE).map(|steps| (rounds(&self.traces, steps), steps));
        let (repeats, steps) = cycles.max()?;
        let earlier = std::mem::replace(&mut self.repeats, repeats);
        let reminder = if steps == 1 { Reminder::Repeating } else { Reminder::Cycling };
        (repeats == WARN_AT_REPEAT && earlier < repeats).then_some(reminder)
    }
}

/// How many times in a row the last `steps` traces have come.
fn rounds(traces: &[Trace], steps: usize) -> u32 {
    let mut chunks = traces.rchunks_exact(steps).peekable();
    let last = chunks.peek().copied();
    chunks.take_while(|chunk| Some(*chunk) == last).count() as u32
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
                "The model keeps repeating its calls with the same results, so the turn is stopped."
                    .into()
            }
        }
    }
}
