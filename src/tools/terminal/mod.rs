//! `terminal`: runs a shell command to its end, or starts it as a background job.

mod launcher;
mod output;

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep_until, timeout};

use super::registry::{BuiltIn, Offer, Parsed};
use super::sandbox::Watch;
use super::{Action, Context, Output, Run, Schedule, Toolset};
use crate::base::text;
use crate::host;
use crate::message::{Call, CallDetail, CallKind, Ending, Outcome, ResultDetail};
use crate::policy::{Effect, Permit};
use crate::workspace::shell::{Input, Progress, Running};
pub use launcher::Launcher;
pub use output::Cleaner;
use output::Live;

/// Room under the cap for the closing notes.
pub const NOTE_BYTES: usize = 250;

#[derive(Deserialize)]
pub struct Terminal {
    command: String,
    timeout: Option<f64>,
    workdir: Option<String>,
    outside_sandbox: Option<String>,
    #[serde(default)]
    machine_ports: Vec<NonZeroU16>,
    #[serde(default)]
    background: bool,
}

struct Command {
    line: String,
    cwd: PathBuf,
    timeout: Duration,
    outside_sandbox: Option<String>,
    machine_ports: Vec<NonZeroU16>,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Foreground,
    Background,
    EditorTerminal,
}

impl BuiltIn for Terminal {
    const NAME: &str = "terminal";
    const DESCRIPTION: &str = "Run a shell command, with no input. Each call starts a new shell.";

    fn parameters(offer: &Offer) -> Value {
        let mut properties = json!({
            "command": { "type": "string" },
            "timeout": { "type": "integer", "description": "Seconds" },
            "workdir": { "type": "string" },
            "outside_sandbox": { "type": "string", "description": "Only after the sandbox blocked it: why it must run outside" },
            "machine_ports": { "type": "array", "items": { "type": "integer" }, "description": "The user's own localhost ports to open to the sandbox" },
        });
        // A job is of use only where `process` is there to follow it.
        if offer.toolsets.contains(&Toolset::Process) {
            properties["background"] = json!({ "type": "boolean", "description": "For servers and watchers: return a job for process" });
        }
        json!({ "type": "object", "properties": properties, "required": ["command"] })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err("command is empty or holds a NUL".into());
        }
        Ok(Box::new(Command {
            line: self.command,
            cwd: cx.paths.absolute(self.workdir.as_deref().unwrap_or(".")),
            timeout: cx.launcher.time_limit(self.timeout),
            outside_sandbox: self.outside_sandbox.filter(|reason| !reason.trim().is_empty()),
            machine_ports: self.machine_ports,
            place: if self.background { Place::Background } else { Place::Foreground },
        }))
    }
}

/// Runs a command of Talaria's own in the session's folder, as safely as one of the model's, and shows nothing.
pub async fn run_unseen(line: &str, permit: &Permit, cx: &Context) -> Result<String, String> {
    let command = Command {
        line: line.to_owned(),
        cwd: cx.paths.cwd.clone(),
        timeout: cx.launcher.time_limit(None),
        outside_sandbox: None,
        machine_ports: Vec::new(),
        place: Place::Foreground,
    };
    let (output, ending) = command.run_here(cx, permit, Live::new(None), None).await?;
    match ending.outcome() {
        Outcome::Done => Ok(output),
        _ => Err(text::one_line(&output, 200)),
    }
}

#[async_trait]
impl Action for Command {
    fn call(&self) -> Call {
        let hosted = self.place == Place::EditorTerminal;
        Call::new(CallKind::Execute, &self.line)
            .with(CallDetail::Command { cwd: self.cwd.clone(), hosted })
    }

    fn effects(&self) -> Vec<Effect> {
        let command = Effect::Command {
            line: self.line.clone(),
            cwd: self.cwd.clone(),
            outside_sandbox: self.outside_sandbox.clone(),
        };
        let ports = self.machine_ports.iter().map(|port| Effect::MachinePort(port.get()));
        [command].into_iter().chain(ports).collect()
    }

    fn schedule(&self, permit: &Permit) -> Schedule {
        match self.place {
            Place::Background => Schedule::Waiting,
            _ if permit.only_reads() => Schedule::Beside,
            _ => Schedule::Alone,
        }
    }

    fn is_polling(&self) -> bool {
        let mut parts = self.line.split([';', '&', '|', '(', '\n']);
        parts.any(|part| part.trim_start().trim_start_matches("do ").starts_with("sleep "))
    }

    fn stops_itself(&self) -> bool {
        true
    }

    async fn preview(&mut self, cx: &Context, permit: &Permit) -> Result<(), String> {
        if !self.cwd.is_dir() {
            return Err(format!("The folder {} does not exist.", self.cwd.display()));
        }
        if self.place == Place::Background {
            return cx.jobs.check_room();
        }
        if cx.launcher.prefers_editor()
            && cx.host.terminal().is_some()
            && permit.allows_editor_terminal()
        {
            self.place = Place::EditorTerminal;
        }
        Ok(())
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let confinement = run.permit.confinement();
        let started = SystemTime::now();
        let watch = Watch::new(cx, run, Terminal::NAME, self.call(), &self.line, confinement);
        let (printed, ending) = match (self.place, cx.host.terminal()) {
            (Place::Background, _) => {
                let running = self.start(cx, Input::Piped, run.permit)?;
                let job = cx.jobs.add(&self.line, confinement, running, Arc::clone(&cx.secrets));
                let started = format!("Started in the background as {}.", job.id);
                cx.launcher.sandbox().follow_job(async move { job.wait().await });
                return Ok(Output::text(started));
            }
            (Place::EditorTerminal, Some(terminal)) => {
                self.run_in_editor(terminal, cx, run.call_id).await?
            }
            _ => self.run_here(cx, run.permit, Live::new(Some(run.call_id)), Some(&watch)).await?,
        };
        cx.files.buffers.command_ran(started..SystemTime::now());
        let outcome = ending.outcome();
        let mut notes = vec![ending.describe()];
        notes.extend(watch.notes(&printed, outcome).await);
        let detail = Some(ResultDetail::Command { ending, printed_bytes: printed.len() });
        Ok(Output { notes, detail, ..Output::new(outcome, printed) })
    }
}

impl Command {
    fn start(&self, cx: &Context, input: Input, permit: &Permit) -> Result<Running, String> {
        let started = cx.launcher.start(&self.line, &self.cwd, input, permit);
        started.map_err(|error| format!("The command did not start: {error}."))
    }

    async fn run_here(
        &self,
        cx: &Context,
        permit: &Permit,
        mut live: Live<'_>,
        watch: Option<&Watch<'_>>,
    ) -> Result<(String, Ending), String> {
        let mut running = self.start(cx, Input::Empty, permit)?;
        let limit = cx.limit.with_cap(cx.limit.cap.saturating_sub(NOTE_BYTES));
        let mut bounded = limit.stream();
        let mut cleaner = Cleaner::new(&cx.secrets);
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
        let in_time = async {
            match watch {
                Some(watch) => watch.wait_in_foreground(self.timeout, follow).await,
                None => timeout(self.timeout, follow).await.ok(),
            }
        };
        let ending = match cx.cancel.run_until_cancelled(in_time).await {
            Some(ending) => ending.unwrap_or(Ending::TimedOut(self.timeout)),
            None => Ending::Cancelled,
        };
        match ending {
            Ending::Exited(_) => cx.launcher.release(running),
            Ending::TimedOut(_) | Ending::Cancelled => running.stop().await,
        }
        let held = cleaner.finish();
        bounded.push(&held);
        if live.has_begun {
            live.push(&held);
            live.show(cx).await;
        }
        Ok((bounded.finish(), ending))
    }

    async fn run_in_editor(
        &self,
        terminal: &dyn host::Terminal,
        cx: &Context,
        call_id: &str,
    ) -> Result<(String, Ending), String> {
        let command = cx.launcher.for_editor(call_id, &self.line, &self.cwd, self.timeout);
        let ran = terminal.run(command, &cx.cancel).await;
        let ran = ran.map_err(|cause| format!("The editor's terminal failed: {cause}"))?;
        Ok((anstream::adapter::strip_str(ran.output.trim_end()).to_string(), ran.ending))
    }
}
