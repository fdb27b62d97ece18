//! Finds the part of a request that a server's error points at. All phrases are in lower case. An
//! error that points nowhere only costs more tries.

use super::Blame;
use super::classify::{OUTPUT_CAP, mentions, number_after};
use crate::config::Effort;
use crate::provider::wire::Extra;

const EXTRAS: &[(Extra, &[&str])] = &[
    (Extra::CacheKey, &["prompt_cache_key", "session_id"]),
    (Extra::CacheMarks, &["cache_control"]),
    (Extra::TokenCounts, &["stream_options", "include_usage"]),
    (
        Extra::ThoughtSummaries,
        &["reasoning.summary", "reasoning summar", ".display", "include_thoughts", "extra_body"],
    ),
    (Extra::EarlierReasoning, &["reasoning_content", "reasoning_details", "thinking_blocks"]),
    (Extra::ThinkingSettings, &["adaptive", "enable_thinking", "clear_thinking", "tool_stream"]),
];
const EFFORT: &[&str] = &[
    "effort",
    "output_config",
    "reasoning is mandatory",
    "invalid thinking",
    "thinking level",
    "support thinking",
];
const UNKNOWN_FIELD: &[&str] = &[
    "unsupported parameter",
    "support parameter",
    "unknown parameter",
    "unknown field",
    "unrecognized request argument",
    "extra inputs",
    "does not support thinking",
];
const SCHEMA: &[&str] = &["schema", "grammar", "function_declarations", "function.parameters"];
const TEMPLATE: &[&str] = &[
    "roles must alternate",
    "unexpected role",
    "expected last role",
    "system role",
    "tool call id",
    "single tool-calls",
    "jinja",
    "raise_exception",
    "chat template",
    "templateerror",
];
const NO_VISION: &[&str] = &[
    "support image",
    "support vision",
    "image input",
    "images are not supported",
    "unknown variant `image_url`",
    "image_url is only supported",
    "vision model",
    "multimodal",
    "multi-modal",
    "mmproj",
];
/// A model that is said to have had too much of something can take some.
const TOO_MUCH: &[&str] = &["too many", "too large", "exceed", "invalid image"];
const BAD_IMAGE: &[&str] = &["load image", "decode image", "process image"];
/// What comes just before the most images that a request may have.
const MOST_IMAGES: &[&str] =
    &["maximum allowed of", "maximum of", "maximum is", "at most", "up to", "limit of", "limit is"];

pub fn find(status: Option<u16>, text: &str) -> Option<Blame> {
    let says = |phrases: &[&str]| mentions(text, phrases);
    if text.contains("thinking.type.enabled") {
        return Some(Blame::ThinkingBudget);
    }
    if let Some((extra, _)) = EXTRAS.iter().find(|(_, names)| says(names)) {
        return Some(Blame::Extra(*extra));
    }
    match status {
        _ if says(EFFORT) && says(UNKNOWN_FIELD) && !names_a_level(text) => Some(Blame::AnyEffort),
        _ if says(EFFORT) => Some(Blame::Effort),
        _ if says(OUTPUT_CAP) => Some(Blame::OutputCap),
        _ if says(TEMPLATE) => Some(Blame::Template),
        _ if says(SCHEMA) => Some(Blame::Schema),
        _ if let Some(most) = most_images(text) => Some(Blame::TooManyImages { most }),
        _ if says(NO_VISION) && !says(TOO_MUCH) => Some(Blame::NoVision),
        _ if says(BAD_IMAGE) => Some(Blame::Images),
        Some(500..) => None,
        // A proxy's limit is on bytes, and images are most of them.
        _ if status == Some(413) || text.contains("image") => Some(Blame::Images),
        _ => None,
    }
}

fn names_a_level(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| word == "level" || Effort::levels().iter().any(|level| level.id() == word))
}

fn most_images(text: &str) -> Option<usize> {
    let is_about_size = mentions(text, &["pixel", "dimension", "byte", " mb"]);
    if !text.contains("image") || is_about_size {
        return None;
    }
    number_after(text, MOST_IMAGES)?.try_into().ok()
}
