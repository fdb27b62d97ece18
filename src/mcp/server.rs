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

/// Long enough for `npx` or `uvx` to install the server first.
const CONNECT: Duration = Duration::from_secs(120);

const LIST: Duration = Duration::from_secs(60);
/// Some servers have tools without declaring them. Those that have none may never answer.
const UNDECLARED_LIST: Duration = Duration::from_secs(2);
/// Some servers announce a change each time that they are listed.
const RELIST_PAUSE: Duration = Duration::from_millis(250);
const CLOSE: Duration = Duration::from_secs(1);
/// Counted since the last call that was answered.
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
    record: Mutex<Record>,
}

#[derive(Clone)]
enum Phase {
    Connecting,
    Ready(Link),
    Down(Failure),
    Closed,
}

#[derive(Default)]
struct Record {
    tools: Vec<Arc<Tool>>,
    /// Like the tools, they outlast a lost connection, so that the model is told nothing twice.
    instructions: String,
    /// The task that owns the connection, and what stops it.
    task: Option<(JoinHandle<()>, DropGuard)>,
    restarts: u32,
    unreported: Vec<String>,
    /// Each is said once.
    flaws: HashSet<String>,
}

impl Server {
    pub fn start(spec: ServerSpec, label: String, context: Context) -> Arc<Self> {
        let server = Arc::new(Self {
            secrets: secrets::of(&spec.transport),
            spec,
            context,
            label,
            phase: watch::Sender::new(Phase::Connecting),
            record: Mutex::default(),
        });
        server.launch();
        server
    }

    pub fn tools(&self) -> Vec<Arc<Tool>> {
        self.record.lock().tools.clone()
    }

    pub fn instructions(&self) -> Option<String> {
        let record = self.record.lock();
        let applies = !record.tools.is_empty() && !record.instructions.is_empty();
        applies.then(|| record.instructions.clone())
    }

    pub fn take_problems(&self) -> Vec<String> {
        std::mem::take(&mut self.record.lock().unreported)
    }

    pub fn status(&self) -> Status {
        let state = match self.phase() {
            Phase::Connecting => State::Connecting,
            Phase::Ready(_) => State::Ready { tools: self.record.lock().tools.len() },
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
        self.record.lock().restarts = 0;
        self.launch();
        self.settled().await;
    }

    /// Stops for good, and gives the task that is winding down.
    pub fn close(&self) -> Option<JoinHandle<()>> {
        self.phase.send_replace(Phase::Closed);
        self.record.lock().task.take().map(|(task, _stop)| task)
    }

    pub fn note_answered_call(&self) {
        self.record.lock().restarts = 0;
    }

    /// A working link, after one restart if that is needed and allowed.
    pub async fn link(self: &Arc<Self>) -> Result<Link, Failure> {
        // The task may not have heard yet that the link is lost, and has that to report.
        let mut phase = self.phase.subscribe();
        let _ = phase
            .wait_for(|phase| !matches!(phase, Phase::Ready(link) if link.health.is_lost()))
            .await;
        if let Phase::Down(failure) = self.phase() {
            let mut record = self.record.lock();
            match failure {
                // The user may have signed in from a terminal since.
                Failure::NeedsSignIn(_) => {}
                _ if record.restarts < MAX_RESTARTS => record.restarts += 1,
                Failure::Request(reason) | Failure::Connection(reason) => {
                    let reason =
                        format!("stays stopped after {MAX_RESTARTS} restarts; it {reason}");
                    return Err(Failure::Request(reason));
                }
            }
            drop(record);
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
        let task = tokio::spawn(self.clone().run(stop.clone()));
        self.record.lock().task = Some((task, stop.drop_guard()));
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
            let _ = connection.service.close_with_timeout(CLOSE).await;
        }
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        let context = &self.context;
        match &self.spec.transport {
            Transport::Stdio { command, args, env } => {
                let command = stdio::command(command, args, env, context);
                let stderr = Stderr::new(self.secrets.clone());
                let connected = timeout(CONNECT, stdio::connect(command, &stderr, context)).await;
                connected.map_err(|_| Failure::Connection(stderr.after(&silent_for(CONNECT))))?
            }
            Transport::Http { url, headers } => {
                within(CONNECT, http::connect(url, headers, &self.spec.oauth, context)).await
            }
            Transport::Unsupported(reason) => Err(Failure::Connection(reason.clone())),
        }
    }

    /// Offers the server's tools, and keeps them current until the connection is lost.
    async fn serve(self: &Arc<Self>, connection: &Connection) -> Failure {
        let link = &connection.link;
        let instructions = connection.greeting["instructions"].as_str().unwrap_or_default();
        self.record.lock().instructions = head(instructions.trim(), MAX_INSTRUCTION_BYTES).into();
        let declared = &connection.greeting["capabilities"]["tools"];
        let limit = if !declared.is_null() { LIST } else { UNDECLARED_LIST };
        match within(limit, self.list(link)).await {
            Ok(definitions) => self.offer(definitions).await,
            Err(Failure::Request(_)) if declared.is_null() => {
                self.report_flaw("offers no tools".into());
            }
            Err(failure) => return failure,
        }
        self.phase.send_replace(Phase::Ready(link.clone()));
        let follow = async {
            loop {
                connection.service.service().tools_changed.notified().await;
                match within(LIST, self.list(link)).await {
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
        };
        let subscription = async {
            if connection.revision == Revision::Stateless && declared["listChanged"] == true {
                tool_list::subscribe(link).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            failure = link.health.lost() => failure,
            never = subscription => never,
            failure = follow => failure,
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
        flaws.into_iter().for_each(|flaw| self.report_flaw(flaw));
        self.record.lock().tools = tools;
    }

    fn report_flaw(&self, flaw: String) {
        let mut record = self.record.lock();
        let is_new = record.flaws.len() < MAX_PROBLEMS && record.flaws.insert(flaw.clone());
        drop(record);
        if is_new {
            self.report(&Failure::Request(flaw));
        }
    }

    fn report(&self, failure: &Failure) {
        let line = one_line(&self.explain(failure), 700);
        let unreported = &mut self.record.lock().unreported;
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
