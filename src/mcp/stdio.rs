//! A server that is our child. Its output is read here and not by rmcp, which answers stray JSON
//! and drops a flawed answer, leaving its call to wait out the timeout.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, InitializeRequest, InitializeRequestParams,
    RequestMetaObject, ServerJsonRpcMessage,
};
use rmcp::service::{Service, serve_directly};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Context;
use super::client::{Client, STATELESS};
use super::line::parse;
use super::link::{Connection, Failure, Health, Link, MAX_MESSAGE, Revision, within};
use crate::base::blocking_if_large;
use crate::base::secrets::Secrets;
use crate::base::text::tail;
use crate::workspace::os;
use crate::workspace::process::Group;

/// How long a server that has refused the handshake gets to show that it needs none.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a child's exit and the ends of its streams may lie apart.
const LINGER: Duration = Duration::from_millis(250);
/// Far more is kept than shown, so that secrets are still whole when they are hidden.
const STDERR_KEPT: usize = 16 << 10;
const STDERR_SHOWN: usize = 400;

/// The end of what a server has written to stderr.
#[derive(Clone)]
pub struct Stderr {
    bytes: Arc<Mutex<Vec<u8>>>,
    secrets: Secrets,
}

pub fn command(
    program: &str,
    args: &[String],
    env: &[(String, String)],
    context: &Context,
) -> Command {
    // Whether a relative program follows `current_dir` differs between systems.
    let mut command = match Path::new(program).components().count() {
        0 | 1 => Command::new(os::program(program, &context.env)),
        _ => Command::new(context.cwd.join(program)),
    };
    command
        .args(args)
        .current_dir(&context.cwd)
        .env_clear()
        .envs(context.env.iter())
        .envs(env.iter().cloned())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub async fn connect(
    command: Command,
    stderr: &Stderr,
    context: &Context,
) -> Result<Connection, Failure> {
    let health = Health::default();
    let pipes = spawn(command, stderr, &health, context).map_err(Failure::Connection)?;
    // rmcp's own handshake gives up at a stray message, a missing field or an unknown version.
    let service = serve_directly(Client::new(context), pipes, None);
    let link = Link::new(&service, health, Arc::new(|_| None));
    // The handshake comes first, since older servers exit or fall silent at any other first request.
    let ours = service.service().get_info();
    let hello = ClientRequest::InitializeRequest(InitializeRequest::new(ours.clone()));
    match link.outcome(service.send_request(hello).await).await {
        Ok(greeting) => {
            // If this fails, so does the next request, which can say why.
            let _ = service.notify_initialized().await;
            Ok(Connection { service, link, greeting, revision: Revision::WithHandshake })
        }
        Err(refusal @ Failure::Request(_)) => {
            let (link, greeting) = discover(link, ours).await.ok_or(refusal)?;
            Ok(Connection { service, link, greeting, revision: Revision::Stateless })
        }
        Err(failure) => Err(failure),
    }
}

/// A link in the stateless revision and the server's greeting, if the server speaks that.
async fn discover(mut link: Link, ours: InitializeRequestParams) -> Option<(Link, Value)> {
    link.introduction = Some(RequestMetaObject::with_client_context(
        STATELESS,
        ours.client_info,
        ours.capabilities,
    ));
    let greeting =
        within(DISCOVER_TIMEOUT, link.request("server/discover", json!({}))).await.ok()?;
    let is_shared = greeting["supportedVersions"].as_array()?.contains(&json!(STATELESS));
    is_shared.then_some((link, greeting))
}

impl Stderr {
    pub fn new(secrets: Secrets) -> Self {
        Self { bytes: Arc::default(), secrets }
    }

    /// `reason`, followed by the server's last words if there are any.
    pub fn after(&self, reason: &str) -> String {
        let text = self.secrets.scrub(&String::from_utf8_lossy(&self.bytes.lock())).into_owned();
        match tail(text.trim(), STDERR_SHOWN) {
            "" => reason.to_owned(),
            words => format!("{reason}; stderr: {words}"),
        }
    }

    async fn collect(self, mut stream: ChildStderr) {
        let mut chunk = vec![0; STDERR_KEPT];
        while let Ok(count @ 1..) = stream.read(&mut chunk).await {
            let mut bytes = self.bytes.lock();
            bytes.extend_from_slice(chunk.get(..count).unwrap_or_default());
            let excess = bytes.len().saturating_sub(STDERR_KEPT);
            bytes.drain(..excess);
        }
    }
}

struct Pipes {
    input: Arc<tokio::sync::Mutex<ChildStdin>>,
    messages: mpsc::Receiver<ServerJsonRpcMessage>,
}

impl rmcp::transport::Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = self.input.clone();
        async move {
            let line = format!("{}\n", json!(message));
            input.lock().await.write_all(line.as_bytes()).await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.messages.close();
        Ok(())
    }
}

fn spawn(
    command: Command,
    stderr: &Stderr,
    health: &Health,
    context: &Context,
) -> Result<Pipes, String> {
    let program = command.as_std().get_program().display().to_string();
    let (mut child, group) = context.processes.spawn(command).map_err(|error| {
        format!("could not start `{program}`: {error}; check the command, or give its full path")
    })?;
    let (Some(input), Some(output), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err("started without its pipes".into());
    };
    let (sender, messages) = mpsc::channel(16);
    let process = Process { child, group, stderr: stderr.clone(), health: health.clone() };
    tokio::spawn(process.attend(output, errors, sender));
    let input = Arc::new(input.into());
    Ok(Pipes { input, messages })
}

struct Process {
    child: Child,
    group: Group,
    stderr: Stderr,
    health: Health,
}

impl Process {
    /// Passes messages on until either side is done, records why, and leaves nothing running.
    async fn attend(
        mut self,
        output: ChildStdout,
        errors: ChildStderr,
        sender: mpsc::Sender<ServerJsonRpcMessage>,
    ) {
        let collector = AbortOnDropHandle::new(tokio::spawn(self.stderr.clone().collect(errors)));
        // A grandchild can hold the pipes open long after the server has gone.
        let exited = async {
            let _ = self.child.wait().await;
            sleep(LINGER).await;
        };
        let fault = tokio::select! {
            read = forward(output, &sender) => read.err(),
            () = exited => None,
            () = sender.closed() => None,
        };
        let (status, _) =
            tokio::join!(timeout(LINGER, self.child.wait()), timeout(LINGER, collector));
        let reason = fault.unwrap_or_else(|| describe_exit(status.ok().and_then(Result::ok)));
        self.health.lose(Failure::Connection(self.stderr.after(&reason)));
        drop(sender);
        drop(self.group);
        let _ = self.child.wait().await;
    }
}

/// `status` is absent if the server is still running.
fn describe_exit(status: Option<ExitStatus>) -> String {
    let exit = status.map(os::exit_of).unwrap_or_default();
    match (exit.code, exit.signal) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => format!("was ended by signal {signal}"),
        (None, None) => "closed its output".into(),
    }
}

/// Sends on each message in `output`, until that ends or has a line that is too long.
async fn forward(
    output: ChildStdout,
    sender: &mpsc::Sender<ServerJsonRpcMessage>,
) -> Result<(), String> {
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        let mut capped = (&mut output).take(MAX_MESSAGE as u64);
        let message = match capped.read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return Ok(()),
            Ok(MAX_MESSAGE) => {
                return Err(format!("sent a line of over {} MiB", MAX_MESSAGE >> 20));
            }
            Ok(length) => blocking_if_large(length, move || parse(&line)).await,
        };
        match message {
            Some(message) => drop(sender.send(message).await),
            // A flood of junk is all in the buffer, so reading it never yields.
            None => tokio::task::coop::consume_budget().await,
        }
    }
}
