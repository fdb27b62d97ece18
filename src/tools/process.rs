//! `process`: follows and controls background jobs.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::jobs::BackgroundJob;
use super::registry::{BuiltIn, Offer, Parsed};
use super::sandbox::Watch;
use super::terminal::NOTE_BYTES;
use super::{Action, Context, Output, Run, Schedule, Toolset};
use crate::base::text;
use crate::message::{Call, CallDetail, CallKind, Outcome};
use crate::policy::{Effect, Permit};

/// The aliases are Hermes Agent's words, which its users' skills have.
#[derive(Deserialize)]
pub struct Process {
    action: Verb,
    #[serde(alias = "session_id")]
    id: Option<String>,
    #[serde(default)]
    data: String,
    timeout: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    List,
    #[serde(alias = "poll", alias = "log")]
    Read,
    Wait,
    Write,
    /// Write a line.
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
}

impl BuiltIn for Process {
    const NAME: &str = "process";
    const DESCRIPTION: &str = "Manage background jobs: list, read new output, wait for the end, write data to stdin, close stdin, or kill.";

    fn parameters(_: &Offer) -> Value {
        json!({
            "type": "object",
            "properties": {
                "action": { "type": "string", "enum": ["list", "read", "wait", "write", "close", "kill"] },
                "id": { "type": "string" },
                "data": { "type": "string" },
                "timeout": { "type": "integer", "description": "Seconds to wait" },
            },
            "required": ["action"],
        })
    }

    fn is_available(offer: &Offer) -> bool {
        offer.toolsets.contains(&Toolset::Terminal)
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
        Ok(Box::new(Control {
            job,
            verb: self.action,
            data: self.data,
            timeout: cx.launcher.time_limit(self.timeout),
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
            format!("{} [{}] {}", job.id, job.status(), text::one_line(&job.line, 200))
        };
        let lines: Vec<_> = cx.jobs.all().iter().map(describe).collect();
        Ok(Output::text(if lines.is_empty() {
            "There are no background jobs.".into()
        } else {
            lines.join("\n")
        }))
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
        Call {
            detail: self
                .writes()
                .then(|| CallDetail::Markdown { text: text::fenced("", &self.data) }),
            ..Call::new(CallKind::Other, format!("{verb} {}", text::one_line(&self.job.line, 80)))
        }
    }

    fn effects(&self) -> Vec<Effect> {
        Vec::from_iter(self.writes().then_some(Effect::Input { confinement: self.job.confinement }))
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Waiting
    }

    fn is_polling(&self) -> bool {
        matches!(self.verb, Verb::Read | Verb::Wait)
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let job = &self.job;
        let watch = Watch::new(cx, run, Process::NAME, self.call(), &job.line, job.confinement);
        match self.verb {
            Verb::List | Verb::Read => drop(watch.wait(Duration::ZERO, async {}).await),
            Verb::Wait => drop(watch.wait(self.timeout, job.wait()).await),
            Verb::Write | Verb::Submit => job.write(&self.data).await?,
            Verb::Close => job.close_input().await,
            Verb::Kill => job.kill().await,
        }
        // The status first: once it says that the job has ended, all the output is in.
        let status = job.status();
        let output = job.read(cx.limit.cap.saturating_sub(NOTE_BYTES));
        let mut notes = vec![status];
        notes.extend(watch.notes(&output, Outcome::Done).await);
        Ok(Output { notes, ..Output::text(output) })
    }
}

impl Control {
    fn writes(&self) -> bool {
        matches!(self.verb, Verb::Write | Verb::Submit)
    }
}
