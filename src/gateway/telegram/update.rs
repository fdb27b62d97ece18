//! The parts of Telegram's updates that the bot acts on.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::Place;
use super::rich;

/// Kinds of message that a person sends, and that the agent cannot read.
const UNREADABLE: &[&str] = &[
    "/voice",
    "/audio",
    "/video",
    "/video_note",
    "/animation",
    "/sticker",
    "/location",
    "/contact",
    "/poll",
    "/checklist",
    "/dice",
    "/game",
    "/story",
    "/live_photo",
    "/paid_media",
];

/// A message for the bot. It is stored until it has been answered.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IncomingMessage {
    pub update: i64,
    pub place: Place,
    pub user: i64,
    pub text: String,
    /// The message that it replies to, or passes on.
    pub quote: Option<String>,
    pub files: Vec<Attachment>,
    pub album: Option<String>,
    pub is_unreadable: bool,
    /// Its turn has started, and so must not start again.
    pub has_begun: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub id: String,
    pub name: String,
}

/// A press of a button.
pub struct Press {
    pub id: String,
    pub user: i64,
    pub data: String,
}

impl IncomingMessage {
    /// Returns `None` if the update is no message for this bot, such as a notice that someone
    /// joined or a command for another bot.
    pub fn from_update(update: &Value, bot_name: &str) -> Option<Self> {
        let message = update.get("message")?;
        let has = |pointer: &str| message.pointer(pointer).is_some();
        let words = |pointer| Some(message.pointer(pointer)?.as_str()?.to_owned());
        let number = |pointer| message.pointer(pointer)?.as_i64();

        let holders = rich::files(&message["rich_message"]).into_iter().chain([message]);
        let files = Vec::from_iter(holders.filter_map(Attachment::held_by));
        let written = text_of(message);
        let is_empty = written.is_none() && files.is_empty();
        let is_unreadable =
            UNREADABLE.iter().any(|kind| has(kind)) || (is_empty && has("/rich_message"));
        if is_empty && !is_unreadable {
            return None;
        }
        // Someone else wrote what is forwarded, so it is never taken for a command.
        let (text, quote) = if has("/forward_origin") {
            (String::new(), written)
        } else {
            (
                without_bot_name(&written.unwrap_or_default(), bot_name)?,
                words("/quote/text").or_else(|| text_of(&message["reply_to_message"])),
            )
        };
        Some(Self {
            update: update.get("update_id")?.as_i64()?,
            place: Place {
                chat: number("/chat/id")?,
                topic: if has("/is_topic_message") { number("/message_thread_id") } else { None },
            },
            user: number("/from/id")?,
            text,
            quote,
            files,
            album: words("/media_group_id"),
            is_unreadable,
            has_begun: false,
        })
    }

    pub fn command(&self) -> Option<&str> {
        self.text.split_whitespace().next()?.strip_prefix('/')
    }

    /// Makes one message of each album, whose pictures Telegram sends one by one.
    pub fn join_albums(messages: &mut Vec<Self>) {
        messages.dedup_by(|next, first| {
            let belongs = next.album.is_some() && next.album == first.album;
            if belongs {
                first.files.append(&mut next.files);
                first.text = format!("{}\n{}", first.text, next.text).trim().into();
                first.is_unreadable |= next.is_unreadable;
            }
            belongs
        });
    }
}

impl Attachment {
    /// The document of a message or a block, or its photo in the largest size.
    fn held_by(holder: &Value) -> Option<Self> {
        let sizes = holder["photo"].as_array().into_iter().flatten();
        let file = sizes.max_by_key(|size| size["width"].as_u64()).or(holder.get("document"))?;
        Some(Self {
            id: file["file_id"].as_str()?.into(),
            name: file["file_name"].as_str().unwrap_or("attachment").into(),
        })
    }
}

impl Press {
    pub fn from_update(update: &Value) -> Option<Self> {
        let query = update.get("callback_query")?;
        Some(Self {
            id: query.get("id")?.as_str()?.into(),
            user: query.pointer("/from/id")?.as_i64()?,
            data: query.get("data")?.as_str()?.into(),
        })
    }
}

fn text_of(message: &Value) -> Option<String> {
    if let Some(text) = message["text"].as_str().or(message["caption"].as_str()) {
        return Some(text.into());
    }
    let text = rich::markdown(message.get("rich_message")?);
    (!text.trim().is_empty()).then_some(text)
}

/// Turns `/name@this_bot`, as a command is written in a group, into `/name`. Returns `None` if the
/// command names another bot.
fn without_bot_name(text: &str, bot_name: &str) -> Option<String> {
    let (first, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match first.strip_prefix('/').and_then(|word| word.split_once('@')) {
        Some((command, name)) if is_name(command) && is_name(name) => {
            if name.eq_ignore_ascii_case(bot_name) {
                Some(format!("/{command}{rest}"))
            } else {
                None
            }
        }
        _ => Some(text.into()),
    }
}
