//! What a turn shares with its subagents: one budget, one hand on the files, and one account.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use async_trait::async_trait;
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};
use tokio_util::sync::CancellationToken;

use super::{Agent, Error, Identity, Options, Prompt};
use crate::host::{Host, StopReason};
use crate::message::Block;
use crate::store::Record;
use crate::tools::Subagents;

const BRIEF: &str = "You are a subagent. Another agent gave you your task, and reads only your last reply: \
make that a full, brief report of what you found and changed. Nobody can answer questions.";

#[derive(Clone)]
pub struct Team {
    iterations: Arc<AtomicU32>,
    writing: Arc<Mutex<()>>,
    news: mpsc::UnboundedSender<Record>,
}

/// A running turn, as its subagents see it.
#[derive(Clone)]
pub struct Parent {
    pub(super) agent: Arc<Agent>,
    pub(super) team: Team,
}

impl Team {
    /// The receiver gets the records that belong in the leading turn's log.
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Record>) {
        let (news, receiver) = mpsc::unbounded_channel();
        let team = Self { iterations: Arc::default(), writing: Arc::default(), news };
        (team, receiver)
    }

    /// False once `budget` iterations have been taken.
    pub fn take_iteration(&self, budget: u32) -> bool {
        let next = |used: u32| (used < budget).then(|| used + 1);
        self.iterations.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next).is_ok()
    }

    /// One member changes files at a time, so that each change has one author and one place in line.
    pub async fn writing(&self) -> OwnedMutexGuard<()> {
        Arc::clone(&self.writing).lock_owned().await
    }

    pub fn report(&self, record: Record) {
        let _ = self.news.send(record);
    }
}

#[async_trait]
impl Subagents for Parent {
    async fn run(
        &self,
        task: &str,
        host: Arc<dyn Host>,
        cancel: &CancellationToken,
    ) -> Result<StopReason, String> {
        let options = {
            let state = self.agent.state.lock();
            let instructions = state.instructions.iter().map(String::as_str).chain([BRIEF]);
            Options {
                folders: state.folders.clone(),
                instructions: Some(instructions.collect::<Vec<_>>().join("\n\n")),
                tools: state.own_tools.clone(),
                ..Options::default()
            }
        };
        let work = async {
            // The label keeps a task that starts with a slash from being read as a command.
            let prompt = Prompt::new(vec![Block::Text { text: format!("Task: {task}") }]).await?;
            let child =
                Agent::new(&self.agent.services, Identity::Child(self.clone()), options, host)
                    .await?;
            let ended = child.prompt(prompt, cancel).await;
            child.close().await;
            ended
        };
        work.await.map_err(|error: Error| error.to_string())
    }
}
