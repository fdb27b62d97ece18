//! The jobs file, which any number of processes share. Every method blocks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::runs::RunLog;
use super::{Run, ScheduledJob};
use crate::base::file_lock::FileLock;
use crate::base::text;
use crate::base::versioned::Format;
use crate::config::Home;
use crate::store::Store;

#[derive(Clone)]
pub struct ScheduledJobs {
    /// The file is beside `config.toml`, since a job is a standing permission and the policy guards
    /// it as one.
    file: PathBuf,
    run_logs: PathBuf,
}

/// The sole right to run a job, for as long as it is kept.
pub struct Claim {
    pub job: ScheduledJob,
    pub run: Run,
    _running: FileLock,
}

const FORMAT: Format = Format { version: 1, if_damaged: "move it away" };

#[derive(Serialize, Deserialize)]
struct Contents<T> {
    jobs: T,
}

impl ScheduledJobs {
    pub fn new(home: &Home) -> Self {
        Self { file: home.config.join("jobs.json"), run_logs: home.data.join("cron") }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn list(&self) -> Result<Vec<ScheduledJob>, String> {
        match self.file.try_exists() {
            Ok(false) => Ok(Vec::new()),
            _ => {
                let (_lock, jobs) = self.open()?;
                Ok(jobs)
            }
        }
    }

    /// The job with this id, name or start of an id.
    pub fn find(&self, wanted: &str) -> Result<ScheduledJob, String> {
        pick(&mut self.list()?, wanted).cloned()
    }

    pub fn add(&self, job: ScheduledJob) -> Result<(), String> {
        let (_lock, mut jobs) = self.open()?;
        if jobs.iter().any(|other| other.id == job.id) {
            return Err(format!("there is already a job {}", job.id));
        }
        jobs.push(job);
        self.save(&jobs)
    }

    pub fn pause(&self, wanted: &str) -> Result<ScheduledJob, String> {
        self.change(wanted, |job| {
            job.paused = true;
            Ok(())
        })
    }

    pub fn resume(&self, wanted: &str) -> Result<ScheduledJob, String> {
        self.change(wanted, |job| job.resume(Timestamp::now()))
    }

    /// Deletes a job and its log. Its sessions stay, and a run under way goes on.
    pub fn remove(&self, wanted: &str) -> Result<ScheduledJob, String> {
        let (_lock, mut jobs) = self.open()?;
        let job = pick(&mut jobs, wanted)?.clone();
        jobs.retain(|other| other.id != job.id);
        self.save(&jobs)?;
        let _ = std::fs::remove_dir_all(self.run_log(&job).folder);
        Ok(job)
    }

    /// A job's latest runs, newest first.
    pub fn runs(&self, job: &ScheduledJob, limit: usize) -> Result<Vec<Run>, String> {
        let _lock = self.lock()?;
        self.run_log(job).latest(limit)
    }

    /// Claims a job if it was due at `cutoff` and is not running. Its next time is on disk before
    /// this returns, so neither another ticker nor a crash can make the run happen twice.
    pub fn claim_due(&self, id: &str, cutoff: Timestamp) -> Result<Option<Claim>, String> {
        let (_lock, mut jobs) = self.open()?;
        let Some(job) = jobs.iter_mut().find(|job| job.id == id && job.is_due(cutoff)) else {
            return Ok(None);
        };
        job.advance(Timestamp::now().max(cutoff))?;
        let Some(claim) = self.begin(job)? else {
            return Ok(None);
        };
        if let Err(fault) = self.save(&jobs) {
            self.run_log(&claim.job).forget(claim.run.number);
            return Err(fault);
        }
        Ok(Some(claim))
    }

    /// Claims a job for a run outside its schedule.
    pub fn claim_now(&self, wanted: &str) -> Result<Claim, String> {
        let (_lock, mut jobs) = self.open()?;
        let job = pick(&mut jobs, wanted)?;
        self.begin(job)?.ok_or_else(|| format!("job {} is running now; wait for it to end", job.id))
    }

    /// Logs how a run ended, unless its job has been removed since.
    pub fn record(&self, job: &ScheduledJob, run: &Run) -> Result<(), String> {
        let _lock = self.lock()?;
        let run_log = self.run_log(job);
        if run_log.folder.exists() { run_log.write(run) } else { Ok(()) }
    }

    fn begin(&self, job: &ScheduledJob) -> Result<Option<Claim>, String> {
        let run_log = self.run_log(job);
        let Some(running) = run_log.reserve()? else {
            return Ok(None);
        };
        Ok(Some(Claim {
            run: run_log.begin(&job.id, Store::new_id(), Timestamp::now())?,
            job: job.clone(),
            _running: running,
        }))
    }

    fn change(
        &self,
        wanted: &str,
        change: impl FnOnce(&mut ScheduledJob) -> Result<(), String>,
    ) -> Result<ScheduledJob, String> {
        let (_lock, mut jobs) = self.open()?;
        let job = pick(&mut jobs, wanted)?;
        change(job)?;
        let job = job.clone();
        self.save(&jobs)?;
        Ok(job)
    }

    fn open(&self) -> Result<(FileLock, Vec<ScheduledJob>), String> {
        let lock = self.lock()?;
        let contents = FORMAT.read::<Contents<Vec<ScheduledJob>>>(&self.file)?;
        let jobs = contents.map(|contents| contents.jobs).unwrap_or_default();
        let mut ids = HashSet::new();
        for ScheduledJob { id, .. } in &jobs {
            if !ScheduledJob::is_valid_id(id) || !ids.insert(id) {
                let cause = format!("the id {id:?} is repeated, or is not letters and digits");
                return Err(FORMAT.damaged(&self.file, cause).into());
            }
        }
        Ok((lock, jobs))
    }

    fn save(&self, jobs: &[ScheduledJob]) -> Result<(), String> {
        FORMAT.write(&self.file, &Contents { jobs })
    }

    /// The file itself is replaced on each write, so it cannot carry the lock.
    fn lock(&self) -> Result<FileLock, String> {
        FileLock::wait_for(&self.file.with_extension("lock"))
    }

    fn run_log(&self, job: &ScheduledJob) -> RunLog {
        let folder = self.run_logs.join(&job.id);
        RunLog { folder }
    }
}

/// Finds the one job that `wanted` names. A whole id beats a name, which beats the start of an id.
fn pick<'a>(jobs: &'a mut [ScheduledJob], wanted: &str) -> Result<&'a mut ScheduledJob, String> {
    let rank = |job: &ScheduledJob| {
        let starts_id = !wanted.is_empty() && job.id.starts_with(wanted);
        [job.id == wanted, job.name == wanted, starts_id].iter().position(|&fits| fits)
    };
    let shown = text::one_line(wanted, 80);
    let best = jobs.iter().filter_map(rank).min();
    let mut found = jobs.iter_mut().filter(|job| best.is_some() && rank(job) == best);
    match (found.next(), found.next()) {
        (Some(job), None) => Ok(job),
        (Some(one), Some(other)) => {
            Err(format!("`{shown}` fits both {} and {}; give the whole id", one.id, other.id))
        }
        (None, _) => Err(format!("there is no job `{shown}`; `talaria cron list` shows them")),
    }
}
