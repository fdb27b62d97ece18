//! The rules that real providers hold a request to. It shares no code with the encoders.

use std::collections::HashSet;

use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Format {
    Chat,
    Responses,
    Messages,
}

/// A conversation in any format, as one flat list.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    System(String),
    User(String),
    Assistant(String),
    Call { id: String, arguments: Value },
    Result { id: String, text: String },
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        let endings = [
            ("/v1/chat/completions", Self::Chat),
            ("/v1/responses", Self::Responses),
            ("/v1/messages", Self::Messages),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, format)| format)
    }
}

pub fn items(format: Format, body: &Value) -> Vec<Item> {
    let call = |id: &Value, arguments: &Value| Item::Call {
        id: text(id),
        arguments: arguments
            .as_str()
            .map_or(arguments.clone(), |json| serde_json::from_str(json).unwrap_or_default()),
    };
    let spoken = |role: &Value, content: &Value| match role.as_str() {
        Some("system" | "developer") => Item::System(text(content)),
        Some("user") => Item::User(text(content)),
        _ => Item::Assistant(text(content)),
    };
    let mut items = Vec::from_iter(
        [&body["instructions"], &body["system"]]
            .into_iter()
            .find(|system| !system.is_null())
            .map(|system| Item::System(text(system))),
    );
    for message in list(&body[if format == Format::Responses { "input" } else { "messages" }]) {
        match (format, message["type"].as_str().or(message["role"].as_str())) {
            (Format::Chat, Some("tool")) => items.push(Item::Result {
                id: text(&message["tool_call_id"]),
                text: text(&message["content"]),
            }),
            (Format::Responses, Some("function_call")) => {
                items.push(call(&message["call_id"], &message["arguments"]))
            }
            (Format::Responses, Some("function_call_output")) => items.push(Item::Result {
                id: text(&message["call_id"]),
                text: text(&message["output"]),
            }),
            (Format::Responses, Some("reasoning")) => {}
            (Format::Messages, _) => {
                items.extend(list(&message["content"]).iter().filter_map(|block| {
                    match block["type"].as_str() {
                        Some("tool_use") => Some(call(&block["id"], &block["input"])),
                        Some("tool_result") => Some(Item::Result {
                            id: text(&block["tool_use_id"]),
                            text: text(&block["content"]),
                        }),
                        Some("text" | "image") => Some(spoken(&message["role"], block)),
                        _ => None,
                    }
                }))
            }
            _ => {
                let calls = list(&message["tool_calls"]);
                if calls.is_empty() || !text(&message["content"]).is_empty() {
                    items.push(spoken(&message["role"], &message["content"]));
                }
                items.extend(
                    calls.iter().map(|made| call(&made["id"], &made["function"]["arguments"])),
                );
            }
        }
    }
    items
}

pub fn check(format: Format, body: &Value) -> Result<(), String> {
    let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
    require(
        body["model"].is_string() && body["stream"] == true,
        "a model and streaming are required",
    )?;
    require(format != Format::Messages || body["max_tokens"].is_u64(), "max_tokens is required")?;
    require(
        format != Format::Responses || body["store"] == false,
        "the request must be stateless",
    )?;
    require(
        body["tools"].as_array().is_none_or(|tools| (1..=128).contains(&tools.len())),
        "there must be 1 to 128 tools, or no list",
    )?;
    for name in tool_names(body) {
        let is_legal = (1..=64).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        require(is_legal, "a tool's name is illegal")?;
    }
    let roles: Vec<_> = list(&body["messages"]).iter().map(|message| &message["role"]).collect();
    require(
        // Anthropic joins neighbouring messages of one role. Chat templates refuse them.
        format == Format::Messages
            || roles.windows(2).all(|pair| pair[0] != pair[1] || pair[0] == "tool"),
        "roles must alternate",
    )?;

    let items = items(format, body);
    require(
        matches!(items[..], [Item::System(_), Item::User(_), ..]),
        "one system prompt and a user message must come first",
    )?;
    require(
        matches!(items.last(), Some(Item::User(_) | Item::Result { .. })),
        "the model must not have spoken last",
    )?;
    let (mut open, mut used) = (Vec::new(), HashSet::new());
    for item in &items[1..] {
        match item {
            Item::System(_) => return Err("there is a second system prompt".into()),
            Item::User(text) | Item::Assistant(text) => {
                require(open.is_empty(), "a call has no result")?;
                require(!text.trim().is_empty(), "a message is blank")?;
            }
            Item::Call { id, arguments } => {
                require(!id.is_empty() && used.insert(id), "a call's id is empty or repeated")?;
                require(arguments.is_object(), "arguments are not a JSON object")?;
                open.push(id);
            }
            Item::Result { id, .. } => require(
                !open.is_empty() && open.remove(0) == id,
                "a result has no call, or is out of order",
            )?,
        }
    }
    require(open.is_empty(), "a call has no result")
}

pub fn tool_names(body: &Value) -> Vec<String> {
    list(&body["tools"])
        .iter()
        .flat_map(|tool| {
            if tool["type"] == "namespace" {
                list(&tool["tools"])
            } else {
                std::slice::from_ref(tool)
            }
        })
        .map(|tool| text(tool.get("name").unwrap_or(&tool["function"]["name"])))
        .collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text).collect::<Vec<_>>().join("\n\n"),
        Value::Object(part) => part.get("text").map_or("[image]".into(), text),
        _ => String::new(),
    }
}
