//! One pass that makes any history valid for any provider.
//!
//! It looks no further ahead than a message's own results, so appending never changes what was
//! sent before, except for the stand-ins that complete a history left open at its end.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::config::ApiMode;
use crate::message::{Assistant, Image, Message, Part, ToolCall, ToolResult};
use crate::provider::wire::layout::{self, Block};
use crate::provider::wire::{Extra, Request, TemplateRule};

const CONTINUE: &str = "Continue.";
const EMPTY_MESSAGE: &str = "(empty message)";
const NO_OUTPUT: &str = "(no output)";
const NO_RESULT: &str = "No result was recorded for this call. It may or may not have run.";
const NO_IMAGE: &str = "[An image was left out: this model cannot take it.]";
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// In a normalised history the first turn is the user's, and the last awaits a reply.
pub enum Turn<'a> {
    User(Vec<Piece<'a>>),
    Assistant(Step<'a>),
}

/// A part of a message or a result. Its text is never blank, and a list of pieces is never empty.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Text(&'a str),
    Image(&'a Image),
}

/// An assistant message with text or calls, and the calls' results.
pub struct Step<'a> {
    pub text: &'a str,
    pub calls: Vec<Call<'a>>,
    /// The stored message, if the model being asked wrote it.
    pub own: Option<&'a Assistant>,
}

pub struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// A JSON object.
    pub arguments: Cow<'a, RawValue>,
    pub extra: Option<&'a Value>,
    pub output: Vec<Piece<'a>>,
    pub is_error: bool,
}

impl<'a> Step<'a> {
    pub fn blocks(&'a self) -> Vec<Block<'a, Call<'a>>> {
        let stored = self.own.and_then(|own| own.opaque.as_ref());
        layout::replay(stored, self.is_intact(), self.text, &self.calls)
    }

    /// Whether signatures bound to the model and the history before it still hold.
    pub fn is_intact(&self) -> bool {
        self.own.is_some_and(|own| !own.rebased)
    }
}

impl Piece<'_> {
    pub fn is_image(&self) -> bool {
        matches!(self, Self::Image(_))
    }
}

pub fn normalise<'a>(mode: ApiMode, request: &Request<'a>) -> Vec<Turn<'a>> {
    let mut ids = Ids {
        taken: HashSet::new(),
        nine_characters: mode == ApiMode::ChatCompletions && follows_mistral(request),
        trust_own: mode != ApiMode::AnthropicMessages,
    };
    let mut turns = Vec::new();
    // Results that follow no assistant message have lost their call, and are dropped.
    for group in request.messages.chunk_by(|_, next| matches!(next, Message::Tool(_))) {
        match group {
            [Message::User(parts), ..] => {
                turns.push(Turn::User(pieces(parts, request, EMPTY_MESSAGE)))
            }
            [Message::Assistant(message), results @ ..] => {
                let step = step(message, results, request, &mut ids);
                if !step.text.is_empty() || !step.calls.is_empty() {
                    ensure_prompt(&mut turns);
                    turns.push(Turn::Assistant(step));
                }
            }
            _ => {}
        }
    }
    ensure_prompt(&mut turns);
    turns
}

/// Mistral's rules are in its models' chat templates, so they hold on other servers too.
pub fn follows_mistral(request: &Request) -> bool {
    let model = request.model.to_ascii_lowercase();
    let families = ["mistral", "devstral", "codestral", "magistral", "ministral", "mixtral"];
    request.quirks.mistral_history
        || request.template_rules.contains(&TemplateRule::StrictTurns)
        || families.iter().any(|family| model.contains(family))
}

/// Gives the assistant something to answer, if it has nothing.
fn ensure_prompt(turns: &mut Vec<Turn>) {
    let awaits_reply = turns.last().is_some_and(|turn| match turn {
        Turn::User(_) => true,
        Turn::Assistant(step) => !step.calls.is_empty(),
    });
    if !awaits_reply {
        turns.push(Turn::User(vec![Piece::Text(CONTINUE)]));
    }
}

fn step<'a>(
    message: &'a Assistant,
    results: &'a [Message],
    request: &Request,
    ids: &mut Ids<'a>,
) -> Step<'a> {
    let is_own = message.origin == request.origin;
    let mut results: Vec<&ToolResult> = results
        .iter()
        .filter_map(|message| match message {
            Message::Tool(result) => Some(result),
            _ => None,
        })
        .collect();
    let answered = |call: &'a ToolCall| {
        let position = results.iter().position(|result| result.tool_call_id == call.id);
        let result = position.map(|position| results.remove(position));
        Call {
            id: ids.claim(&call.id, is_own),
            name: legal_name(&call.name),
            arguments: object(&call.arguments),
            extra: if is_own { call.extra.as_ref() } else { None },
            output: match result {
                Some(result) => pieces(&result.content, request, NO_OUTPUT),
                None => vec![Piece::Text(NO_RESULT)],
            },
            is_error: result.is_none_or(|result| result.is_error),
        }
    };
    Step {
        text: if message.content.trim().is_empty() { "" } else { &message.content },
        calls: message.tool_calls.iter().map(answered).collect(),
        own: (is_own && request.sends(Extra::EarlierReasoning)).then_some(message),
    }
}

fn pieces<'a>(parts: &'a [Part], request: &Request, if_empty: &'a str) -> Vec<Piece<'a>> {
    let is_usable = |image: &Image| {
        request.vision && !image.data.is_empty() && IMAGE_TYPES.contains(&&*image.mime_type)
    };
    let pieces = parts.iter().filter_map(|part| match part {
        Part::Text { text } if text.trim().is_empty() => None,
        Part::Text { text } => Some(Piece::Text(text)),
        Part::Image(image) if is_usable(image) => Some(Piece::Image(image)),
        Part::Image(_) => Some(Piece::Text(NO_IMAGE)),
    });
    let mut pieces: Vec<_> = pieces.collect();
    if pieces.is_empty() {
        pieces.push(Piece::Text(if_empty));
    }
    pieces
}

/// `arguments` if they are a JSON object, and otherwise an empty one.
fn object(arguments: &str) -> Cow<'_, RawValue> {
    match serde_json::from_str::<&RawValue>(arguments) {
        Ok(raw) if raw.get().starts_with('{') => Cow::Borrowed(raw),
        _ => Cow::Owned(RawValue::from_string("{}".into()).unwrap_or_default()),
    }
}

/// A model may have called a tool by a name that no provider would take back.
fn legal_name(name: &str) -> Cow<'_, str> {
    match name {
        "" => "unnamed".into(),
        _ if name.len() <= 64 && name.chars().all(is_legal) => name.into(),
        _ => name.chars().take(64).map(|c| if is_legal(c) { c } else { '_' }).collect(),
    }
}

fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

struct Ids<'a> {
    taken: HashSet<Cow<'a, str>>,
    /// Mistral takes only ids of exactly nine letters and digits.
    nine_characters: bool,
    /// A model's own ids go back unchanged: Kimi reads the tool's name from them.
    trust_own: bool,
}

impl<'a> Ids<'a> {
    /// `id` if it is legal and free, else a substitute that depends only on earlier calls.
    fn claim(&mut self, id: &'a str, is_own: bool) -> Cow<'a, str> {
        let fits = if self.nine_characters {
            id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric())
        } else {
            is_own && self.trust_own || id.len() <= 40 && id.chars().all(is_legal)
        };
        let mut id = Cow::Borrowed(id);
        let mut usable = fits && !id.is_empty();
        while !(usable && self.taken.insert(id.clone())) {
            let hash = blake3::hash(format!("{id} {}", self.taken.len()).as_bytes());
            id = hash.to_hex().chars().take(9).collect();
            usable = true;
        }
        id
    }
}
