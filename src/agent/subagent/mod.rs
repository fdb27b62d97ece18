//! Subagents: sessions from the same constructor, each with one task and one turn.

mod defined;
mod host;
mod shared;
pub mod stored;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::session::Session;
use super::{Agent, Error, Identity, Options, Prompt};
use crate::host::StopReason;
use crate::message::Block;
use crate::tools::{Report, Subagents, Task};
use host::{Card, SubagentHost};
pub use shared::TurnShared;

const AT_ONCE: usize = 3;
const BRIEF: &str = "You are a subagent. Another agent gave you your task, and reads only your last reply: \
make that a full, brief report of what you found and changed. Nobody can answer questions.";

/// A running turn, as its subagents see it.
#[derive(Clone)]
pub struct Parent {
    pub(super) session: Arc<Session>,
    pub(super) shared: TurnShared,
}

#[async_trait]
impl Subagents for Parent {
    async fn run(&self, call_id: &str, tasks: &[Task], cancel: &CancellationToken) -> Vec<Report> {
        let card = Arc::new(Card::new(Arc::clone(&self.session.host), call_id));
        let mut work = Vec::new();
        for (number, task) in (1..).zip(tasks) {
            let host = Arc::new(SubagentHost::new(&card, number));
            work.push(
                self.report_on(task, host, cancel).map(move |report| (number, report)).boxed(),
            );
        }
        let mut reports: Vec<_> = stream::iter(work).buffer_unordered(AT_ONCE).collect().await;
        reports.sort_by_key(|(number, _)| *number);
        reports.into_iter().map(|(_, report)| report).collect()
    }
}

impl Parent {
    async fn report_on(
        &self,
        task: &Task,
        host: Arc<SubagentHost>,
        cancel: &CancellationToken,
    ) -> Report {
        if cancel.is_cancelled() {
            return Report {
                is_finished: false,
                text: "[Not started: the user cancelled the turn.]".into(),
            };
        }

        let why = match self.run_child(task, host.clone(), cancel).await {
            Ok(StopReason::EndTurn) => {
                host.show("Done").await;
                return Report { is_finished: true, text: host.last_reply() };
            }
            Ok(StopReason::MaxTurnRequests | StopReason::MaxTokens) => "it reached a limit".into(),
            Ok(StopReason::Refusal) => "the model refused".into(),
            Ok(StopReason::Cancelled) if !cancel.is_cancelled() => {
                "the user stopped this subagent, so do not start it again unasked".into()
            }
            Ok(StopReason::Cancelled) => "the user cancelled the turn".into(),
            Err(error) => error.to_string(),
        };
        host.show(&format!("Stopped: {why}")).await;
        let text =
            format!("[Unfinished, and it may have had effects: {why}]\n{}", host.last_reply());
        Report { is_finished: false, text }
    }

    async fn run_child(
        &self,
        task: &Task,
        host: Arc<SubagentHost>,
        cancel: &CancellationToken,
    ) -> Result<StopReason, Error> {
        let inherited = self.session.surroundings().options.clone();
        let instructions = match inherited.instructions {
            Some(given) => format!("{given}\n\n{BRIEF}"),
            None => BRIEF.to_owned(),
        };
        let mut options = Options {
            folders: inherited.folders,
            instructions: Some(instructions),
            tools: inherited.tools,
            ..Options::default()
        };
        if let Some(definition) = &task.agent {
            options = defined::apply(definition, options, &self.session).await;
        }
        // The label keeps a task that starts with a slash from being read as a command.
        let prompt =
            Prompt::new(vec![Block::Text { text: format!("Task: {}", task.brief) }]).await?;
        let child = Agent::new(
            &self.session.services,
            Identity::Child(self.clone()),
            options,
            host.clone(),
        )
        .await?;
        let ended = host.run(&child, task, prompt, cancel).await;
        child.close().await;
        ended
    }
}
