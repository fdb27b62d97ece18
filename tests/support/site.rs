//! A web server on loopback whose pages may hold any bytes. It notes what it is asked.

use std::collections::HashMap;
use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::http::{self, Incoming};

pub struct Site {
    pub port: u16,
    host: &'static str,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    responses: HashMap<String, Vec<u8>>,
    requests: Vec<Incoming>,
}

impl Site {
    pub fn start() -> Self {
        Self::start_at("127.0.0.1")
    }

    pub fn start_at(host: &'static str) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                std::thread::spawn(move || {
                    let request = http::read_request(&mut BufReader::new(&stream))?;
                    let mut state = state.lock().unwrap();
                    let known = state.responses.get(request.path.split('?').next()?);
                    let bytes = known.cloned().unwrap_or(response(404, "x: y", b""));
                    state.requests.push(request);
                    drop(state);
                    stream.write_all(&bytes).ok()
                });
            }
        });
        Self { port, host, state }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}:{}{path}", self.host, self.port)
    }

    /// Serves `path`, whatever its query, and returns its URL.
    pub fn serve(&self, path: &str, status: u16, header: &str, body: impl AsRef<[u8]>) -> String {
        let bytes = response(status, header, body.as_ref());
        let mut state = self.state.lock().unwrap();
        state.responses.insert(path.into(), bytes);
        self.url(path)
    }

    pub fn page(&self, path: &str, content_type: &str, body: impl AsRef<[u8]>) -> String {
        self.serve(path, 200, &format!("content-type: {content_type}"), body)
    }

    pub fn redirect(&self, path: &str, target: &str) -> String {
        self.serve(path, 302, &format!("location: {target}"), "")
    }

    /// The requests since this was last called.
    pub fn take_requests(&self) -> Vec<Incoming> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    pub fn take_paths(&self) -> Vec<String> {
        let requests = self.take_requests().into_iter();
        requests.map(|request| request.path).collect()
    }
}

fn response(status: u16, header: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} Status\r\n{header}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
    );
    [head.as_bytes(), body].concat()
}
