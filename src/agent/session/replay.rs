//! A stored session, told again in the events that it first produced.

use std::collections::VecDeque;

use super::{Session, Totals};
use crate::agent::{Error, calls};
use crate::base::blocking;
use crate::host::{Compaction, Event};
use crate::message::ToolCall;
use crate::store::{self, Record, Seq, StoreError, Timeline};

#[derive(Default)]
struct Replay {
    /// Calls whose results have not come yet.
    open: VecDeque<ToolCall>,
    turn_start: Seq,
    steps: u32,
    /// The size of the context at the last reply.
    used: Option<u64>,
}

pub async fn stored_records(session: &Session) -> Result<Vec<(Seq, Record)>, Error> {
    let file = session.file.clone();
    match blocking(move || file.records()).await {
        // It is open here, and has had no prompt yet.
        Err(StoreError::NotFound) => Ok(Vec::new()),
        records => Ok(records?),
    }
}

pub async fn replay(session: &Session) -> Result<(), Error> {
    let records = stored_records(session).await?;
    let totals = Totals::of(&records);
    let mut replay = Replay::default();
    for (seq, record) in Timeline::new(records).live {
        for event in replay.events(seq, record) {
            session.emit(event).await;
        }
    }
    for tool in calls::results_after_crash(session, replay.open.into()).await {
        session.emit(Event::ToolAnnounced(tool.call.clone())).await;
        if session.inbox.is_open() {
            // A running turn will finish the call that it is at, and announce the later ones itself.
            break;
        }
        session.emit(Event::ToolFinished { result: tool.call_result(), call: tool.call }).await;
    }
    if let Some(used) = replay.used
        && let Some(model) = session.known_model()
    {
        session.emit(Event::Usage { used, window: model.window, cost: totals.cost }).await;
    }
    if let Some(title) = session.choices.get().title {
        session.emit(Event::Title(title)).await;
    }
    Ok(())
}

/// The id of a step's reply. It does not depend on the reply's own place, which is unknown while it streams.
pub fn reply_id(turn_start: Seq, step: u32) -> Event {
    Event::MessageId(format!("reply-{turn_start}-{step}"))
}

pub fn command_reply_id(seq: Seq) -> Event {
    Event::MessageId(format!("command-{seq}"))
}

pub fn compaction_id(seq: Seq) -> String {
    format!("compaction-{seq}")
}

fn prompt_id(seq: Seq) -> Event {
    Event::MessageId(format!("prompt-{seq}"))
}

impl Replay {
    fn events(&mut self, seq: Seq, record: Record) -> Vec<Event> {
        match record {
            Record::User(user) if !user.shown.is_empty() => {
                if user.starts_turn {
                    self.turn_start = seq;
                    self.steps = 0;
                }
                vec![prompt_id(seq), Event::Prompt(user.shown)]
            }
            Record::SlashCommand { shown, reply } => {
                vec![
                    prompt_id(seq),
                    Event::Prompt(shown),
                    command_reply_id(seq),
                    Event::Text(reply),
                ]
            }
            Record::Assistant { message, usage, .. } => {
                self.open = message.tool_calls.into();
                self.steps += 1;
                if let Some(usage) = usage {
                    self.used = Some(usage.input.saturating_add(usage.output));
                }
                vec![
                    Event::Step(self.steps),
                    reply_id(self.turn_start, self.steps),
                    Event::Thought(message.reasoning),
                    Event::Text(message.content),
                ]
            }
            Record::Tool(tool) => self.call(*tool),
            Record::Pruned { .. } => self.compaction(seq, None),
            Record::Summarised { summary, .. } => self.compaction(seq, Some(summary)),
            _ => Vec::new(),
        }
    }

    fn call(&mut self, tool: store::Tool) -> Vec<Event> {
        let result = tool.call_result();
        let mut call = tool.call;
        if let Some(place) = self.open.iter().position(|open| open.id == call.id)
            && let Some(requested) = self.open.remove(place)
        {
            call.input = serde_json::from_str(&requested.arguments).unwrap_or_default();
        }
        let mut events =
            vec![Event::ToolAnnounced(call.clone()), Event::ToolFinished { call, result }];
        events.extend(tool.plan.map(Event::Plan));
        events
    }

    fn compaction(&mut self, seq: Seq, summary: Option<String>) -> Vec<Event> {
        self.used = None;
        vec![Event::Compaction { id: compaction_id(seq), state: Compaction::Finished { summary } }]
    }
}
