//! What goes on around a session's sandboxed commands: the proxy and its questions, the ports that
//! lead in and out, and the notes that tell the model what was blocked.

mod hints;
mod hosts;
mod ports;
mod watch;

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::host::Host;
use crate::policy::{Confined, Permit};
use crate::workspace::sandbox::{Failures, Sandbox};
use hosts::Hosts;
use ports::Ports;
pub use watch::Watch;

/// The proxy's port inside the sandbox. It lies above the ports that the kernel hands out.
const PROXY_PORT: u16 = 61080;
/// The variables of npm and cargo are set too, to outrank any proxy in the user's own settings for
/// them, which the sandbox cannot reach.
const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
];
/// These variables are set unless the user has a value of their own.
const DEFAULTS: [(&str, &str); 5] = [
    // A download must outlast the question about its host.
    ("PIP_DEFAULT_TIMEOUT", "300"),
    ("UV_HTTP_TIMEOUT", "300"),
    ("CARGO_HTTP_TIMEOUT", "300"),
    // A look for a newer version of the tool itself would raise a question, even in `npm test`.
    ("npm_config_update_notifier", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
];

/// A session's state around its sandboxed commands. Subagents share their parent's.
pub struct SessionSandbox {
    host: Arc<dyn Host>,
    session_end: CancellationToken,
    /// This is present once a command has had a private loopback.
    network: Mutex<Option<Network>>,
    /// The sandbox of the latest command that could write.
    latest: Mutex<Option<Latest>>,
    /// The count of failed connections when the model last heard of them.
    failures_seen: Mutex<Failures>,
}

#[derive(Clone)]
struct Network {
    hosts: Arc<Hosts>,
    ports: Arc<Ports>,
}

struct Latest {
    has_network: bool,
    hidden: Vec<PathBuf>,
    /// Protected settings files that do not exist yet. The user is warned if a command creates one.
    unguarded: Vec<PathBuf>,
}

impl SessionSandbox {
    pub fn new(host: Arc<dyn Host>, session_end: CancellationToken) -> Self {
        Self {
            host,
            session_end,
            network: Mutex::default(),
            latest: Mutex::default(),
            failures_seen: Mutex::default(),
        }
    }

    /// Returns the sandbox for a command to enter. Call it after setting the command's folder and
    /// environment, since it adds variables.
    pub fn confine(
        &self,
        command: &mut Command,
        permit: &Permit,
        config: &Arc<Config>,
    ) -> io::Result<Option<Arc<Sandbox>>> {
        let Some(Confined { sandbox, rules, unguarded }) = permit.confine(command)? else {
            return Ok(None);
        };
        if let Some(loopback) = sandbox.loopback() {
            let mut slot = self.network.lock();
            let network = match &*slot {
                Some(network) => network,
                None => {
                    let end = self.session_end.clone();
                    let ports =
                        Ports::new(Arc::clone(loopback), Arc::clone(&self.host), end.clone());
                    let listener = ports.listen_inside(PROXY_PORT)?;
                    let hosts = Hosts::start(listener, Arc::clone(&ports), permit, config, end);
                    slot.insert(Network { hosts, ports })
                }
            };
            network.hosts.judge_by(permit, config);
            network.ports.open_to_machine(&config.file.sandbox.ports, permit.machine_ports())?;
            point_at_proxy(command);
        }
        if !rules.read_only {
            let has_network = rules.network || sandbox.loopback().is_some();
            *self.latest.lock() = Some(Latest { has_network, hidden: rules.unreadable, unguarded });
        }
        Ok(Some(sandbox))
    }

    /// Forwards whatever listens in the background to the user, until `has_ended` is done.
    pub fn follow_job(&self, has_ended: impl Future<Output = ()> + Send + 'static) {
        if let Some(network) = self.network() {
            network.ports.follow_job(has_ended);
        }
    }

    /// The port of the machine that leads to `port` inside, if a job listens there.
    pub fn forwarded(&self, port: u16) -> Option<u16> {
        self.network()?.ports.forwarded(port)
    }

    /// What the model should know of the sandbox's part in the last `output` of a job.
    pub fn notes_on_ended_job(&self, line: &str, output: &str) -> Vec<String> {
        let network = self.network();
        let failures = network.as_ref().map(|network| self.new_failures(network));
        let mut notes = network.map(|network| network.hosts.take_notes()).unwrap_or_default();
        if let Some(latest) = &*self.latest.lock() {
            let evidence = hints::Evidence { line, output, failures, ..Default::default() };
            notes.extend(hints::for_writer(&evidence, &latest.hidden, latest.has_network));
        }
        notes
    }

    /// The failures since the model last heard of them, so that those of a job count too.
    fn new_failures(&self, network: &Network) -> Failures {
        let now = network.ports.loopback.failures();
        let before = std::mem::replace(&mut *self.failures_seen.lock(), now);
        Failures {
            refused: now.refused.saturating_sub(before.refused),
            unroutable: now.unroutable.saturating_sub(before.unroutable),
        }
    }

    fn network(&self) -> Option<Network> {
        self.network.lock().clone()
    }
}

fn point_at_proxy(command: &mut Command) {
    let address = format!("http://127.0.0.1:{PROXY_PORT}");
    let is_set = |command: &Command, name: &str| {
        command.get_envs().any(|(key, value)| key.eq_ignore_ascii_case(name) && value.is_some())
    };
    for name in PROXY_VARIABLES {
        command.env(name, &address).env(name.to_lowercase(), &address);
    }
    command.env_remove("PIP_PROXY");
    for name in ["NO_PROXY", "no_proxy"] {
        command.env(name, "localhost,127.0.0.1,::1,0.0.0.0");
    }
    // Yarn 2 and Node's own `fetch` heed none of those.
    command.env("YARN_HTTP_PROXY", &address).env("YARN_HTTPS_PROXY", &address);
    command.env("NODE_USE_ENV_PROXY", "1");
    for (name, value) in DEFAULTS {
        if !is_set(command, name) {
            command.env(name, value);
        }
    }
}
