//! Opens a thread on a real model, pauses as a user does to type, and times the first token.

#![allow(clippy::print_stdout, clippy::print_stderr)]

#[path = "common/mod.rs"]
mod common;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use serde_json::json;

use common::agent::{Agent, TALARIA};
use common::launch::{Endpoint, Launcher};
use common::options::Options;
use common::{Network, Result, project};

const PROMPT: &str = "Hello! Greet me in a few words.";

/// Times one first token. Restart the server before each run, or its cache will hold the prompt.
#[derive(Parser)]
struct Arguments {
    /// The model server's base URL
    #[arg(long, default_value = "http://127.0.0.1:11434/v1")]
    url: String,
    #[arg(long)]
    model: String,
    /// The context window that Talaria is told of
    #[arg(long, default_value_t = 8192)]
    window: u64,
    /// Seconds between opening the thread and sending the prompt
    #[arg(long, default_value_t = 30)]
    pause: u64,
    /// Set `warm_up = false`
    #[arg(long)]
    no_warm_up: bool,
    /// The Talaria binary [default: the one that Cargo built]
    #[arg(long)]
    talaria: Option<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    // A bare `cargo bench` or `cargo test --all-targets` names no model.
    if std::env::args_os().skip(1).all(|word| word == "--bench") {
        println!("Skipped: this benchmark needs --model.");
        return ExitCode::SUCCESS;
    }
    let arguments = Arguments::parse();
    common::run(Network::Shared, |scratch| measure(&arguments, scratch))
}

fn measure(arguments: &Arguments, scratch: &Path) -> Result<()> {
    let mut options = Options::default();
    if let Some(talaria) = &arguments.talaria {
        options.talaria = std::path::absolute(talaria)?;
    }
    let agent = Agent::all(&options)?.into_iter().find(|agent| agent.name == TALARIA);
    let mut agent = agent.ok_or("talaria is not in agents.json")?;
    if arguments.no_warm_up {
        agent.files.insert(".config/talaria/config.toml".into(), "warm_up = false\n".into());
    }
    let endpoint = Endpoint {
        url: arguments.url.clone(),
        model: arguments.model.clone(),
        window: arguments.window,
    };
    let launcher = Launcher::new(&agent, endpoint, scratch.join(TALARIA))?;
    project::create(&launcher.project, project::small())?;

    let (mut client, _) = launcher.start()?;
    let opened =
        client.call("session/new", json!({ "cwd": launcher.project, "mcpServers": [] }))?;
    std::thread::sleep(Duration::from_secs(arguments.pause));
    let prompt = json!([{ "type": "text", "text": PROMPT }]);
    let params = json!({ "sessionId": opened.result["sessionId"], "prompt": prompt });
    let response = client.call("session/prompt", params)?;
    let first = client.first_token().ok_or("the model said nothing")?;
    println!("First token after {:.1} s.", (first - response.sent).as_secs_f64());
    Ok(())
}
