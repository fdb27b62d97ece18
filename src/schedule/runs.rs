//! What became of a job's runs: a folder for each job, with a numbered file for each run.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::file_lock::FileLock;
use crate::base::versioned::Format;

const KEPT_RUNS: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub job: String,
    pub number: u64,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub outcome: Outcome,
    /// Absent if the run ended before it had one.
    pub session: Option<String>,
    /// The model's last words.
    pub text: String,
    /// The calls that needed approval.
    pub refused: Vec<String>,
    pub error: Option<String>,
    pub delivery_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Running,
    Ok,
    Failed,
    TimedOut,
    Cancelled,
    /// Its process died.
    Interrupted,
}

const FORMAT: Format = Format { version: 1, if_damaged: "move it away" };

#[derive(Serialize, Deserialize)]
struct Contents<T> {
    run: T,
}

/// One job's runs. Use it only under the lock of the jobs file: otherwise a look at whether the
/// job is running could make a ticker think that it is.
pub(super) struct RunLog {
    pub folder: PathBuf,
}

impl Outcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }
}

impl Run {
    /// The result in words, with all that went wrong.
    pub fn report(&self) -> String {
        let mut lines = Vec::new();
        if !self.text.is_empty() {
            lines.push(self.text.clone());
        }
        if let Some(error) = &self.error {
            lines.push(format!("Error: {error}"));
        }
        for call in &self.refused {
            lines.push(format!("Refused, as nobody could approve it: {call}"));
        }
        if let Some(error) = &self.delivery_error {
            lines.push(format!("Not delivered: {error}"));
        }
        lines.join("\n")
    }
}

impl RunLog {
    /// Takes the right to run the job, unless a run has it.
    pub fn reserve(&self) -> Result<Option<FileLock>, String> {
        FileLock::try_for(&self.folder.join("running.lock"))
    }

    pub fn begin(&self, job: &str, session: String, now: Timestamp) -> Result<Run, String> {
        let numbers = self.numbers();
        let run = Run {
            job: job.to_owned(),
            number: numbers.first().map_or(1, |last| last.saturating_add(1)),
            started: now,
            ended: None,
            outcome: Outcome::Running,
            session: Some(session),
            text: String::new(),
            refused: Vec::new(),
            error: None,
            delivery_error: None,
        };
        self.write(&run)?;
        for &old in numbers.iter().skip(KEPT_RUNS - 1) {
            self.forget(old);
        }
        Ok(run)
    }

    pub fn write(&self, run: &Run) -> Result<(), String> {
        FORMAT.write(&self.path(run.number), &Contents { run })
    }

    pub fn forget(&self, number: u64) {
        let _ = fs::remove_file(self.path(number));
    }

    /// The latest runs, newest first.
    pub fn latest(&self, limit: usize) -> Result<Vec<Run>, String> {
        let mut runs = Vec::new();
        for number in self.numbers().into_iter().take(limit) {
            let Some(Contents::<Run> { mut run }) = FORMAT.read(&self.path(number))? else {
                continue;
            };
            // A run cannot still be running if a later one has begun, or if nobody has the lock.
            if run.outcome == Outcome::Running && (!runs.is_empty() || self.reserve()?.is_some()) {
                run.outcome = Outcome::Interrupted;
                run.error = Some("Talaria stopped during this run, which is not repeated".into());
            }
            runs.push(run);
        }
        Ok(runs)
    }

    /// The numbers of the stored runs, highest first.
    fn numbers(&self) -> Vec<u64> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut numbers: Vec<u64> = entries
            .filter_map(|entry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok())
            .collect();
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        numbers
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}.json"))
    }
}
