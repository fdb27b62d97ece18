//! When a model's calls are guided: by the user's setting, or because it cannot be left to itself.

use super::error::Blame;
use super::server_info::Weights;
use super::wire::TextCalls;
use super::{Client, ErrorKind, Model, ModelError, Reply};
use crate::config::{ApiMode, ModelId, Provider, ToolCalls};

/// Below this many parameters, a model's own calls are too seldom usable.
const SMALL_MODEL: f64 = 5e9;
/// Calls written as text are a habit once they add up to this: two replies whose call could not
/// run, or three whose call could. A call that the server parses clears the count.
const HABIT: u32 = 6;
const LOST_CALL: u32 = 3;
const RECOVERED_CALL: u32 = 2;
/// What servers name when they refuse structured output.
const STRUCTURE_WORDS: [&str; 4] = ["response_format", "json_schema", "grammar", "structured"];

/// Why a model's calls are guided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guidance {
    Setting,
    Small,
    NoToolSupport,
    WritesCallsAsText,
}

/// What a model's own answers have shown of its calls.
#[derive(Clone, Copy, Default)]
pub struct LearnedCalls {
    refuses_tools: bool,
    refuses_structure: bool,
    text_calls: u32,
}

impl Guidance {
    pub(super) fn choose(
        setting: ToolCalls,
        provider: &Provider,
        weights: Weights,
        learned: LearnedCalls,
    ) -> Option<Self> {
        match setting {
            ToolCalls::Guided => Some(Self::Setting),
            ToolCalls::Native => None,
            ToolCalls::Auto if !can_guide(provider) || learned.refuses_structure => None,
            ToolCalls::Auto if is_small(weights) => Some(Self::Small),
            ToolCalls::Auto if learned.refuses_tools || weights.has_tools == Some(false) => {
                Some(Self::NoToolSupport)
            }
            ToolCalls::Auto if learned.text_calls >= HABIT => Some(Self::WritesCallsAsText),
            ToolCalls::Auto => None,
        }
    }

    /// What the user is told of a choice that was not theirs.
    pub fn notice(self, id: &ModelId) -> Option<String> {
        let cause = match self {
            Self::Setting => return None,
            Self::Small => "is a small model",
            Self::NoToolSupport => "has no tool support on its server",
            Self::WritesCallsAsText => "keeps writing its calls as text",
        };
        Some(format!(
            "{id} {cause}, so its calls are guided: the server holds each reply to one call or an answer. \
             `tool_calls = \"native\"` under [models.\"{}\"] turns that off.",
            id.name
        ))
    }
}

pub(super) fn is_small(weights: Weights) -> bool {
    weights.parameters.is_some_and(|count| count < SMALL_MODEL)
}

/// Whether this may be one of the servers that run weights, all of which have structured output.
pub(super) fn is_local(provider: &Provider) -> bool {
    provider.is_local() || provider.preset.is_some_and(|preset| preset.local)
}

pub(super) fn can_guide(provider: &Provider) -> bool {
    provider.api_mode == ApiMode::ChatCompletions && is_local(provider)
}

/// Counts a reply towards the habit of writing calls as text.
pub(super) fn note_calls(client: &Client, model: &Model, reply: &Reply) {
    if model.guidance.is_some() {
        return;
    }
    client.learn(&model.id, |learned| {
        let count = &mut learned.calls.text_calls;
        match reply.text_calls {
            Some(TextCalls::AmidProse) => *count = count.saturating_add(LOST_CALL),
            Some(TextCalls::Recovered) => *count = count.saturating_add(RECOVERED_CALL),
            None if !reply.message.tool_calls.is_empty() => *count = 0,
            None => {}
        }
    });
}

/// Turns guidance on or off if that answers `error`, and says which.
pub(super) fn mend(client: &Client, model: &Model, error: &ModelError) -> Option<&'static str> {
    if error.kind == ErrorKind::NoTools {
        return start_guiding(client, model);
    }
    let message = error.message.to_lowercase();
    let is_our_choice = model.may_choose_guidance && model.guidance.is_some();
    if is_our_choice && STRUCTURE_WORDS.iter().any(|word| message.contains(word)) {
        client.learn(&model.id, |learned| learned.calls.refuses_structure = true);
        return Some("no longer guiding its calls");
    }
    None
}

/// The last resort for a chat template that refuses the history: guided calls need no tool role.
pub(super) fn mend_template(
    client: &Client,
    model: &Model,
    error: &ModelError,
) -> Option<&'static str> {
    if error.kind != ErrorKind::Rejected(Blame::Template) {
        return None;
    }
    start_guiding(client, model)
}

fn start_guiding(client: &Client, model: &Model) -> Option<&'static str> {
    let is_refused = client.learned(&model.id).calls.refuses_structure;
    if !model.may_choose_guidance || model.guidance.is_some() || is_refused {
        return None;
    }
    client.learn(&model.id, |learned| learned.calls.refuses_tools = true);
    Some("guiding its calls instead")
}
