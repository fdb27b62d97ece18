//! Servers share no error codes, so errors are known by their wording, in lower case.

use super::{Blame, ErrorKind, blame};

/// With less room than this for a reply, it is the input that must shrink.
const MIN_OUTPUT: u64 = 1024;

const BILLING: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "credit balance",
    "insufficient balance",
    "insufficient credits",
    "exceeded_current_quota",
    "spending limit",
    "spend_limit",
    "spend limit",
];
const AUTH: &[&str] = &[
    "authentication_error",
    "permission_error",
    "invalid_api_key",
    "api key not valid",
    "api key expired",
    "invalid api key",
    "incorrect api key",
    "valid api key",
    "unauthenticated",
];
const RATE_LIMIT: &[&str] = &[
    "rate limit",
    "rate_limit",
    "rate-limit",
    "tokens per min",
    "too many requests",
    "throttl",
    "resource_exhausted",
];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "contextwindowexceeded",
    "exceed_context_size",
    "context the overflows",
    "context overflows",
    "n_keep",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max length",
    "input is too long",
    "input tokens exceed",
    "input token count",
    "prompt token count",
    "maximum allowed input length",
    "maximum prompt length",
    "maximum model length",
    "range of input length",
    "reduce the length of the messages",
    "token limit",
    "request_too_large",
    "no user query found in messages",
];
/// What comes just before the size of the window.
const WINDOW: &[&str] = &[
    "maximum context length is",
    "maximum context length (",
    "configured limit of",
    "tokens >",
    "tokens allowed",
    "allowed input length of",
    "available context size (",
    "context length of only",
    "n_ctx:",
    "n_ctx",
    "context window of",
    "maximum prompt length is",
    "maximum model length of",
    "too large for model with",
    "model's context length (",
    "exceeds the limit of",
    "model token limit:",
    "should be [1,",
    "while limit is",
];
pub const OUTPUT_CAP: &[&str] =
    &["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"];
/// What comes just before the highest output cap allowed.
const HIGHEST_CAP: &[&str] =
    &["server limit (", "at most", "less than or equal to", "[1,", "<=", " > "];
const STALE_REASONING: &[&str] = &[
    "different conversation",
    "`signature`",
    "thinking.signature",
    "invalid signature",
    "thinking block",
    "`thinking` or `redacted_thinking`",
    "encrypted_content",
    "encrypted content",
    "item with id 'rs_",
    "of type 'reasoning'",
    "required 'reasoning' item",
];
const BUSY: &[&str] = &["overloaded", "loading model", "model is loading", "at capacity"];
const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "support tool use",
    "support function calling",
    "tools are not supported",
    "tool calling is not supported",
    "`tool calling` is not supported",
    "function calling is not",
    "--enable-auto-tool-choice",
    "--jinja",
];
/// Faults in what the model happened to write, which another sample may not have.
const BAD_SAMPLE: &[&str] = &["tool_use_failed", "output_parse_failed", "error parsing tool call"];
/// No change to a request's optional parts can answer these.
const HOPELESS: &[&str] = &[
    "not_found",
    "content policy",
    "content_policy",
    "usage policy",
    "content_filter",
    "invalid_prompt",
    "invalid model",
    "not a valid model",
    "model not exist",
];

/// Classifies an error by its status and its `text` in lower case. The order of the arms matters,
/// since one error may have the words of several kinds.
pub fn kind(status: Option<u16>, text: &str) -> ErrorKind {
    let says = |phrases: &[&str]| mentions(text, phrases);
    let is_passing = matches!(status, Some(408 | 409 | 425 | 499 | 502..));
    match status {
        // OpenRouter reserves the price of the whole output cap, and says how much it could cover.
        _ if let Some(limit @ MIN_OUTPUT..) = number_after(text, &["can only afford"]) => {
            ErrorKind::OutputCap { limit: Some(limit) }
        }
        _ if status == Some(402) || says(BILLING) => ErrorKind::Billing,
        Some(401) => ErrorKind::Auth,
        _ if let Some(excess) = over_allowance(text) => ErrorKind::OverAllowance { excess },
        _ if status == Some(429) || says(RATE_LIMIT) => ErrorKind::RateLimit,
        _ if says(AUTH) => ErrorKind::Auth,
        Some(403) => ErrorKind::Auth,
        _ if let Some(kind) = output_cap(text) => kind,
        _ if says(OVERFLOW) => overflow(text),
        // Cerebras gives no reason.
        Some(400 | 413) if text.is_empty() => overflow(text),
        _ if matches!(status, Some(498 | 503 | 529)) || says(BUSY) => ErrorKind::Busy,
        _ if is_passing || says(BAD_SAMPLE) => ErrorKind::Transient,
        _ if says(STALE_REASONING) => ErrorKind::StaleReasoning,
        _ if says(NO_TOOLS) => ErrorKind::NoTools,
        // A missing model may have any word in its name.
        Some(404) if !text.contains("image input") => ErrorKind::Fatal,
        _ if says(HOPELESS) => ErrorKind::Fatal,
        _ if let Some(blame) = blame::find(status, text) => ErrorKind::Rejected(blame),
        Some(500..) => ErrorKind::Transient,
        None if !says(&["invalid_", "policy"]) => ErrorKind::Transient,
        Some(400 | 422) | None => ErrorKind::Rejected(Blame::Unclear),
        _ => ErrorKind::Fatal,
    }
}

/// The way out, where the server's words leave it unsaid.
pub fn advice(text: &str) -> Option<&'static str> {
    if over_allowance(text).is_some() {
        Some("waiting cannot help: raise the account's limit, or set context_window below it")
    } else if text.contains("n_keep") {
        Some("load the model with a larger context length")
    } else {
        None
    }
}

pub fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// What follows the first of `markers` that `text` holds.
pub fn after<'a>(text: &'a str, markers: &[&str]) -> Option<&'a str> {
    markers.iter().find_map(|marker| Some(text.split_once(marker)?.1))
}

/// By how many tokens one request exceeds a whole period's allowance, if `text` says that it does.
fn over_allowance(text: &str) -> Option<u64> {
    let limit = number_after(text, &[": limit"])?;
    let requested = number_after(text, &[", requested"])?;
    (text.contains("tokens per") && requested > limit).then(|| requested - limit)
}

fn overflow(text: &str) -> ErrorKind {
    ErrorKind::Overflow { limit: number_after(text, WINDOW).filter(|&limit| limit > 0) }
}

/// The kind of error, if `text` puts it down to the output cap.
fn output_cap(text: &str) -> Option<ErrorKind> {
    let fit = |window: u64, input: u64| match window.saturating_sub(input) {
        room @ MIN_OUTPUT.. => ErrorKind::OutputCap { limit: Some(room) },
        _ => ErrorKind::Overflow { limit: Some(window) },
    };
    let unknown = ErrorKind::OutputCap { limit: None };
    if let Some(input) = number_after(text, &["exceed context limit:"]) {
        return Some(fit(number_after(text, &[">"])?, input));
    }
    if let Some(window) = number_after(text, &["maximum context length is"]) {
        if let Some(input) = number_after(text, &["your request has"]) {
            return Some(fit(window, input));
        }
        // Here vLLM states only a lower bound on the input, so no cap can be derived.
        if let Some(output) = number_before(text, &[" output tokens"]) {
            return (output > MIN_OUTPUT).then_some(unknown);
        }
        let output = number_before(text, &[" in the completion", " in the output"])?;
        let total = number_after(text, &["you requested about", "you requested"])?;
        return (output > window / 2).then(|| fit(window, total.saturating_sub(output)));
    }
    let rest = after(text, OUTPUT_CAP)?;
    if let Some(limit) = number_after(rest, HIGHEST_CAP) {
        return Some(ErrorKind::OutputCap { limit: Some(limit) });
    }
    let too_high = ["cannot be greater than", "too large", "above maximum"];
    after(rest, &too_high).map(|_| unknown)
}

pub fn number_after(text: &str, markers: &[&str]) -> Option<u64> {
    markers.iter().find_map(|marker| {
        let rest = text.split_once(marker)?.1.trim_start_matches([' ', '(', '`']);
        number(rest.split(|c| !in_number(c)).next()?)
    })
}

fn number_before(text: &str, markers: &[&str]) -> Option<u64> {
    markers.iter().find_map(|marker| {
        let (before, _) = text.split_once(marker)?;
        number(before.rsplit(|c| !in_number(c)).next()?)
    })
}

fn in_number(c: char) -> bool {
    c.is_ascii_digit() || c == ','
}

fn number(digits: &str) -> Option<u64> {
    digits.replace(',', "").parse().ok()
}
