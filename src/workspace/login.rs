//! The variables of the user's login shell, for an agent that an editor started without them.
//!
//! Only variables are taken, and only into memory. An alias or a function would make a command mean
//! something other than what the policy judged.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::process::Processes;
use crate::config::{Config, Environment};

/// How long the start-up files may run.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// For how much of that time a command waits for them.
const PATIENCE: Duration = Duration::from_secs(3);
/// The shell starts this late unless a command waits for it, so that the session opens first.
const DELAY: Duration = Duration::from_millis(50);
const MAX_BYTES: u64 = 1 << 20;

/// This is printed before and after the variables, since start-up files may print anything.
const MARK: &str = "talaria-login-variables";
/// Bash reads this file only if it is no login shell, yet that is where version managers go.
const READ_BASHRC: &str = "[ -f ~/.bashrc ] && . ~/.bashrc; ";
const SHELLS: [&str; 6] = ["bash", "zsh", "fish", "ksh", "dash", "sh"];
const SYSTEM_FOLDERS: [&str; 8] = [
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/games",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/local/games",
];
/// These describe that one shell, and not the user.
const TRANSIENT: [&str; 7] = ["_", "PWD", "OLDPWD", "SHLVL", "PS1", "PROMPT_COMMAND", "GPG_TTY"];

type Variables = BTreeMap<OsString, OsString>;

#[derive(Default)]
pub struct Login(OnceLock<Capture>);

struct Capture {
    /// This is `None` while the shell runs. An `Err` says why there are no variables.
    result: watch::Receiver<Option<Result<Variables, String>>>,
    patience_ends: Instant,
    /// Cancelling this ends the `DELAY`, which a waiting command does.
    delay: CancellationToken,
}

impl Login {
    /// Starts the user's shell in the background, once, if its variables are wanted and missing.
    pub fn start(&self, config: &Config, processes: &Processes) {
        if self.0.get().is_some() || !config.file.terminal.login_variables {
            return;
        }
        let Some(command) = login_shell(config) else {
            return;
        };
        let (sender, result) = watch::channel(None);
        let processes = processes.clone();
        let delay = CancellationToken::new();
        let delayed = delay.clone().cancelled_owned();
        tokio::spawn(async move {
            let _ = timeout(DELAY, delayed).await;
            let result = match timeout(TIME_LIMIT, capture(command, &processes)).await {
                Ok(captured) => captured.map_err(|error| error.to_string()),
                Err(_) => Err(format!("it took over {} s", TIME_LIMIT.as_secs())),
            };
            sender.send_replace(Some(result));
        });
        let _ = self.0.set(Capture { result, patience_ends: Instant::now() + PATIENCE, delay });
    }

    /// Waits for the variables, but only in the session's first seconds.
    pub async fn settle(&self) {
        if let Some(Capture { result, patience_ends, delay }) = self.0.get() {
            delay.cancel();
            let mut result = result.clone();
            drop(timeout_at(*patience_ends, result.wait_for(Option::is_some)).await);
        }
    }

    /// Why commands lack the variables, if they were looked for.
    pub fn failure(&self) -> Option<String> {
        match &*self.0.get()?.result.borrow() {
            Some(result) => result.as_ref().err().cloned(),
            None => Some("it is still starting".into()),
        }
    }

    /// What a command inherits: the agent's own variables, and then those that it lacked.
    pub fn environment(&self, config: &Config) -> Environment {
        let mut vars = Variables::clone(&config.child_env);
        // A key may have been issued since the settings were read.
        vars.retain(|_, value| !config.env.issued_keys.occur_in(&value.to_string_lossy()));
        if config.file.terminal.login_variables
            && let Some(capture) = self.0.get()
            && let Some(Ok(login)) = &*capture.result.borrow()
        {
            for (name, value) in login {
                if !config.may_pass_on(name, value) {
                    continue;
                }
                match vars.get_mut(name) {
                    Some(given) if name == "PATH" => *given = merge_paths(given, value),
                    Some(_) => {}
                    None => {
                        vars.insert(name.clone(), value.clone());
                    }
                }
            }
        }
        Environment { vars, ..Environment::clone(&config.env) }
    }
}

/// The command that prints the variables, unless the agent came from a terminal and so has them.
fn login_shell(config: &Config) -> Option<Command> {
    let env = &config.env;
    let is_from_terminal =
        env.var("TERM").is_some() && env.var("SHLVL").is_some_and(|level| level != "0");
    let mut folders = std::env::split_paths(env.var("PATH").unwrap_or("/bin"));
    let has_bare_path = folders.all(|folder| is_system_folder(&folder));
    if cfg!(windows) || (is_from_terminal && !has_bare_path) {
        return None;
    }
    let shell = match env.var("SHELL") {
        Some(shell) => PathBuf::from(shell),
        None if has_bare_path => super::os::find_bash(env)?,
        None => return None,
    };
    if !shell.is_absolute() {
        return None;
    }
    let name = shell.file_name()?.to_str().filter(|name| SHELLS.contains(name))?;
    let first = if name == "bash" { READ_BASHRC } else { "" };
    let script = format!("{first}printf '\\0{MARK}\\0'; /usr/bin/env -0; printf '{MARK}\\0'");
    let mut command = Command::new(&shell);
    // It starts in the home, so that no hook of the shell runs a project's code.
    command.args(["-l", "-i", "-c", &script]).current_dir(env.user_home.as_ref()?);
    command.env_clear().envs(config.child_env.iter());
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    Some(command)
}

async fn capture(command: Command, processes: &Processes) -> io::Result<Variables> {
    let (mut child, _group) = processes.spawn(command)?;
    let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let mut entries = BufReader::new(output.take(MAX_BYTES)).split(b'\0');
    // Whatever the start-up files printed comes before the first mark.
    while entries.next_segment().await?.is_some_and(|entry| entry != MARK.as_bytes()) {}
    let mut variables = Variables::new();
    while let Some(entry) = entries.next_segment().await? {
        if entry == MARK.as_bytes() {
            return Ok(variables);
        }
        if let Some((name, value)) =
            str::from_utf8(&entry).ok().and_then(|text| text.split_once('='))
            && !TRANSIENT.contains(&name)
            && !name.starts_with("TALARIA_")
        {
            variables.insert(name.into(), value.into());
        }
    }
    Err(io::Error::other("it ended without printing them"))
}

/// The editor's own choices come first, such as a project's environment, and the system's last.
fn merge_paths(given: &OsString, login: &OsString) -> OsString {
    let chosen = std::env::split_paths(given).filter(|folder| !is_system_folder(folder));
    let mut folders = Vec::new();
    for folder in chosen.chain(std::env::split_paths(login)).chain(std::env::split_paths(given)) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    std::env::join_paths(folders).unwrap_or_else(|_| given.clone())
}

fn is_system_folder(folder: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system))
}
