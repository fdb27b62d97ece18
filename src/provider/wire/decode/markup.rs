//! Tool calls that a server failed to parse and passed on as text.
//!
//! Text is held back from the first sign of a call outside Markdown code. When the reply ends, it
//! becomes calls or is shown after all.

use std::mem::take;

use serde_json::{Map, Value};

use super::arguments;
use crate::message::{ToolCall, ToolSpec};
use crate::provider::wire::parse_arguments;

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const FUNCTION: &str = "<function=";
const MAX_OPENING_BYTES: usize = 64;
/// Each attempt may read to the end of the text.
const MAX_ATTEMPTS: usize = 128;

#[derive(Default)]
pub struct Markup {
    tools: Vec<ToolSpec>,
    code: Code,
    held: String,
    /// `held` starts with the whole opening of a call, and not just part of one.
    is_holding: bool,
}

impl Markup {
    pub fn new(tools: &[ToolSpec]) -> Self {
        Self { tools: tools.to_vec(), ..Self::default() }
    }

    pub fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The text that can be shown now.
    pub fn push(&mut self, text: &str) -> String {
        if self.tools.is_empty() {
            return text.into();
        }
        let mut shown = String::with_capacity(text.len());
        let rest = self.scan(text, &mut shown);
        self.held.push_str(rest);
        shown
    }

    /// Takes the calls out of the held text, and adds what lies between them to `shown`.
    pub fn recover(&mut self, shown: &mut String) -> Vec<ToolCall> {
        let held = self.release();
        let mut rest = held.as_str();
        let mut calls = Vec::new();
        for _ in 0..MAX_ATTEMPTS {
            let unread = self.scan(rest, shown).len();
            let is_opening = self.is_holding;
            rest = rest.split_at(rest.len() - unread - self.release().len()).1;
            if !is_opening {
                break;
            }
            if let Some((call, after)) = self.call(rest) {
                calls.push(call);
                rest = after.trim_start();
            } else {
                shown.push('<');
                rest = rest.strip_prefix('<').unwrap_or(rest);
            }
        }
        shown.push_str(rest);
        calls
    }

    pub fn release(&mut self) -> String {
        self.is_holding = false;
        take(&mut self.held)
    }

    /// Moves `text` to `shown` until a call opens, and returns what is then unread.
    fn scan<'a>(&mut self, text: &'a str, shown: &mut String) -> &'a str {
        let mut chars = text.chars();
        while !self.is_holding
            && let Some(c) = chars.next()
        {
            let in_code = self.code.advance(c);
            if !self.held.is_empty() {
                self.held.push(c);
                if let Some(is_whole) = opening(&self.held) {
                    self.is_holding = is_whole;
                    continue;
                }
                self.held.pop();
                shown.push_str(&take(&mut self.held));
            }
            if c == '<' && !in_code { self.held.push(c) } else { shown.push(c) }
        }
        chars.as_str()
    }

    /// The call at the start of `text`, and what follows it.
    fn call<'a>(&self, text: &'a str) -> Option<(ToolCall, &'a str)> {
        let body = text.strip_prefix(OPEN).unwrap_or(text).trim_start();
        let (name, arguments, rest) = match body.strip_prefix(FUNCTION) {
            Some(function) => self.function(function)?,
            None => json_call(body)?,
        };
        self.tool(&name)?;
        let rest = rest.trim_start();
        Some((
            ToolCall { name, arguments, ..ToolCall::default() },
            rest.strip_prefix(CLOSE).unwrap_or(rest),
        ))
    }

    /// Qwen's form, from the function's name on.
    fn function<'a>(&self, text: &'a str) -> Option<(String, String, &'a str)> {
        let (name, mut rest) = text.split_once('>')?;
        let tool = self.tool(name.trim())?;
        let mut arguments = Map::new();
        while let Some(parameter) = rest.trim_start().strip_prefix("<parameter=") {
            let (key, parameter) = parameter.split_once('>')?;
            let (value, after) = parameter.split_once("</parameter>")?;
            let schema = &tool.parameters["properties"][key.trim()];
            arguments.insert(key.trim().into(), typed(value, schema));
            rest = after;
        }
        let rest = rest.trim_start().strip_prefix("</function>")?;
        Some((tool.name.clone(), Value::Object(arguments).to_string(), rest))
    }
}

/// Whether `text` is the whole opening of a call or only part of one; `None` if it is neither.
fn opening(text: &str) -> Option<bool> {
    let body = text.strip_prefix(OPEN).map_or(text, str::trim_start);
    let is_whole = body == "{" || body == FUNCTION;
    let is_part = OPEN.starts_with(text) || FUNCTION.starts_with(body);
    (is_whole || is_part && text.len() < MAX_OPENING_BYTES).then_some(is_whole)
}

fn json_call(text: &str) -> Option<(String, String, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (call, rest) = match values.next()? {
        Ok(call) => (call, text.get(values.byte_offset()..)?.trim_start()),
        Err(_) => {
            let (json, rest) = text.split_at(text.find(CLOSE)?);
            (serde_json::from_str(&parse_arguments(json).ok()?).ok()?, rest)
        }
    };
    if !rest.is_empty() && !rest.starts_with(CLOSE) {
        return None;
    }
    let given = call.get("arguments").unwrap_or(&call["parameters"]);
    Some((call["name"].as_str()?.into(), arguments(given).into(), rest))
}

/// Parameters are bare text on lines of their own; only the schema tells `1` from `"1"`.
fn typed(value: &str, schema: &Value) -> Value {
    let value = value.strip_prefix('\n').unwrap_or(value);
    let value = value.strip_suffix('\n').unwrap_or(value);
    let mut types = std::iter::once(&schema["type"])
        .chain(super::list(&schema["type"]))
        .chain(super::list(&schema["anyOf"]).iter().map(|choice| &choice["type"]));
    match value.trim() {
        _ if types.any(|name| name == "string") => value.into(),
        "True" => true.into(),
        "False" => false.into(),
        json => serde_json::from_str(json).unwrap_or_else(|_| value.into()),
    }
}

/// Follows Markdown code spans and fences, a character at a time.
#[derive(Default)]
struct Code {
    /// The latest mark, and how often it has come in a row.
    run: Option<(char, usize)>,
    opened_by: Option<(char, usize)>,
}

impl Code {
    /// Whether `c` is in code.
    fn advance(&mut self, c: char) -> bool {
        match &mut self.run {
            Some((mark, length)) if *mark == c => *length += 1,
            run => {
                let ended = std::mem::replace(run, matches!(c, '`' | '~').then_some((c, 1)));
                match (ended, self.opened_by) {
                    (Some(('`', _) | ('~', 3..)), None) => self.opened_by = ended,
                    (Some(run), Some(open)) if run.0 == open.0 && run.1 >= open.1 => {
                        self.opened_by = None
                    }
                    _ => {}
                }
            }
        }
        // A stray backtick should not hide every later call.
        self.opened_by.take_if(|(_, length)| c == '\n' && *length < 3);
        self.opened_by.is_some()
    }
}
