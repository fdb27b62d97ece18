//! JSON-RPC with a server's process, framed by `Content-Length`.

use std::ops::Range;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{self, Receiver};
use tokio::task::JoinSet;

use crate::base::blocking;
use crate::workspace::shell::{Progress, Running};

const HEADER_END: &[u8] = b"\r\n\r\n";
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_UNREAD_MESSAGES: usize = 1_024;
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping it stops the process. Each `Err` completes "The language server …".
pub struct Connection {
    input: Box<dyn tokio::io::AsyncWrite + Send + Unpin>,
    messages: Receiver<Result<Value, String>>,
    /// Reading goes on during a write, since a server may read no more until it has been heard.
    _reader: JoinSet<()>,
}

impl Connection {
    pub fn new(mut process: Running) -> Result<Self, String> {
        let input = Box::new(process.take_stdin().ok_or("has no input")?);
        let (sender, messages) = mpsc::channel(MAX_UNREAD_MESSAGES);
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            let mut unread = Vec::new();
            while sender.send(read(&mut process, &mut unread).await).await.is_ok() {}
        });
        Ok(Self { input, messages, _reader: reader })
    }

    pub async fn send(&mut self, mut message: Value) -> Result<(), String> {
        message["jsonrpc"] = "2.0".into();
        let to_frame = move || {
            let body = message.to_string();
            format!("Content-Length: {}\r\n\r\n{body}", body.len())
        };
        let frame = blocking(to_frame).await;
        // If the pipe is broken, the reader is about to say how the process ended.
        match tokio::time::timeout(WRITE_TIMEOUT, self.input.write_all(frame.as_bytes())).await {
            Ok(_) => Ok(()),
            Err(_) => Err("stopped reading".into()),
        }
    }

    /// No message is lost if the future is dropped, so it may be raced against others.
    pub async fn receive(&mut self) -> Result<Value, String> {
        self.messages.recv().await.unwrap_or_else(|| Err("ended".into()))
    }
}

async fn read(process: &mut Running, unread: &mut Vec<u8>) -> Result<Value, String> {
    loop {
        if let Some(body) = take_frame(unread) {
            let parsed = blocking(move || serde_json::from_slice(&body)).await;
            return parsed.map_err(|error| format!("sent something that is not JSON ({error})"));
        }
        if unread.len() > MAX_MESSAGE_BYTES {
            return Err("sent a message of over 16 MiB".into());
        }
        match process.next().await {
            Progress::Output(text) => unread.extend(text.as_bytes()),
            Progress::Exited(exit) => return Err(format!("ended ({})", exit.describe())),
        }
    }
}

/// Removes the first whole frame, and whatever was printed before it, and returns its body.
fn take_frame(unread: &mut Vec<u8>) -> Option<Vec<u8>> {
    let place = first_body(unread)?;
    let body = unread.get(place.clone())?.to_vec();
    unread.drain(..place.end);
    Some(body)
}

/// Where the first body lies, or will once it has all come. Other text that ends in a blank line,
/// as a banner may on Windows, is passed over.
fn first_body(unread: &[u8]) -> Option<Range<usize>> {
    let mut start = 0;
    for header_end in memchr::memmem::find_iter(unread, HEADER_END) {
        let length = content_length(&unread[start..header_end]);
        start = header_end + HEADER_END.len();
        if let Some(length) = length {
            return Some(start..start.checked_add(length)?);
        }
    }
    None
}

fn content_length(header: &[u8]) -> Option<usize> {
    let header = String::from_utf8_lossy(header).to_lowercase();
    let (_, after_name) = header.rsplit_once("content-length:")?;
    after_name.lines().next()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_whole_however_they_arrive() {
        let stream =
            "banner\nContent-Length: 2\r\n\r\n\u{e9}content-length:1\r\nContent-Type: x\r\n\r\n7";
        let mut unread = Vec::new();
        let mut bodies = Vec::new();
        for byte in stream.bytes() {
            unread.push(byte);
            bodies.extend(take_frame(&mut unread));
        }
        assert_eq!(bodies, ["\u{e9}".as_bytes(), b"7"]);
    }

    #[test]
    fn a_banner_that_ends_in_a_blank_line_is_passed_over() {
        let mut unread = b"Starting\r\n\r\nContent-Length: 1\r\n\r\n7".to_vec();
        assert_eq!(take_frame(&mut unread), Some(b"7".to_vec()));
    }
}
