//! `process`: follows and controls background jobs.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::job_output::Pattern;
use super::jobs::BackgroundJob;
use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::sandbox::Watch;
use super::terminal::NOTE_BYTES;
use super::{Action, Context, Output, Run, Schedule, Toolset};
use crate::base::text;
use crate::message::{Call, CallDetail, CallKind, Outcome};
use crate::policy::{Effect, Permit};

/// How long a write waits for the job's answer, if no pattern is named.
const ANSWER_WAIT: Duration = Duration::from_secs(1);

/// The aliases are Hermes Agent's names, which the skills that its users bring still use.
#[derive(Deserialize)]
pub struct Process {
    action: Verb,
    #[serde(alias = "session_id")]
    id: Option<String>,
    #[serde(default)]
    data: String,
    timeout: Option<f64>,
    until: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    List,
    #[serde(alias = "poll", alias = "log")]
    Read,
    Wait,
    Write,
    /// Like `Write`, with a line break after the data.
    Submit,
    Close,
    Kill,
}

struct List;

struct Control {
    job: Arc<BackgroundJob>,
    verb: Verb,
    data: String,
    timeout: Duration,
    until: Option<Pattern>,
}

impl BuiltIn for Process {
    const NAME: &str = "process";
    const DESCRIPTION: &str =
        "Manage background jobs. read gives new output; write and close act on stdin.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": {
                "action": { "type": "string", "enum": ["list", "read", "wait", "write", "close", "kill"] },
                "id": { "type": "string" },
                "data": { "type": "string" },
                "timeout": { "type": "integer", "description": "Seconds" },
                "until": { "type": "string", "description": "A regex to wait for in the output" },
            },
            "required": ["action"],
        })
    }

    fn is_available(setup: &ToolSetup) -> bool {
        setup.toolsets.contains(&Toolset::Terminal)
    }

    fn into_action(mut self, cx: &Context) -> Parsed {
        if self.action == Verb::List {
            return Ok(Box::new(List));
        }
        let mut jobs = cx.jobs.all().into_iter();
        let job = jobs.find(|job| Some(&job.id) == self.id.as_ref());
        let job = job.ok_or(
            "id names no job of this session; list shows them, and none outlives a restart",
        )?;
        if self.action == Verb::Submit {
            self.data.push('\n');
        }
        let until = self.until.as_deref().filter(|text| !text.is_empty());
        Ok(Box::new(Control {
            job,
            verb: self.action,
            data: self.data,
            timeout: cx.launcher.time_limit(self.timeout),
            until: until.map(Pattern::new).transpose()?,
        }))
    }
}

#[async_trait]
impl Action for List {
    fn call(&self) -> Call {
        Call::new(CallKind::Other, "List background jobs")
    }

    fn is_polling(&self) -> bool {
        true
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        let describe = |job: &Arc<BackgroundJob>| {
            format!("{} [{}] {}", job.id, job.status().describe(), text::one_line(&job.line, 200))
        };
        let lines: Vec<_> = cx.jobs.all().iter().map(describe).collect();
        if lines.is_empty() {
            return Ok(Output::text("There are no background jobs."));
        }
        Ok(Output::text(lines.join("\n")))
    }
}

#[async_trait]
impl Action for Control {
    fn call(&self) -> Call {
        let verb = match self.verb {
            Verb::List | Verb::Read => "Check on",
            Verb::Wait => "Wait for",
            Verb::Write | Verb::Submit => "Send input to",
            Verb::Close => "End the input of",
            Verb::Kill => "Stop",
        };
        let call =
            Call::new(CallKind::Other, format!("{verb} {}", text::one_line(&self.job.line, 80)));
        if !self.writes() {
            return call;
        }
        call.with(CallDetail::Markdown { text: text::fenced("", &self.data) })
    }

    fn effects(&self) -> Vec<Effect> {
        if !self.writes() {
            return Vec::new();
        }
        vec![Effect::Input { confinement: self.job.confinement }]
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Waiting
    }

    fn is_polling(&self) -> bool {
        matches!(self.verb, Verb::Read | Verb::Wait)
    }

    async fn preview(&mut self, _: &Context, _: &Permit) -> Result<(), String> {
        if self.writes() {
            self.job.check_input().await?;
        }
        Ok(())
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let job = &self.job;
        let watch = Watch::new(cx, run, Process::NAME, self.call(), &job.line, job.confinement);
        match self.verb {
            Verb::List | Verb::Read | Verb::Wait => {}
            Verb::Write | Verb::Submit => job.write(&self.data).await?,
            Verb::Close => job.close_input().await,
            Verb::Kill => job.kill().await,
        }
        match (&self.until, self.verb) {
            (Some(pattern), _) => watch.wait(self.timeout, job.wait_until(pattern)).await,
            (None, Verb::Wait) => watch.wait(self.timeout, job.wait()).await,
            (None, Verb::Write | Verb::Submit) => {
                watch.wait(ANSWER_WAIT, job.wait_for_pause()).await
            }
            (None, _) => watch.wait(Duration::ZERO, async {}).await,
        };
        let has_missed = self.until.is_some() && job.is_awaiting();
        let (output, status) = job.read(cx.limit.cap.saturating_sub(NOTE_BYTES));
        let mut notes = vec![status.describe()];
        if has_missed {
            notes.push("It has not printed what until names.".into());
        }
        notes.extend(watch.notes(&output, Outcome::Done).await);
        Ok(Output { notes, ..Output::text(output) })
    }
}

impl Control {
    fn writes(&self) -> bool {
        matches!(self.verb, Verb::Write | Verb::Submit)
    }
}
