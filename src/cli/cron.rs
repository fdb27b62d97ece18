//! `talaria cron`: scheduled prompts.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Failure, Status, console};
use crate::agent::Services;
use crate::base::text;
use crate::config::{Config, Environment, Mode};
use crate::cron::Runner;
use crate::gateway;
use crate::schedule::{
    self, Destination, Outcome, Run, Schedule, ScheduledJob, ScheduledJobs, Zone,
};
use crate::workspace::os;

const WHO_RUNS: &str = "Jobs run while `talaria gateway` is up, or when your system's scheduler \
    calls `talaria cron tick`.";

#[derive(clap::Args)]
#[command(after_help = WHO_RUNS)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON; `tick` prints a line for each run
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Schedule a prompt
    Add(AddArgs),
    /// Show the jobs
    List,
    /// Keep a job from running until it is resumed
    Pause(JobArg),
    /// Let a paused job run again
    Resume(JobArg),
    /// Delete a job and its log. Its sessions stay
    Remove(JobArg),
    /// Run a job now, leaving its schedule as it is
    Run(JobArg),
    /// Show what the latest runs did
    Log {
        /// A job's id or name [default: every job]
        job: Option<String>,
        /// How many runs to show
        #[arg(long, short = 'n', default_value_t = 10)]
        limit: usize,
    },
    /// Run what is due, and exit
    Tick,
}

#[derive(clap::Args)]
struct JobArg {
    /// A job's id or name
    job: String,
}

#[derive(clap::Args)]
struct AddArgs {
    /// A delay (90s, 2h), an interval ("every 30m"), a cron expression ("0 9 * * mon-fri") or a
    /// time (2030-01-31T09:00)
    schedule: String,
    /// What to do, in quotes
    prompt: String,
    /// What to call the job [default: the start of its prompt]
    #[arg(long)]
    name: Option<String>,
    /// The schedule's time zone, such as Europe/Paris [default: yours]
    #[arg(long, visible_alias = "tz", value_name = "ZONE")]
    timezone: Option<String>,
    /// Where the job works [default: this folder]
    #[arg(long, visible_alias = "cwd")]
    folder: Option<PathBuf>,
    /// plan, default, accept_edits, auto or full_access. What would need approval is refused
    /// [default: the configured mode]
    #[arg(long)]
    mode: Option<Mode>,
    /// A model's name, or provider:model [default: the configured model at each run]
    #[arg(long)]
    model: Option<String>,
    /// Where results go beside the log: telegram:CHAT_ID, or local for nowhere
    #[arg(long, value_name = "TO")]
    deliver: Option<String>,
    /// How long a run may take [default: 30m]
    #[arg(long, value_name = "LENGTH", value_parser = schedule::parse_seconds)]
    timeout: Option<NonZero<u32>>,
    /// End the job after this many runs
    #[arg(long, value_name = "COUNT")]
    repeat: Option<NonZero<u32>>,
}

#[derive(Serialize)]
struct ListedJob {
    #[serde(flatten)]
    job: ScheduledJob,
    last_run: Option<Run>,
}

pub async fn run(args: Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let command = args.command.unwrap_or(Command::List);
    if !matches!(command, Command::List | Command::Log { .. }) {
        schedule::refuse_inside_job(&services.env)?;
    }
    execute(command, args.json, services).await
}

async fn execute(
    command: Command,
    json: bool,
    services: &Arc<Services>,
) -> Result<Status, Failure> {
    let jobs = ScheduledJobs::new(&services.env.home);
    let changed = |verb: &str, job: ScheduledJob| {
        show(json, &job, &format!("{verb} job {}: {}", job.id, job.name))
    };
    match command {
        Command::Add(add) => {
            let job = add.into_job(&services.env).map_err(Failure::misuse)?;
            jobs.add(job.clone())?;
            show(json, &job, &format!("Added job {}", describe(&job, None)));
            console::note(WHO_RUNS);
        }
        Command::List => list(&jobs, json)?,
        Command::Pause(which) => changed("Paused", jobs.pause(&which.job)?),
        Command::Resume(which) => {
            let job = jobs.resume(&which.job)?;
            show(json, &job, &format!("Resumed job {}", describe(&job, None)));
        }
        Command::Remove(which) => changed("Removed", jobs.remove(&which.job)?),
        Command::Log { job, limit } => log(&jobs, job.as_deref(), limit, json)?,
        Command::Run(which) => {
            let (job, run) = runner(services)?.run_now(which.job).await?;
            return Ok(report(&job, &run, json));
        }
        Command::Tick => return tick(services, json).await,
    }
    Ok(Status::Done)
}

impl AddArgs {
    fn into_job(self, env: &Arc<Environment>) -> Result<ScheduledJob, String> {
        let config = Config::load(env)?;
        let now = Timestamp::now();
        let zone = Zone::choose(self.timezone.as_deref(), env)?;
        let schedule = Schedule::parse(&self.schedule, &zone, now)?;
        let folder = env.cwd.join(env.expand(&self.folder.unwrap_or_default()));
        let mode = self.mode.unwrap_or(config.mode);
        let prompt = config.secrets.scrub(&self.prompt);
        let job = ScheduledJob::new(schedule, zone, &prompt, &folder, mode, now)?;
        job.check_folder()?;
        Ok(ScheduledJob {
            model: self.model,
            deliver: Destination::parse_optional(self.deliver.as_deref())?,
            timeout_seconds: self.timeout.unwrap_or(job.timeout_seconds),
            runs_left: self.repeat.map(u32::from),
            ..job.named(self.name.as_deref())
        })
    }
}

fn list(jobs: &ScheduledJobs, json: bool) -> Result<(), String> {
    let listed = jobs.list()?.into_iter().map(|job| {
        // A damaged log must not hide the jobs.
        let runs = jobs.runs(&job, 1).inspect_err(|fault| warn(fault));
        let last_run = runs.unwrap_or_default().pop();
        ListedJob { job, last_run }
    });
    let listed: Vec<_> = listed.collect();
    let texts = listed.iter().map(|listed| describe(&listed.job, listed.last_run.as_ref()));
    let none = "There are no jobs. Add one, as in: talaria cron add \"every 2h\" \"run the tests\"";
    show(json, &listed, &paragraphs(texts, none));
    Ok(())
}

fn log(jobs: &ScheduledJobs, wanted: Option<&str>, limit: usize, json: bool) -> Result<(), String> {
    let chosen = match wanted {
        Some(wanted) => vec![jobs.find(wanted)?],
        None => jobs.list()?,
    };
    let mut entries = Vec::new();
    for job in &chosen {
        entries.extend(jobs.runs(job, limit)?.into_iter().map(|run| (job, run)));
    }
    entries.sort_by_key(|(_, run)| run.started);
    let latest = entries.iter().skip(entries.len().saturating_sub(limit));
    let runs: Vec<_> = latest.clone().map(|(_, run)| run).collect();
    let texts = latest.map(|(job, run)| log_entry(job, run));
    show(json, &runs, &paragraphs(texts, "Nothing has run yet."));
    Ok(())
}

/// Says nothing when nothing is due, since a system's scheduler mails whatever is said.
async fn tick(services: &Arc<Services>, json: bool) -> Result<Status, Failure> {
    let mut status = Status::Done;
    let note = |finished| {
        let ending = match finished {
            Ok((job, run)) => report(&job, &run, json),
            Err::<_, String>(fault) => {
                warn(&fault);
                Status::Failed
            }
        };
        if ending != Status::Done {
            status = ending;
        }
    };
    runner(services)?.tick(note).await;
    Ok(status)
}

fn runner(services: &Arc<Services>) -> Result<Runner, Failure> {
    Ok(Runner {
        services: Arc::clone(services),
        courier: gateway::courier(services),
        stop: os::cancelled_by_signal()?,
    })
}

/// Prints a run, and returns the exit status that it calls for.
fn report(job: &ScheduledJob, run: &Run, json: bool) -> Status {
    show(json, run, &log_entry(job, run));
    match run.outcome {
        Outcome::Ok if run.error.is_none() && run.delivery_error.is_none() => Status::Done,
        Outcome::TimedOut => Status::Limit,
        Outcome::Cancelled => Status::Cancelled,
        _ => Status::Failed,
    }
}

fn describe(job: &ScheduledJob, last_run: Option<&Run>) -> String {
    let mut facts = job.facts();
    facts.extend(last_run.map(|run| ("Last run", summary(job, run))));
    if job.prompt != job.name {
        facts.push(("Prompt", text::one_line(&job.prompt, 200)));
    }
    let lines = facts.iter().map(|(label, value)| format!("\n  {label:<10}{value}"));
    format!("{}: {}{}", job.id, job.name, lines.collect::<String>())
}

fn summary(job: &ScheduledJob, run: &Run) -> String {
    let mut summary = format!("{}, {}", job.timezone.show(run.started), run.outcome.label());
    if !run.refused.is_empty() {
        summary += &format!(", {} refused", run.refused.len());
    }
    if run.delivery_error.is_some() {
        summary += ", not delivered";
    }
    summary
}

fn log_entry(job: &ScheduledJob, run: &Run) -> String {
    let mut text = format!("{}: {}\n  {}", job.id, job.name, summary(job, run));
    if let Some(id) = &run.session {
        text += &format!(", session {id}");
    }
    for line in run.report().lines() {
        text += &format!("\n  {line}");
    }
    text
}

fn paragraphs(texts: impl Iterator<Item = String>, if_none: &str) -> String {
    let texts: Vec<_> = texts.collect();
    if texts.is_empty() { if_none.into() } else { texts.join("\n\n") }
}

/// Prints `value` as JSON if `--json` was given, and otherwise `words`.
fn show(json: bool, value: &impl Serialize, words: &str) {
    if !json {
        return console::say(&console::harmless(words));
    }
    match serde_json::to_string(value) {
        Ok(line) => console::say(&console::harmless(&line)),
        Err(error) => warn(&error.to_string()),
    }
}

fn warn(fault: &str) {
    console::note(&console::harmless(fault));
}
