//! Requests, serialised from borrowed history straight into the body.

mod anthropic;
mod chat;
mod chat_messages;
mod history;
mod responses;

#[cfg(test)]
pub(super) mod tests;

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::Request;
use crate::base::schema;
use crate::config::ApiMode;
use crate::message::{Image, Message, ToolSpec};

/// The usual size of the tools and the system prompt, with room to spare.
const FIXED_BYTES: usize = 32 << 10;

/// The JSON body of a streaming request, valid whatever the history holds.
pub fn encode(mode: ApiMode, request: &Request) -> Vec<u8> {
    let turns = history::normalise(mode, request);
    let text_bytes: usize = request.messages.iter().map(Message::size).sum();
    let bytes = Vec::with_capacity(text_bytes + text_bytes / 8 + FIXED_BYTES);
    let mut body = Body { bytes, extra: request.extra_body };
    body.field("model", request.model);
    body.field("stream", true);
    match mode {
        ApiMode::ChatCompletions => chat::write(&mut body, request, &turns),
        ApiMode::Responses => responses::write(&mut body, request, &turns),
        ApiMode::AnthropicMessages => anthropic::write(&mut body, request, &turns),
    }
    body.finish()
}

/// A JSON object that is written field by field. A field in the user's `extra_body` replaces ours,
/// or removes it if it is null.
struct Body<'a> {
    bytes: Vec<u8>,
    extra: &'a Map<String, Value>,
}

impl Body<'_> {
    fn field(&mut self, key: &str, value: impl Serialize) {
        if !self.extra.contains_key(key) {
            self.write(key, value);
        }
    }

    fn finish(mut self) -> Vec<u8> {
        for (key, value) in self.extra.iter().filter(|(_, value)| !value.is_null()) {
            self.write(key, value);
        }
        if self.bytes.is_empty() {
            self.bytes.push(b'{');
        }
        self.bytes.push(b'}');
        self.bytes
    }

    fn write(&mut self, key: &str, value: impl Serialize) {
        self.bytes.push(if self.bytes.is_empty() { b'{' } else { b',' });
        // Neither can fail: a Vec takes every write, and all keys are strings.
        let _ = serde_json::to_writer(&mut self.bytes, key);
        self.bytes.push(b':');
        let _ = serde_json::to_writer(&mut self.bytes, &value);
    }
}

/// Asks Anthropic to cache the request up to the part that carries this.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CacheControl {
    Ephemeral,
}

struct DataUrl<'a>(&'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Image { mime_type, data } = self.0;
        serializer.collect_str(&format_args!("data:{mime_type};base64,{data}"))
    }
}

/// Pieces as one string, parted by blank lines. Only a chat tool result has images to stand in for.
struct Joined<'a>(&'a [history::Piece<'a>]);

impl Serialize for Joined<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&std::fmt::from_fn(|f| {
            for (position, piece) in self.0.iter().enumerate() {
                f.write_str(if position == 0 { "" } else { "\n\n" })?;
                f.write_str(match piece {
                    history::Piece::Text(text) => text,
                    history::Piece::Image(_) => "[The image follows the tool results.]",
                })?;
            }
            Ok(())
        }))
    }
}

/// Schemas are made portable when their tools are adopted, so most go out as they are.
fn parameters<'a>(tool: &'a ToolSpec, request: &Request) -> Cow<'a, Value> {
    if request.plain_schemas {
        return Cow::Owned(schema::simplify(&tool.parameters));
    }
    Cow::Borrowed(&tool.parameters)
}
