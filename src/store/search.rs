//! Finds sessions by their words.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension, Result};
use serde::Serialize;

use super::fulltext::{self, Key, Role};
use super::words::Query;
use super::{Store, StoreError};
use crate::base::text;

const HITS_PER_SESSION: usize = 3;
const LEAD_BYTES: usize = 100;
const SNIPPET_CHARS: usize = 320;
const NEIGHBOUR_CHARS: usize = 160;
const ALL_KEYS: RangeInclusive<i64> = 0..=i64::MAX;
/// SQLite takes a negative `LIMIT` for none.
const NO_LIMIT: i64 = -1;

/// A session that holds every word of a query.
#[derive(Serialize)]
pub struct Found {
    pub id: String,
    pub title: Option<String>,
    pub folder: PathBuf,
    /// The time of the last record, in RFC 3339.
    pub updated: String,
    /// The best matches with the messages around them, in the order of the conversation.
    pub messages: Vec<Excerpt>,
}

#[derive(Serialize)]
pub struct Excerpt {
    pub role: Role,
    /// The excerpt, on one line.
    pub text: String,
    pub matches: bool,
}

struct Search<'a> {
    index: &'a Connection,
    query: &'a Query,
    /// The messages that pose the question, and so cannot answer it.
    hidden: HashSet<Key>,
}

impl Store {
    /// Returns the best `limit` sessions, after indexing whatever is new. Any text is a valid
    /// query. `asking` is the session that searches, whose own question is left out of the results.
    pub fn search(
        &self,
        query: &str,
        limit: usize,
        asking: Option<&str>,
    ) -> Result<Vec<Found>, StoreError> {
        let query = &Query::new(query);
        if query.terms.is_empty() || !self.sessions().exists() {
            return Ok(Vec::new());
        }
        self.with_whole_index(|index| {
            let hidden = match asking {
                Some(id) => question(index, id)?,
                None => HashSet::new(),
            };
            Search { index, query, hidden }.run(limit)
        })
    }
}

impl Found {
    /// A heading, then a line for each message. Those that match start with `>`.
    pub fn describe(&self) -> String {
        let title = text::one_line(self.title.as_deref().unwrap_or("Untitled"), 200);
        let folder = text::one_line(&self.folder.to_string_lossy(), 200);
        let date = text::head(&self.updated, "YYYY-MM-DD".len());
        let lines = self.messages.iter().map(|message| {
            let mark = if message.matches { '>' } else { ' ' };
            let role = match message.role {
                Role::Title => "title",
                Role::User => "user",
                Role::Assistant => "assistant",
                Role::ToolCall => "call",
                Role::ToolResult => "result",
            };
            format!("\n{mark} {role}: {}", message.text)
        });
        let lines: String = lines.collect();
        format!("{title}\n{} · {date} · {folder}{lines}", self.id)
    }
}

impl Search<'_> {
    /// Sessions with all the terms in one message come first, then those that have them spread over
    /// several.
    fn run(&self, limit: usize) -> Result<Vec<Found>> {
        let terms = &self.query.terms;
        let mut chosen = self.ranked(&terms.join(" AND "))?;
        chosen.truncate(limit);
        if chosen.len() < limit && terms.len() > 1 {
            let known: HashSet<_> = chosen.iter().map(|(session, _)| *session).collect();
            for (session, _) in self.ranked(self.rarest()?)? {
                if chosen.len() == limit {
                    break;
                }
                if !known.contains(&session)
                    && let Some(hits) = self.spread_hits(session)?
                {
                    chosen.push((session, hits));
                }
            }
        }
        let describe = |(session, hits): (i64, Vec<Key>)| self.found(session, &hits);
        chosen.into_iter().map(describe).collect()
    }

    /// Returns each matching session with its hits, best first. BM25 would cost too much on common
    /// words, so sessions go by the order of magnitude of their hits' weight, then by date.
    fn ranked(&self, expression: &str) -> Result<Vec<(i64, Vec<Key>)>> {
        let hits = self.hits(expression, ALL_KEYS, NO_LIMIT)?;
        let groups: Vec<_> = hits
            .chunk_by(|a, b| a.session() == b.session())
            .filter_map(|hits| Some((hits.first()?.session(), hits)))
            .collect();
        let sql = "SELECT number FROM sessions ORDER BY updated DESC";
        let mut latest_first = self.index.prepare_cached(sql)?;
        let mut sessions = Vec::new();
        for number in latest_first.query_map([], |row| row.get(0))? {
            if let Ok(place) = groups.binary_search_by_key(&number?, |(session, _)| *session) {
                let (session, hits) = groups[place];
                sessions.push((session, hits.to_vec()));
            }
        }
        // The sort is stable, so equals stay in order of date.
        sessions.sort_by_cached_key(|(_, hits)| {
            Reverse(hits.iter().map(weight).sum::<u64>().checked_ilog2())
        });
        Ok(sessions)
    }

    /// The best hit of each term in a session, if it has them all.
    fn spread_hits(&self, session: i64) -> Result<Option<Vec<Key>>> {
        let mut best = Vec::new();
        for term in &self.query.terms {
            let hits = self.hits(term, Key::all_of(session), NO_LIMIT)?;
            match hits.into_iter().max_by_key(weight) {
                Some(hit) if best.contains(&hit) => {}
                Some(hit) => best.push(hit),
                None => return Ok(None),
            }
        }
        Ok(Some(best))
    }

    /// The term with the fewest hits, which leaves the fewest sessions to check for the others.
    fn rarest(&self) -> Result<&str> {
        const COMMON: i64 = 2_000;
        let count = |term| Ok((self.hits(term, ALL_KEYS, COMMON)?.len(), term));
        let terms = self.query.terms.iter().map(String::as_str);
        let counts = terms.map(count).collect::<Result<Vec<_>>>()?;
        Ok(counts.into_iter().min().map_or("", |(_, term)| term))
    }

    /// The messages among `keys` that match, in the order of their keys.
    fn hits(&self, expression: &str, keys: RangeInclusive<i64>, limit: i64) -> Result<Vec<Key>> {
        let (first, last) = keys.into_inner();
        let sql = "SELECT rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ?
                   ORDER BY rowid LIMIT ?";
        self.index
            .prepare_cached(sql)?
            .query_map((expression, first, last, limit), |row| row.get(0).map(Key))?
            .filter(|key| !key.as_ref().is_ok_and(|key| self.hidden.contains(key)))
            .collect()
    }

    fn found(&self, session: i64, hits: &[Key]) -> Result<Found> {
        let mut best: Vec<_> = hits.iter().filter(|hit| hit.role() != Role::Title).collect();
        best.sort_by_key(|hit| Reverse(weight(hit)));
        let mut shown = Vec::new();
        for hit in best.into_iter().take(HITS_PER_SESSION) {
            shown.extend(self.with_neighbours(*hit)?);
        }
        if shown.is_empty() {
            // Only the title matches, so show how the session starts.
            shown = self.with_neighbours(Key(*Key::all_of(session).start()))?;
        }
        shown.retain(|key| key.role() != Role::Title && !self.hidden.contains(key));
        shown.sort_unstable_by_key(|key| key.0);
        shown.dedup();
        let messages = shown
            .into_iter()
            .map(|key| self.excerpt(key, hits.contains(&key)))
            .collect::<Result<_>>()?;
        let sql = "SELECT id, title, cwd, updated FROM sessions WHERE number = ?";
        self.index.query_row(sql, [session], |row| {
            let updated = jiff::Timestamp::from_millisecond(row.get(3)?);
            Ok(Found {
                id: row.get(0)?,
                title: row.get(1)?,
                folder: row.get::<_, String>(2)?.into(),
                updated: updated.unwrap_or_default().to_string(),
                messages,
            })
        })
    }

    fn with_neighbours(&self, hit: Key) -> Result<Vec<Key>> {
        let sql = "SELECT (SELECT max(key) FROM messages WHERE key < ?1),
                          (SELECT min(key) FROM messages WHERE key > ?1)";
        let mut statement = self.index.prepare_cached(sql)?;
        let (before, after): (Option<i64>, Option<i64>) =
            statement.query_row([hit.0], |row| row.try_into())?;
        let keys = [before, Some(hit.0), after].into_iter().flatten().map(Key);
        Ok(keys.filter(|key| key.session() == hit.session()).collect())
    }

    fn excerpt(&self, key: Key, matches: bool) -> Result<Excerpt> {
        let whole = fulltext::text_at(self.index, key)?;
        let text = if matches {
            let (before, after) =
                whole.split_at_checked(self.query.place_in(&whole)).unwrap_or(("", &whole));
            let cut = if before.len() > LEAD_BYTES { "…" } else { "" };
            let lead = text::tail(before, LEAD_BYTES);
            text::one_line(&format!("{cut}{lead}{after}"), SNIPPET_CHARS)
        } else {
            text::one_line(&whole, NEIGHBOUR_CHARS)
        };
        Ok(Excerpt { role: key.role(), text, matches })
    }
}

/// The messages that pose a session's question: its title, its last prompt and what the model has
/// said since.
fn question(index: &Connection, id: &str) -> Result<HashSet<Key>> {
    let sql = "SELECT number FROM sessions WHERE id = ?";
    let Some(session) = index.query_row(sql, [id], |row| row.get(0)).optional()? else {
        return Ok(HashSet::new());
    };
    let keys = fulltext::keys_of(index, session)?;
    let last_prompt = keys.iter().rposition(|key| key.role() == Role::User).unwrap_or(0);
    let mut question = HashSet::new();
    for (place, key) in keys.into_iter().enumerate() {
        let is_part = match key.role() {
            Role::Title => true,
            Role::User | Role::Assistant => place >= last_prompt,
            Role::ToolCall | Role::ToolResult => false,
        };
        if is_part {
            question.insert(key);
        }
    }
    Ok(question)
}

/// What people said counts for more than what passed through tools.
fn weight(hit: &Key) -> u64 {
    match hit.role() {
        Role::Title => 16,
        Role::User | Role::Assistant => 4,
        Role::ToolCall => 2,
        Role::ToolResult => 1,
    }
}
