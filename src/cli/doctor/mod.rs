//! `talaria doctor`: what works, and how to mend what does not.

mod model;

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::check::Conversation;
use super::console::{self, Palette, Tone};
use super::{Failure, Status};
use crate::agent::{self, Services};
use crate::base::disk::Space;
use crate::base::private;
use crate::config::{Config, Environment};
use crate::mcp::{self, State};
use crate::policy::Policy;
use crate::workspace::sandbox;
use crate::workspace::shell::Shell;

const LOW_SPACE_BYTES: u64 = 500 << 20;
const WITH_NAMESPACES: &str = "a private localhost, hosts by approval, and writable package caches";
const WITHOUT_NAMESPACES: &str = "none, so sandboxed commands have no localhost, cannot ask for a \
    host, fill cargo's cache or commit in a worktree, and can change git's hooks and the editor's \
    settings";
const NOT_ON_LINUX: &str =
    "only Linux has them, so sandboxed commands have no localhost and cannot ask for a host";

struct Report {
    palette: Palette,
    has_failed: bool,
}

pub async fn run(services: &Arc<Services>) -> Result<Status, Failure> {
    let mut report =
        Report { palette: Palette::for_stream(&io::stdout(), &services.env), has_failed: false };
    let config = report.config(services);
    report.storage(&services.env.home.data);
    report.shell(&services.env);
    report.sandbox(config.as_ref());
    if let Some(config) = config {
        match services.providers.default_model(&config).await {
            Ok(choice) => {
                report.ok("model", &choice.note.unwrap_or_else(|| choice.id.to_string()));
                let conversation =
                    Conversation::new(services, Config::load(&services.env)?, &choice.id);
                model::examine(conversation, config.effort, &mut report).await;
            }
            Err(advice) => report.fail("model", &advice),
        }
        report.mcp(services, &Arc::new(config)).await;
    }
    Ok(if report.has_failed { Status::Failed } else { Status::Done })
}

/// Loads the configuration, and checks the rules and grants that a session would read too.
fn load_and_check(env: &Arc<Environment>) -> Result<Config, String> {
    let config = Config::load(env)?;
    let file = &config.file;
    let folders = [env.cwd.clone()];
    let has_bash = true;
    let outputs = env.home.outputs();
    Policy::new(env, &file.permissions, &file.sandbox, &folders, &outputs, has_bash)?.grants()?;
    Ok(config)
}

impl Report {
    fn config(&mut self, services: &Services) -> Option<Config> {
        let path = services.env.home.config_file();
        let loaded = load_and_check(&services.env);
        match &loaded {
            Ok(_) if path.exists() => self.ok("config", &path.display().to_string()),
            Ok(_) => self.ok("config", &format!("defaults; there is no {}", path.display())),
            Err(cause) => self.fail("config", cause),
        }
        loaded.ok()
    }

    fn storage(&mut self, data: &Path) {
        let folder = data.display();
        if let Err(error) = private::create_dir(data).and_then(|()| tempfile::tempfile_in(data)) {
            let text =
                format!("{folder} cannot be written ({error}); mend that, or set TALARIA_HOME");
            return self.fail("storage", &text);
        }
        let Some(space) = Space::at(data) else {
            return self.ok("storage", &folder.to_string());
        };
        let place = format!("{folder}, with {} MB free", space.free >> 20);
        if space.spare() == 0 {
            let advice = "free some, or run `talaria sessions prune`";
            self.fail(
                "storage",
                &format!("{place}, which is too little for checkpoints; {advice}"),
            );
        } else if space.free < LOW_SPACE_BYTES {
            self.warn("storage", &format!("{place}; a larger project will get no checkpoints"));
        } else {
            self.ok("storage", &place);
        }
    }

    fn shell(&self, env: &Environment) {
        match Shell::find(env) {
            shell if shell.is_bash => self.ok("shell", &shell.program.display().to_string()),
            shell => self.warn(
                "shell",
                &format!("{}; every command will ask until bash is installed", shell.name()),
            ),
        }
    }

    fn sandbox(&mut self, config: Option<&Config>) {
        let enforced = match sandbox::availability() {
            Ok(enforced) => enforced,
            Err(cause) => {
                let text = format!("none, so auto mode asks before commands: {cause}");
                return self.warn("sandbox", &text);
            }
        };
        let limits = "commands can still read ordinary files, and change the project";
        self.ok("sandbox", &format!("{enforced}; {limits}"));
        self.namespaces(config);
    }

    fn namespaces(&self, config: Option<&Config>) {
        let isolation = match config.and_then(|config| config.file.sandbox.namespaces) {
            Some(false) => Err("sandbox.namespaces is false in config.toml; remove it".into()),
            _ => sandbox::isolation(),
        };
        match isolation {
            Ok(()) => self.ok("namespaces", WITH_NAMESPACES),
            Err(cause) if cfg!(target_os = "linux") => {
                self.warn("namespaces", &format!("{WITHOUT_NAMESPACES}\nCause: {cause}"))
            }
            Err(_) => self.warn("namespaces", NOT_ON_LINUX),
        }
    }

    async fn mcp(&mut self, services: &Services, config: &Arc<Config>) {
        let context = agent::mcp_context(services, config, std::slice::from_ref(&services.env.cwd));
        let servers = mcp::Servers::start(agent::configured_servers(config), context);
        servers.settle().await;
        if servers.status().is_empty() {
            self.ok("mcp", "no servers in config.toml");
        }
        for mcp::Status { name, state } in servers.status() {
            match state {
                State::Ready { tools } => self.ok("mcp", &format!("{name}: {tools} tools")),
                State::Connecting => self
                    .fail("mcp", &format!("{name}: no answer yet; try its command or URL by hand")),
                State::NeedsSignIn => self.fail(
                    "mcp",
                    &format!("{name}: sign in with: talaria run \"/mcp login {name}\""),
                ),
                State::Failed(cause) => self.fail(
                    "mcp",
                    &format!("{name}: {cause}\ncheck [mcp_servers.{name}] in config.toml"),
                ),
            }
        }
        servers.close().await;
    }

    fn ok(&self, check: &str, text: &str) {
        self.line(Tone::Good, "ok  ", check, text);
    }

    fn warn(&self, check: &str, text: &str) {
        self.line(Tone::Warning, "warn", check, text);
    }

    fn fail(&mut self, check: &str, text: &str) {
        self.has_failed = true;
        self.line(Tone::Bad, "FAIL", check, text);
    }

    fn line(&self, tone: Tone, verdict: &str, check: &str, text: &str) {
        let text = console::harmless(text).replace('\n', &format!("\n{:20}", ""));
        console::say(&format!("{}  {check:<13} {text}", self.palette.paint(tone, verdict)));
    }
}
