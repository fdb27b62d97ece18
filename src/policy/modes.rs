//! The rulings that follow from the mode alone.

use super::effect::{Ruling, refuse_in_plan};
use crate::config::Mode;
use crate::workspace::sandbox::Confinement;

pub fn judge_input(mode: Mode, confinement: Confinement) -> Ruling {
    match (mode, confinement) {
        (Mode::FullAccess, _) | (Mode::Auto, Confinement::Workspace | Confinement::ReadOnly) => {
            Ruling::Allow
        }
        (Mode::Plan, _) => refuse_in_plan("Running commands cannot be given input"),
        _ => Ruling::Ask { reason: None, grants: Vec::new() },
    }
}

pub fn judge_remembering(mode: Mode) -> Ruling {
    match mode {
        Mode::Plan => {
            Ruling::Deny("Memory cannot be changed in plan mode. Save this afterwards.".into())
        }
        _ => Ruling::Allow,
    }
}

pub fn judge_scheduling(session: Mode, job: Mode) -> Ruling {
    if freedom(job) <= freedom(session) {
        return Ruling::Allow;
    }
    Ruling::Deny(format!(
        "A job in {job} mode would be freer than this session, which is in {session} mode. The user \
         can switch modes first, or use `talaria cron` in a terminal."
    ))
}

pub fn judge_leaving_plan(mode: Mode) -> Ruling {
    match mode {
        Mode::Plan => Ruling::Allow,
        _ => Ruling::Deny(
            "This is not plan mode, so there is nothing to approve. Go on with the task.".into(),
        ),
    }
}

fn freedom(mode: Mode) -> u8 {
    match mode {
        Mode::Plan => 0,
        Mode::Default => 1,
        Mode::AcceptEdits => 2,
        Mode::Auto => 3,
        Mode::FullAccess => 4,
    }
}
