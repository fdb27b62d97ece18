//! The MCP client: one session's servers, and their tools in a form that every provider accepts.
//!
//! rmcp logs URLs and payloads, which can hold secrets, so its log target must stay switched off.

mod attributing;
mod call;
mod client;
mod content;
mod elicitation;
mod filter;
mod http;
mod line;
mod link;
mod names;
mod oauth;
mod open_calls;
mod secrets;
mod server;
mod stdio;
#[cfg(test)]
mod tests;
mod tool;
mod tool_list;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

use crate::base::text;
use crate::config::mcp::OAuthTable;
use crate::host;
use crate::workspace::process::Processes;
pub use filter::ToolFilter;
pub use oauth::{sign_in, sign_out};
use server::Server;

/// How long the first request waits for servers.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(10);

/// One server, as the settings or an editor describe it. It has no `Debug`, because the transport
/// holds secrets.
#[derive(Clone, PartialEq)]
pub struct ServerSpec {
    pub name: String,
    pub transport: Transport,
    /// How long a call may be silent. It is five minutes if absent.
    pub call_timeout: Option<Duration>,
    pub filter: ToolFilter,
    pub oauth: OAuthTable,
}

#[derive(Clone, PartialEq)]
pub enum Transport {
    Stdio {
        command: String,
        args: Vec<String>,
        env: Vec<(String, String)>,
    },
    Http {
        url: String,
        headers: Vec<(String, String)>,
    },
    /// A transport that Talaria does not speak. The server is reported as failed, with this reason.
    Unsupported(String),
}

/// What servers get from the session that starts them.
#[derive(Clone)]
pub struct Context {
    pub processes: Processes,
    pub cwd: PathBuf,
    /// The folders that servers are told of. If there are none, `cwd`.
    pub roots: Vec<PathBuf>,
    /// The whole environment that a server's process inherits.
    pub env: Arc<BTreeMap<OsString, OsString>>,
    /// Gives the client for every request, OAuth's included. It must follow no redirects.
    pub http: Arc<dyn Fn() -> Result<reqwest::Client, String> + Send + Sync>,
    /// The folder for OAuth tokens.
    pub credentials: PathBuf,
}

/// One session's servers.
#[derive(Clone)]
pub struct Servers {
    servers: Vec<Arc<Running>>,
    settled_by: Instant,
}

/// Dropping this stops the server's process or closes its HTTP session, in the background.
struct Running(Arc<Server>);

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub name: String,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Connecting,
    Ready { tools: usize },
    NeedsSignIn,
    Failed(String),
}

impl ServerSpec {
    pub fn new(name: String, transport: Transport) -> Self {
        Self {
            name,
            transport,
            call_timeout: None,
            filter: ToolFilter::default(),
            oauth: OAuthTable::default(),
        }
    }
}

impl Servers {
    /// Connects in the background. A repeated spec counts once; a repeated name gets a number.
    pub fn start(specs: Vec<ServerSpec>, context: Context) -> Self {
        Self { servers: Vec::new(), settled_by: Instant::now() }.changed_to(specs, context)
    }

    /// Like `start`, but a server whose spec and folders are the same goes on running.
    pub fn changed_to(&self, specs: Vec<ServerSpec>, context: Context) -> Self {
        let mut settled_by = self.settled_by;
        let mut names = HashSet::new();
        let mut labels = HashSet::new();
        let mut servers = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            if specs[..index].contains(spec) {
                continue;
            }
            let mut spec = spec.clone();
            spec.name = text::numbered(&spec.name, |name| names.insert(name.to_owned()));
            let label = names::server_label(&spec.name);
            let label = text::numbered(&label, |label| labels.insert(label.to_owned()));
            let is_same = |running: &&Arc<Running>| {
                running.spec == spec
                    && running.label == label
                    && running.context.roots == context.roots
            };
            if let Some(running) = self.servers.iter().find(is_same) {
                servers.push(Arc::clone(running));
                continue;
            }
            settled_by = Instant::now() + SETTLE_TIMEOUT;
            servers.push(Arc::new(Running(Server::start(spec, label, context.clone()))));
        }
        Self { servers, settled_by }
    }

    /// Waits until each server has connected or failed, or until ten seconds after the start.
    pub async fn settle(&self) {
        for server in &self.servers {
            if timeout_at(self.settled_by, server.settled()).await.is_err() {
                server.report_late();
            }
        }
    }

    /// The tools, ordered by server and then by name. A tool is the same `Arc` for as long as its
    /// definition is the same. It stays on offer while its server is down, since a call restarts
    /// the server.
    pub fn tools(&self) -> Vec<Arc<dyn host::Tool>> {
        let tools = self.servers.iter().flat_map(|server| server.tools());
        tools.map(|tool| tool as Arc<dyn host::Tool>).collect()
    }

    /// What each server with tools on offer says about using them, by the server's name.
    pub fn instructions(&self) -> Vec<(String, String)> {
        let servers = self.servers.iter();
        servers
            .filter_map(|server| Some((server.spec.name.clone(), server.instructions()?)))
            .collect()
    }

    /// What has gone wrong since the last call, a line each.
    pub fn take_problems(&self) -> Vec<String> {
        self.servers.iter().flat_map(|server| server.take_problems()).collect()
    }

    pub fn status(&self) -> Vec<Status> {
        self.servers.iter().map(|server| server.status()).collect()
    }

    /// Connects afresh, however often the server has failed, and waits for the outcome.
    pub async fn reconnect(&self, name: &str) {
        if let Some(server) = self.find(name) {
            server.reconnect().await;
        }
    }

    pub fn spec(&self, name: &str) -> Option<(ServerSpec, Context)> {
        let server = self.find(name)?;
        Some((server.spec.clone(), server.context.clone()))
    }

    /// Stops every server. Unlike dropping, it gives HTTP servers a moment to hear of that before
    /// the runtime ends.
    pub async fn close(&self) {
        join_all(self.servers.iter().filter_map(|server| server.close())).await;
    }

    fn find(&self, name: &str) -> Option<&Arc<Server>> {
        self.servers.iter().map(|running| &running.0).find(|server| server.spec.name == name)
    }
}

impl std::ops::Deref for Running {
    type Target = Arc<Server>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.close();
    }
}
