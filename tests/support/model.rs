//! A model server on loopback that gives scripted replies in any of the three formats, and refuses
//! malformed requests as real providers do. A refusal also fails the test.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{self, BufReader};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};

use super::http::{self, Incoming};
use super::strict::{self, Format, Item};
use super::{Gate, Reply};

pub struct Model {
    port: u16,
    state: Arc<Mutex<State>>,
}

type Guard = Box<dyn Fn(&Request) -> Option<Reply> + Send>;
type Responder = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct State {
    guard: Option<Guard>,
    script: VecDeque<Reply>,
    responder: Option<Responder>,
    pages: HashMap<String, Reply>,
    requests: Vec<Request>,
    faults: Vec<String>,
    accepts_no_system_prompt: bool,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub raw: String,
    pub body: Value,
    items: Vec<Item>,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::downgrade(&model.state);
        std::thread::spawn(move || {
            for (stream, state) in
                listener.incoming().flatten().map_while(|stream| Some((stream, state.upgrade()?)))
            {
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        model
    }

    /// Serves the same script over TLS as `localhost` and `model.test`, on the port returned. It
    /// also plays the proxy, and takes a CONNECT to any name for one to itself.
    pub fn serve_tls(&self) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, state) = (listener.local_addr().unwrap().port(), Arc::downgrade(&self.state));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { break };
                std::thread::spawn(move || serve_tls(stream, &state));
            }
        });
        port
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state().script.extend(replies);
    }

    /// Answers whatever the script does not.
    pub fn respond(&self, responder: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.state().responder = Some(Box::new(responder));
    }

    /// Plays a server whose chat template has no system role.
    pub fn accept_no_system_prompt(&self) {
        self.state().accepts_no_system_prompt = true;
    }

    /// Sees every request first, and may refuse it in the script's place.
    pub fn guard(&self, guard: impl Fn(&Request) -> Option<Reply> + Send + 'static) {
        self.state().guard = Some(Box::new(guard));
    }

    /// Answers any other request for `path`, whatever its query.
    pub fn page(&self, path: &str, reply: Reply) {
        self.state().pages.insert(path.into(), reply);
    }

    /// The requests to a model, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.iter().filter(|request| !request.items.is_empty()).cloned().collect()
    }

    /// The requests for pages too.
    pub fn all_requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    pub fn last(&self) -> Request {
        self.requests().pop().expect("no request has come")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let faults = self
            .state
            .lock()
            .map(|state| state.faults.join("\n"))
            .unwrap_or("the responder panicked".into());
        assert!(
            faults.is_empty() || std::thread::panicking(),
            "the model refused a request: {faults}"
        );
    }
}

impl Request {
    pub fn system(&self) -> String {
        self.texts(|item| if let Item::System(text) = item { Some(text) } else { None }).concat()
    }

    /// What the user's side said, without the blocks that `openings` gives.
    pub fn user_messages(&self) -> Vec<String> {
        let split = self.split_user_messages().into_iter();
        split.map(|(_, rest)| rest).filter(|rest| !rest.is_empty()).collect()
    }

    /// The blocks that tell the model where it is.
    pub fn openings(&self) -> Vec<String> {
        self.split_user_messages().into_iter().filter_map(|(opening, _)| opening).collect()
    }

    fn split_user_messages(&self) -> Vec<(Option<String>, String)> {
        let split = |text: String| {
            let tagged = text.strip_prefix("<environment>\n");
            match tagged.and_then(|rest| rest.split_once("\n</environment>")) {
                Some((opening, rest)) => {
                    (Some(opening.into()), rest.trim_start_matches('\n').into())
                }
                None => (None, text),
            }
        };
        let texts = self.texts(|item| if let Item::User(text) = item { Some(text) } else { None });
        texts.into_iter().map(split).collect()
    }

    pub fn last_user(&self) -> String {
        self.user_messages().pop().unwrap()
    }

    pub fn results(&self) -> Vec<String> {
        self.texts(|item| if let Item::Result { text, .. } = item { Some(text) } else { None })
    }

    pub fn last_result(&self) -> String {
        self.results().pop().expect("there is no tool result")
    }

    /// The results since the last user message.
    pub fn results_this_turn(&self) -> usize {
        let since_prompt =
            self.items.iter().rev().take_while(|item| !matches!(item, Item::User(_)));
        since_prompt.filter(|item| matches!(item, Item::Result { .. })).count()
    }

    /// The tools that the model may call.
    pub fn tools(&self) -> Vec<String> {
        if self.body["tool_choice"]["type"] == "none" {
            Vec::new()
        } else {
            strict::tool_names(&self.body)
        }
    }

    /// What the server reports as input, at four bytes to a token.
    pub fn tokens(&self) -> u64 {
        self.raw.len() as u64 / 4
    }

    fn texts(&self, pick: impl Fn(&Item) -> Option<&String>) -> Vec<String> {
        self.items.iter().filter_map(pick).cloned().collect()
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while let Some(incoming) = http::read_request(&mut reader) {
        let format = if incoming.method == "POST" { Format::of(&incoming.path) } else { None };
        let (reply, tokens) = state.lock().unwrap().answer(incoming, format);
        let (Some(format), None) = (format, reply.status) else {
            if reply.gate.as_ref().is_none_or(|gate| wait_at(gate, stream)) {
                http::respond(
                    &mut stream,
                    reply.status.unwrap_or(200),
                    &reply.headers,
                    reply.raw.as_deref().unwrap_or_default(),
                )?;
            }
            continue;
        };
        let (start, end) = reply.stream(format, tokens);
        http::begin_stream(&mut stream)?;
        http::chunk(&mut stream, &start)?;
        if !reply.gate.as_ref().is_none_or(|gate| wait_at(gate, stream)) {
            break;
        }
        if !end.is_empty() {
            http::chunk(&mut stream, &end)?;
        }
        http::chunk(&mut stream, "")?;
    }
    Ok(())
}

fn serve_tls(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut first = [0];
    stream.peek(&mut first).ok()?;
    if first == *b"C" {
        let connect = http::read_request(&mut BufReader::new(&stream))?;
        state.lock().unwrap().answer(connect, None);
        io::Write::write_all(&mut stream, b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
    }
    let mut reader = BufReader::new(http::accept_tls(stream));
    loop {
        let incoming = http::read_request(&mut reader)?;
        let format = Format::of(&incoming.path);
        let (reply, tokens) = state.lock().unwrap().answer(incoming, format);
        let (start, end) = reply.stream(format.unwrap_or(Format::Chat), tokens);
        http::respond(reader.get_mut(), reply.status.unwrap_or(200), &[], &(start + &end)).ok()?;
    }
}

/// Waits for the test to open `gate`. Returns false if the agent hung up first.
pub(super) fn wait_at(gate: &Gate, stream: &TcpStream) -> bool {
    gate.0.reached.store(true, SeqCst);
    stream.set_read_timeout(Some(Duration::from_millis(5))).unwrap();
    while !gate.0.open.load(SeqCst) {
        // Unix and Windows name a read's timeout differently.
        let timeouts =
            [io::ErrorKind::WouldBlock, io::ErrorKind::TimedOut, io::ErrorKind::Interrupted];
        if !stream.peek(&mut [0]).is_err_and(|error| timeouts.contains(&error.kind())) {
            gate.0.hung_up.store(true, SeqCst);
            return false;
        }
    }
    stream.set_read_timeout(None).is_ok()
}

impl State {
    fn answer(&mut self, incoming: Incoming, format: Option<Format>) -> (Reply, u64) {
        let Incoming { path, headers, body: raw, .. } = incoming;
        let body: Value = serde_json::from_str(&raw).unwrap_or_default();
        let items = format.map(|format| strict::items(format, &body)).unwrap_or_default();
        let request = Request { path, headers, raw, body, items };
        let reply = self.reply_to(&request, format).unwrap_or_else(|fault| {
            self.faults.push(fault);
            let error =
                json!({ "type": "invalid_request_error", "message": "refused by the test" });
            Reply::error(400, json!({ "error": error }))
        });
        let tokens = request.tokens();
        self.requests.push(request);
        (reply, tokens)
    }

    /// An error is a fault of the agent or of the test's script. A page has no `format`.
    fn reply_to(&mut self, request: &Request, format: Option<Format>) -> Result<Reply, String> {
        if let Some(guard) = &self.guard
            && let Some(refusal) = guard(request)
        {
            return Ok(refusal);
        }
        let Some(format) = format else {
            let page = self.pages.get(request.path.split('?').next().unwrap());
            return Ok(page.cloned().unwrap_or(Reply::error(404, json!({}))));
        };
        let checked = if self.accepts_no_system_prompt && request.system().is_empty() {
            let messages = &request.body["messages"];
            &json!({ "system": "Absent", "model": "m", "stream": true, "messages": messages })
        } else {
            &request.body
        };
        strict::check(format, checked).map_err(|rule| format!("{rule}: {}", request.raw))?;
        if let Some(reply) = self.script.pop_front() {
            return Ok(reply);
        }
        match &mut self.responder {
            Some(responder) => Ok(responder(request)),
            None => Err(format!("the script has no reply to {:?}", request.items.last())),
        }
    }
}
