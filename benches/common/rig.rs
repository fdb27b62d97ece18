//! An agent with a home, a project and a scripted model of its own.

use std::path::PathBuf;

use serde_json::Value;

use super::agent::Agent;
use super::client::Client;
use super::launch::{Endpoint, Launcher};
use super::model::Model;
use super::{Result, project};

const WINDOW: u64 = 1_000_000;

pub struct Rig {
    pub agent: Agent,
    pub model: Model,
    pub project: PathBuf,
    pub home: PathBuf,
    launcher: Launcher,
}

impl Rig {
    /// Lays out `folder`, with a home that holds only the agent's settings, and the small project.
    pub fn new(agent: &Agent, folder: PathBuf) -> Result<Self> {
        let model = Model::start(agent.wire, &agent.tool("shell")?.name)?;
        let url = format!("http://{}/v1", model.address);
        let endpoint = Endpoint { url, model: "scripted".into(), window: WINDOW };
        let launcher = Launcher::new(agent, endpoint, folder)?;
        project::create(&launcher.project, project::small())?;
        Ok(Self {
            agent: agent.clone(),
            model,
            project: launcher.project.clone(),
            home: launcher.home.clone(),
            launcher,
        })
    }

    /// Starts the agent, and returns it with its answer to `initialize`.
    pub fn start(&self) -> Result<(Client, Value)> {
        self.launcher.start()
    }
}
