//! A stored session, told again in the events that it first produced.

use std::collections::VecDeque;

use super::{Session, Totals, fork};
use crate::agent::subagent::stored::StoredSubagents;
use crate::agent::{Error, calls};
use crate::base::blocking;
use crate::host::{Compaction, Event};
use crate::message::ToolCall;
use crate::store::{self, Record, Seq, StoreError, Timeline};

#[derive(Default)]
pub struct Replay {
    session_id: String,
    /// Calls whose results have not come yet.
    open: VecDeque<ToolCall>,
    turn_start: Seq,
    steps: u32,
    /// The size of the context at the last reply.
    used: Option<u64>,
    /// The last record of the turn so far, if the turn could have ended with it.
    turn_end: Option<Seq>,
}

/// Whether the session that is replayed is in the middle of a turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Running,
    Idle,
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
    let subagents = StoredSubagents::of(session).await;
    let mut replay = Replay::new(&session.id);
    for (seq, record) in blocking(|| Timeline::new(records)).await.live {
        for event in replay.events(seq, record) {
            subagents.emit_with(event, Activity::Idle).await;
        }
    }
    let activity = if session.inbox.is_open() { Activity::Running } else { Activity::Idle };
    for event in replay.last_events(session, activity).await {
        subagents.emit_with(event, activity).await;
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
    pub fn new(session_id: &str) -> Self {
        Self { session_id: session_id.to_owned(), ..Self::default() }
    }

    pub fn events(&mut self, seq: Seq, record: Record) -> Vec<Event> {
        let ended = match &record {
            Record::User(user) if user.starts_turn => self.turn_end.take(),
            Record::SlashCommand { .. } | Record::Pruned { .. } | Record::Summarised { .. } => {
                self.turn_end.take()
            }
            Record::User(_) | Record::Refused { .. } => {
                self.turn_end = None;
                None
            }
            _ => None,
        };
        let is_from_step = matches!(record, Record::Assistant { .. } | Record::Tool(_));
        let shown = self.show(seq, record);
        if is_from_step {
            self.turn_end = self.open.is_empty().then_some(seq);
        }
        ended.map(|seq| fork::point(&self.session_id, seq)).into_iter().chain(shown).collect()
    }

    /// What follows the last record: the end of its turn, or the calls that have no result.
    pub async fn last_events(&mut self, session: &Session, activity: Activity) -> Vec<Event> {
        let mut events = Vec::new();
        if activity == Activity::Idle {
            events.extend(self.turn_end.map(|seq| fork::point(&self.session_id, seq)));
        }
        for tool in calls::results_after_crash(session, self.open.drain(..).collect()).await {
            events.push(Event::ToolAnnounced(tool.call.clone()));
            if activity == Activity::Running {
                // The turn will finish the call that it is at, and announce the later ones itself.
                break;
            }
            events.push(Event::ToolFinished { result: tool.call_result(), call: tool.call });
        }
        events
    }

    fn show(&mut self, seq: Seq, record: Record) -> Vec<Event> {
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
