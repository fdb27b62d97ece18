//! The markup in which each family of open models writes its calls.

use serde_json::{Map, Value};

use super::{Names, Opening, bare};
use crate::message::{ToolCall, ToolSpec};
use crate::provider::wire::decode::list;
use crate::provider::wire::parse_arguments;

const TOOL_CALL: &str = "<tool_call>";
const TOOL_CALL_END: &str = "</tool_call>";
const FUNCTION: &str = "<function=";
const MISTRAL: &str = "[TOOL_CALLS]";
const LLAMA: &str = "<|python_tag|>";
const LLAMA_4: &str = "<|python_start|>";
const DEEPSEEK: &str = "<｜tool▁call▁begin｜>";
const DSML: &str = "<｜DSML｜invoke name=\"";
const KIMI: &str = "<|tool_call_begin|>";
const HARMONY: [&str; 4] = [
    "<|start|>assistant<|channel|>",
    "<|start|>assistant to=",
    "<|channel|>commentary",
    "<|channel|>analysis to=",
];
/// These stand before a run of calls, and say nothing more.
const SECTIONS: [&str; 4] = [
    "<｜tool▁calls▁begin｜>",
    "<｜DSML｜function_calls>",
    "<｜DSML｜tool_calls>",
    "<|tool_calls_section_begin|>",
];
/// These follow a call or a run of calls. Servers drop some of them, so none is required.
const ENDS: [&str; 13] = [
    TOOL_CALL_END,
    "</function>",
    "<|python_end|>",
    "<|eom_id|>",
    "<|eot_id|>",
    "<｜tool▁call▁end｜>",
    "<｜tool▁calls▁end｜>",
    "</｜DSML｜function_calls>",
    "</｜DSML｜tool_calls>",
    "<|tool_call_end|>",
    "<|tool_calls_section_end|>",
    "<|call|>",
    "<|end|>",
];
const MAX_HEADER_BYTES: usize = 200;

/// Calls, and the text that follows them.
type Parsed<'a> = Option<(Vec<ToolCall>, &'a str)>;

#[derive(Clone, Copy)]
pub struct Parser<'t> {
    pub tools: &'t [ToolSpec],
    /// The output limit ended the text, so markup that is left open may lack its rest.
    pub is_cut: bool,
}

pub fn opening(text: &str, tools: &[ToolSpec]) -> Opening {
    if let Some(body) = text.strip_prefix(TOOL_CALL) {
        let names = tools.iter().map(|tool| tool.name.as_str());
        return Opening::among(body.trim_start(), names.chain(["{", "[", FUNCTION]));
    }
    let marks = [TOOL_CALL, FUNCTION, MISTRAL, LLAMA, LLAMA_4, DEEPSEEK, DSML, KIMI];
    Opening::among(text, marks.into_iter().chain(HARMONY).chain(SECTIONS))
}

impl Parser<'_> {
    /// The run of calls at the start of `text`.
    pub fn calls(self, text: &str) -> Parsed<'_> {
        let mut rest = skip(text, &SECTIONS);
        let mut calls = Vec::new();
        while let Some((mut found, after)) = self.one_markup(rest) {
            calls.append(&mut found);
            rest = skip(after, &ENDS);
        }
        (!calls.is_empty()).then_some((calls, rest))
    }

    fn one_markup(self, text: &str) -> Parsed<'_> {
        let after = |mark| text.strip_prefix(mark).map(str::trim_start);
        if let Some(body) = after(TOOL_CALL) {
            self.tool_call(body)
        } else if let Some(body) = after(FUNCTION) {
            self.function(body)
        } else if let Some(body) = after(MISTRAL) {
            bare::calls(body, Names::Any).or_else(|| self.mistral(body))
        } else if let Some(body) = after(LLAMA).or_else(|| after(LLAMA_4)) {
            bare::calls(body, Names::Any)
        } else if let Some(body) = after(DEEPSEEK) {
            self.deepseek(body)
        } else if let Some(body) = after(DSML) {
            self.dsml(body)
        } else if let Some(body) = after(KIMI) {
            self.kimi(body)
        } else if HARMONY.iter().any(|mark| text.starts_with(mark)) {
            self.harmony(text)
        } else {
            None
        }
    }

    /// Qwen's two forms and GLM's share this tag.
    fn tool_call(self, body: &str) -> Parsed<'_> {
        if let Some(function) = body.strip_prefix(FUNCTION) {
            return self.function(function);
        }
        let mended = || {
            let (json, rest) = body.split_once(TOOL_CALL_END)?;
            Some((vec![bare::mended_call(json, Names::Any)?], rest))
        };
        let parsed = bare::calls(body, Names::Any).filter(|(_, rest)| is_at_end(rest));
        parsed.or_else(mended).or_else(|| self.glm(body))
    }

    /// `name><parameter=key>value</parameter></function>` from Qwen, or `name>{…}</function>` from Llama.
    fn function(self, body: &str) -> Parsed<'_> {
        let (name, rest) = bare::identifier(body)?;
        let mut rest = rest.trim_start().strip_prefix('>')?.trim_start();
        if rest.starts_with('{') {
            return self.with_json(name, rest);
        }
        let mut arguments = Map::new();
        while let Some(parameter) = rest.strip_prefix("<parameter=") {
            let (key, parameter) = parameter.split_once('>')?;
            let (value, after) = parameter.split_once("</parameter>")?;
            arguments.insert(key.trim().into(), typed(value, self.schema(name, key)));
            rest = after.trim_start();
        }
        self.closed(name, arguments, rest, "</function>")
    }

    /// `name<arg_key>key</arg_key><arg_value>value</arg_value>`.
    fn glm(self, body: &str) -> Parsed<'_> {
        let (name, rest) = bare::identifier(body)?;
        let mut rest = rest.trim_start();
        let mut arguments = Map::new();
        while let Some(argument) = rest.strip_prefix("<arg_key>") {
            let (key, argument) = argument.split_once("</arg_key>")?;
            let argument = argument.trim_start().strip_prefix("<arg_value>")?;
            let (value, after) = argument.split_once("</arg_value>")?;
            // `typed` strips a line end from each side, but in this markup those belong to the
            // value.
            let value = typed(&format!("\n{value}\n"), self.schema(name, key));
            arguments.insert(key.trim().into(), value);
            rest = after.trim_start();
        }
        self.closed(name, arguments, rest, TOOL_CALL_END)
    }

    /// `name[CALL_ID]id[ARGS]{…}`, where both marks may be missing.
    fn mistral(self, body: &str) -> Parsed<'_> {
        let (name, mut rest) = bare::identifier(body)?;
        if let Some(id) = rest.strip_prefix("[CALL_ID]") {
            rest = bare::identifier(id)?.1;
        }
        self.with_json(name, skip(rest, &["[ARGS]"]))
    }

    /// `name<｜tool▁sep｜>{…}`, or in older models `function<｜tool▁sep｜>name` and a fence.
    fn deepseek(self, body: &str) -> Parsed<'_> {
        let (first, rest) = bare::identifier(body)?;
        let rest = rest.strip_prefix("<｜tool▁sep｜>")?.trim_start();
        let Some((name, fenced)) = bare::identifier(rest) else {
            return self.with_json(first, rest);
        };
        let (calls, rest) = self.with_json(name, skip(fenced, &["```json"]))?;
        Some((calls, skip(rest, &["```"])))
    }

    /// `name"><｜DSML｜parameter name="key" string="true">value</｜DSML｜parameter>`.
    fn dsml(self, body: &str) -> Parsed<'_> {
        let (name, rest) = bare::identifier(body)?;
        let mut rest = rest.strip_prefix("\">")?.trim_start();
        let mut arguments = Map::new();
        while let Some(parameter) = rest.strip_prefix("<｜DSML｜parameter name=\"") {
            let (key, parameter) = parameter.split_once('"')?;
            let (attributes, parameter) = parameter.split_once('>')?;
            let (value, after) = parameter.split_once("</｜DSML｜parameter>")?;
            let is_json = attributes.contains("string=\"false\"");
            let value = if is_json { serde_json::from_str(value).ok()? } else { value.into() };
            arguments.insert(key.into(), value);
            rest = after.trim_start();
        }
        self.closed(name, arguments, rest, "</｜DSML｜invoke>")
    }

    /// `functions.name:0<|tool_call_argument_begin|>{…}`.
    fn kimi(self, body: &str) -> Parsed<'_> {
        let (name, rest) = bare::identifier(body)?;
        let rest = rest.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit());
        self.with_json(name, rest.trim_start().strip_prefix("<|tool_call_argument_begin|>")?)
    }

    /// A header with `to=functions.name` in it, and then `<|message|>{…}`.
    fn harmony(self, text: &str) -> Parsed<'_> {
        let (header, body) = text.split_once("<|message|>")?;
        if header.len() > MAX_HEADER_BYTES {
            return None;
        }
        self.with_json(bare::identifier(header.split_once("to=")?.1)?.0, body)
    }

    fn with_json<'a>(self, name: &str, text: &'a str) -> Parsed<'a> {
        let (arguments, rest) = match bare::json(text) {
            Some((arguments @ Value::Object(_), rest)) => (arguments.to_string(), rest),
            _ => {
                let end = ENDS.iter().filter_map(|end| text.find(end)).min();
                let (json, rest) = text.split_at(end.unwrap_or(text.len()));
                if !json.trim_start().starts_with('{') {
                    return None;
                }
                (parse_arguments(json).ok()?, rest)
            }
        };
        Some((vec![Names::Any.call(name, arguments)?], rest))
    }

    /// The call, if `end` comes next or the model stopped by itself without it.
    fn closed<'a>(
        self,
        name: &str,
        arguments: Map<String, Value>,
        rest: &'a str,
        end: &str,
    ) -> Parsed<'a> {
        let rest = match rest.strip_prefix(end) {
            Some(rest) => rest,
            None if !self.is_cut && is_at_end(rest) => rest,
            None => return None,
        };
        Some((vec![Names::Any.call(name, Value::Object(arguments).to_string())?], rest))
    }

    fn schema(&self, name: &str, key: &str) -> &Value {
        let tool = self.tools.iter().find(|tool| tool.name == name);
        tool.map_or(&Value::Null, |tool| &tool.parameters["properties"][key.trim()])
    }
}

fn is_at_end(rest: &str) -> bool {
    let rest = rest.trim_start();
    rest.is_empty() || rest.starts_with(TOOL_CALL_END)
}

/// `text` after any white space and any number of `marks`.
fn skip<'a>(text: &'a str, marks: &[&str]) -> &'a str {
    let mut text = text.trim_start();
    while let Some(rest) = marks.iter().find_map(|mark| text.strip_prefix(mark)) {
        text = rest.trim_start();
    }
    text
}

/// Parameters are bare text on lines of their own; only the schema tells `1` from `"1"`.
fn typed(value: &str, schema: &Value) -> Value {
    let value = value.strip_prefix('\n').unwrap_or(value);
    let value = value.strip_suffix('\n').unwrap_or(value);
    let mut types = std::iter::once(&schema["type"])
        .chain(list(&schema["type"]))
        .chain(list(&schema["anyOf"]).iter().map(|choice| &choice["type"]));
    match value.trim() {
        _ if types.any(|name| name == "string") => value.into(),
        "True" => true.into(),
        "False" => false.into(),
        json => serde_json::from_str(json).unwrap_or_else(|_| value.into()),
    }
}
