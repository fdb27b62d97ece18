//! An agent's process, and the editor's side of ACP. It approves whatever is asked, and offers no
//! files or terminals, so the agent does all the work itself.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::processes::Tree;
use super::{PATIENCE, Result, ensure, lock};

/// How long text may trail the response that should have followed it.
const TRAILING: Duration = Duration::from_secs(30);

/// The agent's stdin, which is `None` once it is closed.
type Input = Arc<Mutex<Option<ChildStdin>>>;

pub struct Client {
    pub started: Instant,
    pub tree: Tree,
    child: Child,
    input: Input,
    responses: Receiver<(Value, Instant)>,
    /// Updates stay unparsed until they are checked, so that the client's own work is not timed.
    updates: Receiver<(String, Instant)>,
    approvals: Arc<AtomicUsize>,
    /// Responses that came while another was waited for, by their id.
    early: HashMap<u64, (Value, Instant)>,
    last_id: u64,
}

pub struct Pending {
    id: u64,
    method: &'static str,
    sent: Instant,
}

pub struct Response {
    pub result: Value,
    pub sent: Instant,
    pub received: Instant,
}

impl Client {
    pub fn start(mut command: Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        // A signal to one's own group crosses process namespaces, and would reach the user's shell.
        command.process_group(0);
        let tree = Tree::watch();
        let started = Instant::now();
        let mut child = command.spawn()?;
        let input = Arc::new(Mutex::new(child.stdin.take()));
        let output = child.stdout.take().ok_or("the agent has no output")?;
        let (to_responses, responses) = mpsc::channel();
        let (to_updates, updates) = mpsc::channel();
        let answers = Arc::clone(&input);
        let approvals = Arc::default();
        let counted = Arc::clone(&approvals);
        thread::spawn(move || listen(output, &answers, &to_responses, &to_updates, &counted));
        Ok(Self {
            started,
            tree,
            child,
            input,
            responses,
            updates,
            approvals,
            early: HashMap::new(),
            last_id: 0,
        })
    }

    pub fn call(&mut self, method: &'static str, params: Value) -> Result<Response> {
        let pending = self.send(method, params)?;
        self.wait(pending)
    }

    pub fn send(&mut self, method: &'static str, params: Value) -> Result<Pending> {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({ "id": id, "method": method, "params": params });
        let sent = write(&self.input, request)?;
        Ok(Pending { id, method, sent })
    }

    pub fn notify(&self, method: &str, params: Value) -> Result<Instant> {
        write(&self.input, json!({ "method": method, "params": params }))
    }

    /// Whether the response to `pending` came before the last one that was waited for.
    pub fn has_answered(&self, pending: &Pending) -> bool {
        self.early.contains_key(&pending.id)
    }

    pub fn approvals_given(&self) -> usize {
        self.approvals.load(Ordering::Relaxed)
    }

    pub fn wait(&mut self, pending: Pending) -> Result<Response> {
        self.wait_at_most(pending, PATIENCE)
    }

    pub fn wait_at_most(&mut self, pending: Pending, limit: Duration) -> Result<Response> {
        let Pending { id, method, sent } = pending;
        loop {
            if let Some((mut frame, received)) = self.early.remove(&id) {
                let error = &frame["error"];
                ensure(error.is_null(), || format!("{method} failed: {error}"))?;
                let result = frame["result"].take();
                return Ok(Response { result, sent, received });
            }
            let response = self.responses.recv_timeout(limit).map_err(|cause| match cause {
                RecvTimeoutError::Timeout => format!("{method} got no answer"),
                RecvTimeoutError::Disconnected => format!("the agent ended during {method}"),
            })?;
            if let Some(id) = response.0["id"].as_u64() {
                self.early.insert(id, response);
            }
        }
    }

    /// The updates that have come, and any that trail closely behind them.
    pub fn updates_so_far(&self) -> Vec<Value> {
        let deadline = Instant::now() + Duration::from_millis(200);
        let lines = std::iter::from_fn(|| {
            self.updates.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
        });
        let frames = lines.filter_map(|(line, _)| serde_json::from_str::<Value>(&line).ok());
        frames.map(|mut frame| frame["params"]["update"].take()).collect()
    }

    /// When the first piece of a reply or a thought came, among the updates that are here.
    pub fn first_token(&self) -> Option<Instant> {
        let kinds = ["\"agent_message_chunk\"", "\"agent_thought_chunk\""];
        let mut updates = self.updates.try_iter();
        updates.find(|(line, _)| kinds.iter().any(|kind| line.contains(kind))).map(|(_, at)| at)
    }

    /// Reads updates until the agent has said all of `texts`, whole and in order, and returns when
    /// the last piece came.
    pub fn hear(&self, texts: &[impl AsRef<str>]) -> Result<Instant> {
        let mut said = String::new();
        let mut last = self.started;
        for text in texts.iter().map(AsRef::as_ref) {
            // Where a match could still start, which keeps the search linear.
            let mut from = 0;
            let end = loop {
                if let Some(at) = said[from..].find(text) {
                    break from + at + text.len();
                }
                from = said.floor_char_boundary(said.len().saturating_sub(text.len()));
                let (line, at) = self.updates.recv_timeout(TRAILING).map_err(|_| {
                    let (wanted, got) = (text.len(), said.len());
                    format!("a text of {wanted} bytes did not reach the client, which got {got}")
                })?;
                let update = &serde_json::from_str::<Value>(&line)?["params"]["update"];
                if update["sessionUpdate"] == "agent_message_chunk" {
                    said.push_str(update["content"]["text"].as_str().unwrap_or_default());
                    last = at;
                }
            };
            said.drain(..end);
        }
        Ok(last)
    }
}

impl Drop for Client {
    /// Closes the agent's input as an editor would, and leaves it time to save its session.
    fn drop(&mut self) {
        lock(&self.input).take();
        self.tree.end();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn listen(
    output: ChildStdout,
    input: &Input,
    responses: &Sender<(Value, Instant)>,
    updates: &Sender<(String, Instant)>,
    approvals: &AtomicUsize,
) -> Result<()> {
    for line in BufReader::with_capacity(1 << 16, output).lines() {
        let line = line?;
        let now = Instant::now();
        if line.contains("\"session/update\"") {
            updates.send((line, now))?;
            continue;
        }
        let Ok(frame @ Value::Object(_)) = serde_json::from_str(&line) else {
            continue;
        };
        match (frame["method"].as_str(), frame.get("id")) {
            (None, _) => responses.send((frame, now))?,
            (Some("session/request_permission"), Some(id)) => {
                approvals.fetch_add(1, Ordering::Relaxed);
                let mut options = frame["params"]["options"].as_array().into_iter().flatten();
                let once = options.find(|option| option["kind"] == "allow_once");
                let choice = once.map(|option| &option["optionId"]);
                let outcome = json!({ "outcome": "selected", "optionId": choice });
                write(input, json!({ "id": id, "result": { "outcome": outcome } }))?;
            }
            (Some(_), Some(id)) => {
                let error = json!({ "code": -32601, "message": "Method not found" });
                write(input, json!({ "id": id, "error": error }))?;
            }
            (Some(_), None) => {}
        }
    }
    Ok(())
}

/// Returns the moment before the first byte was written.
fn write(input: &Input, mut frame: Value) -> Result<Instant> {
    frame["jsonrpc"] = "2.0".into();
    let line = format!("{frame}\n");
    let mut input = lock(input);
    let input = input.as_mut().ok_or("the agent's input is closed")?;
    let now = Instant::now();
    let written = input.write_all(line.as_bytes());
    written.map_err(|error| format!("the agent stopped reading ({error})"))?;
    Ok(now)
}
