//! Running one command line to its end, with nothing to wait for and nobody to prompt.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, Command};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::login::Login;
use super::os;
use super::process::{Group, Processes};
use super::sandbox::Sandbox;
use crate::base::blocking;
use crate::config::Environment;
use crate::message::Exit;

/// Set for every command, so that none waits in a pager, an editor or a password prompt.
pub const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("NO_COLOR", "1"),
    ("TERM", "dumb"),
    // On a pipe Python would hold its output back, and a job would seem silent.
    ("PYTHONUNBUFFERED", "1"),
];
/// These would make bash run the user's code first, or read a line otherwise than it was judged.
pub const SHELL_HOOKS: &[&str] = &[
    "BASH_ENV",
    "ENV",
    "SHELLOPTS",
    "BASHOPTS",
    "CDPATH",
    "GLOBIGNORE",
    "POSIXLY_CORRECT",
    "GREP_OPTIONS",
];

/// Ctrl-D twice: the first ends a line that is unfinished, and the second the input.
pub const END_OF_INPUT: &str = "\x04\x04";
/// Linux takes 128 KiB in one argument, and Windows 32 KiB in one variable.
const MAX_ARGUMENT_BYTES: usize = if cfg!(windows) { 30_000 } else { 100_000 };
/// Bash on Windows splits its arguments by rules of its own, which drop backslashes and cut a long
/// line short. A variable arrives whole, so there the line is put in one and this runs it.
const LINE_VARIABLE: &str = "TALARIA_COMMAND";
const RUN_VARIABLE: &str = r#"eval "unset TALARIA_COMMAND; $TALARIA_COMMAND""#;

/// How long after the shell's exit its output may still arrive, if something keeps the pipe open.
const DRAIN: Duration = Duration::from_millis(50);
const BUFFER_BYTES: usize = 64 << 10;

pub struct Shell {
    pub program: PathBuf,
    /// What comes before the command line.
    pub args: &'static [&'static str],
    pub is_bash: bool,
    pub login: Login,
}

/// A command that has started. Dropping it stops the command and all that it started.
pub struct Running {
    pub input: Input,
    child: os::Child,
    group: Group,
    output: os::Output,
    is_output_open: bool,
    exit: Option<Exit>,
    /// What is left of [`DRAIN`]. Only time spent reading counts, so a slow reader loses nothing.
    drain: Duration,
    decoder: encoding_rs::Decoder,
    buffer: Vec<u8>,
}

/// What a command reads on stdin.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Empty,
    Piped,
    /// A terminal, which takes its output too.
    Terminal,
}

pub enum Progress {
    Output(String),
    Exited(Exit),
}

impl Shell {
    pub fn find(env: &Environment) -> Self {
        let (other, other_args) = os::OTHER_SHELL;
        match os::find_bash(env) {
            Some(program) => Self {
                program,
                args: &["--noprofile", "--norc", "-c", "--"],
                is_bash: true,
                login: Login::default(),
            },
            None => Self {
                program: other.into(),
                args: other_args,
                is_bash: false,
                login: Login::default(),
            },
        }
    }

    pub fn name(&self) -> String {
        self.program.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// If `line` is too long to be an argument, a line that reads it from stdin and runs it.
    pub fn reader_of(&self, line: &str) -> Option<String> {
        let has_eval = self.is_bash || cfg!(unix);
        (has_eval && line.len() > MAX_ARGUMENT_BYTES)
            .then(|| format!("eval \"$(head -c {})\"", line.len()))
    }

    /// The last argument with which the shell runs `line`, and a variable that it then needs.
    pub fn hand_over<'a>(&self, line: &'a str) -> (&'a str, Option<(&'a str, &'a str)>) {
        if cfg!(windows) && self.is_bash {
            return (RUN_VARIABLE, Some((LINE_VARIABLE, line)));
        }
        (line, None)
    }

    pub fn command(&self, line: &str, cwd: &Path, env: &BTreeMap<OsString, OsString>) -> Command {
        let inherited = env.iter().filter(|(name, _)| {
            let name = name.to_string_lossy();
            !SHELL_HOOKS.contains(&&*name) && !name.starts_with("BASH_FUNC_")
        });
        let mut command = Command::new(&self.program);
        let (argument, variable) = self.hand_over(line);
        command.args(self.args).arg(argument).current_dir(cwd);
        command.env_clear().envs(inherited).envs(UNATTENDED.iter().copied()).env("PWD", cwd);
        command.envs(variable);
        command
    }
}

impl Running {
    pub fn start(
        command: Command,
        input: Input,
        sandbox: Option<&Sandbox>,
        processes: &Processes,
    ) -> io::Result<Self> {
        let ((child, output), group) = processes.watch(|watchdog| {
            os::launch(watchdog, command, input, sandbox).map(|started| (started.0.id(), started))
        })?;
        Ok(Self {
            input,
            child,
            group,
            output,
            is_output_open: true,
            exit: None,
            drain: DRAIN,
            decoder: encoding_rs::UTF_8.new_decoder(),
            buffer: vec![0; BUFFER_BYTES],
        })
    }

    /// Present once, if the command was given a pipe for input.
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

    /// Writes to the command's input. One that has ended says why in its output, so no error is given.
    pub async fn feed(&mut self, text: &str) {
        if let Some(stdin) = &mut self.child.stdin {
            let _ = stdin.write_all(text.as_bytes()).await;
        }
    }

    /// The next output, and after the last of it the shell's exit. Safe to drop and call again.
    pub async fn next(&mut self) -> Progress {
        // A command that prints without pause would otherwise keep other sessions waiting.
        tokio::task::yield_now().await;
        loop {
            let read = match self.exit {
                Some(exit) if !self.is_output_open || self.drain.is_zero() => {
                    return Progress::Exited(exit);
                }
                Some(_) => {
                    let started = Instant::now();
                    let read =
                        timeout_at(started + self.drain, self.output.read(&mut self.buffer)).await;
                    // Each read counts for something, so that endless output ends too.
                    self.drain = self.drain.saturating_sub(started.elapsed().max(DRAIN / 50));
                    let Ok(read) = read else { continue };
                    read
                }
                None => tokio::select! {
                    read = self.output.read(&mut self.buffer), if self.is_output_open => read,
                    status = self.child.wait() => {
                        self.exit = Some(status.map(os::exit_of).unwrap_or_default());
                        continue;
                    }
                },
            };
            let bytes = &self.buffer[..read.unwrap_or(0)];
            self.is_output_open = !bytes.is_empty();
            let mut text = String::with_capacity(bytes.len() * 3 + 8);
            let _ = self.decoder.decode_to_string(bytes, &mut text, !self.is_output_open);
            if !text.is_empty() {
                return Progress::Output(text);
            }
        }
    }

    /// Stops the whole group, and returns once the shell is gone.
    pub async fn stop(self) {
        let Self { mut child, group, output, .. } = self;
        drop((group, output));
        let _ = tokio::time::timeout(Duration::from_secs(2), child.wait()).await;
    }

    /// Lets whatever the shell left in the background run on, until `session_end`.
    pub fn release(mut self, session_end: CancellationToken) {
        tokio::spawn(session_end.run_until_cancelled_owned(async move {
            // This looks at every process of the machine, which no step should wait for.
            let group = self.group;
            let Some(group) = blocking(|| group.is_alive().then_some(group)).await else { return };
            // With nobody reading, its next write would kill it.
            let discard = async {
                while let Ok(1..) = self.output.read(&mut self.buffer).await {}
                std::future::pending().await
            };
            let ended = async {
                while group.is_alive() {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            };
            tokio::select! { () = discard => {}, () = ended => {} }
        }));
    }
}
