//! The entry point that runs jobs when they are due.

mod run;
#[cfg(test)]
mod tests;
mod unattended;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::agent::Services;
use crate::base::blocking;
use crate::schedule::{Run, ScheduledJob, ScheduledJobs};

const MAX_RUNNING: usize = 4;
/// How often the jobs are read. Polling also notices a new job or a suspend, which a sleep until
/// the next due time would miss.
const POLL: Duration = Duration::from_secs(1);

/// Something that can send a job's result to a chat.
#[async_trait]
pub trait Courier: Send + Sync {
    async fn deliver(&self, platform: &str, chat: &str, text: &str) -> Result<(), String>;
}

/// A run that has ended, or why one could not start.
pub type Finished = Result<(ScheduledJob, Run), String>;

#[derive(Clone)]
pub struct Runner {
    pub services: Arc<Services>,
    pub courier: Arc<dyn Courier>,
    /// Cancels the runs under way, and starts no more.
    pub stop: CancellationToken,
}

/// Runs jobs as they fall due. After `stop` it cancels the running ones, and waits for them.
pub async fn keep_ticking(
    services: Arc<Services>,
    courier: Arc<dyn Courier>,
    stop: CancellationToken,
) {
    let runner = Runner { services, courier, stop };
    // A fault comes again at each poll, and is logged only once.
    let mut logged_faults = HashSet::new();
    let mut log = |finished: Finished| match finished {
        Ok((job, run)) => tracing::info!("job {}: {}", job.id, run.outcome.label()),
        Err(fault) if logged_faults.insert(fault.clone()) => tracing::warn!("{fault}"),
        Err(_) => {}
    };
    let mut running = JoinSet::new();
    while !runner.stop.is_cancelled() {
        let now = Timestamp::now();
        let mut due = runner.due(now, &mut log).await;
        runner.start(&mut due, now, &mut running, &mut log).await;
        tokio::select! {
            Some(finished) = next_finished(&mut running) => log(finished),
            () = tokio::time::sleep(POLL) => {}
            () = runner.stop.cancelled() => {}
        }
    }
    while let Some(finished) = next_finished(&mut running).await {
        log(finished);
    }
}

impl Runner {
    /// Runs what is due now, and waits for it.
    pub async fn tick(&self, mut report: impl FnMut(Finished)) {
        let now = Timestamp::now();
        let mut running = JoinSet::new();
        let mut due = self.due(now, &mut report).await;
        loop {
            self.start(&mut due, now, &mut running, &mut report).await;
            match next_finished(&mut running).await {
                Some(finished) => report(finished),
                None => return,
            }
        }
    }

    /// Runs a job whether or not it is due, and leaves its schedule as it is.
    pub async fn run_now(self, wanted: String) -> Finished {
        let jobs = self.jobs();
        let claim = blocking(move || jobs.claim_now(&wanted)).await?;
        Ok(run::carry_out(self, claim).await)
    }

    /// The ids of the jobs that are due, the longest wait first.
    async fn due(&self, now: Timestamp, report: &mut impl FnMut(Finished)) -> VecDeque<String> {
        let jobs = self.jobs();
        let mut jobs = blocking(move || jobs.list()).await.unwrap_or_else(|fault| {
            report(Err(fault));
            Vec::new()
        });
        jobs.retain(|job| job.is_due(now));
        jobs.sort_by_key(|job| job.next_run);
        jobs.into_iter().map(|job| job.id).collect()
    }

    /// Starts due jobs while there is room. A job is claimed only when it can start, so a crash
    /// costs no run that was still waiting.
    async fn start(
        &self,
        due: &mut VecDeque<String>,
        cutoff: Timestamp,
        running: &mut JoinSet<(ScheduledJob, Run)>,
        report: &mut impl FnMut(Finished),
    ) {
        while running.len() < MAX_RUNNING
            && !self.stop.is_cancelled()
            && let Some(id) = due.pop_front()
        {
            let jobs = self.jobs();
            let wanted = id.clone();
            match blocking(move || jobs.claim_due(&wanted, cutoff)).await {
                Ok(Some(claim)) => {
                    running.spawn(run::carry_out(self.clone(), claim));
                }
                Ok(None) => {}
                Err(fault) => report(Err(format!("job {id} cannot start: {fault}"))),
            }
        }
    }

    fn jobs(&self) -> ScheduledJobs {
        ScheduledJobs::new(&self.services.env.home)
    }
}

async fn next_finished(running: &mut JoinSet<(ScheduledJob, Run)>) -> Option<Finished> {
    let joined = running.join_next().await?;
    Some(joined.map_err(|error| format!("a job ended with an internal error: {error}")))
}
