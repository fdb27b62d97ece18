//! Server-sent events, in time linear in the input however it is split.

use crate::provider::error::{ErrorKind, ModelError};

const MAX_EVENT_MIB: usize = 16;
const MAX_BODY_MIB: usize = 64;

#[derive(Default)]
pub struct Events {
    /// Whether the body is a stream, which its first byte after any padding shows.
    is_stream: Option<bool>,
    /// The unfinished line, or the whole body if it is no stream.
    pending: Vec<u8>,
    data: Vec<u8>,
    after_carriage_return: bool,
    received: usize,
}

/// What is left when the body ends.
pub enum Rest {
    /// The data of an event with no blank line after it. Usually empty.
    Event(String),
    /// The whole body, which was JSON or HTML.
    Document(String),
}

impl Events {
    /// Calls `on_event` with the data of each event that `bytes` complete.
    pub fn push(
        &mut self,
        mut bytes: &[u8],
        mut on_event: impl FnMut(&str) -> Result<(), ModelError>,
    ) -> Result<(), ModelError> {
        self.received = self.received.saturating_add(bytes.len());
        check_size("The reply", self.received, MAX_BODY_MIB)?;
        if self.is_stream.is_none() {
            let is_padding =
                |byte: &u8| byte.is_ascii_whitespace() || "\u{feff}".as_bytes().contains(byte);
            let padding = bytes.iter().take_while(|byte| is_padding(byte)).count();
            bytes = &bytes[padding..];
            self.is_stream = bytes.first().map(|byte| !b"{[<".contains(byte));
        }
        while self.is_stream == Some(true)
            && let Some(end) = memchr::memchr2(b'\n', b'\r', bytes)
            && let (line, [ending, rest @ ..]) = bytes.split_at(end)
        {
            bytes = rest;
            let completes_crlf = self.after_carriage_return && *ending == b'\n';
            self.after_carriage_return = *ending == b'\r';
            if !line.is_empty() || !self.pending.is_empty() {
                self.buffer(line)?;
                self.end_line();
            } else if !completes_crlf && !self.data.is_empty() {
                // A blank line ends the event.
                match str::from_utf8(&self.data) {
                    Ok(data) => on_event(data)?,
                    Err(_) => on_event(&String::from_utf8_lossy(&self.data))?,
                }
                self.data.clear();
            }
        }
        self.buffer(bytes)
    }

    pub fn finish(mut self) -> Rest {
        if self.is_stream == Some(false) {
            return Rest::Document(String::from_utf8_lossy(&self.pending).into_owned());
        }
        self.end_line();
        Rest::Event(String::from_utf8_lossy(&self.data).into_owned())
    }

    fn buffer(&mut self, bytes: &[u8]) -> Result<(), ModelError> {
        let size = self.data.len() + self.pending.len() + bytes.len();
        check_size("One event in the reply", size, MAX_EVENT_MIB)?;
        self.pending.extend_from_slice(bytes);
        Ok(())
    }

    fn end_line(&mut self) {
        if let Some(value) = self.pending.strip_prefix(b"data:") {
            self.data.extend_from_slice(value);
            self.data.push(b'\n');
        } else if let Some(error) = self.pending.strip_prefix(b"error:") {
            // Older llama.cpp servers name the field so.
            self.data.extend([b"{\"error\":", error, b"}\n"].concat());
        }
        self.pending.clear();
    }
}

fn check_size(what: &str, bytes: usize, max_mib: usize) -> Result<(), ModelError> {
    if bytes <= max_mib << 20 {
        return Ok(());
    }
    let message = format!("{what} is over the limit of {max_mib} MiB; check the model server");
    Err(ModelError::new(ErrorKind::Fatal, message))
}
