//! `talaria demo`: a scratch project with a failing check, mended through a real `talaria acp`.

mod client;
mod model;

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::console::{Palette, Tone, say};
use super::{Failure, Status};
use crate::config::{Config, Environment};
use crate::provider;
use crate::workspace::shell::Shell;

const CHECK_COMMAND: &str = "sh check.sh";
const PROMPT: &str =
    "`sh check.sh` fails. Read total.sh, fix the bug in it, and run the check again.";
const NEEDS_BASH: &str = "The demo's project is a shell script, which needs bash. \
    Install Git for Windows, which brings one.";
const FILES: [(&str, &str); 2] = [
    (
        "total.sh",
        "# Prints the sum of its arguments.\nsum=0\nfor n in \"$@\"; do\n  sum=$((sum - n))\ndone\necho \"$sum\"\n",
    ),
    (
        "check.sh",
        "got=$(sh total.sh 2 3 4)\nif [ \"$got\" != 9 ]; then\n  echo \"FAIL: 2 + 3 + 4 gave $got\"\n  exit 1\nfi\necho \"PASS: 2 + 3 + 4 = 9\"\n",
    ),
];

#[derive(clap::Args)]
pub struct Args {
    /// Use scripted replies even if a model is configured
    #[arg(long)]
    scripted: bool,
}

pub fn run(args: &Args, env: &Arc<Environment>) -> Result<Status, Failure> {
    let shell = Shell::find(env);
    if cfg!(windows) && !shell.is_bash {
        return Err(NEEDS_BASH.into());
    }
    let palette = Palette::for_stream(&io::stdout(), env);
    let scratch = tempfile::Builder::new().prefix("talaria-demo-").tempdir()?;
    let project = scratch.path().join("project");
    std::fs::create_dir(&project)?;
    for (name, text) in FILES {
        std::fs::write(project.join(name), text)?;
    }

    let mut agent = Command::new(&env.executable);
    let config = Config::load(env)?;
    let configured = if args.scripted { None } else { provider::configured_model(&config) };
    match &configured {
        Some(choice) => say(&format!("This demo uses your model, {}.", choice.id)),
        None => use_scripted_model(&mut agent, env, scratch.path())?,
    }
    say(&palette.paint(
        Tone::Faint,
        &format!("Driving `talaria acp` as an editor would, in {}\n", project.display()),
    ));
    say(&format!("{} {PROMPT}\n", palette.paint(Tone::Strong, "You:")));
    client::drive(agent, &project, palette, configured.is_some())?;

    let mut check = shell.command(CHECK_COMMAND, &project, &config.child_env).into_std();
    if !check.stdin(Stdio::null()).output()?.status.success() {
        return Err(
            "\nThe check still fails. `talaria demo --scripted` shows a run that mends it.".into(),
        );
    }
    say(&palette.paint(Tone::Good, "\nThe check passes."));
    say(
        "Next: `talaria setup` picks a model, and `talaria editor install zed` adds Talaria to Zed.",
    );
    Ok(Status::Done)
}

/// Points `agent` at the stand-in for a model, with none of the user's own settings.
fn use_scripted_model(agent: &mut Command, env: &Environment, scratch: &Path) -> io::Result<()> {
    say("The model's replies in this demo are scripted. \
        Everything else is real: the protocol, the tools, the edit and the check.");
    for name in env.vars.keys() {
        if name.to_string_lossy().starts_with("TALARIA_") {
            agent.env_remove(name);
        }
    }
    agent
        .env("TALARIA_HOME", scratch.join("home"))
        .env("TALARIA_BASE_URL", model::serve()?)
        .env("TALARIA_MODEL", "scripted");
    Ok(())
}
