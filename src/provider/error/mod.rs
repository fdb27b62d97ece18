//! One account of what went wrong with a model request, whether over HTTP or inside a stream.

mod blame;
mod classify;
mod plan;
#[cfg(test)]
mod tests;

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::wire::Extra;
use crate::base::text::{head, one_line};

const MAX_MESSAGE_CHARS: usize = 600;
const MAX_WORDS_BYTES: usize = 8192;
const MAX_WAIT_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    /// One bounded line, with the HTTP status and the server's words.
    pub message: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// The message says what to do, so the usual advice for its kind would mislead.
    pub has_advice: bool,
}

/// Errors are told apart by what can be done about them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    Auth,
    Billing,
    RateLimit,
    /// The server is overloaded, or still loading its model.
    Busy,
    Transient,
    /// The input is too long for a window of `limit` tokens.
    Overflow {
        limit: Option<u64>,
    },
    /// The output cap is too high; `limit` would be accepted.
    OutputCap {
        limit: Option<u64>,
    },
    /// The input and the output cap together are `excess` tokens over a minute's whole allowance.
    OverAllowance {
        excess: u64,
    },
    /// The server objects to something in the request, which may pass without it.
    Rejected(Blame),
    /// The request may pass without earlier signed or encrypted reasoning.
    StaleReasoning,
    /// The model or server cannot call tools.
    NoTools,
    Fatal,
}

/// What a server's words point at when it rejects a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    Unclear,
    Extra(Extra),
    /// The output cap as such, and not its size.
    OutputCap,
    /// The level of effort that was asked for.
    Effort,
    /// That a level of effort was asked for at all.
    AnyEffort,
    /// A thinking budget, where the model takes only adaptive thinking.
    ThinkingBudget,
    Schema,
    Template,
    /// One image, or their size in all.
    Images,
    TooManyImages {
        most: usize,
    },
    NoVision,
}

impl ModelError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: one_line(&message.into(), MAX_MESSAGE_CHARS),
            status: None,
            retry_after: None,
            has_advice: false,
        }
    }

    pub fn with_advice(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { has_advice: true, ..Self::new(kind, message) }
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let body = serde_json::from_slice(body)
            .unwrap_or_else(|_| Value::String(without_tags(&String::from_utf8_lossy(body))));
        let mut error = Self::from_body(Some(status), &body);
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
        error.kind = match (header("x-should-retry"), error.kind) {
            (Some("true"), ErrorKind::Fatal | ErrorKind::Rejected(Blame::Unclear)) => {
                ErrorKind::Transient
            }
            (Some("false"), ErrorKind::Transient | ErrorKind::Busy | ErrorKind::RateLimit) => {
                ErrorKind::Fatal
            }
            (_, kind) => kind,
        };
        let millis = header("retry-after-ms").and_then(|ms| wait(ms.parse::<f64>().ok()? / 1e3));
        let seconds = header("retry-after").and_then(|value| retry_after(value, header("date")));
        error.retry_after = millis.or(seconds).or(error.retry_after);
        error
    }

    /// Whether the server will answer once it has had time.
    pub fn is_busy(&self) -> bool {
        matches!(self.kind, ErrorKind::RateLimit | ErrorKind::Busy)
    }

    /// An error that came under HTTP 200.
    pub(super) fn from_stream(body: &Value) -> Self {
        Self::from_body(None, body)
    }

    fn from_body(status: Option<u16>, body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let mut wrapped = [&body["error"], &body["base_resp"]].into_iter();
        let error = wrapped.find(|error| error.is_object()).unwrap_or(body);
        let words = words(error);
        if let Some((kind, advice)) = plan::explain(error) {
            let message = format!("{} ({advice})", one_line(&words, 300));
            return Self { status, ..Self::with_advice(kind, message) };
        }
        let text = searchable_text(&words, error);
        let mut kind = classify::kind(status.or_else(|| status_in(error)), &text);
        // llama.cpp states its window in a field.
        if let ErrorKind::Overflow { limit } = &mut kind
            && let Some(window @ 1..) = error["n_ctx"].as_u64()
        {
            *limit = Some(window);
        }

        let source =
            status.map_or("The server reported an error".into(), |status| format!("HTTP {status}"));
        let words = if words.is_empty() { "no reason given".into() } else { one_line(&words, 450) };
        let advice = classify::advice(&text).map_or(String::new(), |advice| format!(" ({advice})"));
        Self {
            status,
            retry_after: suggested_wait(error, &text),
            ..Self::new(kind, format!("{source}: {words}{advice}"))
        }
    }
}

fn words(error: &Value) -> String {
    let fields = ["message", "detail", "status_msg", "error", "code", "type"];
    let stated =
        fields.iter().map(|key| &error[key]).find(|value| !value.is_null() && *value != "");
    let words = match stated.unwrap_or(error) {
        Value::String(text) => text.trim().to_owned(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    // OpenRouter keeps the upstream's words apart from its own.
    match error["metadata"]["raw"].as_str() {
        Some(upstream) => format!("{words}: {upstream}"),
        None => words,
    }
}

/// The server's `words` and its labels for `error`, in lower case.
fn searchable_text(words: &str, error: &Value) -> String {
    let labels = ["type", "code", "status", "param"].map(|key| error[key].as_str().unwrap_or(""));
    let detail = error["details"]["error_code"].as_str().unwrap_or("");
    let text = format!("{words} {} {detail}", labels.join(" "));
    head(text.trim(), MAX_WORDS_BYTES).to_lowercase()
}

/// An error inside a stream may have an HTTP status as its code.
fn status_in(error: &Value) -> Option<u16> {
    let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok())?;
    u16::try_from(code).ok().filter(|code| (400..600).contains(code))
}

/// The wait that `error` asks for, in a field or else in its `text`.
fn suggested_wait(error: &Value, text: &str) -> Option<Duration> {
    let mut details = error["details"].as_array().into_iter().flatten();
    let stated = details.find_map(|detail| detail["retryDelay"].as_str());
    let in_words = || classify::after(text, &["try again in ", "retry in ", "retry after "]);
    spoken_wait(stated.or_else(in_words)?)
}

/// The text of a proxy's HTML error page; any other text as it is.
fn without_tags(body: &str) -> String {
    let body = head(body.trim(), MAX_WORDS_BYTES);
    if !body.starts_with('<') {
        return body.to_owned();
    }
    let texts = body.split('<').filter_map(|tag| Some(tag.split_once('>')?.1));
    texts.collect::<Vec<_>>().join(" ")
}

/// Reads `Retry-After`, which is seconds or a date. A date is measured from `now`, the server's own
/// clock, since ours may differ.
fn retry_after(value: &str, now: Option<&str>) -> Option<Duration> {
    if let Ok(seconds) = value.parse() {
        return wait(seconds);
    }
    let date = |text: &str| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let now = now.and_then(date).unwrap_or_else(jiff::Timestamp::now);
    wait(date(value)?.duration_since(now).as_secs_f64().max(0.0))
}

/// A wait at the start of `text`, such as `1m2.5s`, `250ms` or `3 seconds`.
fn spoken_wait(text: &str) -> Option<Duration> {
    let mut words = text.split_whitespace().map(|word| word.trim_end_matches(['.', ',']));
    let amount = words.next()?;
    let parsed = amount.parse::<jiff::SignedDuration>().ok();
    let parsed = parsed.or_else(|| format!("{amount} {}", words.next()?).parse().ok())?;
    wait(parsed.as_secs_f64())
}

fn wait(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.clamp(f64::MIN, MAX_WAIT_SECONDS)).ok()
}
