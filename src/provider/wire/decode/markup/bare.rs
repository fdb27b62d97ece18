//! Calls with no markup around them: JSON objects, or Llama's Python expressions.

use serde_json::{Map, Value};

use super::{MAX_OPENING_BYTES, Names, Opening};
use crate::base::text;
use crate::message::{ToolCall, ToolSpec};
use crate::provider::wire::decode::arguments;
use crate::provider::wire::parse_arguments;

/// The longer ones come first, since the last is a prefix of them all.
const FENCES: [&str; 4] = ["```json", "```tool_call", "```tool_code", "```"];
const JSON_OPENINGS: [&str; 5] = [
    r#"{"name""#,
    r#"{"type":"function""#,
    r#"{"function""#,
    r#"{"arguments""#,
    r#"{"parameters""#,
];

pub fn opening(text: &str, tools: &[ToolSpec]) -> Opening {
    let start: String = text::head(text, MAX_OPENING_BYTES).split_whitespace().collect();
    if FENCES.iter().any(|fence| fence.starts_with(&start)) {
        return Opening::Part;
    }
    let start = unfenced(&start).unwrap_or(&start);
    let start = start.strip_prefix('[').unwrap_or(start);
    match start.split_once('(') {
        Some((name, _)) if tools.iter().any(|tool| tool.name == name) => Opening::Whole,
        _ if tools.iter().any(|tool| tool.name.starts_with(start)) => Opening::Part,
        _ => Opening::among(start, JSON_OPENINGS),
    }
}

/// The calls that `reply` consists of, if it has nothing else but a fence around them.
pub fn whole_reply(reply: &str, names: Names) -> Option<Vec<ToolCall>> {
    let reply = reply.trim();
    let body = match unfenced(reply) {
        Some(body) => body.strip_suffix("```")?,
        None => reply,
    };
    match calls(body, names) {
        Some((calls, rest)) => rest.trim().is_empty().then_some(calls),
        None => Some(vec![mended_call(body, names)?]),
    }
}

/// The calls at the start of `text`, and what follows them.
pub fn calls<'a>(text: &'a str, names: Names) -> Option<(Vec<ToolCall>, &'a str)> {
    let list = text.trim_start().strip_prefix('[');
    let mut rest = list.unwrap_or(text).trim_start();
    let mut calls = Vec::new();
    while let Some((call, after)) = json_call(rest, names).or_else(|| python_call(rest, names)) {
        calls.push(call);
        rest = after.trim_start();
        rest = rest.strip_prefix([',', ';']).unwrap_or(rest).trim_start();
    }
    if list.is_some() {
        rest = rest.strip_prefix(']')?;
    }
    (!calls.is_empty()).then_some((calls, rest))
}

/// The JSON value at the start of `text`, and what follows it.
pub fn json(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next()?.ok()?;
    Some((value, text.get(values.byte_offset()..)?))
}

/// The call that all of `text` is, once slips of form are mended.
pub fn mended_call(text: &str, names: Names) -> Option<ToolCall> {
    Some(json_call(&parse_arguments(text).ok()?, names)?.0)
}

fn unfenced(text: &str) -> Option<&str> {
    FENCES.iter().find_map(|fence| text.strip_prefix(fence))
}

fn json_call<'a>(text: &'a str, names: Names) -> Option<(ToolCall, &'a str)> {
    let (value, rest) = json(text)?;
    let call = value.get("function").filter(|inner| inner.is_object()).unwrap_or(&value);
    let given = call.get("arguments").or(call.get("parameters"));
    // A tool's definition has a name and parameters too, and other data may have a name alone.
    if call.get("description").is_some() || (given.is_none() && call.as_object()?.len() > 1) {
        return None;
    }
    let given = arguments(given.unwrap_or(&Value::Null));
    Some((names.call(call["name"].as_str()?, given.into())?, rest))
}

/// `name(key=value, …)`.
fn python_call<'a>(text: &'a str, names: Names) -> Option<(ToolCall, &'a str)> {
    let (name, rest) = identifier(text)?;
    let mut rest = rest.strip_prefix('(')?.trim_start();
    let mut arguments = Map::new();
    while let Some((key, after)) = identifier(rest) {
        let (value, after) = literal(after.trim_start().strip_prefix('=')?.trim_start())?;
        arguments.insert(key.into(), value);
        rest = after.trim_start();
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
    Some((names.call(name, Value::Object(arguments).to_string())?, rest.strip_prefix(')')?))
}

pub fn identifier(text: &str) -> Option<(&str, &str)> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    let (name, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
    (!name.is_empty()).then_some((name, rest))
}

fn literal(text: &str) -> Option<(Value, &str)> {
    if let Some(quoted) = text.strip_prefix('\'') {
        return single_quoted(quoted);
    }
    let Some((word, rest)) = identifier(text) else {
        return json(text);
    };
    let value = match word {
        "True" => true.into(),
        "False" => false.into(),
        "None" => Value::Null,
        _ => serde_json::from_str(word).ok()?,
    };
    Some((value, rest))
}

/// An escape that is not known here fails the call, which is better than a wrong text.
fn single_quoted(text: &str) -> Option<(Value, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        value.push(match chars.next()? {
            '\'' => return Some((value.into(), chars.as_str())),
            '\\' => match chars.next()? {
                'n' => '\n',
                't' => '\t',
                c @ ('\\' | '\'' | '"') => c,
                _ => return None,
            },
            c => c,
        });
    }
}
