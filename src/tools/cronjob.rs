//! `cronjob`: scheduled jobs.

use std::path::PathBuf;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Listing, Parsed, ToolSetup};
use super::{Action, Context, Output, Run, Toolset};
use crate::base::{blocking, text};
use crate::config::Mode;
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::{Effect, Permit};
use crate::schedule::{self, Destination, Schedule, ScheduledJob, ScheduledJobs, Zone};

const WHO_RUNS: &str = "It runs only while `talaria gateway` is up, or when the system's \
    scheduler calls `talaria cron tick`.";

#[derive(Deserialize)]
pub struct CronJob {
    action: Verb,
    schedule: Option<String>,
    prompt: Option<String>,
    name: Option<String>,
    timezone: Option<String>,
    mode: Option<Mode>,
    deliver: Option<String>,
    job_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    #[serde(alias = "add")]
    Create,
    List,
    Pause,
    Resume,
    Remove,
}

struct Scheduling {
    request: CronJob,
    file: PathBuf,
    /// The job that the user is shown, and the only one that `run` touches.
    shown: Result<Option<ScheduledJob>, String>,
}

impl BuiltIn for CronJob {
    const NAME: &str = "cronjob";
    const DESCRIPTION: &str = "Schedule a prompt to run unattended, in a new session in this \
        folder. schedule: 2h (once), every 30m, a cron expression or an ISO time. deliver: \
        telegram:CHAT_ID";

    fn parameters(_: &ToolSetup) -> Value {
        let string = json!({ "type": "string" });
        json!({ "type": "object", "properties": {
            "action": { "type": "string", "enum": ["create", "list", "pause", "resume", "remove"] },
            "schedule": string, "prompt": string, "name": string, "timezone": string,
            "mode": string, "deliver": string, "job_id": string,
        }, "required": ["action"] })
    }

    fn listing(setup: &ToolSetup) -> Listing {
        setup.late_unless_asked_for(Toolset::Cron)
    }

    fn into_action(self, cx: &Context) -> Parsed {
        Ok(Box::new(Scheduling {
            shown: self.subject(cx),
            request: self,
            file: ScheduledJobs::new(&cx.env.home).file().to_owned(),
        }))
    }
}

impl CronJob {
    /// The job that this call is about, as it would be afterwards.
    fn subject(&self, cx: &Context) -> Result<Option<ScheduledJob>, String> {
        if self.action == Verb::List {
            return Ok(None);
        }
        schedule::refuse_inside_job(&cx.env)?;
        let mut job = match self.action {
            Verb::Create => self.new_job(cx)?,
            _ => {
                let wanted = self.job_id.clone().ok_or("Give job_id; `list` shows them.")?;
                ScheduledJobs::new(&cx.env.home).find(&wanted)?
            }
        };
        if matches!(self.action, Verb::Create | Verb::Resume) {
            job.resume(Timestamp::now())?;
        }
        Ok(Some(job))
    }

    fn new_job(&self, cx: &Context) -> Result<ScheduledJob, String> {
        let (Some(schedule), Some(prompt)) = (&self.schedule, &self.prompt) else {
            return Err("Give both schedule and prompt.".into());
        };
        let zone = self.timezone.as_deref().filter(|name| !name.is_empty());
        let zone = Zone::choose(zone, &cx.env)?;
        let now = Timestamp::now();
        let schedule = Schedule::parse(schedule, &zone, now)?;
        let prompt = cx.secrets.scrub(prompt);
        // If no mode is named, the job is judged under the strictest one. `preview` then gives it
        // the session's.
        let mode = self.mode.unwrap_or(Mode::Plan);
        Ok(ScheduledJob {
            deliver: Destination::parse_optional(self.deliver.as_deref())?,
            ..ScheduledJob::new(schedule, zone, &prompt, &cx.paths.cwd, mode, now)?
                .named(self.name.as_deref())
        })
    }
}

#[async_trait]
impl Action for Scheduling {
    fn call(&self) -> Call {
        let title = match self.request.action {
            Verb::Create => "Schedule a job",
            Verb::List => "List the scheduled jobs",
            Verb::Pause => "Pause a job",
            Verb::Resume => "Resume a job",
            Verb::Remove => "Remove a job",
        };
        let Ok(Some(job)) = &self.shown else {
            return Call::new(CallKind::Other, title);
        };
        let facts = job.facts().into_iter();
        let facts = facts.map(|(label, value)| format!("- {label}: {}\n", text::code(&value)));
        let text = facts.collect::<String>() + "\n" + &text::fenced("", &job.prompt);
        Call::new(CallKind::Other, format!("{title}: {}", job.name))
            .with(CallDetail::Markdown { text })
    }

    /// The jobs file is one of Talaria's own, so the user is asked about a change whatever the
    /// rules and grants say.
    fn effects(&self) -> Vec<Effect> {
        let write = Effect::Write(self.file.clone());
        match (&self.shown, self.request.action) {
            // Nobody need be asked about a call that cannot run.
            (Err(_), _) => Vec::new(),
            (Ok(None), _) => vec![Effect::Read(self.file.clone())],
            (Ok(Some(job)), Verb::Create | Verb::Resume) => {
                vec![write, Effect::Schedule { mode: job.mode }]
            }
            (Ok(Some(_)), _) => vec![write],
        }
    }

    async fn preview(&mut self, _: &Context, permit: &Permit) -> Result<(), String> {
        let shown = self.shown.as_mut().map_err(|cause| cause.clone())?;
        if let Some(job) = shown
            && self.request.action == Verb::Create
            && self.request.mode.is_none()
        {
            job.mode = permit.inherited_mode();
        }
        Ok(())
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        let verb = self.request.action;
        let job = self.shown.clone()?;
        let jobs = ScheduledJobs::new(&cx.env.home);
        let report = blocking(move || match (verb, job) {
            (Verb::List, _) | (_, None) => list(&jobs),
            (Verb::Create, Some(job)) => {
                let report = format!("Scheduled {}\n{WHO_RUNS}", line(&job));
                jobs.add(job).map(|()| report)
            }
            (Verb::Resume, Some(job)) => Ok(format!("Resumed {}", line(&jobs.resume(&job.id)?))),
            (Verb::Pause, Some(job)) => Ok(format!("Paused job {}.", jobs.pause(&job.id)?.id)),
            (Verb::Remove, Some(job)) => Ok(format!("Removed job {}.", jobs.remove(&job.id)?.id)),
        });
        report.await.map(Output::text)
    }
}

fn list(jobs: &ScheduledJobs) -> Result<String, String> {
    let entry = |job: &ScheduledJob| {
        let last = jobs.runs(job, 1).unwrap_or_default().pop();
        let last = last.map_or("none", |run| run.outcome.label());
        let prompt = text::one_line(&job.prompt, 200);
        format!("{}; Last run: {last}; Prompt: {prompt}", line(job))
    };
    let entries: Vec<_> = jobs.list()?.iter().map(entry).collect();
    if entries.is_empty() {
        return Ok("There are no jobs.".into());
    }
    Ok(entries.join("\n"))
}

fn line(job: &ScheduledJob) -> String {
    let facts = job.facts().into_iter();
    let facts: String = facts.map(|(label, value)| format!("; {label}: {value}")).collect();
    format!("job {} ({}){facts}", job.id, job.name)
}
