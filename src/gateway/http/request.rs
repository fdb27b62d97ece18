//! A chat completions request, reduced to what an agent can use. Sampling settings and the
//! client's own tools are ignored rather than refused, since front ends send them unasked.

use serde::Deserialize;
use serde_json::Value;

use crate::message::{Assistant, Image, Message, Part};

pub struct Completion {
    /// The system and developer messages.
    pub instructions: Option<String>,
    pub earlier: Vec<Message>,
    pub prompt: Vec<Part>,
    /// The front end's name for its user.
    pub user: String,
    pub delivery: Delivery,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Whole,
    Stream,
    StreamWithUsage,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `messages`")]
struct Body {
    messages: Vec<SentMessage>,
    stream: Option<bool>,
    #[serde(default)]
    stream_options: Value,
    n: Option<u64>,
    user: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "a message with `role` and `content`")]
struct SentMessage {
    role: Role,
    #[serde(default)]
    content: Value,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    #[serde(alias = "function")]
    Tool,
}

impl Completion {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let body: Body = serde_json::from_slice(bytes)
            .map_err(|error| format!("The body is not a chat completions request: {error}"))?;
        if body.n.is_some_and(|n| n != 1) {
            return Err("`n` must be 1, because a turn has effects and runs once".into());
        }
        let (system, mut said): (Vec<_>, Vec<_>) =
            body.messages.into_iter().partition(|entry| entry.role == Role::System);
        let last = said.pop_if(|entry| entry.role == Role::User);
        let last = last.ok_or("The last of `messages` must be from the user")?;
        let system: Vec<_> = system.iter().map(SentMessage::words).collect();
        let instructions = system.join("\n\n");
        let wants_usage = body.stream_options.get("include_usage") == Some(&Value::Bool(true));
        Ok(Self {
            instructions: if instructions.trim().is_empty() { None } else { Some(instructions) },
            earlier: said.iter().filter_map(SentMessage::as_earlier).collect(),
            prompt: last.parts().into_iter().collect::<Result<_, _>>()?,
            user: body.user.unwrap_or_default(),
            delivery: match body.stream {
                Some(true) if wants_usage => Delivery::StreamWithUsage,
                Some(true) => Delivery::Stream,
                _ => Delivery::Whole,
            },
        })
    }
}

/// A reply as a message of the history, unless it is blank.
pub fn reply(text: &str) -> Option<Message> {
    if text.trim().is_empty() {
        return None;
    }
    Some(Message::Assistant(Assistant { content: text.into(), ..Assistant::default() }))
}

impl SentMessage {
    /// Converts a message of the history. A part that cannot be read is left out and not refused,
    /// since the front end sends it again with every later message.
    fn as_earlier(&self) -> Option<Message> {
        match self.role {
            Role::User => {
                let left_out = |_| Part::text("[An attachment is left out]");
                let parts = self.parts().into_iter();
                let parts: Vec<_> = parts.map(|part| part.unwrap_or_else(left_out)).collect();
                (!parts.is_empty()).then_some(Message::User(parts))
            }
            Role::Assistant => {
                // Some front ends fold the reasoning that they were sent into the reply.
                let words = self.words();
                let thought = words.trim_start().strip_prefix("<think>");
                let rest = thought.and_then(|thought| Some(thought.split_once("</think>")?.1));
                reply(rest.unwrap_or(&words))
            }
            Role::System | Role::Tool => None,
        }
    }

    fn words(&self) -> String {
        let parts: Vec<_> = self.parts().into_iter().flatten().collect();
        crate::message::text_of(&parts)
    }

    fn parts(&self) -> Vec<Result<Part, String>> {
        let mut parts = match &self.content {
            Value::Null => Vec::new(),
            Value::String(text) => vec![Ok(Part::text(text))],
            Value::Array(parts) => parts.iter().map(part).collect(),
            _ => vec![Err("`content` must be a string or a list of parts".into())],
        };
        parts.retain(|part| !matches!(part, Ok(Part::Text { text }) if text.trim().is_empty()));
        parts
    }
}

fn part(part: &Value) -> Result<Part, String> {
    let field = |pointer| part.pointer(pointer).and_then(Value::as_str);
    let url = field("/image_url/url").or_else(|| field("/image_url"));
    match (field("/type"), field("/text"), url) {
        (Some("text"), Some(text), _) => Ok(Part::text(text)),
        (Some("image_url"), _, Some(url)) => {
            let inline = url.strip_prefix("data:");
            let (mime_type, data) = inline
                .and_then(|inline| inline.split_once(";base64,"))
                .ok_or("Images are not fetched; send the image itself as a base64 `data:` URL")?;
            Ok(Part::Image(Image { mime_type: mime_type.into(), data: data.into() }))
        }
        _ => Err("A message can hold only `text` and `image_url` parts".into()),
    }
}
