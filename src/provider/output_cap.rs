//! The limit on a reply's length that requests state. Thinking counts against it.

use crate::config::{ApiMode, Effort, Provider};

/// For a server that insists on a cap, when the model's own limit is unknown.
const DEFAULT_CAP: u64 = 8_192;
/// This is Anthropic's advice for streamed replies.
const USUAL_CAP: u64 = 64_000;
const HIGHEST_CAP: u64 = 128_000;

/// `None` leaves the limit to the server.
#[derive(Clone, Copy, Default)]
pub struct OutputCap {
    usual: Option<u64>,
    highest: Option<u64>,
}

impl OutputCap {
    pub fn fixed(cap: u64) -> Self {
        Self { usual: Some(cap), highest: Some(cap) }
    }

    /// `limit` is the most that the model can write, if that is known.
    pub fn choose(provider: &Provider, limit: Option<u64>, window: u64) -> Self {
        let is_needed =
            provider.api_mode == ApiMode::AnthropicMessages || provider.quirks().needs_output_cap;
        let usual = limit.unwrap_or(DEFAULT_CAP).min(USUAL_CAP).min(window / 5);
        Self {
            usual: is_needed.then_some(usual),
            highest: limit.map(|limit| limit.min(HIGHEST_CAP).min(window / 3)),
        }
    }

    /// The cap for a model that has had a reply cut off.
    pub fn raised(self) -> Self {
        Self { usual: self.usual.max(self.highest), ..self }
    }

    pub fn at(self, effort: Effort) -> Option<u64> {
        let is_deep = matches!(effort, Effort::ExtraHigh | Effort::Max);
        if is_deep && self.usual.is_some() { self.raised().usual } else { self.usual }
    }
}
