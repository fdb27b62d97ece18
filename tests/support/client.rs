//! An ACP client on the real binary's pipes. Every frame that it reads is checked.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use serde_json::{Value, json};

use super::editor::Editor;
use super::{Checker, PATIENCE, Plugin, Turn, wait_until};

pub struct Client {
    pub child: Child,
    pub editor: Editor,
    /// The session that the helpers below use.
    pub session: String,
    /// Every frame read so far.
    pub frames: Vec<Value>,
    project: PathBuf,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    checker: Checker,
    next_id: i64,
}

/// A request that has been sent.
#[derive(Clone, Copy)]
pub struct Pending {
    pub id: i64,
    first_frame: usize,
}

/// What a real client sent in `initialize`: zed, acpx or codecompanion.
pub fn capabilities(client: &str) -> Value {
    let all: Value =
        serde_json::from_str(include_str!("../fixtures/client_capabilities.json")).unwrap();
    all.get(client).unwrap().clone()
}

impl Client {
    pub fn spawn(mut command: Command, project: &Path) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // Unbuffered, so that a test which stops reading really does.
        let (sender, lines) = mpsc::sync_channel(0);
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            stdout
                .split(b'\n')
                .flatten()
                .try_for_each(|line| sender.send(String::from_utf8(line).unwrap()))
        });
        Self {
            stdin: child.stdin.take(),
            child,
            editor: Editor::default(),
            session: String::new(),
            frames: Vec::new(),
            project: project.to_owned(),
            lines,
            checker: Checker::default(),
            next_id: 0,
        }
    }

    pub fn initialize(&mut self, capabilities: Value) -> Value {
        self.request(
            "initialize",
            json!({ "protocolVersion": 1, "clientCapabilities": capabilities }),
        )
        .result()
        .clone()
    }

    pub fn new_session(&mut self, extra: Value) -> Turn {
        let turn = self.open("session/new", extra);
        self.session = turn.result()["sessionId"].as_str().unwrap().to_owned();
        turn
    }

    pub fn load(&mut self, session: &str) -> Turn {
        self.session = session.to_owned();
        self.open("session/load", json!({ "sessionId": session }))
    }

    /// A request that opens a session in the project, with `extra` params laid over the usual ones.
    pub fn open(&mut self, method: &str, extra: Value) -> Turn {
        let mut params = json!({ "cwd": self.project, "mcpServers": [] });
        params.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        self.request(method, params)
    }

    pub fn prompt(&mut self, text: &str) -> Turn {
        let pending = self.start(text);
        self.finish(pending)
    }

    pub fn start(&mut self, text: &str) -> Pending {
        let prompt = match &mut self.editor.plugin {
            Some(Plugin::Avante(avante)) => avante.prompt(text),
            _ => json!([{ "type": "text", "text": text }]),
        };
        self.send("session/prompt", json!({ "sessionId": self.session, "prompt": prompt }))
    }

    /// A request about the session.
    pub fn ask(&mut self, method: &str, mut params: Value) -> Turn {
        params["sessionId"] = json!(self.session);
        self.request(method, params)
    }

    pub fn set(&mut self, option: &str, value: &str) -> Turn {
        self.ask("session/set_config_option", json!({ "configId": option, "value": value }))
    }

    pub fn cancel(&mut self) {
        self.notify("session/cancel", json!({ "sessionId": self.session }));
    }

    pub fn request(&mut self, method: &str, params: Value) -> Turn {
        let pending = self.send(method, params);
        self.finish(pending)
    }

    pub fn send(&mut self, method: &str, params: Value) -> Pending {
        self.next_id += 1;
        self.write(
            &json!({ "jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params }),
        );
        Pending { id: self.next_id, first_frame: self.frames.len() }
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    pub fn answer(&mut self, request: &Value, result: Value) {
        self.write(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    }

    pub fn choose(&mut self, request: &Value, option: &str) {
        self.answer(request, json!({ "outcome": { "outcome": "selected", "optionId": option } }));
    }

    pub fn write(&mut self, frame: &Value) {
        self.checker.sent(frame);
        self.write_raw(format!("{frame}\n").as_bytes());
    }

    pub fn write_raw(&mut self, bytes: &[u8]) {
        // A test that kills the agent may still be answering it.
        let _ = self.stdin.as_mut().map(|stdin| stdin.write_all(bytes));
    }

    #[track_caller]
    pub fn finish(&mut self, pending: Pending) -> Turn {
        let is_response =
            |frame: &Value| frame["id"] == pending.id && frame.get("method").is_none();
        if !self.frames[pending.first_frame..].iter().any(is_response) {
            self.wait_for(is_response);
        }
        let frames: Vec<_> = self.frames[pending.first_frame..]
            .iter()
            .take_while(|frame| !is_response(frame))
            .cloned()
            .collect();
        Turn { response: self.frames[pending.first_frame + frames.len()].clone(), frames }
    }

    /// Reads on to the next frame that `is_wanted`.
    #[track_caller]
    pub fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        while let Some(frame) = self.read() {
            if is_wanted(&frame) {
                return frame;
            }
        }
        panic!("the agent ended; its last frame was {:?}", self.frames.last())
    }

    #[track_caller]
    pub fn wait_for_request(&mut self, method: &str) -> Value {
        self.wait_for(|frame| frame["method"] == method)
    }

    #[track_caller]
    pub fn wait_for_update(&mut self, kind: &str) -> Value {
        self.wait_for(|frame| frame["params"]["update"]["sessionUpdate"] == kind)["params"]["update"].take()
    }

    /// The first frame, read already or yet to come, that tells the user `text`.
    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) -> String {
        let tells =
            |frame: &Value| frame["params"]["update"].to_string().replace('\\', "").contains(text);
        let earlier = self.frames.iter().find(|frame| tells(frame)).cloned();
        earlier.unwrap_or_else(|| self.wait_for(tells)).to_string().replace('\\', "")
    }

    /// The next frame, answered if it is a request that the editor handles. `None` at the end.
    #[track_caller]
    pub fn read(&mut self) -> Option<Value> {
        let line = match self.lines.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => {
                panic!("the agent fell silent after {:?}", self.frames.last())
            }
            line => line.ok()?,
        };
        let frame = self.checker.received(&line);
        if let Some((key, value)) =
            frame["method"].as_str().and_then(|method| self.editor.answer(method, &frame["params"]))
        {
            self.write(&json!({ "jsonrpc": "2.0", "id": frame["id"], key: value }));
        }
        self.frames.push(frame.clone());
        Some(frame)
    }

    /// Like `read`, after a kill, which may have cut the last frame short.
    pub fn read_unless_cut(&mut self) -> Option<Value> {
        let frame: Value = serde_json::from_str(&self.lines.recv_timeout(PATIENCE).ok()?).ok()?;
        self.frames.push(frame.clone());
        Some(frame)
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Ends the input, and expects a clean exit. Returns the session's id.
    #[track_caller]
    pub fn quit(mut self) -> String {
        self.close_stdin();
        while self.read().is_some() {}
        assert!(self.exit_status().success());
        self.session.clone()
    }

    #[cfg(target_os = "linux")]
    pub fn peak_mebibytes(&self) -> u64 {
        super::peak_mebibytes(self.child.id())
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal)
            .unwrap();
    }

    #[track_caller]
    pub fn exit_status(&mut self) -> ExitStatus {
        wait_until("the agent to exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
