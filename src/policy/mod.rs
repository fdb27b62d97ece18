//! Decides whether an effect happens unasked, needs the user's word or is refused.

mod caches;
mod case;
mod command;
mod confine;
mod folders;
mod grants;
mod irreversible;
mod limits;
mod modes;
mod parts;
mod paths;
mod permit;
mod places;
mod repository;
mod rules;
mod shell;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(fuzzing)]
pub use command::only_reads;
pub use command::writes_only;
pub use confine::Confined;
pub use grants::Grant;
use grants::GrantFile;
pub use paths::resolve;
pub use permit::{Permit, Question};
use places::Places;
use rules::{List, Rules};

use crate::config::file::{CheckpointsTable, PermissionsTable, SandboxTable};
use crate::config::{Environment, Mode};
use crate::workspace::checkpoint::Coverage;
use crate::workspace::sandbox::{self, Confinement, Sandboxes};

/// One thing that a tool call would do. Paths are absolute but not resolved.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Read(PathBuf),
    Write(PathBuf),
    Command {
        line: String,
        cwd: PathBuf,
        /// The model's reason for running it outside the sandbox.
        outside_sandbox: Option<String>,
    },
    Tool {
        name: String,
        read_only: bool,
    },
    Web {
        host: String,
    },
    /// A way from the sandbox to this port of the machine's loopback, for the rest of the session.
    MachinePort(u16),
    /// Input for a running command, which may read it as further commands.
    Input {
        confinement: Confinement,
    },
    /// A request to a service that the user set up, which is consent to reach it.
    Service {
        host: String,
    },
    /// A change to the agent's memory. Its files are small and its own, so it is shown, not asked about.
    Remember,
    /// A scheduled job that would run in this mode.
    Schedule {
        mode: Mode,
    },
    /// A proposal to leave plan mode.
    LeavePlanMode,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Allow,
    Ask {
        /// For the user, where the mode alone does not explain the question.
        reason: Option<String>,
        /// What "always" would mean, if it is on offer.
        grants: Vec<Grant>,
    },
    /// For the model: the cause and the way out.
    Deny(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub ruling: Ruling,
    /// How a command runs, if it runs.
    pub confinement: Confinement,
    /// It changes nothing, so it may run in parallel and needs no checkpoint.
    pub read_only: bool,
}

pub struct Policy {
    project: PathBuf,
    places: Places,
    allow: Rules,
    deny: Rules,
    grants: GrantFile,
    coverage: Coverage,
    has_bash: bool,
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
            allow: Rules::parse(List::Allow, &permissions.allow, env, project)?,
            deny: Rules::parse(List::Deny, &permissions.deny, env, project)?,
            grants: GrantFile::in_folder(&env.home.config),
            sandbox: sandbox::availability().map(drop),
            sandboxes: Arc::default(),
            coverage: Coverage::new(&CheckpointsTable::default()),
            project: project.clone(),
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
            Effect::Service { host } => (self.judge_service(host), true),
            Effect::Remember => (modes::judge_remembering(mode), false),
            Effect::Schedule { mode: job } => (modes::judge_scheduling(mode, *job), false),
            Effect::LeavePlanMode => (modes::judge_leaving_plan(mode), false),
            Effect::Input { confinement } => (modes::judge_input(mode, *confinement), false),
            Effect::Read(path) => (self.judge_read(mode, path), true),
            Effect::Write(path) => (self.judge_write(mode, path), false),
            Effect::Tool { name, read_only } => {
                (self.judge_tool(mode, name, *read_only), *read_only)
            }
            Effect::Web { host } => (self.judge_web(mode, host), true),
            Effect::MachinePort(port) => (self.judge_port(mode, *port), true),
            Effect::Command { line, cwd, outside_sandbox } => {
                return self.judge_command(mode, line, cwd, outside_sandbox.as_deref());
            }
        };
        Verdict { ruling, confinement: Confinement::None, read_only }
    }

    /// The refusal, if a rule forbids this tool whatever it does.
    pub fn refuse_tool(&self, name: &str) -> Option<Ruling> {
        self.deny.tool(name).map(refuse_by_rule)
    }

    /// Whether this is a credential, part of git's internals, one of Talaria's own files or
    /// something that a rule forbids reading. It does no I/O.
    pub fn is_protected(&self, real_path: &Path) -> bool {
        self.places.protection(real_path).is_some() || self.deny.reading(real_path).is_some()
    }

    /// Whether merely opening this could damage one of Talaria's databases.
    fn is_database(&self, real_path: &Path) -> bool {
        self.places.is_database(real_path)
    }

    /// Whether a search may show what is in a file. Protected files need `is_approved`, and
    /// forbidden ones are never shown. It does no I/O.
    fn may_search(&self, real_path: &Path, is_approved: bool) -> bool {
        let is_forbidden =
            self.places.is_database(real_path) || self.deny.reading(real_path).is_some();
        !is_forbidden && (is_approved || self.places.protection(real_path).is_none())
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

    /// `path`, or where it really is if only the sandbox's layer on a package cache has it.
    pub fn as_commands_see(&self, path: PathBuf) -> PathBuf {
        match self.sandboxes.cached_copy(&paths::tidy(&path)) {
            Some(copy) if !path.exists() && copy.exists() => copy,
            _ => path,
        }
    }

    pub fn remember(&self, grant: &Grant) -> Result<(), String> {
        self.grants.change(|grants| grants.push(grant.clone()))
    }

    /// The grants that apply to this project, in a stable order.
    pub fn grants(&self) -> Result<Vec<Grant>, String> {
        self.grants.for_project(&self.project)
    }

    pub fn revoke(&self, grant: &Grant) -> Result<(), String> {
        self.grants.change(|grants| grants.retain(|it| it != grant))
    }

    fn judge_read(&self, mode: Mode, path: &Path) -> Ruling {
        let target = Target::at(path);
        if let Some(refusal) = self.refuse_file(&target, Rules::reading) {
            refusal
        } else if mode == Mode::FullAccess {
            Ruling::Allow
        } else if let Some(what) = target.find(|it| self.places.protection(it)) {
            ask(target.is(what))
        } else if self.may_read(&target.real)
            || mode == Mode::Auto && self.sandbox_can_read(&target.real)
        {
            Ruling::Allow
        } else {
            self.ask_to_read(&target)
        }
    }

    fn judge_write(&self, mode: Mode, path: &Path) -> Ruling {
        let target = Target::at(path);
        if let Some(refusal) = self.refuse_file(&target, Rules::writing) {
            refusal
        } else if mode == Mode::FullAccess {
            Ruling::Allow
        } else if mode == Mode::Plan {
            refuse_in_plan("Files cannot be changed")
        } else if let Some(what) = target.find(|it| self.places.write_protection(it)) {
            ask(target.is(what))
        } else if self.allow.writing(&target.real).is_some() {
            Ruling::Allow
        } else if !self.places.is_inside(&target.real) {
            ask(target.is(OUTSIDE))
        } else if mode == Mode::Default {
            Ruling::Ask { reason: None, grants: vec![Grant::AllEdits] }
        } else {
            Ruling::Allow
        }
    }

    fn judge_tool(&self, mode: Mode, name: &str, read_only: bool) -> Ruling {
        if let Some(refusal) = self.refuse_tool(name) {
            refusal
        } else if mode == Mode::Plan && !read_only {
            refuse_in_plan("This tool may change something, so it cannot be used")
        } else if mode == Mode::FullAccess || self.allow.tool(name).is_some() {
            Ruling::Allow
        } else {
            let name = name.to_owned();
            self.ask_unless_granted(Grant::Tool { name }, None)
        }
    }

    fn judge_web(&self, mode: Mode, host: &str) -> Ruling {
        let host = rules::host_name(host);
        if let Some(rule) = self.deny.web(&host) {
            refuse_by_rule(rule)
        } else if mode == Mode::FullAccess || self.allow.web(&host).is_some() {
            Ruling::Allow
        } else {
            self.ask_unless_granted(Grant::Web { host }, None)
        }
    }

    /// A `web` rule that allows many hosts does not open the machine's own services.
    fn judge_port(&self, mode: Mode, port: u16) -> Ruling {
        let host = format!("localhost:{port}");
        if mode != Mode::Auto || self.sandbox.is_err() || self.places.network {
            // No sandbox stands in the way, and the command is judged by itself.
            Ruling::Allow
        } else if !self.is_isolated() {
            Ruling::Deny(
                "This sandbox cannot open single ports. Use outside_sandbox instead.".into(),
            )
        } else if let Some(rule) = self.deny.web("localhost").or_else(|| self.deny.web(&host)) {
            refuse_by_rule(rule)
        } else if self.places.ports.contains(&port) {
            Ruling::Allow
        } else {
            let reason = format!("It opens port {port} of this machine to the session's commands.");
            self.ask_unless_granted(Grant::Web { host }, Some(reason))
        }
    }

    fn judge_service(&self, host: &str) -> Ruling {
        self.deny.web(&rules::host_name(host)).map_or(Ruling::Allow, refuse_by_rule)
    }

    fn refuse_file(&self, target: &Target, rule: RuleForPath) -> Option<Ruling> {
        if self.places.is_database(&target.real) {
            let what = "one of Talaria's databases, which opening it here could damage";
            return Some(Ruling::Deny(target.is(what)));
        }
        target.find(|path| rule(&self.deny, path)).map(refuse_by_rule)
    }

    fn may_read(&self, real: &Path) -> bool {
        self.places.is_inside(real)
            || real.starts_with(&self.places.own_outputs)
            || real.starts_with(&self.places.cache_store)
            || self.places.is_in_skills(real)
            || real == Path::new("/dev/null")
            || self.allow.reading(real).is_some()
            || self.is_in_granted_folder(real)
    }

    fn ask_unless_granted(&self, grant: Grant, reason: Option<String>) -> Ruling {
        match self.grants() {
            Ok(grants) if grants.contains(&grant) => Ruling::Allow,
            Ok(_) => Ruling::Ask { reason, grants: vec![grant] },
            Err(fault) => ask(unusable_grants(&fault)),
        }
    }
}

const OUTSIDE: &str = "outside the session's folders";

type RuleForPath = for<'a> fn(&'a Rules, &Path) -> Option<&'a str>;

/// A link can have a protected name or a protected target, so both count.
struct Target {
    named: PathBuf,
    real: PathBuf,
}

impl Target {
    fn at(path: &Path) -> Self {
        Self { named: paths::tidy(path), real: resolve(path) }
    }

    fn find<T>(&self, test: impl Fn(&Path) -> Option<T>) -> Option<T> {
        test(&self.real).or_else(|| (self.named != self.real).then(|| test(&self.named))?)
    }

    fn is(&self, what: &str) -> String {
        let (named, real) = (self.named.display(), self.real.display());
        if self.named == self.real {
            format!("{real} is {what}.")
        } else {
            format!("{named}, which leads to {real}, is {what}.")
        }
    }
}

fn ask(reason: String) -> Ruling {
    Ruling::Ask { reason: Some(reason), grants: Vec::new() }
}

fn unusable_grants(fault: &str) -> String {
    format!("Saved permissions are not in use: {fault}.")
}

fn refuse_by_rule(rule: &str) -> Ruling {
    Ruling::Deny(format!(
        "The user's settings forbid this, by the rule `{rule}` in permissions.deny. Do not try \
         another way to the same end; go on without it, or tell the user what you need."
    ))
}

fn refuse_in_plan(cause: &str) -> Ruling {
    Ruling::Deny(format!(
        "{cause} in plan mode. Go on by reading, then present your plan; the user can switch \
         modes to carry it out."
    ))
}
