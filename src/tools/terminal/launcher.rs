//! Starts command lines in the session's shell, with an environment that has no keys.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::base::blocking;
use crate::config::Config;
use crate::host::HostedCommand;
use crate::policy::Permit;
use crate::tools::SessionSandbox;
use crate::workspace::process::Processes;
use crate::workspace::sandbox::Sandbox;
use crate::workspace::shell::{Input, Running, SHELL_HOOKS, Shell, UNATTENDED};

const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Launcher {
    shell: Arc<Shell>,
    config: Arc<Config>,
    processes: Processes,
    sandbox: Arc<SessionSandbox>,
    session_end: CancellationToken,
}

impl Launcher {
    pub fn new(
        shell: Arc<Shell>,
        config: Arc<Config>,
        processes: Processes,
        sandbox: Arc<SessionSandbox>,
        session_end: CancellationToken,
    ) -> Self {
        Self { shell, config, processes, sandbox, session_end }
    }

    pub fn sandbox(&self) -> &SessionSandbox {
        &self.sandbox
    }

    /// Starts a model's command, in the sandbox that its permit names.
    pub fn start(
        &self,
        line: &str,
        cwd: &Path,
        input: Input,
        permit: &Permit,
    ) -> io::Result<Running> {
        let (command, sandbox) = self.prepare(line, cwd, permit)?;
        Running::start(command, input, sandbox.as_deref(), &self.processes)
    }

    /// Like `start`, with the sandbox made on a pool thread. That takes longer the longer the line is,
    /// and the more there is in the folders around the project.
    pub async fn start_without_blocking(
        &self,
        line: String,
        cwd: PathBuf,
        input: Input,
        permit: &Permit,
    ) -> io::Result<Running> {
        let launcher = self.clone();
        let permit = permit.clone();

        let preparing = blocking(move || launcher.prepare(&line, &cwd, &permit));
        let (command, sandbox) = preparing.await?;
        Running::start(command, input, sandbox.as_deref(), &self.processes)
    }

    fn prepare(
        &self,
        line: &str,
        cwd: &Path,
        permit: &Permit,
    ) -> io::Result<(Command, Option<Arc<Sandbox>>)> {
        let env = self.shell.login.environment(&self.config);
        let mut command = self.shell.command(line, cwd, &env.vars);
        if permit.only_reads() {
            // It was judged by its programs' names, so the project must not be able to supply them.
            command.envs(env.absolute_path().map(|path| ("PATH", path)));
        }
        let sandbox = self.sandbox.confine(command.as_std_mut(), permit, &self.config)?;
        Ok((command, sandbox))
    }

    pub fn shell(&self) -> &Shell {
        &self.shell
    }

    /// Starts one of the user's hooks, which no sandbox confines.
    pub fn start_hook(&self, line: &str, cwd: &Path) -> io::Result<Running> {
        let env = self.shell.login.environment(&self.config);
        let command = self.shell.command(line, cwd, &env.vars);
        Running::start(command, Input::Piped, None, &self.processes)
    }

    /// Lets whatever an ended command left in the background run on, until the session ends.
    pub fn release(&self, running: Running) {
        running.release(self.session_end.clone());
    }

    /// The seconds that the model asked for, or else the user's default.
    pub fn time_limit(&self, seconds: Option<f64>) -> Duration {
        match seconds {
            Some(seconds) if seconds > 0.0 => Duration::try_from_secs_f64(seconds)
                .map_or(MAX_TIMEOUT, |time| time.min(MAX_TIMEOUT)),
            _ => self.config.file.terminal.timeout.0,
        }
    }

    pub fn prefers_editor(&self) -> bool {
        self.config.file.terminal.use_editor
    }

    /// A command line as the editor's own terminal must be given it.
    pub fn for_editor<'a>(
        &self,
        call_id: &'a str,
        line: &str,
        cwd: &Path,
        timeout: Duration,
    ) -> HostedCommand<'a> {
        let mut words = Vec::new();
        if cfg!(unix) {
            // The editor's environment is not ours to filter, so `env` does it on the way in.
            words.push("env".to_owned());
            for name in self.config.secret_vars().chain(SHELL_HOOKS.iter().copied()) {
                words.extend(["-u".to_owned(), name.to_owned()]);
            }
        }
        words.push(self.shell.program.display().to_string());
        words.extend(self.shell.args.iter().map(ToString::to_string));
        let (argument, variable) = self.shell.hand_over(line);
        words.push(argument.to_owned());
        HostedCommand {
            call_id,
            program: words.remove(0),
            args: words,
            env: UNATTENDED
                .iter()
                .chain(&variable)
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            cwd: cwd.to_owned(),
            timeout,
        }
    }
}
