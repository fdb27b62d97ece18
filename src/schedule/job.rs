//! One job. Its fields are a stored format, and the output of `--json`.

use std::fmt;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Schedule, Zone, spell_seconds};
use crate::base::{any_path, text};
use crate::config::{Environment, Mode};
use crate::policy::resolve;

/// Holds the job's id during a run, for the run's tools and for the programs that it starts.
pub const RUNNING_JOB_VAR: &str = "TALARIA_CRON_JOB";

const DEFAULT_TIMEOUT: NonZero<u32> = NonZero::new(30 * 60).unwrap();
const MAX_PROMPT_BYTES: usize = 64 << 10;
const MAX_NAME_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScheduledJob {
    pub id: String,
    pub name: String,
    pub schedule: Schedule,
    pub timezone: Zone,
    pub prompt: String,
    /// The folder's absolute path, with its links resolved.
    #[serde(with = "any_path::by_text")]
    pub folder: PathBuf,
    /// The mode is always stored, so that a change to the settings cannot give a job more freedom.
    pub mode: Mode,
    pub model: Option<String>,
    pub timeout_seconds: NonZero<u32>,
    pub deliver: Option<Destination>,
    pub runs_left: Option<u32>,
    pub paused: bool,
    /// Absent once the job is done.
    pub next_run: Option<Timestamp>,
}

/// A chat that gets a job's results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Destination {
    pub platform: String,
    pub chat: String,
}

impl ScheduledJob {
    pub fn new(
        schedule: Schedule,
        timezone: Zone,
        prompt: &str,
        folder: &Path,
        mode: Mode,
        now: Timestamp,
    ) -> Result<Self, String> {
        if prompt.trim().is_empty() {
            return Err("the prompt is empty; say what the job should do".into());
        }
        if prompt.len() > MAX_PROMPT_BYTES {
            return Err("the prompt is larger than 64 KiB; put it in a file, and name that".into());
        }
        Ok(Self {
            id: format!("{:08x}", uuid::Uuid::new_v4().as_fields().0),
            name: text::one_line(prompt, MAX_NAME_CHARS),
            next_run: Some(schedule.first(&timezone, now)?),
            schedule,
            timezone,
            prompt: prompt.to_owned(),
            folder: resolve(folder),
            mode,
            model: None,
            timeout_seconds: DEFAULT_TIMEOUT,
            deliver: None,
            runs_left: None,
            paused: false,
        })
    }

    /// Without a name, a job goes by the start of its prompt.
    pub fn named(self, name: Option<&str>) -> Self {
        let name = name.map(|name| text::one_line(name, MAX_NAME_CHARS));
        Self { name: name.filter(|name| !name.is_empty()).unwrap_or(self.name), ..self }
    }

    /// An id must be plain, because it also names the folder of the job's log.
    pub fn is_valid_id(id: &str) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        (1..=64).contains(&id.len()) && id.chars().all(is_plain)
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        !self.paused && self.next_run.is_some_and(|due| due <= now)
    }

    /// Uses up the run that is due.
    pub(super) fn advance(&mut self, now: Timestamp) -> Result<(), String> {
        let due = self.next_run.unwrap_or(now);
        let next = self.schedule.after(due, &self.timezone, now)?;
        self.runs_left = self.runs_left.map(|left| left.saturating_sub(1));
        self.next_run = if self.runs_left == Some(0) { None } else { next };
        Ok(())
    }

    /// A recurring job does not make up for the runs that it missed while paused.
    pub fn resume(&mut self, now: Timestamp) -> Result<(), String> {
        let Some(due) = self.next_run else {
            let id = &self.id;
            return Err(format!("job {id} is done; `talaria cron run {id}` runs it again"));
        };
        if self.paused && due <= now {
            self.next_run = Some(self.schedule.first(&self.timezone, now)?);
        }
        self.paused = false;
        Ok(())
    }

    /// Checks that the folder is still itself. A link in its place would let the job work somewhere
    /// that the user never agreed to.
    pub fn check_folder(&self) -> Result<(), String> {
        let folder = self.folder.display();
        let real = resolve(&self.folder);
        if !self.folder.is_absolute() || !real.is_dir() {
            Err(format!("{folder} is not a folder"))
        } else if real != self.folder {
            let real = real.display();
            Err(format!("{folder} now leads to {real}; add the job again to run it there"))
        } else {
            Ok(())
        }
    }

    pub fn when(&self) -> String {
        match &self.schedule {
            Schedule::Once(at) => format!("once, at {}", self.timezone.show(*at)),
            Schedule::Every(_) => self.schedule.to_string(),
            Schedule::Cron(..) => format!("{} ({})", self.schedule, self.timezone.name()),
        }
    }

    /// What a person needs to know beside the prompt, as labels and values.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let next = match self.next_run {
            None => "none, the job is done".into(),
            Some(_) if self.paused => "none, the job is paused".into(),
            Some(due) => self.timezone.show(due),
        };
        let facts = [
            ("Schedule", Some(self.when())),
            ("Next run", Some(next)),
            ("Runs left", self.runs_left.map(|left| left.to_string())),
            ("Folder", Some(self.folder.display().to_string())),
            ("Mode", Some(self.mode.to_string())),
            ("Model", self.model.clone()),
            ("Timeout", Some(spell_seconds(self.timeout_seconds.get()))),
            ("Delivery", self.deliver.as_ref().map(ToString::to_string)),
        ];
        let stated = |(label, value): (_, Option<_>)| Some((label, value?));
        facts.into_iter().filter_map(stated).collect()
    }
}

/// A job that could add or start jobs could multiply with nobody watching.
pub fn refuse_inside_job(env: &Environment) -> Result<(), String> {
    match env.var(RUNNING_JOB_VAR) {
        Some(_) => Err("This is the run of a scheduled job, which cannot add, change or start \
            jobs. Do the job's work now."
            .into()),
        None => Ok(()),
    }
}

impl Destination {
    /// `local` stands for no chat: the result is only logged.
    pub fn parse_optional(typed: Option<&str>) -> Result<Option<Self>, String> {
        let typed = typed.filter(|typed| !matches!(typed.trim(), "" | "local"));
        typed.map(str::parse).transpose()
    }
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        match typed.trim().split_once(':') {
            Some((platform @ "telegram", chat))
                if chat.splitn(2, ':').all(|number| number.parse::<i64>().is_ok()) =>
            {
                Ok(Self { platform: platform.into(), chat: chat.into() })
            }
            _ => Err(format!(
                "results cannot be delivered to `{}`; use `local`, or a chat's number as in `telegram:123456`",
                text::one_line(typed, 80)
            )),
        }
    }
}

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(stored: String) -> Result<Self, String> {
        stored.parse()
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.platform, self.chat)
    }
}
