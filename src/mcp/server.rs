//! One server's life: connecting, following its tool list, failing and restarting.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::link::{Connection, Failure, Link, Revision, silent_for, within};
use super::stdio::{self, Stderr};
use super::tool::{self, Tool};
use super::{Context, ServerSpec, State, Status, Transport, http, oauth, secrets, tool_list};
use crate::base::secrets::Secrets;
use crate::base::text::{head, one_line};

/// This is long enough for `npx` or `uvx` to install the server first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
/// Some servers have tools without declaring them. Those that have none may never answer.
const UNDECLARED_LIST_TIMEOUT: Duration = Duration::from_secs(2);
/// Some servers announce a change each time that they are listed.
const RELIST_PAUSE: Duration = Duration::from_millis(250);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// Restarts are counted from the last call that was answered.
const MAX_RESTARTS: u32 = 3;
const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
const MAX_PROBLEMS: usize = 20;

pub struct Server {
    pub spec: ServerSpec,
    pub context: Context,
    pub secrets: Secrets,
    /// The server's part of its tools' names.
    pub label: String,
    phase: watch::Sender<Phase>,
    shared: Mutex<Shared>,
}

#[derive(Clone)]
enum Phase {
    Connecting,
    Ready(Link),
    Down(Failure),
    Closed,
}

/// What the connection's task and the session both read and change.
#[derive(Default)]
struct Shared {
    tools: Vec<Arc<Tool>>,
    /// The instructions outlast a lost connection, as the tools do, so that the model is told
    /// nothing twice.
    instructions: String,
    task: Option<ConnectionTask>,
    restarts: u32,
    unreported: Vec<String>,
    /// The flaws that have been reported, so that none is reported twice.
    flaws: HashSet<String>,
}

/// The task that owns the connection. Dropping this tells it to stop.
struct ConnectionTask {
    handle: JoinHandle<()>,
    _stop: DropGuard,
}

impl Server {
    pub fn start(spec: ServerSpec, label: String, context: Context) -> Arc<Self> {
        let server = Arc::new(Self {
            secrets: secrets::of(&spec.transport),
            spec,
            context,
            label,
            phase: watch::Sender::new(Phase::Connecting),
            shared: Mutex::default(),
        });
        server.launch();
        server
    }

    pub fn tools(&self) -> Vec<Arc<Tool>> {
        self.shared.lock().tools.clone()
    }

    pub fn instructions(&self) -> Option<String> {
        let shared = self.shared.lock();
        if shared.tools.is_empty() || shared.instructions.is_empty() {
            return None;
        }
        Some(shared.instructions.clone())
    }

    pub fn take_problems(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().unreported)
    }

    pub fn status(&self) -> Status {
        let state = match self.phase() {
            Phase::Connecting => State::Connecting,
            Phase::Ready(_) => State::Ready { tools: self.shared.lock().tools.len() },
            Phase::Down(Failure::NeedsSignIn(_)) => State::NeedsSignIn,
            Phase::Down(Failure::Request(reason) | Failure::Connection(reason)) => {
                State::Failed(self.secrets.one_line(&reason, secrets::MAX_LINE))
            }
            Phase::Closed => State::Failed("was closed".into()),
        };
        let name = self.spec.name.clone();
        Status { name, state }
    }

    pub async fn settled(&self) {
        let mut phase = self.phase.subscribe();
        let _ = phase.wait_for(|phase| !matches!(phase, Phase::Connecting)).await;
    }

    pub fn report_late(&self) {
        self.report_flaw("is still connecting; its tools will join when it is ready".into());
    }

    pub async fn reconnect(self: &Arc<Self>) {
        self.shared.lock().restarts = 0;
        self.launch();
        self.settled().await;
    }

    /// Stops for good, and gives the task that is winding down.
    pub fn close(&self) -> Option<JoinHandle<()>> {
        self.phase.send_replace(Phase::Closed);
        self.shared.lock().task.take().map(|task| task.handle)
    }

    pub fn note_answered_call(&self) {
        self.shared.lock().restarts = 0;
    }

    /// A working link, after one restart if that is needed and allowed.
    pub async fn link(self: &Arc<Self>) -> Result<Link, Failure> {
        // The task may not have heard yet that the link is lost, and has that to report.
        let mut phase = self.phase.subscribe();
        let _ = phase
            .wait_for(|phase| !matches!(phase, Phase::Ready(link) if link.health.is_lost()))
            .await;
        if let Phase::Down(failure) = self.phase() {
            let mut shared = self.shared.lock();
            match failure {
                // The user may have signed in from a terminal since.
                Failure::NeedsSignIn(_) => {}
                _ if shared.restarts < MAX_RESTARTS => shared.restarts += 1,
                Failure::Request(reason) | Failure::Connection(reason) => {
                    let reason =
                        format!("stays stopped after {MAX_RESTARTS} restarts; it {reason}");
                    return Err(Failure::Request(reason));
                }
            }
            drop(shared);
            self.launch();
        }
        self.settled().await;
        match self.phase() {
            Phase::Ready(link) => Ok(link),
            Phase::Down(failure) => Err(failure),
            Phase::Connecting | Phase::Closed => Err(Failure::Request("was closed".into())),
        }
    }

    fn phase(&self) -> Phase {
        self.phase.borrow().clone()
    }

    /// Replaces the connection, if there is one, with a new attempt.
    fn launch(self: &Arc<Self>) {
        if matches!(self.phase(), Phase::Closed) {
            return;
        }
        self.phase.send_replace(Phase::Connecting);
        let stop = CancellationToken::new();
        let handle = tokio::spawn(self.clone().run(stop.clone()));
        self.shared.lock().task = Some(ConnectionTask { handle, _stop: stop.drop_guard() });
    }

    async fn run(self: Arc<Self>, stop: CancellationToken) {
        let mut connection = None;
        let life = async {
            let failure = match self.connect().await {
                Ok(connected) => self.serve(connection.insert(connected)).await,
                Err(failure) => failure,
            };
            if let Failure::NeedsSignIn(challenge) = &failure {
                oauth::remember(&self.spec, &self.context, challenge).await;
            }
            failure
        };
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            failure = life => {
                self.report(&failure);
                self.phase.send_replace(Phase::Down(failure));
            }
        }
        if let Some(mut connection) = connection {
            connection.link.health.lose(Failure::Request("was closed".into()));
            let _ = connection.service.close_with_timeout(CLOSE_TIMEOUT).await;
        }
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        let context = &self.context;
        match &self.spec.transport {
            Transport::Stdio { command, args, env } => {
                let command = stdio::command(command, args, env, context);
                let stderr = Stderr::new(self.secrets.clone());
                let connected =
                    timeout(CONNECT_TIMEOUT, stdio::connect(command, &stderr, context)).await;
                connected
                    .map_err(|_| Failure::Connection(stderr.after(&silent_for(CONNECT_TIMEOUT))))?
            }
            Transport::Http { url, headers } => {
                within(CONNECT_TIMEOUT, http::connect(url, headers, &self.spec.oauth, context))
                    .await
            }
            Transport::Unsupported(reason) => Err(Failure::Connection(reason.clone())),
        }
    }

    /// Offers the server's tools, and keeps them current until the connection is lost.
    async fn serve(self: &Arc<Self>, connection: &Connection) -> Failure {
        let link = &connection.link;
        let instructions = connection.greeting["instructions"].as_str().unwrap_or_default();
        self.shared.lock().instructions = head(instructions.trim(), MAX_INSTRUCTION_BYTES).into();
        let declared = &connection.greeting["capabilities"]["tools"];
        let limit = if declared.is_null() { UNDECLARED_LIST_TIMEOUT } else { LIST_TIMEOUT };
        match within(limit, self.list(link)).await {
            Ok(definitions) => self.offer(definitions).await,
            Err(Failure::Request(_)) if declared.is_null() => {
                self.report_flaw("offers no tools".into());
            }
            Err(failure) => return failure,
        }
        self.phase.send_replace(Phase::Ready(link.clone()));
        let subscription = async {
            if connection.revision == Revision::Stateless && declared["listChanged"] == true {
                tool_list::subscribe(link).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            failure = link.health.lost() => failure,
            never = subscription => never,
            failure = self.follow_changes(connection) => failure,
        }
    }

    /// Lists the tools again whenever the server announces a change, until the connection fails.
    async fn follow_changes(self: &Arc<Self>, connection: &Connection) -> Failure {
        loop {
            connection.service.service().tools_changed.notified().await;
            match within(LIST_TIMEOUT, self.list(&connection.link)).await {
                Ok(definitions) => self.offer(definitions).await,
                Err(Failure::Request(reason)) => {
                    self.report_flaw(format!(
                        "keeps its old tools; asked for the new ones, it {reason}"
                    ));
                }
                Err(failure) => return failure,
            }
            sleep(RELIST_PAUSE).await;
        }
    }

    async fn list(&self, link: &Link) -> Result<Vec<Value>, Failure> {
        let list = tool_list::fetch(link).await?;
        if list.is_cut {
            self.report_flaw(
                "has a tool list that is too long or never ends; only its start is used".into(),
            );
        }
        Ok(list.definitions)
    }

    async fn offer(self: &Arc<Self>, definitions: Vec<Value>) {
        let server = self.clone();
        let build = move || tool::build(&server, &definitions);
        let Ok((tools, flaws)) = tokio::task::spawn_blocking(build).await else {
            return;
        };
        for flaw in flaws {
            self.report_flaw(flaw);
        }
        self.shared.lock().tools = tools;
    }

    fn report_flaw(&self, flaw: String) {
        let mut shared = self.shared.lock();
        let is_new = shared.flaws.len() < MAX_PROBLEMS && shared.flaws.insert(flaw.clone());
        drop(shared);
        if is_new {
            self.report(&Failure::Request(flaw));
        }
    }

    fn report(&self, failure: &Failure) {
        let line = one_line(&self.explain(failure), 700);
        let unreported = &mut self.shared.lock().unreported;
        if !unreported.contains(&line) {
            unreported.push(line);
        }
    }

    pub fn explain(&self, failure: &Failure) -> String {
        let name = &self.spec.name;
        match failure {
            Failure::Request(reason) | Failure::Connection(reason) => {
                format!("MCP server {name}: {}", self.secrets.scrub(reason))
            }
            Failure::NeedsSignIn(challenge) => {
                format!("MCP server {name}: {}; run /mcp login {name}", challenge.need())
            }
        }
    }
}
