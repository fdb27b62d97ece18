//! Decides whether an effect happens unasked, needs the user's word or is refused.

mod analysis;
mod caches;
mod command;
mod confine;
mod doubts;
mod effect;
mod files;
mod grants;
mod irreversible;
mod modes;
mod named_paths;
mod parts;
mod paths;
mod permissions;
mod permit;
mod places;
mod repository;
mod rules;
mod shell;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

#[cfg(fuzzing)]
pub use command::only_reads;
pub use command::writes_only;
pub use confine::Confined;
use confine::Confiner;
use effect::refuse_by_rule;
pub use effect::{Effect, Ruling, Verdict};
use files::FileRules;
pub use grants::Grant;
use named_paths::NamedPaths;
pub use paths::resolve;
use permissions::Permissions;
pub use permit::{Permit, Question};
use places::Places;

use crate::config::file::{CheckpointsTable, PermissionsTable, SandboxTable};
use crate::config::{Environment, Mode};
use crate::workspace::checkpoint::Coverage;
use crate::workspace::sandbox::{self, Confinement, Sandboxes};

pub struct Policy {
    places: Places,
    permissions: Permissions,
    coverage: Coverage,
    has_bash: bool,
    /// An `Err` says why this machine has no sandbox.
    sandbox: Result<(), String>,
    sandboxes: Arc<Sandboxes>,
}

impl Policy {
    /// `roots` starts with the session's folder. `own_outputs` is always readable.
    pub fn new(
        env: &Environment,
        permissions: &PermissionsTable,
        sandbox: &SandboxTable,
        roots: &[PathBuf],
        own_outputs: &Path,
        has_bash: bool,
    ) -> Result<Self, String> {
        let places = Places::new(env, sandbox, roots, own_outputs);
        let project = places.roots.first().ok_or("a session needs a folder")?;
        Ok(Self {
            permissions: Permissions::new(permissions, env, project)?,
            sandbox: sandbox::availability().map(drop),
            sandboxes: Arc::default(),
            coverage: Coverage::new(&CheckpointsTable::default()),
            places,
            has_bash,
        })
    }

    /// Takes note of what checkpoints hold, since destroying anything else needs the user's word.
    pub fn with_checkpoints(self, limits: &CheckpointsTable) -> Self {
        Self { coverage: Coverage::new(limits), ..self }
    }

    pub fn remove_private_temp(&self) {
        self.places.remove_private_temp();
    }

    pub fn judge(&self, mode: Mode, effect: &Effect) -> Verdict {
        let (ruling, read_only) = match effect {
            Effect::Service { host } => (self.permissions.judge_service(host), true),
            Effect::Remember => (modes::judge_remembering(mode), false),
            Effect::Schedule { mode: job } => (modes::judge_scheduling(mode, *job), false),
            Effect::LeavePlanMode => (modes::judge_leaving_plan(mode), false),
            Effect::Input { confinement } => (modes::judge_input(mode, *confinement), false),
            Effect::Read(path) => (self.files().judge_read(mode, path), true),
            Effect::Write(path) => (self.files().judge_write(mode, path), false),
            Effect::Tool { name, read_only } => {
                (self.permissions.judge_tool(mode, name, *read_only), *read_only)
            }
            Effect::Web { host } => (self.permissions.judge_web(mode, host), true),
            Effect::MachinePort(port) => (self.judge_port(mode, *port), true),
            Effect::Command { line, cwd, outside_sandbox } => {
                return shell::judge(self, mode, line, cwd, outside_sandbox.as_deref());
            }
        };
        Verdict { ruling, confinement: Confinement::None, read_only, named: NamedPaths::default() }
    }

    /// The refusal, if a rule forbids this tool whatever it does.
    pub fn refuse_tool(&self, name: &str) -> Option<Ruling> {
        self.permissions.refuse_tool(name)
    }

    /// Whether this is a credential, part of git's internals, one of Talaria's own files or
    /// something that a rule forbids reading. It does no I/O.
    pub fn is_protected(&self, real_path: &Path) -> bool {
        self.places.read_protection(real_path).is_some()
            || self.permissions.deny.reading(real_path).is_some()
    }

    /// Whether `path` leads into the session's folders.
    pub fn contains(&self, path: &Path) -> bool {
        self.places.is_inside(&resolve(path))
    }

    pub fn has_same_folders(&self, other: &Self) -> bool {
        self.places.roots == other.places.roots
    }

    /// Takes over the loopback and the cache layers of the same session's last policy.
    pub fn following(self, last: &Self) -> Self {
        Self { sandboxes: Arc::clone(&last.sandboxes), ..self }
    }

    /// Finds a file that a sandboxed command added to a package cache, and that so exists only in
    /// the sandbox's layer. Any other path is returned as it is.
    pub fn as_commands_see(&self, path: PathBuf) -> PathBuf {
        match self.sandboxes.cached_copy(&paths::tidy(&path)) {
            Some(copy) if !path.exists() && copy.exists() => copy,
            _ => path,
        }
    }

    pub fn remember(&self, grant: &Grant) -> Result<(), String> {
        self.permissions.remember(grant)
    }

    /// The grants that apply to this project, in a stable order.
    pub fn grants(&self) -> Result<Vec<Grant>, String> {
        self.permissions.grants()
    }

    pub fn revoke(&self, grant: &Grant) -> Result<(), String> {
        self.permissions.revoke(grant)
    }

    /// What the model is told on entering `auto` mode.
    pub fn describe_sandbox(&self) -> String {
        if self.sandbox.is_err() {
            return "There is no sandbox here, so the user is asked about commands.".into();
        }
        confine::describe(&self.places)
    }

    fn confine(
        &self,
        command: &mut Command,
        confinement: Confinement,
        approved: Option<&str>,
    ) -> io::Result<Option<Confined>> {
        let confiner = Confiner {
            places: &self.places,
            deny: &self.permissions.deny,
            sandboxes: &self.sandboxes,
        };
        confiner.confine(command, confinement, approved)
    }

    fn files(&self) -> FileRules<'_> {
        FileRules {
            places: &self.places,
            permissions: &self.permissions,
            has_sandbox: self.sandbox.is_ok(),
        }
    }

    /// A `web` rule that allows many hosts does not open the machine's own services.
    fn judge_port(&self, mode: Mode, port: u16) -> Ruling {
        let host = format!("localhost:{port}");
        let deny = &self.permissions.deny;
        if mode != Mode::Auto || self.sandbox.is_err() || self.places.network {
            // No sandbox stands in the way, and the command is judged by itself.
            Ruling::Allow
        } else if !self.places.is_isolated() {
            Ruling::Deny(
                "This sandbox cannot open single ports. Use outside_sandbox instead.".into(),
            )
        } else if let Some(rule) = deny.web("localhost").or_else(|| deny.web(&host)) {
            refuse_by_rule(rule)
        } else if self.places.ports.contains(&port) {
            Ruling::Allow
        } else {
            let reason = format!("It opens port {port} of this machine to the session's commands.");
            self.permissions.ask_unless_granted(Grant::Web { host }, Some(reason))
        }
    }
}
