//! How many tokens a request will take: our estimates, corrected by the provider's counts.

use super::history::History;
use crate::base::text::estimate_tokens;
use crate::message::{Message, Part};

const MESSAGE_TOKENS: u64 = 6;
const IMAGE_TOKENS: u64 = 1_200;
const MIN_SCALE: f64 = 0.6;
const MAX_SCALE: f64 = 3.0;

pub struct TokenMeter {
    /// The provider's token counts over our estimates.
    pub scale: f64,
    /// After a compaction that did not help, the context size before which none is tried again.
    compaction_paused_below: u64,
}

impl Default for TokenMeter {
    fn default() -> Self {
        Self { scale: 1.0, compaction_paused_below: 0 }
    }
}

impl TokenMeter {
    /// The size of the next request: the provider's last count, and an estimate of what came since.
    pub fn used(&self, history: &History, tool_tokens: u64) -> u64 {
        let (counted, estimated) = match history.counted {
            Some(count) => (count.tokens, history.tokens_from(count.messages)),
            None => (0, history.system_tokens + tool_tokens + history.message_tokens),
        };
        counted.saturating_add((estimated as f64 * self.scale) as u64)
    }

    /// Learns from the provider's count of a request that held all of `history`.
    pub fn calibrate(&mut self, counted: u64, history: &History, tool_tokens: u64) {
        let estimated = history.system_tokens + tool_tokens + history.message_tokens;
        if is_credible(counted, estimated) {
            self.scale = (counted as f64 / estimated as f64).clamp(MIN_SCALE, MAX_SCALE);
        }
    }

    /// The estimated tokens that messages may take before a request reaches `limit`.
    pub fn room_for_messages(&self, limit: u64, history: &History, tool_tokens: u64) -> u64 {
        ((limit as f64 / self.scale) as u64).saturating_sub(history.system_tokens + tool_tokens)
    }

    pub fn needs_compaction(&self, used: u64, compact_at: u64) -> bool {
        used >= compact_at.max(self.compaction_paused_below)
    }

    /// If compacting left the context over its limit, the next try waits for a tenth of the window more.
    pub fn note_compaction(&mut self, used: u64, compact_at: u64, window: u64) {
        self.compaction_paused_below = if used >= compact_at { used + window / 10 } else { 0 };
    }
}

/// Some servers report a token count that has nothing to do with the request.
pub fn is_credible(counted: u64, estimated: u64) -> bool {
    counted >= estimated / 4
}

pub fn tokens(message: &Message) -> u64 {
    let content = match message {
        Message::User(parts) => part_tokens(parts),
        Message::Tool(result) => part_tokens(&result.content),
        Message::Assistant(reply) => {
            let calls = reply
                .tool_calls
                .iter()
                .map(|call| 2 * MESSAGE_TOKENS + estimate_tokens(&call.arguments));
            estimate_tokens(&reply.content) + estimate_tokens(&reply.reasoning) + calls.sum::<u64>()
        }
    };
    MESSAGE_TOKENS + content
}

pub fn part_tokens(parts: &[Part]) -> u64 {
    parts.iter().map(|part| part.as_text().map_or(IMAGE_TOKENS, estimate_tokens)).sum()
}
