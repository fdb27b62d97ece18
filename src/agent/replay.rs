//! A stored session, told again in the events that it first produced.

use std::collections::VecDeque;

use tokio_util::sync::CancellationToken;

use super::history::Totals;
use super::invocation::describe;
use super::turn_state::CUT_SHORT;
use super::{Agent, Error};
use crate::base::blocking;
use crate::host::{Compaction, Event};
use crate::message::{ToolCall, text_of};
use crate::store::{Record, Seq, StoreError, Timeline};

#[derive(Default)]
struct Replay {
    /// Calls whose results have not come yet.
    open: VecDeque<ToolCall>,
    steps: u32,
    used: Option<u64>,
}

impl Agent {
    /// The tokens and cost of every stored request of the session.
    pub async fn spent(&self) -> Result<Totals, Error> {
        Ok(Totals::of(&self.stored_records().await?))
    }

    async fn stored_records(&self) -> Result<Vec<(Seq, Record)>, Error> {
        let file = self.file.clone();
        match blocking(move || file.records()).await {
            // It is open here, and has had no prompt yet.
            Err(StoreError::NotFound) => Ok(Vec::new()),
            records => Ok(records?),
        }
    }

    /// Emits the whole conversation, compacted parts included and undone turns left out.
    pub async fn replay(&self) -> Result<(), Error> {
        let records = self.stored_records().await?;
        let totals = Totals::of(&records);
        let (host, mut replay) = (&self.bench.host, Replay::default());
        for (seq, record) in Timeline::new(records).live {
            for event in replay.events(seq, record) {
                host.emit(event).await;
            }
        }
        let (cx, is_running) =
            (self.context(&CancellationToken::new()), self.state.lock().inbox.is_some());
        // A running turn will finish the call that it is at, and announce the later ones itself.
        for call in replay.open.iter().take(if is_running { 1 } else { usize::MAX }) {
            let call = describe(call, &cx);
            host.emit(Event::ToolAnnounced(call.clone())).await;
            if !is_running {
                host.emit(Event::ToolFinished {
                    call,
                    failed: true,
                    output: CUT_SHORT.into(),
                    exit: None,
                })
                .await;
            }
        }
        let model = self.model().ok().and_then(|id| self.client.describe(&cx.config, &id).ok());
        if let (Some(used), Some(model)) = (replay.used, model) {
            host.emit(Event::Usage { used, window: model.window, cost: totals.cost }).await;
        }
        let title = self.state.lock().settings.title.clone();
        if let Some(title) = title {
            host.emit(Event::Title(title)).await;
        }
        Ok(())
    }
}

impl Replay {
    fn events(&mut self, seq: Seq, record: Record) -> Vec<Event> {
        match record {
            Record::User(user) if user.shown.is_empty() => Vec::new(),
            Record::User(user) => {
                self.steps = if user.starts_turn { 0 } else { self.steps };
                vec![Event::Prompt(user.shown)]
            }
            Record::SlashCommand { shown, reply } => vec![Event::Prompt(shown), Event::Text(reply)],
            Record::Assistant { message, usage, .. } => {
                self.open = message.tool_calls.into();
                self.steps += 1;
                self.used =
                    usage.map(|usage| usage.input.saturating_add(usage.output)).or(self.used);
                vec![
                    Event::Step(self.steps),
                    Event::Thought(message.reasoning),
                    Event::Text(message.content),
                ]
            }
            Record::Tool(tool) => {
                let mut call = tool.call;
                let requested = self
                    .open
                    .iter()
                    .position(|open| open.id == call.id)
                    .and_then(|at| self.open.remove(at));
                call.input = requested
                    .and_then(|requested| serde_json::from_str(&requested.arguments).ok())
                    .unwrap_or_default();
                let (failed, output) = (tool.result.is_error, text_of(&tool.result.content));
                let events = [
                    Event::ToolAnnounced(call.clone()),
                    Event::ToolFinished { call, failed, output, exit: tool.exit },
                ];
                events.into_iter().chain(tool.plan.map(Event::Plan)).collect()
            }
            Record::Pruned { .. } => self.compaction(seq, None),
            Record::Summarised { summary, .. } => self.compaction(seq, Some(summary)),
            Record::System { .. }
            | Record::Changes { .. }
            | Record::Spent { .. }
            | Record::Rebased => Vec::new(),
            Record::Refused { .. } | Record::Undone { .. } | Record::Redone { .. } => Vec::new(),
        }
    }

    fn compaction(&mut self, seq: Seq, summary: Option<String>) -> Vec<Event> {
        self.used = None;
        vec![Event::Compaction {
            id: format!("compaction-{seq}"),
            state: Compaction::Finished { summary },
        }]
    }
}
