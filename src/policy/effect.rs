//! What a call would do, and what the policy can say to it.

use std::path::PathBuf;

use super::Grant;
use super::named_paths::NamedPaths;
use crate::config::Mode;
use crate::workspace::sandbox::Confinement;

/// One thing that a tool call would do. Paths are absolute but not resolved.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Read(PathBuf),
    Write(PathBuf),
    Command {
        line: String,
        cwd: PathBuf,
        /// The model's reason for running it outside the sandbox.
        outside_sandbox: Option<String>,
    },
    Tool {
        name: String,
        read_only: bool,
    },
    Web {
        host: String,
    },
    /// A way from the sandbox to this port of the machine's loopback, for the rest of the session.
    MachinePort(u16),
    /// Input for a running command, which may read it as further commands.
    Input {
        confinement: Confinement,
    },
    /// A request to a service that the user set up, which is consent to reach it.
    Service {
        host: String,
    },
    /// A change to the agent's memory. Its files are small and its own, so it is shown, not asked about.
    Remember,
    /// A scheduled job that would run in this mode.
    Schedule {
        mode: Mode,
    },
    /// A proposal to leave plan mode.
    LeavePlanMode,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Allow,
    Ask {
        /// Tells the user why, where the mode alone does not explain the question.
        reason: Option<String>,
        /// What "always" would mean, if it is on offer.
        grants: Vec<Grant>,
    },
    /// The text tells the model the cause and the way out.
    Deny(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub ruling: Ruling,
    /// How a command runs, if it runs.
    pub confinement: Confinement,
    /// It changes nothing, so it may run in parallel and needs no checkpoint.
    pub read_only: bool,
    /// The paths that a command may mean.
    pub named: NamedPaths,
}

pub fn ask(reason: String) -> Ruling {
    Ruling::Ask { reason: Some(reason), grants: Vec::new() }
}

pub fn unusable_grants(fault: &str) -> String {
    format!("Saved permissions are not in use: {fault}.")
}

pub fn refuse_by_rule(rule: &str) -> Ruling {
    Ruling::Deny(format!(
        "The user's settings forbid this, by the rule `{rule}` in permissions.deny. Do not try \
         another way to the same end; go on without it, or tell the user what you need."
    ))
}

pub fn refuse_in_plan(cause: &str) -> Ruling {
    Ruling::Deny(format!(
        "{cause} in plan mode. Go on by reading, then present your plan; the user can switch \
         modes to carry it out."
    ))
}
