//! The three wire formats, free of I/O: a request becomes bytes, and bytes become a reply.

mod arguments;
mod decode;
mod encode;
mod endpoint;
mod guided;
mod layout;
mod repetition;

use serde_json::{Map, Value};

use crate::config::Effort;
use crate::config::presets::Quirks;
use crate::message::{Assistant, Message, ToolSpec, Usage};

pub use arguments::{BadArguments, parse_arguments};
pub use decode::Decoder;
#[cfg(fuzzing)]
pub use decode::check::{fuzz, fuzz_text};
pub use encode::encode;
pub use endpoint::{api_url, headers, url};
pub use guided::{AllowedReplies, Guide};
pub use repetition::before_loop;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub model: &'a str,
    /// Reasoning and other opaque data go back only from messages of this origin.
    pub origin: &'a str,
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// False for side requests, which must be answered in text.
    pub allow_tools: bool,
    pub effort: Effort,
    pub max_tokens: Option<u64>,
    pub adaptive_thinking: bool,
    pub reasoning_model: bool,
    pub cache_key: &'a str,
    /// If false, each image becomes a short note.
    pub vision: bool,
    /// Strip the patterns, formats and length limits that some grammar engines refuse.
    pub plain_schemas: bool,
    /// Gateways cache Claude models only on request.
    pub is_claude: bool,
    /// The optional parts that the server has refused.
    pub left_out: &'a [Extra],
    /// What the model's chat template has shown that it insists on.
    pub template_rules: &'a [TemplateRule],
    pub quirks: &'a Quirks,
    /// Each key replaces the top-level field of its name; null removes it.
    pub extra_body: &'a Map<String, Value>,
}

/// A part of a request that Talaria adds of its own accord, and that a reply does not depend on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extra {
    CacheKey,
    TokenCounts,
    ThoughtSummaries,
    EncryptedReasoning,
    /// Adaptive thinking, or a vendor's own switches.
    ThinkingSettings,
    EarlierReasoning,
    CacheMarks,
}

/// A rule that some chat templates enforce.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TemplateRule {
    /// Call ids are nine letters or digits, and no user message follows a tool result.
    StrictTurns,
    OneCallInAMessage,
    NoSystemRole,
}

impl Request<'_> {
    fn sends(&self, extra: Extra) -> bool {
        !self.left_out.contains(&extra)
    }

    fn cache_key(&self) -> Option<&str> {
        (self.sends(Extra::CacheKey) && !self.cache_key.is_empty()).then_some(self.cache_key)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Delta {
    Text(String),
    Thought(String),
}

/// Why the model stopped. Whether tools should run depends on the calls alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Stop,
    Length,
    /// It wrote the same text over and over, until the output limit or we stopped it.
    Looped,
    Refusal,
    /// The server broke off a long turn, and goes on when asked again.
    Pause,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// With no origin yet, and with call ids and arguments as sent, which may be unusable.
    pub message: Assistant,
    pub finish: Finish,
    /// `None` if absent or all zero.
    pub usage: Option<Usage>,
    pub text_calls: Option<TextCalls>,
    pub think_tags: Option<ThinkTags>,
    /// The server's reason for a refusal, if it gave one.
    pub refusal: Option<String>,
    /// The model that the server says has answered.
    pub served_by: Option<String>,
}

/// How a reply had calls in its text, where the server should have parsed them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextCalls {
    Recovered,
    /// It may only be quoted, so it is not among the reply's calls.
    AmidProse,
}

/// What a reply showed of its model's chat template.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ThinkTags {
    /// A closing tag came alone, so this many bytes of the content were thought.
    OpenedByTemplate { thought_bytes: usize },
    /// The closing tag that was expected never came.
    Absent,
}
