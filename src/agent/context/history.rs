//! The conversation as the model sees it, folded from the log. The same records always give the
//! same messages, so a restart changes no byte of a request.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::meter::{is_credible, tokens};
use super::pruning::prune;
use super::reminders;
use crate::base::text::estimate_tokens;
use crate::message::{Assistant, CallKind, Message, Outcome, Part, Todo, ToolCall, Usage};
use crate::store::{Briefing, Opening, Record, Seq, Sighting, Timeline, Tool, User};
use crate::tools::files::SeenFiles;

/// The tools with which a guided model changes files.
pub const EDITS: [&str; 2] = ["patch", "write_file"];
/// Each watched file costs every step a look at the disk.
const MAX_WATCHED: usize = 64;

#[derive(Default)]
pub struct History {
    pub system: String,
    pub system_tokens: u64,
    /// A request shares them while it is encoded.
    pub messages: Arc<Vec<Message>>,
    /// One for each of `messages`.
    pub entries: Vec<Entry>,
    /// The estimate for all of `messages`.
    pub message_tokens: u64,
    /// The user's own messages, which compaction keeps word for word as far as they fit.
    pub prompts: Vec<(Seq, Vec<Part>)>,
    pub turn_start: Seq,
    pub plan: Vec<Todo>,
    pub opening: Option<Opening>,
    pub seen: Arc<SeenFiles>,
    /// The files that the model saw last and has heard of no change to, oldest first.
    pub watched: Vec<Sighting>,
    /// The ids of this turn's edits that failed. One that the user refused is not among them.
    pub failed_edits: HashSet<String>,
    /// The folders in which calls have read, written or run something.
    pub visited: BTreeSet<PathBuf>,
    /// Every id that a call has had, in undone turns too.
    pub call_ids: HashSet<String>,

    pub counted: Option<Count>,
    first_briefing: Option<Briefing>,
    /// The messages before these places are pruned, and rebased. Going over them again each time
    /// would make loading a history quadratic.
    pruned_before: Seq,
    rebased_before: Seq,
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
    /// What a result shows of a file, until it is pruned.
    pub read: Option<Sighting>,
    briefing: Option<Briefing>,
}

impl History {
    pub fn from_records(records: Vec<(Seq, Record)>) -> Self {
        let mut history = Self::default();
        for (_, record) in &records {
            history.note_call_ids(record);
        }
        let mut accepted: Vec<(Seq, Record)> = Vec::new();
        for (seq, record) in Timeline::new(records).live {
            match record {
                Record::Refused { from } => {
                    accepted.truncate(accepted.partition_point(|(seq, _)| *seq < from))
                }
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

    /// The messages from the latest prompt on.
    pub fn this_turn(&self) -> &[Message] {
        &self.messages[self.entries.partition_point(|entry| entry.seq < self.turn_start)..]
    }

    pub fn has_seen(&self, real: &Path) -> bool {
        self.watched.iter().any(|seen| seen.path == real)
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
                self.prune(before);
                self.rebase(seq);
            }
            Record::Summarised { keep_from, content, .. } => {
                self.summarise(keep_from, Message::User(content));
                self.rebase(seq);
            }
            Record::Rebased => self.rebase(seq),
            // The model never sees the other kinds.
            _ => {}
        }
    }

    fn add_user(&mut self, seq: Seq, user: User) {
        if user.starts_turn {
            self.turn_start = seq;
            self.failed_edits.clear();
        }
        if !user.shown.is_empty() {
            self.prompts.push((seq, user.content.clone()));
        } else if let Some((_, prompt)) = self.prompts.last_mut() {
            // The text of a slash command follows its name, once its own commands have run.
            prompt.extend(user.content.iter().cloned());
        }
        self.watched.retain(|seen| !user.changed.contains(&seen.path));
        self.see(user.seen);
        let opening = user.opening.as_ref().map(|opening| Part::text(opening.tagged()));
        self.opening = user.opening.or(self.opening.take());
        let reminder = user.reminder.map(|text| Part::text(reminders::tagged(&text)));
        let parts = opening.into_iter().chain(reminder).chain(user.content).collect();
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
            self.visited.extend(tool.call.folders().into_iter().map(Path::to_owned));
        }
        if let Some(plan) = tool.plan {
            self.plan = plan;
        }
        if EDITS.contains(&&*tool.call.name) && tool.outcome == Outcome::Failed {
            self.failed_edits.insert(tool.call.id);
        }
        let read = if tool.call.kind == CallKind::Read { tool.seen.first().cloned() } else { None };
        self.see(tool.seen);
        self.append(seq, Message::Tool(tool.result), None);
        if let Some(entry) = self.entries.last_mut() {
            entry.read = read;
        }
    }

    fn see(&mut self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            self.watched.retain(|seen| seen.path != sighting.path);
            if self.watched.len() == MAX_WATCHED {
                self.watched.remove(0);
            }
            self.watched.push(sighting.clone());
            Arc::make_mut(&mut self.seen).add(sighting);
        }
    }

    fn append(&mut self, seq: Seq, message: Message, briefing: Option<Briefing>) {
        let tokens = tokens(&message);
        self.message_tokens += tokens;
        self.entries.push(Entry { seq, tokens, read: None, briefing });
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn prune(&mut self, before: Seq) {
        for index in self.index_of(self.pruned_before)..self.index_of(before) {
            let entry = &mut self.entries[index];
            let message = &mut Arc::make_mut(&mut self.messages)[index];
            prune(message);
            let pruned = tokens(message);
            if pruned < entry.tokens {
                entry.read = None;
            }
            self.message_tokens = self.message_tokens - entry.tokens + pruned;
            entry.tokens = pruned;
        }
        self.pruned_before = self.pruned_before.max(before);
    }

    fn summarise(&mut self, keep_from: Seq, summary: Message) {
        let replaced = ..self.index_of(keep_from);
        let entry = Entry { seq: 0, tokens: tokens(&summary), read: None, briefing: None };
        self.entries.splice(replaced, [entry]);
        Arc::make_mut(&mut self.messages).splice(replaced, [summary]);
        self.message_tokens = self.tokens_from(0);
    }

    /// Earlier messages have been rewritten, which voids the provider's count and its signatures.
    fn rebase(&mut self, now: Seq) {
        self.counted = None;
        let start = self.index_of(self.rebased_before);
        for message in &mut Arc::make_mut(&mut self.messages)[start..] {
            if let Message::Assistant(reply) = message {
                reply.rebased = true;
            }
        }
        self.rebased_before = now;
    }

    /// The index of the first message from `seq` on.
    fn index_of(&self, seq: Seq) -> usize {
        self.entries.partition_point(|entry| entry.seq < seq)
    }
}
