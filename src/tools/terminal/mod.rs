//! `terminal`: runs a shell command to its end, or starts it as a background job.

mod escapes;
mod launcher;
mod output;
mod running;
mod screen;

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::sandbox::Watch;
use super::{Action, Context, Output, Run, Schedule, Toolset};
use crate::base::text;
use crate::message::{Call, CallDetail, CallKind, Ending, Outcome, ResultDetail};
use crate::policy::{Effect, Permit};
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
    #[serde(default)]
    pty: bool,
}

struct Command {
    line: String,
    cwd: PathBuf,
    timeout: Duration,
    outside_sandbox: Option<String>,
    machine_ports: Vec<NonZeroU16>,
    place: Place,
    has_terminal: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Foreground,
    Background,
    EditorTerminal,
}

impl BuiltIn for Terminal {
    const NAME: &str = "terminal";
    const DESCRIPTION: &str = "Run a command in a new shell, with no input.";

    fn parameters(setup: &ToolSetup) -> Value {
        let mut properties = json!({
            "command": { "type": "string" },
            "timeout": { "type": "integer", "description": "Seconds" },
            "workdir": { "type": "string" },
            "outside_sandbox": { "type": "string", "description": "Only after the sandbox blocked it: why it must run outside" },
            "machine_ports": { "type": "array", "items": { "type": "integer" }, "description": "The user's localhost ports to open to the sandbox" },
        });
        // A job is of use only where `process` is there to follow it.
        if setup.toolsets.contains(&Toolset::Process) {
            properties["background"] = json!({ "type": "boolean", "description": "For servers and watchers: start a job" });
            properties["pty"] =
                json!({ "type": "boolean", "description": "For interactive programs" });
        }
        json!({ "type": "object", "properties": properties, "required": ["command"] })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err("command is empty or holds a NUL".into());
        }
        if self.pty && cx.launcher.shell().reader_of(&self.command).is_some() {
            return Err("command is too long for a pty; write it to a file and run that".into());
        }
        Ok(Box::new(Command {
            line: self.command,
            cwd: cx.paths.absolute(self.workdir.as_deref().unwrap_or(".")),
            timeout: cx.launcher.time_limit(self.timeout),
            outside_sandbox: self.outside_sandbox.filter(|reason| !reason.trim().is_empty()),
            machine_ports: self.machine_ports,
            place: if self.background { Place::Background } else { Place::Foreground },
            has_terminal: self.pty,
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
        has_terminal: false,
    };
    let (output, ending) = command.run_here(cx, permit, Live::new(None, cx), None).await?;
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
            && self.cwd.to_str().is_some()
            && permit.allows_editor_terminal()
            && cx.launcher.shell().reader_of(&self.line).is_none()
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
            (Place::Background, _) => return self.start_job(cx, run.permit, &watch).await,
            (Place::EditorTerminal, Some(terminal)) => {
                self.run_in_editor(terminal, cx, run.call_id).await?
            }
            _ => {
                self.run_here(cx, run.permit, Live::new(Some(run.call_id), cx), Some(&watch))
                    .await?
            }
        };
        cx.files.buffers.command_ran(started..SystemTime::now());
        let outcome = ending.outcome();
        let mut notes = vec![ending.describe()];
        notes.extend(watch.notes(&printed, outcome).await);
        notes.extend(missing_login(ending, cx));
        let detail = Some(ResultDetail::Command { ending, printed_bytes: printed.len() });
        Ok(Output { notes, detail, ..Output::new(outcome, printed) })
    }
}

/// A likely cause, if the shell found no such program and the login shell's PATH is not in use.
fn missing_login(ending: Ending, cx: &Context) -> Option<String> {
    const NOT_FOUND: i32 = 127;
    if !matches!(ending, Ending::Exited(exit) if exit.code == Some(NOT_FOUND)) {
        return None;
    }
    let cause = cx.launcher.shell().login.failure()?;
    Some(format!("PATH may be incomplete: the user's login shell gave no variables ({cause})."))
}
