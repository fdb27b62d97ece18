//! Reads a project's `.mcp.json`, and words its servers as tables for `config.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use toml_edit::{Array, InlineTable, Table, value};

use crate::base::secrets::names_secret;
use crate::base::{source, text};
use crate::config::Config;
use crate::config::references::{self, Reference, Segment};

pub const FILE: &str = ".mcp.json";
/// What other agents call the project's folder.
const FOLDER_VARIABLES: [&str; 2] = ["CLAUDE_PROJECT_DIR", "workspaceFolder"];

pub struct ProjectServer {
    pub name: String,
    /// An error says why Talaria cannot run it.
    pub table: Result<Table, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type")]
    transport: String,
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    url: Option<String>,
    headers: BTreeMap<String, Value>,
    oauth: OAuth,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OAuth {
    client_id: Option<String>,
    callback_port: Option<u16>,
}

/// Fills in `${NAME}` and `${NAME:-default}`.
struct Expander<'a> {
    folder: &'a str,
    config: &'a Config,
}

/// Where in `config.toml` a text is to go.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// In `env` and `headers`, where `config.toml` understands references too.
    KeepsReferences,
    /// In a command, its arguments or a URL.
    NeedsValues,
}

/// The servers in the project's file. There are none if there is no such file.
pub fn read(cwd: &Path, config: &Config) -> Result<Vec<ProjectServer>, String> {
    let text = source::read(&cwd.join(FILE))?.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let file: Value = serde_json::from_str(&text)
        .map_err(|error| format!("This project's {FILE} is not valid JSON: {error}"))?;
    let entries = file.get("mcpServers").or(file.get("servers")).and_then(Value::as_object);
    let entries = entries.ok_or(format!("This project's {FILE} has no \"mcpServers\" object."))?;
    let folder = cwd.to_str().ok_or(format!("{FILE} cannot be used: its path is not UTF-8."))?;
    let expander = Expander { folder, config };
    let server = |(name, entry): (&String, &Value)| {
        let entry = Entry::deserialize(entry).map_err(|error| error.to_string());
        let table = entry.and_then(|entry| entry.into_table(&expander));
        ProjectServer { name: text::harmless(&text::one_line(name, 64)), table }
    };
    Ok(entries.iter().map(server).collect())
}

/// The user's variables whose values the server would get.
pub fn variables_in(table: &Table) -> BTreeSet<String> {
    let maps = table.iter().filter_map(|(_, item)| item.as_inline_table());
    let texts = maps.flatten().filter_map(|(_, value)| value.as_str());
    texts.flat_map(references::variables_in).map(String::from).collect()
}

impl Entry {
    fn into_table(self, expander: &Expander) -> Result<Table, String> {
        if !matches!(&*self.transport, "" | "stdio" | "http" | "streamable-http") {
            return Err("Talaria speaks only stdio and streamable HTTP".into());
        }
        let mut table = Table::new();
        let (key, named) = match (&self.command, &self.url) {
            (Some(command), None) => {
                table["command"] = value(expander.expand(command, Place::NeedsValues)?);
                let args =
                    self.args.iter().map(|arg| expander.expand(&as_text(arg), Place::NeedsValues));
                table["args"] = value(args.collect::<Result<Array, _>>()?);
                ("env", &self.env)
            }
            (None, Some(url)) => {
                table["url"] = value(expander.expand(url, Place::NeedsValues)?);
                ("headers", &self.headers)
            }
            _ => return Err("it needs either a command or a url".into()),
        };
        let mut values = InlineTable::new();
        for (name, text) in named {
            values.insert(name, expander.expand(&as_text(text), Place::KeepsReferences)?.into());
        }
        for (key, inner) in [(key, values), ("oauth", self.oauth.into_table())] {
            if !inner.is_empty() {
                table[key] = value(inner);
            }
        }
        // In another project, a relative path in the command would name that project's file.
        table["project"] = value(expander.folder);
        Ok(table)
    }
}

impl OAuth {
    fn into_table(self) -> InlineTable {
        let mut table = InlineTable::new();
        if let Some(id) = self.client_id {
            table.insert("client_id", id.into());
        }
        if let Some(port) = self.callback_port {
            table.insert("callback_port", i64::from(port).into());
            // Such an app was registered for Claude Code, which comes back to this name.
            table.insert("callback_host", "localhost".into());
        }
        table
    }
}

impl Expander<'_> {
    fn expand(&self, text: &str, place: Place) -> Result<String, String> {
        let mut expanded = String::new();
        for segment in references::segments(text) {
            match segment {
                Segment::Literal(literal) => expanded += literal,
                Segment::Reference(reference) => expanded += &self.resolve(reference, place)?,
            }
        }
        Ok(expanded)
    }

    fn resolve(&self, reference: Reference, place: Place) -> Result<String, String> {
        let Reference { name, default } = reference;
        // Editors write `${env:NAME}`.
        let name = name.strip_prefix("env:").unwrap_or(name);
        if FOLDER_VARIABLES.contains(&name) {
            return Ok(self.folder.to_owned());
        }
        if place == Place::KeepsReferences {
            return Ok(Reference { name, default }.to_string());
        }
        let known = self.config.child_env.get(OsStr::new(name)).and_then(|value| value.to_str());
        match known.or(default) {
            Some(known) if !names_secret(name) => Ok(known.to_owned()),
            _ => Err(format!(
                "its command or address needs {name}, which is unset or a secret; add it to config.toml by hand"
            )),
        }
    }
}

/// People write ports and switches without quotes.
fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
