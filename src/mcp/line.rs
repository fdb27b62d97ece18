//! Finds the message in a line of a server's output.

use rmcp::ErrorData;
use rmcp::model::{CustomResult, ErrorCode, RequestId, ServerJsonRpcMessage, ServerResult};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// How many opening braces in a line are tried as the start of its message.
const MAX_STARTS: usize = 8;
/// Only a client sends these, and those under `tools/`.
const OUR_METHODS: [&str; 3] = ["initialize", "server/discover", "subscriptions/listen"];

/// The message in `line`, unless that is a banner, a log entry or other junk.
pub fn parse(line: &[u8]) -> Option<ServerJsonRpcMessage> {
    let line = String::from_utf8_lossy(line);
    // Junk without a line end runs into the next message.
    let mut starts = line.match_indices('{').take(MAX_STARTS);
    let (start, envelope) =
        starts.find_map(|(start, _)| Some((start, Envelope::at(line.get(start..)?)?)))?;
    let (junk, json) = line.split_at_checked(start)?;
    // Some servers log what they receive, which must not be taken for their own words.
    if let Some(method) = &envelope.method {
        if OUR_METHODS.contains(&method.as_str()) || method.starts_with("tools/") {
            return None;
        }
        return serde_json::from_str(json).ok();
    }
    let answer = envelope.answer();
    if !junk.trim().is_empty() && could_be_ours(&answer) {
        return None;
    }
    let id = envelope.id?;
    Some(match answer {
        Ok(result) => {
            ServerJsonRpcMessage::response(ServerResult::CustomResult(CustomResult(result)), id)
        }
        Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
    })
}

/// A message with its payload left unread, so that a flaw in the payload still fails the right
/// request.
#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: String,
    id: Option<RequestId>,
    method: Option<String>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    fn at(json: &'a str) -> Option<Self> {
        let envelope = Self::deserialize(&mut serde_json::Deserializer::from_str(json)).ok()?;
        (envelope.jsonrpc == "2.0").then_some(envelope)
    }

    fn answer(&self) -> Result<Value, ErrorData> {
        if let Some(error) = self.error {
            let as_it_is = |_| ErrorData::internal_error(error.get().to_owned(), None);
            return Err(serde_json::from_str(error.get()).unwrap_or_else(as_it_is));
        }
        let result = self.result.map_or("null", RawValue::get);
        serde_json::from_str(result)
            .or_else(|_| serde_json::from_str(&without_lone_surrogates(result)))
            .map_err(|error| ErrorData::parse_error(format!("unreadable JSON: {error}"), None))
    }
}

/// Whether `answer` looks like one that we send. We answer pings and questions, list roots, and
/// refuse the rest.
fn could_be_ours(answer: &Result<Value, ErrorData>) -> bool {
    match answer {
        Ok(result) if result["action"].is_string() => true,
        Ok(result) => {
            result.as_object().is_some_and(|fields| fields.keys().all(|key| key == "roots"))
        }
        Err(error) => error.code == ErrorCode::METHOD_NOT_FOUND,
    }
}

/// Replaces each half of a surrogate pair that stands alone. JavaScript writes one wherever a
/// server has cut a string short.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::new();
    let mut rest = json;
    while let Some((plain, escape)) = rest.find('\\').and_then(|at| rest.split_at_checked(at)) {
        let (length, is_whole) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, true),
            (Some(0xD800..0xE000), _) => (6, false),
            _ => (2, true),
        };
        let (escape, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
        mended.extend([plain, if is_whole { escape } else { "\u{FFFD}" }]);
        rest = after;
    }
    mended + rest
}
