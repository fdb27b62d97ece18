//! Jobs, and when they are due.

mod job;
mod jobs;
mod runs;
#[cfg(test)]
mod tests;
mod when;

pub use job::{Destination, RUNNING_JOB_VAR, ScheduledJob, refuse_inside_job};
pub use jobs::{Claim, ScheduledJobs};
pub use runs::{Outcome, Run};
pub use when::{Schedule, Zone, parse_seconds, spell_seconds};
