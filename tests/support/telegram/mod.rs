//! Telegram's Bot API on loopback. It keeps the documented rules, and a call that breaks one is
//! refused and fails the test.

mod rules;

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{World, http, wait_until};

pub const BOT_TOKEN: &str = "4242:AAH-test_secret-of-the-bot";
/// The allowed users. A private chat has its user's id.
pub const ANN: i64 = 1001;
pub const BEN: i64 = 1002;

pub struct Telegram {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// The unconfirmed ones.
    pub updates: Vec<Value>,
    pub last_update: i64,
    /// This offset confirms nothing, as if the poll that carried it had been lost.
    pub lost_offset: Option<i64>,
    /// An empty poll is answered at once, as if its time were up.
    pub ends_polls: bool,
    /// The bot's messages by id, as they read now.
    pub messages: BTreeMap<i64, Value>,
    pub calls: Vec<(String, Value)>,
    pub files: BTreeMap<String, Vec<u8>>,
    failures: VecDeque<(String, Value)>,
    quiet_until: BTreeMap<String, Instant>,
    faults: Vec<String>,
}

impl Telegram {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let weak = Arc::downgrade(&state);
        std::thread::spawn(move || {
            let streams = listener.incoming().flatten();
            for (stream, state) in streams.map_while(|stream| Some((stream, weak.upgrade()?))) {
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        Self { url, state }
    }

    /// `world`, with this server as its Telegram.
    pub fn configure(&self, world: World) -> World {
        let url = &self.url;
        let toml =
            format!("gateway.telegram = {{ base_url = '{url}', allowed_users = [{ANN}, {BEN}] }}");
        world.with("TELEGRAM_BOT_TOKEN", BOT_TOKEN).config(&toml)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn say(&self, user: i64, text: &str) {
        self.post(user, user, json!({ "text": text }));
    }

    pub fn post(&self, user: i64, chat: i64, message: Value) {
        self.state().post(user, chat, message);
    }

    pub fn press(&self, user: i64, message: &Value, label: &str) {
        let rows = message["reply_markup"]["inline_keyboard"].as_array();
        let mut buttons = rows.unwrap().iter().map(|row| &row[0]);
        let button = buttons.find(|button| button["text"] == label).expect(label);
        let (id, data) = (uuid::Uuid::new_v4().to_string(), &button["callback_data"]);
        let query = json!({ "id": id, "from": { "id": user }, "chat_instance": "1", "data": data });
        self.state().push("callback_query", query);
    }

    /// Makes the next call of `method` fail with this error object.
    pub fn fail_once(&self, method: &str, error: Value) {
        self.state().failures.push_back((method.into(), error));
    }

    pub fn texts(&self, chat: i64) -> Vec<String> {
        let state = self.state();
        let messages = state.messages.values().filter(|sent| sent["chat_id"] == chat);
        messages.map(|sent| sent["text"].as_str().unwrap().into()).collect()
    }

    pub fn calls(&self, method: &str) -> Vec<Value> {
        let calls = self.state().calls.clone().into_iter();
        calls.filter_map(|(name, body)| (name == method).then_some(body)).collect()
    }

    /// The latest message in `chat` that contains `words`, once there is one.
    #[track_caller]
    pub fn wait_for(&self, chat: i64, words: &str) -> Value {
        let mut found = None;
        wait_until(words, || {
            let has = |sent: &&Value| {
                sent["chat_id"] == chat && sent["text"].as_str().unwrap().contains(words)
            };
            found = self.state().messages.values().rfind(has).cloned();
            found.is_some()
        });
        found.unwrap()
    }

    pub fn wait_until_confirmed(&self) {
        wait_until("the updates to be confirmed", || self.state().updates.is_empty());
    }
}

impl Drop for Telegram {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.state().faults, [""; 0], "Telegram refused a call");
        }
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while let Some(request) = http::read_request(&mut reader) {
        if let Some(id) = request.path.strip_prefix(&format!("/file/bot{BOT_TOKEN}/files/")) {
            let bytes = state.lock().unwrap().files[id].clone();
            write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", bytes.len())?;
            stream.write_all(&bytes)?;
            continue;
        }
        let body = serde_json::from_str(&request.body).unwrap();
        let method = request.path.strip_prefix(&format!("/bot{BOT_TOKEN}/"));
        let mut result = match method {
            Some(method) => state.lock().unwrap().answer(method, &body),
            None => Err(json!({ "error_code": 401, "description": "Unauthorized" })),
        };
        stream.set_read_timeout(Some(Duration::from_millis(5)))?;
        while result == Ok(json!([])) && !state.lock().unwrap().ends_polls {
            if !stream.peek(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            {
                return Ok(());
            }
            result = Ok(state.lock().unwrap().updates_from(&body));
        }
        stream.set_read_timeout(None)?;
        let mut reply =
            result.clone().map_or_else(|error| error, |result| json!({ "result": result }));
        reply["ok"] = result.is_ok().into();
        let status = reply["error_code"].as_u64().unwrap_or(200) as u16;
        http::respond(&mut stream, status, &[], &reply.to_string())?;
    }
    Ok(())
}

impl State {
    pub fn post(&mut self, user: i64, chat: i64, mut message: Value) {
        let kind = if chat < 0 { "supergroup" } else { "private" };
        message["message_id"] = (self.last_update + 1).into();
        message["from"] = json!({ "id": user, "is_bot": false, "first_name": "A" });
        message["chat"] = json!({ "id": chat, "type": kind });
        self.push("message", message);
    }

    fn push(&mut self, kind: &str, content: Value) {
        self.last_update += 1;
        self.updates.push(json!({ "update_id": self.last_update, kind: content }));
    }

    fn updates_from(&mut self, body: &Value) -> Value {
        let is_wanted = |update: &Value| update["update_id"].as_i64() >= body["offset"].as_i64();
        if self.lost_offset != body["offset"].as_i64() {
            self.updates.retain(is_wanted);
        }
        self.updates.iter().filter(|update| is_wanted(update)).cloned().collect()
    }

    fn answer(&mut self, method: &str, body: &Value) -> Result<Value, Value> {
        self.calls.push((method.into(), body.clone()));
        if let Err(rule) = self.check(method, body) {
            self.faults.push(format!("{method}: {rule}: {body}"));
            return Err(json!({ "error_code": 400, "description": rule }));
        }
        if let Some((_, error)) = self.failures.pop_front_if(|(name, _)| name == method) {
            let wait =
                Duration::from_secs(error["parameters"]["retry_after"].as_u64().unwrap_or(0));
            self.quiet_until.insert(method.into(), Instant::now() + wait);
            return Err(error);
        }
        let id = body["message_id"].as_i64().unwrap_or(self.calls.len() as i64);
        Ok(match method {
            "getMe" => json!({ "id": 4242, "is_bot": true, "username": "test_bot" }),
            "getUpdates" => self.updates_from(body),
            "getFile" => {
                json!({ "file_path": format!("files/{}", body["file_id"].as_str().unwrap()) })
            }
            "deleteMessage" => self.messages.remove(&id).is_some().into(),
            "sendMessage" | "editMessageText" => {
                let message = self.messages.entry(id).or_insert(body.clone());
                for field in ["text", "entities", "reply_markup"] {
                    message[field] = body[field].clone();
                }
                json!({ "message_id": id })
            }
            _ => true.into(),
        })
    }
}
