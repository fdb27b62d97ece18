//! Token counts and charges in either of OpenAI's formats, under any of the names that servers use.

use serde_json::Value;

use crate::message::Usage;

/// How a server counts the tokens of reasoning.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ReasoningTokens {
    #[default]
    InOutput,
    Apart,
}

pub fn openai_usage(usage: &Value, reasoning: ReasoningTokens) -> Usage {
    let count = |paths: &[&str]| {
        let counts = paths.iter().filter_map(|path| usage.pointer(path)?.as_u64());
        counts.max().unwrap_or(0)
    };
    let mut input = count(&["/prompt_tokens", "/input_tokens"]);
    let mut output = count(&["/completion_tokens", "/output_tokens"]);
    let cache_read = count(&[
        "/prompt_tokens_details/cached_tokens",
        "/input_tokens_details/cached_tokens",
        "/prompt_cache_hit_tokens",
        "/cached_tokens",
        "/cache_read_input_tokens",
    ]);
    let cache_write = count(&[
        "/prompt_tokens_details/cache_write_tokens",
        "/input_tokens_details/cache_write_tokens",
        "/prompt_tokens_details/cache_creation_tokens",
        "/cache_creation_input_tokens",
    ]);
    if reasoning == ReasoningTokens::Apart {
        output = output.saturating_add(count(&["/completion_tokens_details/reasoning_tokens"]));
    }
    // Some gateways count input as Anthropic does, without what was cached.
    let total = count(&["/total_tokens"]);
    let cached = cache_read.saturating_add(cache_write);
    if cached > input || total.saturating_sub(input).saturating_sub(output) == cached {
        input = input.saturating_add(cached);
    }
    // Gemini's thinking shows in the total alone.
    output = output.max(total.saturating_sub(input));
    Usage { input, output, cache_read, cache_write, cost: charge(usage) }
}

/// With the user's own key for the upstream, OpenRouter's charge is only its fee.
fn charge(usage: &Value) -> Option<f64> {
    let dollars = |amount: &Value| amount.as_f64().filter(|amount| *amount >= 0.0);
    let charge = dollars(&usage["cost"]);
    if usage["is_byok"] != true {
        return charge;
    }
    Some(charge.unwrap_or(0.0) + dollars(&usage["cost_details"]["upstream_inference_cost"])?)
}
