//! Plain data: the conversation as models see it, and tool calls as people see them.
//!
//! The serde shapes here are part of the stored session format. Add optional fields only.

mod call;
mod file_diff;
mod result;
mod view;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use call::{Call, CallDetail, CallKind, Location};
pub use file_diff::FileDiff;
pub use result::{CallResult, Ending, Exit, Outcome, ResultDetail};
pub use view::{Block, Todo, TodoStatus};

/// One message after the system prompt, which travels apart so that there is always exactly one.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(Vec<Part>),
    Assistant(Assistant),
    Tool(ToolResult),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text { text: String },
    Image(Image),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub mime_type: String,
    /// Standard base64.
    pub data: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Assistant {
    pub content: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The provider, wire format and model that wrote this. Reasoning, `opaque` and
    /// [`ToolCall::extra`] go back to that origin and to no other.
    pub origin: String,
    /// What the wire format needs to replay the message exactly, such as signed thinking blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
    /// The history before this message has been rewritten, so signatures bound to it are void.
    #[serde(skip)]
    pub rebased: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Unique in the session once stored: the model's own id unless that was missing or taken.
    pub id: String,
    pub name: String,
    /// JSON text. Always an object once stored.
    pub arguments: String,
    /// Provider data attached to this call, such as a thought signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub tool_call_id: String,
    pub content: Vec<Part>,
    pub is_error: bool,
}

/// A tool as the model is told of it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema of type `object`.
    pub parameters: Value,
}

/// Token counts for one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The whole input, cache reads and writes included.
    pub input: u64,
    /// The whole output, reasoning included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// In US dollars, where known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Message {
    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::User(parts) | Self::Tool(ToolResult { content: parts, .. }) => {
                parts.iter().map(Part::size).sum()
            }
            Self::Assistant(reply) => reply.size(),
        }
    }
}

impl Assistant {
    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        let arguments: usize = self.tool_calls.iter().map(|call| call.arguments.len()).sum();
        self.content.len() + self.reasoning.len() + arguments
    }
}

impl Part {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text } => Some(text),
            Self::Image(_) => None,
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Text { text } => text.len(),
            Self::Image(image) => image.data.len(),
        }
    }
}

/// The text of `parts`, without images.
pub fn text_of(parts: &[Part]) -> String {
    let texts: Vec<_> = parts.iter().filter_map(Part::as_text).collect();
    texts.join("\n\n")
}
