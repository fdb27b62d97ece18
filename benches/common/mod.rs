//! What the benchmarks share: a scripted model, an ACP client and the steps of the workload.
//! Nothing here uses Talaria's library, so every agent is met in the same way.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod agent;
pub mod client;
pub mod figures;
pub mod launch;
pub mod model;
pub mod options;
pub mod processes;
pub mod project;
pub mod rig;
pub mod session;
pub mod wire;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs};

use options::Options;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How long an agent may take over anything before the run fails.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// The name of process 1 in the namespace that the benchmark makes for itself.
const ISOLATED: &str = "acp-bench-namespace";

/// What the agents in a benchmark can reach.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    LoopbackOfItsOwn,
    /// All that the user can, for a real model's server.
    Shared,
}

/// Runs a benchmark with the scripted model. `choices` names what the command line may pick.
pub fn main(choices: &str, benchmark: fn(&Options, &Path) -> Result<()>) -> ExitCode {
    match Options::parse(choices) {
        Ok(None) => ExitCode::SUCCESS,
        Ok(Some(options)) => run(Network::LoopbackOfItsOwn, |scratch| benchmark(&options, scratch)),
        Err(error) => fail(&*error),
    }
}

/// Runs `benchmark` in namespaces of its own, with a scratch folder that is kept if it fails.
pub fn run(network: Network, benchmark: impl FnOnce(&Path) -> Result<()>) -> ExitCode {
    let outcome = if is_isolated() { run_in_scratch(benchmark) } else { run_isolated(network) };
    outcome.unwrap_or_else(|error| fail(&*error))
}

fn run_in_scratch(benchmark: impl FnOnce(&Path) -> Result<()>) -> Result<ExitCode> {
    // The process id is the same in every namespace, so it cannot name the folder.
    let now = UNIX_EPOCH.elapsed()?.as_millis();
    let scratch = env::temp_dir().join(format!("acp-bench-{now}"));
    fs::create_dir(&scratch)?;
    benchmark(&scratch).map_err(|error| match fs::remove_dir(&scratch) {
        Ok(()) => error.to_string(),
        Err(_) => format!("{error}\nThe logs are in {}", scratch.display()),
    })?;
    fs::remove_dir_all(&scratch)?;
    Ok(ExitCode::SUCCESS)
}

fn fail(error: &dyn std::error::Error) -> ExitCode {
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn is_isolated() -> bool {
    let first = fs::read_to_string("/proc/1/cmdline");
    first.is_ok_and(|command| command.split('\0').any(|word| word == ISOLATED))
}

/// Starts this program again with process ids of its own, so that no child of an agent goes
/// uncounted or outlives the run.
fn run_isolated(network: Network) -> Result<ExitCode> {
    let mut command = Command::new("unshare");
    // The `exit` keeps the shell alive as process 1, to reap orphans.
    let mut script = "\"$@\"; exit $?".to_owned();
    if network == Network::LoopbackOfItsOwn {
        command.arg("--net");
        script.insert_str(0, "ip link set lo up && ");
    }
    let status = command
        .args(["--map-root-user", "--pid", "--mount-proc"])
        .args(["--kill-child", "sh", "-c", &script, ISOLATED])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .status()
        .map_err(|error| format!("the benchmarks need Linux, `unshare` and `ip` ({error})"))?;
    Ok(ExitCode::from(u8::from(!status.success())))
}

pub fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(fault().into()) }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
