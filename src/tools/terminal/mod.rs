mod hosted;
mod output;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, sleep_until};

use super::bound::Bounded;
use super::registry::BuiltIn;
use super::{Action, Context, Output, Run};
use crate::base::text;
use crate::config::Mode;
use crate::host::Ending;
use crate::message::{Call, CallDetail, CallKind, Exit, ToolSpec};
use crate::policy::{Effect, Ruling, Verdict};
use crate::workspace::sandbox::{self, Confinement};
use crate::workspace::shell::{Progress, Running};
pub use output::Cleaner;
use output::Live;

const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// Room under the cap for the closing notes.
pub const NOTE_BYTES: usize = 250;

#[derive(Deserialize)]
pub struct Terminal {
    command: String,
    timeout: Option<f64>,
    workdir: Option<String>,
    outside_sandbox: Option<String>,
    #[serde(default)]
    background: bool,
}

struct Command {
    line: String,
    cwd: PathBuf,
    timeout: Duration,
    outside_sandbox: Option<String>,
    confinement: Confinement,
    only_reads: bool,
    hosted: bool,
    background: bool,
}

impl BuiltIn for Terminal {
    const NAME: &str = "terminal";
    const DESCRIPTION: &str = "Run a shell command, with no input. Each call starts a new shell.";

    fn parameters() -> Value {
        json!({
            "type": "object",
            "properties": {
                "command": { "type": "string" },
                "timeout": { "type": "integer", "description": "Seconds" },
                "workdir": { "type": "string" },
                "outside_sandbox": { "type": "string", "description": "Only after the sandbox blocked it: why it must run outside" },
            },
            "required": ["command"],
        })
    }

    fn into_action(self, cx: &Context) -> Result<Box<dyn Action>, String> {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err("command is empty or holds a NUL".into());
        }
        let mut command =
            Command::new(self.command, cx.path(self.workdir.as_deref().unwrap_or(".")), cx);
        (command.timeout, command.background) = (time_limit(self.timeout, cx), self.background);
        command.outside_sandbox = self.outside_sandbox.filter(|reason| !reason.trim().is_empty());
        Ok(Box::new(command))
    }
}

/// A job is of use only where `process` is there to follow it.
pub(super) fn offer_background(spec: &mut ToolSpec) {
    if spec.name == Terminal::NAME {
        spec.parameters["properties"]["background"] = json!({ "type": "boolean", "description": "For servers and watchers: return a job for process" });
    }
}

/// The seconds that the model asked for, or else the user's default.
pub(super) fn time_limit(seconds: Option<f64>, cx: &Context) -> Duration {
    let limit = |seconds| {
        Duration::try_from_secs_f64(seconds).map_or(MAX_TIMEOUT, |time| time.min(MAX_TIMEOUT))
    };
    seconds.filter(|seconds| *seconds > 0.0).map_or(cx.config.file.terminal.timeout.0, limit)
}

/// `output`, and `note` in brackets on a line of its own.
pub(super) fn with_note(output: String, note: &str) -> String {
    let gap = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
    format!("{output}{gap}[{note}]")
}

/// Runs a read-only command of Talaria's own, as safely as one of the model's, and shows nothing.
pub async fn run_unseen(line: &str, cx: &Context) -> Result<String, String> {
    let mut command = Command::new(line.to_owned(), cx.cwd.clone(), cx);
    let verdict = cx.policy.judge(Mode::Default, &command.effect());
    if verdict.ruling != Ruling::Allow {
        return Err(format!("`{line}` is not allowed to run unasked here"));
    }
    (command.confinement, command.only_reads) = (verdict.confinement, verdict.read_only);
    match command.run_here(cx, None).await? {
        (output, Ending::Exited(Exit { code: Some(0), .. })) => Ok(output),
        (output, _) => Err(text::one_line(&output, 200)),
    }
}

#[async_trait]
impl Action for Command {
    fn call(&self) -> Call {
        Call::new(CallKind::Execute, &self.line)
            .with(CallDetail::Command { cwd: self.cwd.clone(), hosted: self.hosted })
    }

    fn effect(&self) -> Effect {
        Effect::Command {
            line: self.line.clone(),
            cwd: self.cwd.clone(),
            outside_sandbox: self.outside_sandbox.clone(),
        }
    }

    async fn preview(&mut self, cx: &Context, verdict: &Verdict) -> Result<(), String> {
        if !self.cwd.is_dir() {
            return Err(format!("The folder {} does not exist.", self.cwd.display()));
        }
        if self.background {
            cx.bench.jobs.check_room()?;
        }
        (self.confinement, self.only_reads) = (verdict.confinement, verdict.read_only);
        // The editor's terminal is beyond the sandbox's reach, and has a PATH of its own.
        let may_leave = self.confinement == Confinement::None
            && !self.background
            && (!self.only_reads || cx.mode == Mode::FullAccess);
        self.hosted =
            cx.config.file.terminal.use_editor && cx.bench.host.terminal().is_some() && may_leave;
        Ok(())
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        if self.background {
            let job = cx.bench.jobs.add(&self.line, self.confinement, self.start(cx)?, cx);
            return Ok(Output::text(format!("Started in the background as {}.", job.id)));
        }
        let started = SystemTime::now();
        let (output, ending) = match cx.bench.host.terminal().filter(|_| self.hosted) {
            Some(terminal) => self.run_hosted(terminal, cx, run.call_id).await?,
            None => self.run_here(cx, Some(run.call_id)).await?,
        };
        cx.bench.files.command_ran(started..SystemTime::now());
        let exit = match ending {
            Ending::Exited(exit) => exit,
            Ending::TimedOut | Ending::Cancelled => Exit::default(),
        };
        let failed = exit.code != Some(0);
        let was_blocked =
            failed && self.confinement != Confinement::None && sandbox::looks_blocked(&output);
        let mut output = with_note(output, &self.closing_note(ending));
        if was_blocked {
            output.push_str("\n[The sandbox may have blocked this. If it must run outside, repeat it with outside_sandbox set to the reason.]");
        }
        Ok(Output { failed, exit: Some(exit), ..Output::text(output) })
    }
}

impl Command {
    fn new(line: String, cwd: PathBuf, cx: &Context) -> Self {
        let timeout = cx.config.file.terminal.timeout.0;
        Self {
            line,
            cwd,
            timeout,
            outside_sandbox: None,
            confinement: Confinement::None,
            only_reads: false,
            hosted: false,
            background: false,
        }
    }

    fn start(&self, cx: &Context) -> Result<Running, String> {
        let mut command = cx.bench.shell.command(&self.line, &self.cwd, &cx.config.child_env);
        if self.only_reads {
            // It was judged by its programs' names, so the project must not be able to supply them.
            command.envs(cx.config.env.absolute_path().map(|path| ("PATH", path)));
        }
        (cx.policy.confine(command.as_std_mut(), self.confinement))
            .and_then(|cell| {
                Running::start(command, self.background, cell.as_deref(), &cx.bench.processes)
            })
            .map_err(|error| format!("The command did not start: {error}."))
    }

    async fn run_here(
        &self,
        cx: &Context,
        call_id: Option<&str>,
    ) -> Result<(String, Ending), String> {
        let (bench, mut running) = (&cx.bench, self.start(cx)?);
        let mut bounded = Bounded::new(cx.result_cap.saturating_sub(NOTE_BYTES), &bench.outputs);
        let (mut live, mut cleaner) = (Live::new(call_id), Cleaner::new(&cx.config));
        let follow = async {
            loop {
                tokio::select! {
                    progress = running.next() => match progress {
                        Progress::Exited(exit) => break Ending::Exited(exit),
                        Progress::Output(text) => {
                            let text = cleaner.push(&text);
                            bounded.push(&text);
                            live.push(&text);
                        }
                    },
                    () = sleep_until(live.due), if !live.pending.is_empty() => live.show(cx).await,
                }
            }
        };
        let ending = tokio::select! {
            ending = follow => ending,
            () = sleep(self.timeout) => Ending::TimedOut,
            () = cx.cancel.cancelled() => Ending::Cancelled,
        };
        match ending {
            Ending::Exited(_) => running.release(bench.session_end.clone()),
            Ending::TimedOut | Ending::Cancelled => running.stop().await,
        }
        let held = cleaner.finish();
        bounded.push(&held);
        if live.has_begun {
            live.push(&held);
            live.show(cx).await;
        }
        Ok((bounded.finish(), ending))
    }

    fn closing_note(&self, ending: Ending) -> String {
        match ending {
            Ending::Exited(exit) => exit.describe(),
            Ending::TimedOut => {
                format!("timed out after {} s and was stopped", self.timeout.as_secs_f64())
            }
            Ending::Cancelled => {
                "interrupted by the user while running; it may have had effects".into()
            }
        }
    }
}
