//! An agent with a home, a project and a scripted model of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Result;
use super::agent::Agent;
use super::client::Client;
use super::model::Model;
use super::project;

pub struct Rig {
    pub agent: Agent,
    pub model: Model,
    pub project: PathBuf,
    pub home: PathBuf,
    folder: PathBuf,
}

impl Rig {
    /// Lays out `folder`, with a home that holds only the agent's settings, and the small project.
    pub fn new(agent: &Agent, folder: PathBuf) -> Result<Self> {
        let rig = Self {
            agent: agent.clone(),
            model: Model::start(agent.wire)?,
            project: folder.join("project"),
            home: folder.join("home"),
            folder,
        };
        fs::create_dir_all(&rig.home)?;
        fs::create_dir_all(rig.folder.join("tmp"))?;
        for (path, content) in &agent.files {
            project::write(&rig.home.join(path), &rig.fill(content))?;
        }
        project::create(&rig.project, project::small())?;
        Ok(rig)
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
            },
            "clientInfo": { "name": "benchmark", "version": "1" },
        });
        let greeting = client.call("initialize", hello)?.result;
        Ok((client, greeting))
    }

    fn fill(&self, template: &str) -> String {
        template.replace("{url}", &self.model.url).replace("{home}", &self.home.to_string_lossy())
    }
}
