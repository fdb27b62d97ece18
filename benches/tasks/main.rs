//! Gives an ACP agent small tasks on a real model, and reports how many it solves.

#![allow(clippy::print_stdout, clippy::print_stderr)]

#[path = "../common/mod.rs"]
mod common;
mod relay;
mod task;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use serde_json::{Value, json};

use common::agent::{Agent, TALARIA};
use common::launch::{Endpoint, Launcher};
use common::options::Options;
use common::{Network, Result, ensure};
use relay::{Relay, Traffic};
use task::Task;

/// Runs the tasks in benches/tasks. The agent's every command is approved, and runs as you.
#[derive(Parser)]
struct Arguments {
    /// Names or kinds of tasks [default: all]
    tasks: Vec<String>,
    /// The model server's base URL
    #[arg(long, default_value = "http://127.0.0.1:11434/v1")]
    url: url::Url,
    #[arg(long, required_unless_present = "verify")]
    model: Option<String>,
    /// The variable that holds the server's key
    #[arg(long)]
    key_env: Option<String>,
    /// The context window that the agent is told of
    #[arg(long, default_value_t = 8192)]
    window: u64,
    /// An agent in benches/agents.json
    #[arg(long, default_value = TALARIA)]
    agent: String,
    /// The Talaria binary [default: the one that Cargo built]
    #[arg(long)]
    talaria: Option<PathBuf>,
    /// Seconds after which a task counts as failed
    #[arg(long, default_value_t = 180)]
    limit: u64,
    /// The folder for results and transcripts
    #[arg(long, default_value = "target/tasks")]
    out: PathBuf,
    /// Keep the results that are in that folder, and run only the other tasks
    #[arg(long)]
    resume: bool,
    /// Ask no model, but test that each check fails at first and passes after the task's solution
    #[arg(long)]
    verify: bool,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this with no arguments.
    if std::env::args_os().len() == 1 {
        return ExitCode::SUCCESS;
    }
    let arguments = Arguments::parse();
    common::run(Network::Shared, |scratch| measure(&arguments, scratch))
}

fn measure(arguments: &Arguments, scratch: &Path) -> Result<()> {
    let tasks = Task::picked(&arguments.tasks)?;
    if arguments.verify {
        tasks.iter().try_for_each(|task| task.verify(&scratch.join(&task.name)))?;
        println!("All {} checks fail at first and pass once solved.", tasks.len());
        return Ok(());
    }
    let model = arguments.model.as_deref().ok_or("--model is needed")?;
    let agent = agent(arguments)?;
    let out = arguments.out.join(&agent.name);
    fs::create_dir_all(&out)?;
    println!("| Task | Kind | Result | Steps | Tokens in | Tokens out | Seconds |");
    println!("|---|---|---|--:|--:|--:|--:|");
    let mut results = Vec::new();
    for task in &tasks {
        let file = out.join(format!("{}.json", task.name));
        if !(arguments.resume && file.exists()) {
            // Each task has the same path, as a user's sessions do, so the server's cache holds.
            let folder = scratch.join("task");
            let result = attempt(task, &agent, model, arguments, &folder)?;
            fs::write(&file, format!("{result:#}\n"))?;
            fs::remove_dir_all(folder)?;
        }
        let result: Value = serde_json::from_str(&fs::read_to_string(file)?)?;
        let verdict = result["verdict"].as_str().unwrap_or_default();
        let figures = ["steps", "input_tokens", "output_tokens", "seconds"];
        let figures = figures.map(|figure| result[figure].to_string()).join(" | ");
        println!("| {} | {} | {verdict} | {figures} |", task.name, task.kind);
        results.push(result);
    }
    let solved = results.iter().filter(|result| result["verdict"] == "solved").count();
    let total = |figure: &str| results.iter().filter_map(|it| it[figure].as_u64()).sum::<u64>();
    println!(
        "\n{} on {model}: {solved} of {} solved, in {} steps, {} tokens in and {} out. Transcripts are in {}.",
        agent.name,
        results.len(),
        total("steps"),
        total("input_tokens"),
        total("output_tokens"),
        out.display()
    );
    Ok(())
}

fn agent(arguments: &Arguments) -> Result<Agent> {
    let mut options = Options::default();
    if let Some(talaria) = &arguments.talaria {
        options.talaria = std::path::absolute(talaria)?;
    }
    let agent = Agent::all(&options)?.into_iter().find(|agent| agent.name == arguments.agent);
    let agent = agent.ok_or_else(|| format!("{} is not in agents.json", arguments.agent))?;
    ensure(agent.is_installed(), || format!("{} is not installed", agent.program.display()))?;
    Ok(agent)
}

/// One try at one task, in a new home and project. Returns its figures and its transcript.
fn attempt(
    task: &Task,
    agent: &Agent,
    model: &str,
    arguments: &Arguments,
    folder: &Path,
) -> Result<Value> {
    let key = arguments.key_env.as_ref().map(|name| {
        std::env::var(name).map_err(|_| format!("{name}, which --key-env names, is not set"))
    });
    let relay = Relay::start(&arguments.url, key.transpose()?)?;
    let endpoint =
        Endpoint { url: relay.url.clone(), model: model.into(), window: arguments.window };
    let launcher = Launcher::new(agent, endpoint, folder.to_owned())?;
    task.set_up(&launcher.project)?;

    let (mut client, _) = launcher.start()?;
    let opened =
        client.call("session/new", json!({ "cwd": launcher.project, "mcpServers": [] }))?;
    let prompt = json!([{ "type": "text", "text": task.prompt }]);
    let params = json!({ "sessionId": opened.result["sessionId"], "prompt": prompt });
    let started = Instant::now();
    let pending = client.send("session/prompt", params)?;
    let ended = client.wait_at_most(pending, Duration::from_secs(arguments.limit));
    let seconds = started.elapsed().as_secs();
    let updates = client.updates_so_far();
    drop(client);

    let answer = final_answer(&updates);
    let complaint = task.check(&launcher.project, &answer).err().map(|error| error.to_string());
    let verdict = match (&ended, &complaint) {
        (Err(_), _) if seconds >= arguments.limit => "out of time",
        (Err(_), _) => "error",
        (Ok(_), Some(_)) => "failed",
        (Ok(_), None) => "solved",
    };
    let Traffic { steps, input_tokens, output_tokens, last_request } = relay.traffic();
    Ok(json!({
        "verdict": verdict,
        "steps": steps,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "seconds": seconds,
        "error": ended.err().map(|error| error.to_string()),
        "check": complaint,
        "answer": answer,
        "last_request": last_request,
    }))
}

/// What the agent said after its last call.
fn final_answer(updates: &[Value]) -> String {
    let last = updates.rsplit(|update| update["sessionUpdate"] == "tool_call").next();
    let chunks =
        last.into_iter().flatten().filter(|it| it["sessionUpdate"] == "agent_message_chunk");
    chunks.filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
}
