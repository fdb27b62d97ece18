//! Gives an agent a home with its settings, and starts it there.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::agent::Agent;
use super::client::Client;
use super::{Result, project};

/// The model that an agent is pointed at.
pub struct Endpoint {
    pub url: String,
    pub model: String,
    pub window: u64,
}

pub struct Launcher {
    pub project: PathBuf,
    pub home: PathBuf,
    agent: Agent,
    endpoint: Endpoint,
    folder: PathBuf,
}

impl Launcher {
    /// Lays out `folder`, with a home that holds only the agent's settings. The caller makes the
    /// project.
    pub fn new(agent: &Agent, endpoint: Endpoint, folder: PathBuf) -> Result<Self> {
        let launcher = Self {
            project: folder.join("project"),
            home: folder.join("home"),
            agent: agent.clone(),
            endpoint,
            folder,
        };
        fs::create_dir_all(&launcher.home)?;
        fs::create_dir_all(launcher.folder.join("tmp"))?;
        for (path, content) in &agent.files {
            project::write(&launcher.home.join(path), &launcher.fill(content))?;
        }
        Ok(launcher)
    }

    /// Starts the agent, and returns it with its answer to `initialize`.
    pub fn start(&self) -> Result<(Client, Value)> {
        let log = self.folder.join("stderr.log");
        let mut command = project::bare_command(Path::new(&self.agent.program));
        command
            .args(self.agent.arguments.iter().map(|word| self.fill(word)))
            .env("HOME", &self.home)
            .env("TMPDIR", self.folder.join("tmp"))
            .env("SHELL", "/bin/bash")
            .envs(self.agent.env.iter().map(|(name, value)| (name, self.fill(value))))
            .current_dir(&self.project)
            .stderr(File::options().create(true).append(true).open(log)?);
        let mut client = Client::start(command)?;
        let hello = json!({
            "protocolVersion": 1,
            "clientCapabilities": {
                "fs": { "readTextFile": false, "writeTextFile": false },
                "terminal": false,
                // Notices then stay out of the answer.
                "session": { "notices": {} },
            },
            "clientInfo": { "name": "benchmark", "version": "1" },
        });
        let greeting = client.call("initialize", hello)?.result;
        Ok((client, greeting))
    }

    fn fill(&self, template: &str) -> String {
        let window = self.endpoint.window.to_string();
        template
            .replace("{url}", &self.endpoint.url)
            .replace("{origin}", self.endpoint.url.trim_end_matches("/v1"))
            .replace("{model}", &self.endpoint.model)
            // In a JSON file the placeholder needs quotes, and the number does not.
            .replace("\"{window}\"", &window)
            .replace("{window}", &window)
            .replace("{home}", &self.home.to_string_lossy())
    }
}
