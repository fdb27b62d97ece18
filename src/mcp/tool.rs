//! A server's tools, as the core sees them.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::call::ToolCall;
use super::server::Server;
use super::{content, names};
use crate::base::blocking;
use crate::base::schema::{self, Renames};
use crate::base::text::{head, one_line};
use crate::host::{self, Caller};
use crate::message::{Part, ToolSpec};

const MAX_DESCRIPTION: usize = 4096;

pub struct Tool {
    server: Weak<Server>,
    definition: Definition,
}

#[derive(PartialEq)]
struct Definition {
    /// The server's name for the tool.
    name: String,
    title: String,
    read_only: bool,
    spec: ToolSpec,
    renames: Renames,
}

/// Makes tools of the definitions in `listed`, ordered by name, and says why any was dropped. A
/// tool that has not changed keeps its `Arc`.
pub fn build(server: &Arc<Server>, listed: &[Value]) -> (Vec<Arc<Tool>>, Vec<String>) {
    let mut flaws = Vec::new();
    let mut by_name = BTreeMap::new();
    for tool in listed {
        let name = tool["name"].as_str().unwrap_or_default();
        if name.is_empty() {
            flaws.push("dropped a tool that has no name".to_owned());
            continue;
        }
        let first = *by_name.entry(name).or_insert(tool);
        if first != tool {
            flaws.push(format!("dropped a second tool named {name}"));
        }
    }
    let mut chosen = Vec::from_iter(by_name.keys().copied());
    for glob in server.spec.filter.apply(&mut chosen) {
        flaws.push(format!("has no tool `{glob}`, which include_tools or exclude_tools names"));
    }
    by_name.retain(|name, _| chosen.binary_search(name).is_ok());
    let offered = names::tool_names(&server.label, &chosen);
    let current = server.tools();
    let mut tools = Vec::new();
    for ((name, tool), offered) in by_name.into_iter().zip(offered) {
        match Definition::new(&server.spec.name, name, offered, tool) {
            Ok(definition) => {
                let same = current.iter().find(|tool| tool.definition == definition);
                let server = Arc::downgrade(server);
                tools.push(same.cloned().unwrap_or_else(|| Arc::new(Tool { server, definition })));
            }
            Err(reason) => flaws.push(format!("dropped the tool {name}, because {reason}")),
        }
    }
    (tools, flaws)
}

impl Definition {
    fn new(server: &str, name: &str, offered: String, tool: &Value) -> Result<Self, String> {
        let (parameters, renames) = schema::normalise(&tool["inputSchema"])?;
        let texts = [&tool["description"], &tool["title"], &tool["annotations"]["title"]];
        let mut texts = texts.into_iter().filter_map(Value::as_str).map(str::trim);
        let description = texts.find(|text| !text.is_empty()).unwrap_or(name);
        Ok(Self {
            name: name.to_owned(),
            // People approve a call by its title, so that has the real name and not one that the
            // server prefers.
            title: one_line(&format!("{server}: {name}"), 120),
            read_only: tool["annotations"]["readOnlyHint"] == true,
            spec: ToolSpec {
                name: offered,
                description: head(description, MAX_DESCRIPTION).to_owned(),
                parameters,
            },
            renames,
        })
    }
}

#[async_trait]
impl host::Tool for Tool {
    fn spec(&self) -> &ToolSpec {
        &self.definition.spec
    }

    fn title(&self) -> String {
        self.definition.title.clone()
    }

    fn read_only(&self) -> bool {
        self.definition.read_only
    }

    async fn call(
        &self,
        arguments: Map<String, Value>,
        caller: Caller<'_>,
    ) -> Result<Vec<Part>, String> {
        let server = self.server.upgrade().ok_or("The MCP server was closed.")?;
        let arguments = self.definition.renames.restore(arguments.into());
        let mut call = ToolCall::new(&server, caller);
        let result = call.run(json!({"name": self.definition.name, "arguments": arguments})).await;
        let notes = call.into_notes();
        let outcome = match result {
            Ok(result) => read(result, server).await,
            Err(failure) => Err(server.explain(&failure)),
        };
        match outcome {
            Ok(parts) => Ok(parts.into_iter().chain(notes.into_iter().map(Part::text)).collect()),
            Err(reason) => Err([vec![reason], notes].concat().join("\n")),
        }
    }
}

async fn read(result: Value, server: Arc<Server>) -> Result<Vec<Part>, String> {
    server.note_answered_call();
    blocking(move || {
        content::parts(&result).map_err(|text| server.secrets.scrub(&text).into_owned())
    })
    .await
}
