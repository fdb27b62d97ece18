//! Guided calls: the server's structured output holds each reply to one call or an answer.
//!
//! The tools are described in the system prompt, and calls travel as JSON text. That is so only on
//! the wire: history is stored as ordinary calls, so any model can take over.

mod reader;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use crate::base::text;
use crate::message::{Assistant, Message, Part, ToolCall, ToolSpec};
pub use reader::{Ending, Reader};

const MAX_THOUGHT_CHARS: usize = 200;
/// Servers default to a temperature at which a small model miscopies names and code.
const TEMPERATURE: f64 = 0.2;

const RULES: &str = "\
Each reply is one JSON object that calls one tool. You then get its result, and reply again.
Only tools change files or run programs. Never guess what a file holds or a program prints.";

/// What a small model is told of the core tools. It is lost in their usual descriptions.
const BRIEF_DESCRIPTIONS: [(&str, &str); 5] = [
    ("read_file", "Read one file."),
    ("write_file", "Create a file, or replace all of its content."),
    ("patch", "Change, add or remove some lines of a file."),
    ("search_files", "Find the files and lines that contain a word or a name."),
    ("terminal", "Run a shell command: a program, a build, a test, or mkdir, mv and rm for files."),
];

/// How one request is guided.
#[derive(Clone, Copy)]
pub struct Guide<'a> {
    pub tools: &'a [ToolSpec],
    /// Whether only the arguments that a call needs are described. A small model fills in all that
    /// it is shown. The others stay valid, for when a result asks for one.
    pub is_brief: bool,
    pub allowed_replies: &'a AllowedReplies,
}

/// What a guided reply may be. It is not part of the prompt, so it can change without voiding a cache.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum AllowedReplies {
    #[default]
    Any,
    AnswerOnly,
    CallOnly,
    AnyBut(String),
}

impl Guide<'_> {
    /// The tools come first, since all sessions share them and a server caches by prefix.
    pub fn system(&self, system: &str) -> String {
        let mut lines = vec![RULES.to_owned(), "\nTools:".into()];
        for tool in self.tools {
            lines.push(format!("{}: {}\n{}", tool.name, self.description(tool), self.usage(tool)));
        }
        let answer = answer_name(self.tools);
        let usage = envelope("...", &answer, &json!({ "text": "..." }));
        lines.push(format!(
            "{answer}: Reply to the user, once the request is done or if it needs no tool.\n{usage}"
        ));
        format!("{}\n\n{system}", lines.join("\n"))
    }

    /// The fields that a chat completions request gains.
    pub fn fields(&self) -> Map<String, Value> {
        let schema = json!({ "name": "reply", "schema": self.schema() });
        let format = json!({ "type": "json_schema", "json_schema": schema });
        Map::from_iter([
            ("response_format".into(), format),
            ("temperature".into(), TEMPERATURE.into()),
        ])
    }

    /// `messages` with each call as a reply of its own, and each result as the user's answer to it.
    pub fn messages(&self, messages: &[Message], origin: &str) -> Vec<Message> {
        let answer = answer_name(self.tools);
        let mut written = Vec::new();
        for group in messages.chunk_by(|_, next| matches!(next, Message::Tool(_))) {
            match group {
                [Message::User(parts), ..] => push_user(&mut written, parts.clone()),
                [Message::Assistant(reply), results @ ..] => {
                    let thought = thought_of(reply, origin);
                    for call in &reply.tool_calls {
                        let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                        push_reply(&mut written, envelope(&thought, &call.name, &arguments));
                        push_user(&mut written, result_of(call, results));
                    }
                    if reply.tool_calls.is_empty() && !reply.content.trim().is_empty() {
                        let arguments = json!({ "text": reply.content });
                        push_reply(&mut written, envelope(&thought, &answer, &arguments));
                    }
                }
                _ => {}
            }
        }
        written
    }

    fn description<'t>(&self, tool: &'t ToolSpec) -> &'t str {
        match BRIEF_DESCRIPTIONS.iter().find(|(name, _)| *name == tool.name) {
            Some((_, brief)) if self.is_brief => brief,
            _ => &tool.description,
        }
    }

    fn usage(&self, tool: &ToolSpec) -> String {
        let needed = needed_arguments(tool);
        let properties = &tool.parameters["properties"];
        let is_plain = |name: &&str| properties[name]["type"] == "string";
        if !self.is_brief || needed.is_empty() || !needed.iter().all(is_plain) {
            return format!("Its arguments, as a JSON Schema: {}", tool.parameters);
        }
        let placeholder = |name: &str| match properties[name]["enum"].as_array() {
            Some(values) => Vec::from_iter(values.iter().filter_map(Value::as_str)).join("|"),
            // An absolute path is slow to write and easy to miscopy.
            None if name == "path" => "relative/path".into(),
            None if name == "pattern" => "word".into(),
            None => "...".into(),
        };
        let arguments = needed.iter().map(|name| (name.to_string(), placeholder(name).into()));
        envelope("...", &tool.name, &Value::Object(arguments.collect()))
    }

    fn schema(&self) -> Value {
        let is_open = |tool: &&ToolSpec| match self.allowed_replies {
            AllowedReplies::Any | AllowedReplies::CallOnly => true,
            AllowedReplies::AnswerOnly => false,
            AllowedReplies::AnyBut(name) => tool.name != *name,
        };
        let mut shapes = Vec::new();
        for tool in self.tools.iter().filter(is_open) {
            let mut arguments = tool.parameters.clone();
            if self.is_brief
                && let Some(known) = arguments["properties"].as_object_mut()
            {
                // A small model fills an optional list with a copy of its other arguments.
                let needed = needed_arguments(tool);
                known.retain(|name, kind| kind["type"] != "array" || needed.contains(&&**name));
            }
            if arguments["properties"].as_object().is_some_and(|known| !known.is_empty())
                && arguments["additionalProperties"].is_null()
            {
                arguments["additionalProperties"] = false.into();
            }
            shapes.push(shape(&tool.name, arguments));
        }
        if *self.allowed_replies != AllowedReplies::CallOnly || shapes.is_empty() {
            let arguments = json!({
                "type": "object",
                "properties": { "text": { "type": "string" } },
                "required": ["text"],
                "additionalProperties": false,
            });
            shapes.push(shape(&answer_name(self.tools), arguments));
        }
        json!({ "anyOf": shapes })
    }
}

/// The name under which the model answers, which no real tool has.
fn answer_name(tools: &[ToolSpec]) -> String {
    text::numbered("final_answer", |name| tools.iter().all(|tool| tool.name != name))
}

fn needed_arguments(tool: &ToolSpec) -> Vec<&str> {
    let required = tool.parameters["required"].as_array().into_iter().flatten();
    required.filter_map(Value::as_str).collect()
}

fn shape(name: &str, arguments: Value) -> Value {
    json!({
        "type": "object",
        "properties": {
            "thought": { "type": "string", "maxLength": MAX_THOUGHT_CHARS },
            "name": { "type": "string", "enum": [name] },
            "arguments": arguments,
        },
        "required": ["thought", "name", "arguments"],
        "additionalProperties": false,
    })
}

/// One reply, spaced as models write JSON, so that the server finds it in its cache.
fn envelope(thought: &str, name: &str, arguments: &Value) -> String {
    let fields = arguments.as_object().into_iter().flatten();
    let fields = Vec::from_iter(fields.map(|(key, value)| format!("{}: {value}", json!(key))));
    format!(
        r#"{{"thought": {}, "name": {}, "arguments": {{{}}}}}"#,
        json!(thought),
        json!(name),
        fields.join(", ")
    )
}

/// A guided reply's thought is the last paragraph of its reasoning. Another reply has at most the
/// words that came with its calls.
fn thought_of(reply: &Assistant, origin: &str) -> String {
    let thought = if !reply.tool_calls.is_empty() && !reply.content.trim().is_empty() {
        &reply.content
    } else if reply.origin == origin {
        reply.reasoning.rsplit("\n\n").next().unwrap_or_default()
    } else {
        ""
    };
    text::one_line(thought, MAX_THOUGHT_CHARS)
}

fn result_of(call: &ToolCall, results: &[Message]) -> Vec<Part> {
    let content = results.iter().find_map(|message| match message {
        Message::Tool(result) if result.tool_call_id == call.id => Some(&result.content[..]),
        _ => None,
    });
    let content = content.unwrap_or_default();
    let output = crate::message::text_of(content);
    let text = format!("<tool_response>\n{}\n</tool_response>", output.trim_end_matches('\n'));
    let images = content.iter().filter(|part| part.as_text().is_none()).cloned();
    [Part::text(text)].into_iter().chain(images).collect()
}

fn push_reply(messages: &mut Vec<Message>, content: String) {
    messages.push(Message::Assistant(Assistant { content, ..Assistant::default() }));
}

/// Neighbours are joined, since anything put between them would be a reply in the wrong form.
fn push_user(messages: &mut Vec<Message>, mut parts: Vec<Part>) {
    match messages.last_mut() {
        Some(Message::User(last)) => last.append(&mut parts),
        _ => messages.push(Message::User(parts)),
    }
}
