//! `talaria gateway`. The helpers here also serve tests that cross entry points.

mod delivery;
mod external;
mod http;
mod lifecycle;
mod load;
mod telegram;
mod telegram_questions;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::telegram::Telegram;
use crate::support::{PATIENCE, World, wait_until};

pub const HTTP_TOKEN: &str = "a-token-for-the-endpoint";

/// A running gateway, whose sessions work in the project.
pub struct Gateway {
    child: Child,
    stderr: Arc<Mutex<String>>,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// `world`, with the HTTP endpoint on a free port. `more` holds further keys, each after a comma.
pub fn with_http(world: World, more: &str) -> World {
    let toml = format!("gateway.http = {{ listen = '127.0.0.1:0'{more} }}");
    world.with("TALARIA_GATEWAY_TOKEN", HTTP_TOKEN).config(&toml)
}

/// A new world, with a stand-in as its Telegram.
pub fn with_telegram() -> (World, Telegram) {
    let telegram = Telegram::start();
    (telegram.configure(World::new()), telegram)
}

pub fn user(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

impl Gateway {
    pub fn start(world: &World) -> Self {
        let mut command = world.command(&["gateway"]);
        command.current_dir(&world.project).stdin(Stdio::null());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let stderr = Arc::<Mutex<String>>::default();
        let (lines, kept) = (BufReader::new(child.stderr.take().unwrap()).lines(), stderr.clone());
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                *kept.lock().unwrap() += &format!("{line}\n");
            }
        });
        Self { child, stderr }
    }

    pub fn stderr(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    /// The rest of the line on stderr that has `words`, once there is one.
    #[track_caller]
    pub fn wait_for(&self, words: &str) -> String {
        wait_until(words, || self.stderr().contains(words));
        let stderr = self.stderr();
        stderr.split_once(words).unwrap().1.lines().next().unwrap().into()
    }

    /// Asks it to stop, as a service manager does. Dropping it is a crash.
    #[cfg(unix)]
    #[cfg(unix)]
    pub fn stop(mut self) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        wait_until("the gateway to stop", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    pub fn address(&self) -> String {
        self.wait_for("completions at http://").replace("/v1", "")
    }

    /// The reply to a conversation of one prompt, over HTTP.
    pub fn ask(&self, prompt: &str) -> String {
        self.complete(json!({ "messages": [user(prompt)] })).text()
    }

    pub fn complete(&self, body: Value) -> Response {
        Response::read(self.begin(body))
    }

    pub fn begin(&self, body: Value) -> TcpStream {
        self.send("POST /v1/chat/completions", HTTP_TOKEN, &body.to_string())
    }

    /// In HTTP/1.0, whose response simply runs to the end of the connection.
    pub fn send(&self, target: &str, token: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = format!("authorization: Bearer {token}\r\ncontent-length: {}", body.len());
        let request = format!("{target} HTTP/1.0\r\n{head}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }
}

impl Drop for Gateway {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("the gateway said:\n{}", self.stderr());
        }
    }
}

impl Response {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn text(&self) -> String {
        let content = &self.json()["choices"][0]["message"]["content"];
        content.as_str().expect(&self.body).into()
    }

    pub fn session(&self) -> &str {
        let mut lines = self.head.lines();
        lines.find_map(|line| line.strip_prefix("x-talaria-session: ")).unwrap()
    }

    /// The chunks of a stream, which must have ended properly.
    pub fn chunks(&self) -> Vec<Value> {
        let events = self.body.strip_suffix("data: [DONE]\n\n").expect(&self.body);
        let data = events.lines().filter_map(|line| line.strip_prefix("data: "));
        data.map(|data| serde_json::from_str(data).unwrap()).collect()
    }

    pub fn streamed(&self, field: &str) -> String {
        let chunks = self.chunks();
        let pieces = chunks.iter().map(|chunk| &chunk["choices"][0]["delta"][field]);
        pieces.filter_map(Value::as_str).collect()
    }
}
