//! Keeps the searchable text in `index.db` in step with the session files.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::time::Instant;

use rusqlite::{Connection, Result};
use serde::Serialize;
use serde_json::Value;

use super::{Record, Seq, Store, StoreError, Timeline, words};
use crate::base::text;
use crate::message::{Block, text_of};

/// This tool's calls and results only repeat other sessions, so they are not indexed.
pub const SEARCH_TOOL: &str = "session_search";
const RECORDS_AT_ONCE: i64 = 100;
/// To erase this many messages, one rewrite of the index is quicker than removing each word.
const BULK_MESSAGES: usize = 200;
const MAX_PROSE_BYTES: usize = 1 << 20;
const MAX_DATA_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Title,
    User,
    Assistant,
    ToolCall,
    ToolResult,
}

/// A message's row id, which packs its session's number, its record's place and its role. That lets
/// a search group and weigh matches without reading a row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(pub i64);

/// How far one session has been indexed.
struct Progress {
    number: i64,
    indexed: Seq,
    title: Option<String>,
    /// A title is made from the first prompt, and so is undone with it.
    title_undone: bool,
}

/// Records to index in one go.
struct Batch {
    records: Vec<(Seq, Record)>,
    /// The batch is the whole log, since a new record changes which earlier ones count.
    is_whole_log: bool,
}

impl Key {
    const ROLES: [Role; 5] =
        [Role::Title, Role::User, Role::Assistant, Role::ToolCall, Role::ToolResult];

    pub fn all_of(session: i64) -> RangeInclusive<i64> {
        session << 32..=(session << 32 | 0xffff_ffff)
    }

    pub fn session(self) -> i64 {
        self.0 >> 32
    }

    pub fn role(self) -> Role {
        let role = Self::ROLES.get(self.0 as usize & 7);
        role.copied().unwrap_or(Role::ToolResult)
    }

    fn new(session: i64, seq: Seq, role: Role) -> Self {
        Self(session << 32 | (seq << 3 & 0xffff_ffff) | role as i64)
    }
}

/// Indexes new records, those of recent sessions first. Returns false if it stopped at `deadline`.
/// Sessions that cannot be read are added to `unreadable`, and left for another time.
pub fn advance(
    store: &Store,
    index: &Connection,
    deadline: Instant,
    unreadable: &mut HashSet<String>,
) -> Result<bool> {
    let sql = "SELECT id, number, indexed, title, title_undone FROM sessions
               WHERE behind ORDER BY updated DESC";
    let mut statement = index.prepare(sql)?;
    let behind = statement.query_map([], |row| {
        let progress = Progress {
            number: row.get(1)?,
            indexed: row.get(2)?,
            title: row.get(3)?,
            title_undone: row.get(4)?,
        };
        Ok((row.get::<_, String>(0)?, progress))
    })?;
    for (id, mut progress) in behind.collect::<Result<Vec<_>>>()? {
        let mut is_behind = !unreadable.contains(&id);
        while is_behind {
            let batch = match progress.next_batch(store, &id) {
                Ok(batch) => batch,
                Err(error) => {
                    tracing::warn!("not searchable: {error}");
                    unreadable.insert(id);
                    break;
                }
            };
            let has_more = !batch.is_whole_log && batch.records.len() as i64 == RECORDS_AT_ONCE;
            let is_batch_done = progress.index_batch(index, &batch, deadline)?;
            is_behind = has_more || !is_batch_done;
            progress.save(index, is_behind)?;
            if Instant::now() > deadline {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Erases every message of some sessions, and leaves no trace of their words.
pub fn erase(index: &Connection, sessions: impl IntoIterator<Item = i64>) -> Result<()> {
    let mut keys = Vec::new();
    for session in BTreeSet::from_iter(sessions) {
        keys.extend(keys_of(index, session)?);
    }
    let remove = || keys.iter().try_for_each(|key| put(index, *key, ""));
    if keys.len() < BULK_MESSAGES {
        return remove();
    }
    index.execute_batch("INSERT INTO words (words, rank) VALUES ('secure-delete', 0)")?;
    remove()?;
    index.execute_batch(
        "INSERT INTO words (words) VALUES ('optimize');
         INSERT INTO words (words, rank) VALUES ('secure-delete', 1);",
    )
}

impl Progress {
    fn next_batch(&self, store: &Store, id: &str) -> Result<Batch, StoreError> {
        let file = store.session(id)?;
        let records = file.records_after(self.indexed, RECORDS_AT_ONCE)?;
        if records.iter().any(|(_, record)| record.rewinds()) {
            return Ok(Batch { records: file.records()?, is_whole_log: true });
        }
        Ok(Batch { records, is_whole_log: false })
    }

    /// Returns false if it stopped at `deadline`. It stops only after a new record, so that every
    /// call makes progress.
    fn index_batch(
        &mut self,
        index: &Connection,
        batch: &Batch,
        deadline: Instant,
    ) -> Result<bool> {
        let records = &batch.records;
        let live = Timeline::live_places(records);
        let is_undone = |seq: Seq| !live.contains(&seq);
        if batch.is_whole_log {
            let first = records.iter().find(|(_, record)| record.starts_turn());
            self.title_undone = first.is_some_and(|(seq, _)| is_undone(*seq));
        }
        let title = if self.title_undone { None } else { self.title.as_deref() };
        let title_key = Key::new(self.number, 0, Role::Title);
        put(index, title_key, title.unwrap_or_default())?;
        for (seq, record) in records {
            for (role, text) in messages(record) {
                let text = if is_undone(*seq) { "" } else { text.trim() };
                put(index, Key::new(self.number, *seq, role), text)?;
            }
            if *seq > self.indexed {
                self.indexed = *seq;
                if Instant::now() > deadline {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn save(&self, index: &Connection, is_behind: bool) -> Result<()> {
        let sql = "UPDATE sessions SET indexed = ?, title_undone = ?, behind = ? WHERE number = ?";
        let row = (self.indexed, self.title_undone, is_behind, self.number);
        index.prepare_cached(sql)?.execute(row).map(drop)
    }
}

/// Sets the text of a message. An empty text removes the message.
fn put(index: &Connection, Key(key): Key, text: &str) -> Result<()> {
    let old = text_at(index, Key(key))?;
    let run = |sql: &str, text: &str| index.prepare_cached(sql)?.execute((key, text));
    if old == text {
        return Ok(());
    }
    if !old.is_empty() {
        let sql = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)";
        run(sql, &words::indexed(&old))?;
        index.prepare_cached("DELETE FROM messages WHERE key = ?")?.execute([key])?;
    }
    if !text.is_empty() {
        run("INSERT INTO messages VALUES (?, ?)", text)?;
        let sql = "INSERT INTO words (rowid, text) VALUES (?, ?)";
        run(sql, &words::indexed(text))?;
    }
    Ok(())
}

/// The text of a message, which is empty if there is no such message.
pub fn text_at(index: &Connection, Key(key): Key) -> Result<String> {
    let sql = "SELECT ifnull((SELECT text FROM messages WHERE key = ?), '')";
    index.prepare_cached(sql)?.query_row([key], |row| row.get(0))
}

pub fn keys_of(index: &Connection, session: i64) -> Result<Vec<Key>> {
    index
        .prepare_cached("SELECT key FROM messages WHERE key BETWEEN ? AND ?")?
        .query_map(Key::all_of(session).into_inner(), |row| row.get(0).map(Key))?
        .collect()
}

/// The searchable texts of a record. A summary is left out, since the history behind it is indexed.
fn messages(record: &Record) -> Vec<(Role, String)> {
    match record {
        Record::User(user) => {
            let blocks = user.shown.iter().filter_map(|block| match block {
                Block::Text { text } => Some(ends(text, MAX_PROSE_BYTES)),
                Block::Link { uri, .. } => Some(ends(uri, MAX_DATA_BYTES)),
                Block::Resource { uri, text } => {
                    Some(ends(&format!("{uri}\n{text}"), MAX_DATA_BYTES))
                }
                Block::Image(_) => None,
            });
            vec![(Role::User, blocks.collect::<Vec<_>>().join("\n"))]
        }
        Record::Assistant { message, .. } => {
            let calls = message.tool_calls.iter();
            let calls = calls.filter(|call| call.name != SEARCH_TOOL).map(|call| {
                let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                let arguments = ends(&flatten(&arguments, Names::Dropped), MAX_DATA_BYTES);
                format!("{} {arguments}\n", call.name)
            });
            vec![
                (Role::Assistant, ends(&message.content, MAX_PROSE_BYTES)),
                (Role::ToolCall, calls.collect()),
            ]
        }
        Record::Tool(tool) if tool.call.name != SEARCH_TOOL => {
            let output = text_of(&tool.result.content);
            // In JSON text, the `n` of an escaped line break would join the next word.
            let output = match serde_json::from_str::<Value>(&output) {
                Ok(json) if json.is_object() || json.is_array() => flatten(&json, Names::Kept),
                _ => output,
            };
            vec![(Role::ToolResult, ends(&output, MAX_DATA_BYTES))]
        }
        _ => Vec::new(),
    }
}

/// Whether the names of an object's fields are searchable.
#[derive(Clone, Copy)]
enum Names {
    Kept,
    Dropped,
}

/// JSON as plain words. The recursion is safe, since the parser bounds the depth of `json`.
fn flatten(json: &Value, names: Names) -> String {
    let field = |(name, value): (&String, &Value)| match names {
        Names::Kept => format!("{name}: {}", flatten(value, names)),
        Names::Dropped => flatten(value, names),
    };
    let pieces: Vec<_> = match json {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(|item| flatten(item, names)).collect(),
        Value::Object(fields) => fields.iter().map(field).collect(),
        scalar => return scalar.to_string(),
    };
    pieces.join(" ")
}

/// The start and end of a long text. Unlike `text::clip`, this adds no words that a search could
/// find.
fn ends(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    [text::head(text, max / 2), text::tail(text, max / 2)].join(" … ")
}
