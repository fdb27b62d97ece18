//! Splits input into lines, holding no more than one frame's worth.

use std::io::{self, Read};

use tokio::sync::mpsc;

use super::envelope::{self, Incoming};
use crate::workspace::os;

pub const MAX_FRAME_BYTES: usize = 64 << 20;
/// Enough of an oversize frame to find its id.
const HEAD_BYTES: usize = 1024;
const READ_BYTES: usize = 256 << 10;

#[derive(Debug, PartialEq)]
pub enum Frame {
    Line(Vec<u8>),
    /// The start of a line that passed the limit. The rest is skipped.
    TooLong(Vec<u8>),
}

struct Framer {
    limit: usize,
    line: Vec<u8>,
    is_skipping: bool,
}

/// The frames of each read, together: the router handles them with no pause in between, which is how
/// it tells a script from a client that waits for answers.
pub fn read_stdin() -> io::Result<mpsc::Receiver<Vec<Incoming>>> {
    let (sender, receiver) = mpsc::channel(1);
    // A blocking read works alike on pipes, sockets, files and terminals.
    std::thread::Builder::new().name("stdin".into()).spawn(move || read_to_end(&sender))?;
    Ok(receiver)
}

fn read_to_end(sender: &mpsc::Sender<Vec<Incoming>>) {
    let mut stdin = io::stdin().lock();
    let mut buffer = vec![0; READ_BYTES];
    let mut framer = Framer::new(MAX_FRAME_BYTES);
    let send = |frames: Vec<Frame>| {
        frames.is_empty()
            || sender.blocking_send(frames.iter().map(envelope::parse).collect()).is_ok()
    };
    loop {
        match stdin.read(&mut buffer) {
            Ok(length @ 1..) => {
                if !send(framer.push(&buffer[..length])) {
                    return;
                }
            }
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock
                ) =>
            {
                os::wait_for_stdin();
            }
            Ok(0) | Err(_) => {
                // The last line may lack its end.
                send(framer.push(b"\n"));
                return;
            }
        }
    }
}

impl Framer {
    fn new(limit: usize) -> Self {
        Self { limit, line: Vec::new(), is_skipping: false }
    }

    fn push(&mut self, mut bytes: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            frames.extend(self.extend(&bytes[..end]));
            frames.extend(self.end_line());
            bytes = &bytes[end + 1..];
        }
        frames.extend(self.extend(bytes));
        frames
    }

    fn extend(&mut self, bytes: &[u8]) -> Option<Frame> {
        if self.is_skipping {
            return None;
        }
        if self.line.len() + bytes.len() <= self.limit {
            self.line.extend_from_slice(bytes);
            return None;
        }
        self.is_skipping = true;
        let line = std::mem::take(&mut self.line);
        Some(Frame::TooLong(
            line.iter().chain(bytes).copied().take(HEAD_BYTES.min(self.limit)).collect(),
        ))
    }

    fn end_line(&mut self) -> Option<Frame> {
        self.is_skipping = false;
        let mut line = std::mem::take(&mut self.line);
        // On any line, since scripts are joined with `cat`.
        if line.starts_with("\u{feff}".as_bytes()) {
            line.drain(..3);
        }
        (!line.trim_ascii().is_empty()).then_some(Frame::Line(line))
    }
}

/// Checks that the frames of `bytes` do not depend on where reads split them, and parses each.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    let frames = |read_size| {
        let mut framer = Framer::new(300);
        bytes
            .chunks(read_size)
            .chain([&b"\n"[..]])
            .flat_map(|chunk| framer.push(chunk))
            .collect::<Vec<_>>()
    };
    let whole = frames(usize::MAX);
    assert_eq!(whole, frames(bytes.first().map_or(1, |size| usize::from(size % 16) + 1)));
    for frame in &whole {
        envelope::parse(frame);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_under_any_split() {
        let input = format!("\u{feff}{{}}\r\n\n \r\n{}\n[1]", "x".repeat(400));
        for first in 0..16 {
            crate::acp::rpc::fuzz(&[&[first, b'\n'], input.as_bytes()].concat());
        }
        let frames = Framer::new(300).push(format!("{input}\n").as_bytes());
        assert_eq!(
            frames,
            [
                Frame::Line(b"{}\r".into()),
                Frame::TooLong(vec![b'x'; 300]),
                Frame::Line(b"[1]".into())
            ]
        );
    }
}
