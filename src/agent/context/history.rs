//! The conversation as the model sees it, folded from the log. The same records always give the
//! same messages, so a restart changes no byte of a request.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::meter::{is_credible, tokens};
use super::pruning::prune;
use super::reminders;
use crate::base::text::estimate_tokens;
use crate::message::{Assistant, Message, Part, Todo, ToolCall, Usage};
use crate::store::{Briefing, Record, Seq, Sighting, Timeline, Tool, User};
use crate::tools::files::SeenFiles;

#[derive(Default)]
pub struct History {
    pub system: String,
    pub system_tokens: u64,
    pub messages: Vec<Message>,
    /// One for each of `messages`.
    pub entries: Vec<Entry>,
    /// The estimate for all of `messages`.
    pub message_tokens: u64,
    /// The prompts that compaction keeps word for word: the session's first, and the last turn's.
    pub prompts: Vec<(Seq, Vec<Part>)>,
    pub turn_start: Seq,
    pub plan: Vec<Todo>,
    pub seen: Arc<SeenFiles>,
    /// The folders in which calls have read, written or run something.
    pub visited: BTreeSet<PathBuf>,
    /// Every id that a call has had, in undone turns too.
    pub call_ids: HashSet<String>,

    pub counted: Option<Count>,
    first_briefing: Option<Briefing>,
}

/// The provider's last count of the context.
#[derive(Clone, Copy)]
pub struct Count {
    pub tokens: u64,
    /// The number of messages that it covers.
    pub messages: usize,
}

pub struct Entry {
    pub seq: Seq,
    pub tokens: u64,
    briefing: Option<Briefing>,
}

impl History {
    pub fn from_records(records: Vec<(Seq, Record)>) -> Self {
        let mut history = Self::default();
        for (_, record) in &records {
            history.note_call_ids(record);
        }
        let mut accepted = Vec::new();
        for (seq, record) in Timeline::new(records).live {
            match record {
                Record::Refused { from } => accepted.retain(|(seq, _)| *seq < from),
                record => accepted.push((seq, record)),
            }
        }
        for (seq, record) in accepted {
            history.fold(seq, record);
        }
        history
    }

    /// Adds a record that rewinds nothing.
    pub fn push(&mut self, seq: Seq, record: Record) {
        self.note_call_ids(&record);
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

    fn note_call_ids(&mut self, record: &Record) {
        if let Record::Assistant { message, .. } = record {
            self.call_ids.extend(message.tool_calls.iter().map(|call| call.id.clone()));
        }
    }

    fn fold(&mut self, seq: Seq, record: Record) {
        match record {
            Record::System { content, briefing } => {
                self.system_tokens = estimate_tokens(&content);
                self.system = content;
                self.first_briefing = Some(briefing);
            }
            Record::User(user) => self.add_user(seq, user),
            Record::Assistant { mut message, usage, interrupted } => {
                if interrupted {
                    message.content.push_str("\n[The user interrupted this reply.]");
                    message.reasoning.clear();
                }
                self.add_reply(seq, message, usage);
            }
            Record::Tool(tool) => self.add_result(seq, *tool),
            Record::Pruned { before } => {
                let old = self.entries.iter_mut().take_while(|entry| entry.seq < before);
                for (entry, message) in old.zip(&mut self.messages) {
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
            // The model never sees the other kinds.
            _ => {}
        }
    }

    fn add_user(&mut self, seq: Seq, user: User) {
        if user.starts_turn {
            self.turn_start = seq;
            self.prompts.truncate(1);
        }
        if !user.shown.is_empty() {
            self.prompts.push((seq, user.content.clone()));
        }
        self.see(user.seen);
        let reminder = user.reminder.map(|text| Part::text(reminders::tagged(&text)));
        let parts = reminder.into_iter().chain(user.content).collect();
        self.append(seq, Message::User(parts), user.briefing);
    }

    fn add_reply(&mut self, seq: Seq, reply: Assistant, usage: Option<Usage>) {
        let sent = self.system_tokens + self.message_tokens;
        self.append(seq, Message::Assistant(reply), None);
        if let Some(usage) = usage
            && is_credible(usage.input, sent)
        {
            self.counted = Some(Count {
                tokens: usage.input.saturating_add(usage.output),
                messages: self.messages.len(),
            });
        }
    }

    fn add_result(&mut self, seq: Seq, tool: Tool) {
        // A command that failed has still been in its folder.
        if !tool.result.is_error || tool.detail.is_some() {
            self.visited.extend(tool.call.folders().map(Path::to_owned));
        }
        if let Some(plan) = tool.plan {
            self.plan = plan;
        }
        self.see(tool.seen);
        self.append(seq, Message::Tool(tool.result), None);
    }

    fn see(&mut self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            Arc::make_mut(&mut self.seen).add(sighting);
        }
    }

    fn append(&mut self, seq: Seq, message: Message, briefing: Option<Briefing>) {
        let tokens = tokens(&message);
        self.message_tokens += tokens;
        self.entries.push(Entry { seq, tokens, briefing });
        self.messages.push(message);
    }

    /// Earlier messages have been rewritten, which voids the provider's count and its signatures.
    fn rebase(&mut self) {
        self.message_tokens = self.tokens_from(0);
        self.counted = None;
        for message in &mut self.messages {
            if let Message::Assistant(reply) = message {
                reply.rebased = true;
            }
        }
    }
}
