//! Times searching and listing through the built binary, on 100,000 stored messages.
//! `cargo bench --bench search` measures; `cargo test --bench search` only checks, on 1,000.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

const RUNS: usize = 21;
const VOCABULARY: f64 = 50_000.0;
const NEEDLE: &str = "Le café lit 数据库配置 dans src/store/needle_file.rs via parseNeedleLine";
const QUERIES: [(&str, &str); 9] = [
    ("a file name", "needle_file.rs"),
    ("an identifier", "parse_needle_line"),
    ("a word without its accent", "cafe"),
    ("two Chinese characters", "配置"),
    ("a word in 1% of messages", "w500"),
    ("the commonest word", "w1"),
    ("three common words", "w1 w2 w3"),
    ("a phrase of common words", "\"w1 w2\""),
    ("words in different messages", "cafe haystack"),
];

fn main() {
    let scale = if std::env::args().any(|arg| arg == "--bench") { 100 } else { 1 };
    for (sessions, messages) in [(5 * scale, 200), (100 * scale, 10)] {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path();
        println!(
            "\n{sessions} sessions of {messages} messages; medians of {RUNS}, process start included in searches"
        );
        fill(home, sessions, messages);
        let started = Instant::now();
        search(home, "cafe");
        println!(
            "{:9.1} ms  building the index from nothing, once",
            started.elapsed().as_secs_f64() * 1e3
        );
        // Otherwise the searches compete with the kernel's writing of all those files.
        #[cfg(unix)]
        rustix::fs::sync();
        for (what, query) in QUERIES {
            report(what, || search(home, query));
        }
        list(home);
    }
}

fn report(what: &str, mut work: impl FnMut()) {
    let mut times = [(); RUNS].map(|()| {
        let started = Instant::now();
        work();
        started.elapsed()
    });
    times.sort();
    println!("{:9.1} ms  {what}", times[RUNS / 2].as_secs_f64() * 1e3);
}

fn talaria(home: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_talaria"));
    command.args(args).env_clear().env("TALARIA_HOME", home);
    command
}

fn search(home: &Path, query: &str) {
    let output = talaria(home, &["sessions", "search", "--json", query]).output().unwrap();
    let found: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert!(!found.is_empty(), "{query} was not found");
}

fn list(home: &Path) {
    let mut agent = talaria(home, &["acp"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut stdin = agent.stdin.take().unwrap();
    let mut lines = BufReader::new(agent.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        stdin.write_all(format!("{request}\n").as_bytes()).unwrap();
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()
    };
    ask("initialize", json!({ "protocolVersion": 1 }));
    report("a page of session/list", || {
        assert!(ask("session/list", json!({}))["result"]["sessions"][0].is_object());
    });
    drop(stdin);
    assert!(agent.wait().unwrap().success());
}

/// Writes session files in format 1. A message is 60 words, whose frequencies follow Zipf's law.
fn fill(home: &Path, sessions: usize, messages: usize) {
    std::fs::create_dir(home.join("sessions")).unwrap();
    let mut state = 1_u64;
    let mut word = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        format!("w{} ", VOCABULARY.powf((state >> 11) as f64 / (1_u64 << 53) as f64) as u32)
    };
    for session in 0..sessions {
        let file =
            rusqlite::Connection::open(home.join(format!("sessions/s{session}.db"))).unwrap();
        file.execute_batch(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN; PRAGMA user_version = 1;
             CREATE TABLE records (seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
             CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;",
        )
        .unwrap();
        file.execute("INSERT INTO settings VALUES ('folders', ?)", [json!([home]).to_string()])
            .unwrap();
        for number in 0..messages {
            let text = match number {
                0 if session == sessions / 2 => NEEDLE.to_owned(),
                1 => (0..60).map(|_| word()).collect::<String>() + "haystack",
                _ => (0..60).map(|_| word()).collect(),
            };
            let parts = json!([{ "type": "text", "text": text }]);
            let record = match number % 2 {
                0 => {
                    json!({ "kind": "user", "content": parts, "shown": parts, "starts_turn": true })
                }
                _ => json!({ "kind": "assistant", "content": text }),
            };
            let row = ((session * messages + number) as i64, record.to_string());
            file.execute("INSERT INTO records (at, body) VALUES (?, ?)", row).unwrap();
        }
        file.execute_batch("COMMIT").unwrap();
    }
}
