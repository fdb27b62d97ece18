//! The demo's stand-in for a model: a loopback server that gives five fixed replies in turn.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::CHECK_COMMAND;

/// Starts the server, and returns its base URL.
pub fn serve() -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    let mut replies = script().into_iter();
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            // The agent reports a reply that does not arrive.
            let _ = answer(connection, &mut replies);
        }
    });
    Ok(url)
}

fn script() -> [Value; 5] {
    let call = |text: &str, name: &str, arguments: Value| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "content": text, "tool_calls": [{ "index": 0, "function": function }] })
    };
    [
        call("First, to see it fail.", "terminal", json!({ "command": CHECK_COMMAND })),
        call("", "read_file", json!({ "path": "total.sh" })),
        call(
            "The loop subtracts where it should add.",
            "patch",
            json!({ "path": "total.sh", "old_string": "sum - n", "new_string": "sum + n" }),
        ),
        call("", "terminal", json!({ "command": CHECK_COMMAND })),
        json!({ "content": "Fixed: total.sh subtracted each number. It now adds them." }),
    ]
}

fn answer(mut connection: TcpStream, replies: &mut impl Iterator<Item = Value>) -> io::Result<()> {
    let mut request = BufReader::new(&connection);
    let head: Vec<_> = request
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    io::copy(&mut request.take(length.unwrap_or(0)), &mut io::sink())?;
    // A request without a body only probes the server, and must not use up a reply.
    let delta = if length.is_some() { replies.next() } else { None };
    let Some(delta) = delta else {
        return write!(connection, "HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n");
    };
    let chunk = json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": "stop" }] });
    write!(
        connection,
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\ndata: {chunk}\n\ndata: [DONE]\n\n"
    )
}
