//! The scripted model's server. It answers at once and keeps the requests to be checked later.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use super::wire::{Reply, Wire};
use super::{Result, lock};

/// Each prompt holds this and a number, which tells the server whose replies a request wants.
const MARKER: &str = "benchmark-turn-";
const SIDE_ANSWER: &str = "Benchmark";

pub struct Model {
    pub address: SocketAddr,
    scripts: Arc<Mutex<Scripts>>,
}

pub struct Exchange {
    pub request: String,
    /// When the request's last byte had been read.
    pub received: Instant,
    /// When the reply's first byte was about to be written.
    pub answered: Instant,
}

#[derive(Default)]
struct Scripts {
    quoted_shell: String,
    count: usize,
    by_turn: HashMap<usize, Script>,
}

struct Script {
    replies: VecDeque<Reply>,
    exchanges: Vec<Exchange>,
}

impl Model {
    /// Only a request that offers the tool `shell` gets a turn's replies.
    pub fn start(wire: Wire, shell: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let scripts = Scripts { quoted_shell: format!("\"{shell}\""), ..Scripts::default() };
        let model =
            Self { address: listener.local_addr()?, scripts: Arc::new(Mutex::new(scripts)) };
        let scripts = Arc::clone(&model.scripts);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let scripts = Arc::clone(&scripts);
                // An agent may hang up at any time; a lost request shows in the turn's checks.
                thread::spawn(move || serve(&stream, wire, &scripts));
            }
        });
        Ok(model)
    }

    /// Holds the replies that `prepare` makes for a new turn, and returns the turn's number.
    pub fn script(&self, prepare: impl FnOnce(usize) -> Vec<Reply>) -> usize {
        let mut scripts = lock(&self.scripts);
        scripts.count += 1;
        let turn = scripts.count;
        let script = Script { replies: prepare(turn).into(), exchanges: Vec::new() };
        scripts.by_turn.insert(turn, script);
        turn
    }

    pub fn prompt(turn: usize) -> String {
        format!("Carry out {MARKER}{turn} now.")
    }

    /// A turn's requests. It is an error if the agent did not ask for every reply.
    pub fn exchanges(&self, turn: usize) -> Result<Vec<Exchange>> {
        let script = lock(&self.scripts).by_turn.remove(&turn);
        let Script { replies, exchanges } = script.ok_or("there is no such turn")?;
        match (exchanges.len(), replies.len()) {
            (_, 0) => Ok(exchanges),
            (made, left) => Err(format!("a turn made {made} of {} requests", made + left).into()),
        }
    }
}

fn serve(mut stream: &TcpStream, wire: Wire, scripts: &Mutex<Scripts>) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::with_capacity(1 << 16, stream);
    loop {
        let (path, body) = read_request(&mut reader)?;
        let received = Instant::now();
        let request = String::from_utf8(body)?;
        let response = if path == wire.path() {
            answer(request, received, wire, scripts)
        } else if path == "/v1/models" {
            let models = json!([{ "id": "scripted", "object": "model" }]);
            whole("200 OK", &json!({ "object": "list", "data": models }))
        } else {
            whole("404 Not Found", &json!({ "error": "no such path" }))
        };
        stream.write_all(&response)?;
    }
}

fn answer(request: String, received: Instant, wire: Wire, scripts: &Mutex<Scripts>) -> Vec<u8> {
    let quoted_shell = lock(scripts).quoted_shell.clone();
    if let Some(turn) = turn_of(&request, &quoted_shell)
        && let Some(script) = lock(scripts).by_turn.get_mut(&turn)
        && let Some(reply) = script.replies.pop_front()
    {
        let response = reply.finish(request.len());
        script.exchanges.push(Exchange { request, received, answered: Instant::now() });
        return response;
    }
    if serde_json::from_str::<Value>(&request).is_ok_and(|request| request["stream"] == true) {
        return Reply::text(wire, "side", &[SIDE_ANSWER]).finish(request.len());
    }
    whole("200 OK", &wire.unstreamed(SIDE_ANSWER))
}

/// The turn that a request belongs to, or `None` for a side request, which offers no shell. The
/// request is not parsed, since the delay would give the agent time that no figure counts.
fn turn_of(request: &str, quoted_shell: &str) -> Option<usize> {
    let opens_objects = |rest: &str| {
        let mut signs = rest.chars().filter(|sign| !sign.is_whitespace());
        ":[{".chars().all(|sign| signs.next() == Some(sign))
    };
    // A list of tools may hold further lists, so the last one need not have the shell.
    let mut lists = request.rmatch_indices("\"tools\"").map(|(at, key)| &request[at + key.len()..]);
    lists.find(|rest| opens_objects(rest) && rest.contains(quoted_shell))?;
    let (_, rest) = request.rsplit_once(MARKER)?;
    rest.split_once(' ')?.0.parse().ok()
}

fn whole(status: &str, body: &Value) -> Vec<u8> {
    let body = body.to_string();
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: application/json");
    format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into()
}

fn read_request(reader: &mut impl BufRead) -> Result<(String, Vec<u8>)> {
    let first = read_line(reader)?;
    let path = first.split([' ', '?']).nth(1).ok_or("no path")?.to_owned();
    let mut length = 0;
    let mut is_chunked = false;
    while let Some((name, value)) = read_line(reader)?.to_lowercase().split_once(':') {
        match name {
            "content-length" => length = value.trim().parse()?,
            "transfer-encoding" => is_chunked = value.contains("chunked"),
            _ => {}
        }
    }
    let mut body = Vec::with_capacity(length);
    reader.take(length as u64).read_to_end(&mut body)?;
    while is_chunked {
        let size = u64::from_str_radix(read_line(reader)?.trim(), 16)?;
        reader.take(size).read_to_end(&mut body)?;
        read_line(reader)?;
        is_chunked = size > 0;
    }
    Ok((path, body))
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    match reader.read_line(&mut line)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line),
    }
}
