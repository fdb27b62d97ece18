//! Hermes's messages as a Talaria log. On compacting, Hermes writes the first and last messages
//! again around a summary; here each message appears once, and the summary says where to go on from.

use std::collections::HashSet;

use serde_json::Value;

use super::messages::{Message, Role};
use super::source::field;
use crate::base::text;
use crate::message::{Assistant, Block, Call, CallKind, Outcome, Part, ToolCall};
use crate::store::{Record, Seq, Tool, User};

const HEADING: &str = "[Earlier conversation was compacted. This is a record of the past.]";
const NO_RESULT: &str = "Hermes recorded no result for this call.";
const MAX_QUOTED_BYTES: usize = 4_000;
const ORIGIN: &str = "hermes";

#[derive(Default)]
pub struct Conversation {
    messages: Vec<Message>,
    summaries: Vec<Summary>,
}

struct Summary {
    message: Message,
    /// The number of messages before it.
    place: usize,
    /// The first message that the model still sees.
    keep_from: usize,
}

impl Conversation {
    pub fn new(all: Vec<Message>) -> Self {
        let mut conversation = Self::default();
        let mut rest = all.as_slice();
        while let Some((message, later)) = rest.split_first() {
            rest = later;
            if message.role != Role::Summary {
                conversation.messages.push(message.clone());
                continue;
            }
            // Without archived messages, what surrounds the summary is all that is left.
            let mut tail = 0;
            if conversation.messages.first().is_some_and(|first| first.is_archived) {
                conversation.drop_copied_head();
                tail = overlap(&conversation.messages, rest);
                rest = rest.get(tail..).unwrap_or_default();
            }
            let place = conversation.messages.len();
            conversation.summaries.push(Summary {
                message: message.clone(),
                place,
                keep_from: place - tail,
            });
        }
        conversation
    }

    pub fn first_prompt(&self) -> Option<String> {
        let prompts = self.messages.iter().filter(|message| message.role == Role::User);
        prompts.map(Message::text).find(|text| !text.trim().is_empty())
    }

    /// The session's records, each with its time. There is no system prompt: the next turn writes
    /// Talaria's own.
    pub fn records(&self) -> Vec<(i64, Record)> {
        let mut records = Vec::new();
        // The number of the first record at each place among the messages.
        let mut seqs = Vec::new();
        let mut call_ids = HashSet::new();
        let mut summaries = self.summaries.iter().peekable();
        for place in 0..=self.messages.len() {
            seqs.push(records.len() as Seq + 1);
            while let Some(summary) = summaries.next_if(|summary| summary.place == place) {
                let keep_from = seqs.get(summary.keep_from).copied().unwrap_or_default();
                records.push((summary.message.at, self.summarised(&summary.message, keep_from)));
            }
            match self.messages.get(place..).unwrap_or_default() {
                [message, ..] if message.role == Role::User => {
                    records.push((message.at, prompt(message)))
                }
                [message, later @ ..] if message.role == Role::Assistant => {
                    records.extend(step(message, later, &mut call_ids));
                }
                _ => {}
            }
        }
        records
    }

    /// Removes the copies of the first messages, which Hermes wrote just before a summary.
    fn drop_copied_head(&mut self) {
        let count = self.messages.len();
        let settled = self.summaries.last().map_or(0, |summary| summary.place);
        let since = self.messages.get(settled.max(count.div_ceil(2))..).unwrap_or_default();
        self.messages.truncate(count - overlap(since, &self.messages));
    }

    fn summarised(&self, summary: &Message, keep_from: Seq) -> Record {
        let mut content = vec![Part::text(HEADING)];
        if let Some(first) = self.first_prompt() {
            let first = text::clip(&first, MAX_QUOTED_BYTES);
            content.push(Part::text(format!("The user's first request was:\n{first}")));
        }
        content.push(Part::text(format!("Summary:\n{}", summary.text())));
        Record::Summarised { keep_from, content, summary: summary.text(), usage: None }
    }
}

/// How many messages at the end of `earlier` are also the start of `later`.
fn overlap(earlier: &[Message], later: &[Message]) -> usize {
    let is_shared = |count: &usize| {
        let end = earlier.iter().skip(earlier.len() - count);
        end.zip(later).all(|(original, copy)| copy.is_copy_of(original))
    };
    (1..=earlier.len().min(later.len())).rev().find(is_shared).unwrap_or(0)
}

fn prompt(message: &Message) -> Record {
    let shown = message.content.iter().map(|part| match part.clone() {
        Part::Text { text } => Block::Text { text },
        Part::Image(image) => Block::Image(image),
    });
    let mut content = message.content.clone();
    if let Some(sent) = &message.sent {
        content.retain(|part| part.as_text().is_none());
        content.insert(0, Part::text(sent));
    }
    Record::User(User { content, shown: shown.collect(), starts_turn: true, ..User::default() })
}

/// A reply, then exactly one result for each of its calls, in their order.
fn step(reply: &Message, later: &[Message], call_ids: &mut HashSet<String>) -> Vec<(i64, Record)> {
    let mut results: Vec<_> = later.iter().take_while(|next| next.role == Role::Tool).collect();
    let mut calls = reply.calls.clone();
    let mut records = Vec::new();
    for call in &mut calls {
        let place =
            results.iter().position(|result| call.id.is_empty() || result.call_id == call.id);
        let result = place.map(|place| results.remove(place));
        if call.id.is_empty() || call_ids.contains(&call.id) {
            call.id = format!("{ORIGIN}_{}", call_ids.len());
        }
        call_ids.insert(call.id.clone());
        records.push((result.unwrap_or(reply).at, tool(call, result)));
    }
    let record = Record::Assistant {
        message: Assistant {
            content: reply.text(),
            reasoning: reply.reasoning.clone(),
            tool_calls: calls,
            origin: ORIGIN.into(),
            ..Assistant::default()
        },
        usage: None,
        interrupted: false,
    };
    records.insert(0, (reply.at, record));
    records
}

fn tool(call: &ToolCall, result: Option<&Message>) -> Record {
    let json: Value =
        result.and_then(|result| serde_json::from_str(&result.text()).ok()).unwrap_or_default();
    let has_failed = json["success"] == false
        || json["error"].as_str().is_some_and(|error| !error.is_empty())
        || json["exit_code"].as_i64().is_some_and(|code| code != 0);
    let content = result.map_or(vec![Part::text(NO_RESULT)], |result| result.content.clone());
    let outcome = match result {
        None => Outcome::Interrupted,
        Some(_) if has_failed => Outcome::Failed,
        Some(_) => Outcome::Done,
    };
    Record::Tool(Box::new(Tool::new(card(call), outcome, content)))
}

fn card(call: &ToolCall) -> Call {
    let (kind, verb) = match call.name.as_str() {
        "read_file" => (CallKind::Read, "Read"),
        "write_file" => (CallKind::Edit, "Write"),
        "patch" => (CallKind::Edit, "Edit"),
        "search_files" | "session_search" => (CallKind::Search, "Search"),
        "web_search" => (CallKind::Fetch, "Search the web for"),
        "terminal" => (CallKind::Execute, ""),
        name => (CallKind::Other, name),
    };
    let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
    let object = field(&arguments, &["command", "pattern", "query", "path", "goal", "name"]);
    let title = text::one_line(&format!("{verb} {}", object.unwrap_or_default()), 200);
    Call {
        id: call.id.clone(),
        name: call.name.clone(),
        ..Call::new(kind, if title.is_empty() { &call.name } else { &title })
    }
}
