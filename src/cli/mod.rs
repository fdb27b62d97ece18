//! The command line.

mod chat;
mod check;
mod console;
mod cron;
mod demo;
mod doctor;
mod editor;
mod gateway;
mod import;
mod line_host;
mod logging;
mod run;
mod session_flags;
mod sessions;
mod setup;
mod tools;

use std::io::{self, IsTerminal};
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use futures_util::FutureExt;

use crate::agent::{self, Services};
use crate::config::Environment;
use crate::workspace::os;

/// A light coding agent for editors that speak the Agent Client Protocol
#[derive(Parser)]
#[command(
    name = "talaria",
    version,
    after_help = "With no command it runs `chat` on a terminal, and `acp` otherwise."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Serve an editor or a script over ACP, on stdin and stdout
    Acp {
        /// Editors add the sign-in arguments to the usual ones
        #[arg(hide = true, value_parser = ["setup"])]
        setup: Option<String>,
    },
    /// Talk to Talaria in this terminal
    Chat(chat::Args),
    /// Run one prompt in this folder, and print the answer
    Run(run::Args),
    /// Watch Talaria mend a small project, as an editor would show it
    Demo(demo::Args),
    /// Pick a provider, store its key and pick a model
    Setup(setup::Args),
    /// Check the settings, the model, the sandbox and the MCP servers
    Doctor,
    /// Add Talaria to an editor
    Editor(editor::Args),
    /// List, show, search, export and delete stored sessions
    Sessions(sessions::Args),
    /// List the tools, or call one with no model
    Tools(tools::Args),
    /// Schedule prompts, and run those that are due
    Cron(cron::Args),
    /// Serve Telegram and an OpenAI-compatible endpoint, and run scheduled jobs
    Gateway(gateway::Args),
    /// Bring over settings, memories, skills, sessions and jobs from another agent
    Import(import::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// What the process's exit code says.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    Done = 0,
    Failed = 1,
    Misused = 2,
    NoModel = 3,
    Limit = 4,
    Refusal = 5,
    Cancelled = 130,
}

/// Why a command failed. [`main`] prints the message, without control codes.
struct Failure {
    status: Status,
    message: String,
}

/// Runs the `talaria` command with this process's arguments.
pub fn main() -> ExitCode {
    let command = match Cli::parse().command {
        Some(command) => command,
        None if io::stdin().is_terminal() => Command::Chat(chat::Args::default()),
        None => Command::Acp { setup: None },
    };
    let status = start(command).unwrap_or_else(|failure| {
        console::note(&console::harmless(&failure.message));
        failure.status
    });
    ExitCode::from(status as u8)
}

fn start(command: Command) -> Result<Status, Failure> {
    let env = Environment::capture()?;
    let _log = logging::start(&env, matches!(command, Command::Acp { setup: None }))?;
    os::raise_open_file_limit();
    crate::base::memory::return_large_buffers();
    // One thread runs every session; whatever blocks goes to the blocking pool.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let log = env.home.logs();
    let running = AssertUnwindSafe(execute(command, Services::new(env))).catch_unwind();
    let result = runtime.block_on(running);
    runtime.shutdown_background();
    // A panic's own words go only to the log.
    result.unwrap_or_else(|_| {
        Err(format!("Internal error; the log in {} has the details.", log.display()).into())
    })
}

async fn execute(command: Command, services: Arc<Services>) -> Result<Status, Failure> {
    let result = match command {
        Command::Acp { setup: None } => {
            crate::acp::serve(services).await?;
            return Ok(Status::Done);
        }
        Command::Acp { setup: Some(_) } => setup::run(&setup::Args::default(), &services).await,
        Command::Setup(args) => setup::run(&args, &services).await,
        Command::Run(args) => run::run(args, &services).await,
        Command::Demo(args) => demo::run(&args, &services.env),
        Command::Chat(args) => chat::run(args, &services).await,
        Command::Sessions(args) => sessions::run(args, &services).await,
        Command::Tools(args) => tools::run(args, &services).await,
        Command::Cron(args) => cron::run(args, &services).await,
        Command::Gateway(args) => gateway::run(args, &services).await,
        Command::Import(args) => import::run(args, &services).await,
        Command::Completions { shell } => {
            // The generator panics when it cannot write, as into a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "talaria", &mut script);
            console::say_part(&String::from_utf8_lossy(&script));
            Ok(Status::Done)
        }
        Command::Doctor => doctor::run(&services).await,
        Command::Editor(args) => editor::run(&args, &services.env, &mut io::stdout())
            .map(|()| Status::Done)
            .map_err(Failure::from),
    };
    services.shut_down().await;
    result
}

impl Failure {
    /// A failure that the command's arguments or the settings caused.
    fn misuse(message: impl Into<String>) -> Self {
        Self { status: Status::Misused, message: message.into() }
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { status: Status::Failed, message }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        error.to_string().into()
    }
}

impl From<agent::Error> for Failure {
    fn from(error: agent::Error) -> Self {
        let status = match &error {
            _ if error.needs_sign_in() => Status::NoModel,
            agent::Error::Config(_) | agent::Error::Invalid(_) => Status::Misused,
            agent::Error::Cancelled => Status::Cancelled,
            _ => Status::Failed,
        };
        Self { status, message: error.to_string() }
    }
}
