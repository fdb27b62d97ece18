//! An agent as `agents.json` describes it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Result;
use super::options::Options;
use super::wire::Wire;

pub const TALARIA: &str = "talaria";

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Contents by path under the agent's home.
    pub files: BTreeMap<String, String>,
    pub wire: Wire,
    /// What the client sets in each new session.
    pub session_options: BTreeMap<String, String>,
    /// The mode in which commands may write unasked, if that is not the one that it starts in.
    pub writing_mode: Option<String>,
    /// The key is the tool's purpose: `shell`, `read` or `search`.
    tools: BTreeMap<String, Tool>,
}

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    arguments: String,
}

impl Agent {
    pub fn all(options: &Options) -> Result<Vec<Self>> {
        let read = || -> Result<Vec<Self>> {
            let text = fs::read_to_string(&options.agents)?
                .replace("{talaria}", &escaped(&options.talaria.to_string_lossy()))
                .replace("{peers}", &escaped(&options.peers.to_string_lossy()));
            let agents: serde_json::Map<_, _> = serde_json::from_str(&text)?;
            let parse = |(name, entry): (&String, &Value)| {
                Self::parse(name, entry).map_err(|error| format!("{name}: {error}").into())
            };
            agents.iter().map(parse).collect()
        };
        read().map_err(|error| format!("{}: {error}", options.agents.display()).into())
    }

    fn parse(name: &str, entry: &Value) -> Result<Self> {
        let mut agent = Self {
            name: name.to_owned(),
            program: PathBuf::new(),
            arguments: Vec::new(),
            env: BTreeMap::new(),
            files: BTreeMap::new(),
            wire: Wire::Chat,
            session_options: BTreeMap::new(),
            writing_mode: None,
            tools: BTreeMap::new(),
        };
        for (key, value) in entry.as_object().ok_or("an agent is an object")? {
            let mut set = || -> Result<()> {
                match key.as_str() {
                    "command" => agent.arguments = serde_json::from_value(value.clone())?,
                    "env" => agent.env = serde_json::from_value(value.clone())?,
                    "session_options" => {
                        agent.session_options = serde_json::from_value(value.clone())?
                    }
                    "writing_mode" => agent.writing_mode = serde_json::from_value(value.clone())?,
                    "files" => agent.files = files(value)?,
                    "wire" => agent.wire = Wire::named(value.as_str().unwrap_or_default())?,
                    "shell" | "read" | "search" => {
                        agent.tools.insert(key.clone(), Tool::parse(value)?);
                    }
                    _ => Err("there is no such key")?,
                }
                Ok(())
            };
            set().map_err(|error| format!("{key}: {error}"))?;
        }
        agent.tool("shell")?;
        if agent.arguments.is_empty() {
            return Err("command is missing".into());
        }
        agent.program = agent.arguments.remove(0).into();
        Ok(agent)
    }

    pub fn is_installed(&self) -> bool {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let holds = |folder: &Path| folder.join(&self.program).is_file();
        std::env::split_paths(&path).any(|folder| holds(&folder))
    }

    pub fn tool(&self, purpose: &str) -> Result<&Tool> {
        let tool = self.tools.get(purpose);
        Ok(tool.ok_or_else(|| format!("the {purpose} tool is missing"))?)
    }
}

impl Tool {
    pub fn new(name: &str, arguments: &Value) -> Self {
        Self { name: name.to_owned(), arguments: arguments.to_string() }
    }

    fn parse(tool: &Value) -> Result<Self> {
        match (tool["name"].as_str(), &tool["arguments"]) {
            (Some(name), arguments @ Value::Object(_)) => Ok(Self::new(name, arguments)),
            _ => Err("a tool needs a name and an object of arguments".into()),
        }
    }

    pub fn arguments(&self, input: &str) -> String {
        self.arguments.replace("{input}", &escaped(input))
    }
}

/// A file is given as a list of lines, or as an object to be written as JSON.
fn files(files: &Value) -> Result<BTreeMap<String, String>> {
    let file = |(path, content): (&String, &Value)| {
        let text = match content {
            Value::Object(_) => format!("{content:#}"),
            lines => serde_json::from_value::<Vec<String>>(lines.clone())?.join("\n"),
        };
        Ok((path.clone(), text + "\n"))
    };
    let files = files.as_object().ok_or("expected an object")?;
    files.iter().map(file).collect()
}

/// `text` as it stands between the quotes of a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
