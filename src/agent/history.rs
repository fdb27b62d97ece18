//! The conversation as the model sees it, folded from the log. The same records always give the
//! same messages, so a restart changes no byte of a request.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::base::text::{self, estimate_tokens};
use crate::message::{Message, Part, Todo, ToolCall, text_of};
use crate::store::{Briefing, Record, Seq, Timeline};

const MESSAGE_TOKENS: u64 = 6;
const IMAGE_TOKENS: u64 = 1_200;
/// How much of an old result or argument outlives pruning.
const STUB_BYTES: usize = 100;

#[derive(Default)]
pub struct History {
    pub system: String,
    pub messages: Vec<Message>,
    /// One for each of `messages`.
    pub entries: Vec<Entry>,
    /// The prompts that compaction keeps word for word: the session's first, and the last turn's.
    pub prompts: Vec<(Seq, Vec<Part>)>,
    pub turn_start: Seq,
    pub plan: Vec<Todo>,
    pub seen: Arc<HashMap<PathBuf, String>>,
    /// The folders in which calls have read, written or run something.
    pub visited: BTreeSet<PathBuf>,
    pub call_ids: HashSet<String>,
    pub totals: Totals,
    /// The provider's count of the context, and the number of messages that it covers.
    pub counted: Option<(u64, usize)>,
    first_briefing: Option<Briefing>,
}

pub struct Entry {
    pub seq: Seq,
    pub tokens: u64,
    briefing: Option<Briefing>,
}

/// Everything that was paid for, undone turns included.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub requests: u64,
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub cost: Option<f64>,
}

impl History {
    pub fn from_records(records: Vec<(Seq, Record)>) -> Self {
        let mut history = Self::default();
        records.iter().for_each(|(_, record)| history.account(record));
        let mut accepted = Vec::new();
        for (seq, record) in Timeline::new(records).live {
            match record {
                Record::Refused { from } => accepted.retain(|(seq, _)| *seq < from),
                record => accepted.push((seq, record)),
            }
        }
        accepted.into_iter().for_each(|(seq, record)| history.fold(seq, record));
        history
    }

    /// Adds a record that rewinds nothing.
    pub fn push(&mut self, seq: Seq, record: Record) {
        self.account(&record);
        self.fold(seq, record);
    }

    /// What the model can still see of its surroundings. `None` before the first prompt.
    pub fn briefing(&self) -> Option<&Briefing> {
        self.entries
            .iter()
            .rev()
            .find_map(|entry| entry.briefing.as_ref())
            .or(self.first_briefing.as_ref())
    }

    /// Calls of the last reply that have no result, as a crash leaves them.
    pub fn open_calls(&self) -> Vec<ToolCall> {
        let mut answered = HashSet::new();
        for message in self.messages.iter().rev() {
            match message {
                Message::Tool(result) => drop(answered.insert(&result.tool_call_id)),
                Message::Assistant(reply) => {
                    let open = reply.tool_calls.iter().filter(|call| !answered.contains(&call.id));
                    return open.cloned().collect();
                }
                Message::User(_) => break,
            }
        }
        Vec::new()
    }

    pub fn tokens_from(&self, index: usize) -> u64 {
        self.entries.iter().skip(index).map(|entry| entry.tokens).sum()
    }

    fn account(&mut self, record: &Record) {
        if let Record::Assistant { message, .. } = record {
            self.call_ids.extend(message.tool_calls.iter().map(|call| call.id.clone()));
        }
        self.totals.add(record);
    }

    fn fold(&mut self, seq: Seq, record: Record) {
        match record {
            Record::System { content, briefing } => {
                (self.system, self.first_briefing) = (content, Some(briefing))
            }
            Record::User(user) => {
                if user.starts_turn {
                    self.turn_start = seq;
                    self.prompts.truncate(1);
                }
                if !user.shown.is_empty() {
                    self.prompts.push((seq, user.content.clone()));
                }
                if !user.seen.is_empty() {
                    Arc::make_mut(&mut self.seen).extend(user.seen);
                }
                let reminder = user
                    .reminder
                    .map(|text| Part::text(format!("<reminder>\n{text}\n</reminder>")));
                self.append(
                    seq,
                    Message::User(reminder.into_iter().chain(user.content).collect()),
                    user.briefing,
                );
            }
            Record::Assistant { mut message, usage, interrupted } => {
                if interrupted {
                    message.content.push_str("\n[The user interrupted this reply.]");
                    message.reasoning.clear();
                }
                // Some servers report a token count that has nothing to do with the request.
                let sent = estimate_tokens(&self.system) + self.tokens_from(0);
                self.append(seq, Message::Assistant(message), None);
                if let Some(usage) = usage.filter(|usage| usage.input >= sent / 4) {
                    self.counted =
                        Some((usage.input.saturating_add(usage.output), self.messages.len()));
                }
            }
            Record::Tool(tool) => {
                if !tool.result.is_error || tool.exit.is_some() {
                    self.visited.extend(tool.call.folders().map(Path::to_owned));
                }
                if let Some(plan) = tool.plan {
                    self.plan = plan;
                }
                if let Some((path, digest)) = tool.seen {
                    Arc::make_mut(&mut self.seen).insert(path, digest);
                }
                self.append(seq, Message::Tool(tool.result), None);
            }
            Record::Pruned { before } => {
                for (message, entry) in self
                    .messages
                    .iter_mut()
                    .zip(&mut self.entries)
                    .take_while(|(_, entry)| entry.seq < before)
                {
                    prune(message);
                    entry.tokens = tokens(message);
                }
                self.rebase();
            }
            Record::Summarised { keep_from, content, .. } => {
                let replaced = ..self.entries.partition_point(|entry| entry.seq < keep_from);
                let summary = Message::User(content);
                self.entries
                    .splice(replaced, [Entry { seq: 0, tokens: tokens(&summary), briefing: None }]);
                self.messages.splice(replaced, [summary]);
                self.rebase();
            }
            Record::Rebased => self.rebase(),
            Record::Changes { .. } | Record::Spent { .. } | Record::SlashCommand { .. } => {}
            Record::Refused { .. } | Record::Undone { .. } | Record::Redone { .. } => {}
        }
    }

    fn append(&mut self, seq: Seq, message: Message, briefing: Option<Briefing>) {
        self.entries.push(Entry { seq, tokens: tokens(&message), briefing });
        self.messages.push(message);
    }

    fn rebase(&mut self) {
        self.counted = None;
        for message in &mut self.messages {
            if let Message::Assistant(reply) = message {
                reply.rebased = true;
            }
        }
    }
}

impl Totals {
    pub fn of(records: &[(Seq, Record)]) -> Self {
        let mut totals = Self::default();
        records.iter().for_each(|(_, record)| totals.add(record));
        totals
    }

    fn add(&mut self, record: &Record) {
        if let Some(usage) = record.usage() {
            self.requests += 1;
            self.input = self.input.saturating_add(usage.input);
            self.cached = self.cached.saturating_add(usage.cache_read);
            self.output = self.output.saturating_add(usage.output);
            self.cost = usage.cost.map(|cost| cost + self.cost.unwrap_or(0.0)).or(self.cost);
        }
    }
}

pub fn tokens(message: &Message) -> u64 {
    let content = match message {
        Message::User(parts) => part_tokens(parts),
        Message::Tool(result) => part_tokens(&result.content),
        Message::Assistant(reply) => {
            let calls = reply
                .tool_calls
                .iter()
                .map(|call| 2 * MESSAGE_TOKENS + estimate_tokens(&call.arguments));
            estimate_tokens(&reply.content) + estimate_tokens(&reply.reasoning) + calls.sum::<u64>()
        }
    };
    MESSAGE_TOKENS + content
}

pub fn part_tokens(parts: &[Part]) -> u64 {
    parts.iter().map(|part| part.as_text().map_or(IMAGE_TOKENS, estimate_tokens)).sum()
}

/// Cuts long results and arguments down to stubs. Doing it twice changes nothing more.
pub fn prune(message: &mut Message) {
    match message {
        Message::Tool(result) if part_tokens(&result.content) > 2 * STUB_BYTES as u64 => {
            let start = text::head(&text_of(&result.content), STUB_BYTES).to_owned();
            result.content = vec![Part::text(format!(
                "{start}\n[The rest of this old output was dropped to save room.]"
            ))];
        }
        Message::Assistant(reply) => {
            for call in
                reply.tool_calls.iter_mut().filter(|call| call.arguments.len() > 6 * STUB_BYTES)
            {
                if let Ok(mut arguments) = serde_json::from_str(&call.arguments) {
                    shorten_strings(&mut arguments);
                    call.arguments = arguments.to_string();
                }
            }
        }
        Message::Tool(_) | Message::User(_) => {}
    }
}

fn shorten_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > 3 * STUB_BYTES => {
            *text =
                format!("{}[… dropped from history to save room]", text::head(text, STUB_BYTES));
        }
        Value::Array(items) => items.iter_mut().for_each(shorten_strings),
        Value::Object(fields) => fields.values_mut().for_each(shorten_strings),
        _ => {}
    }
}
