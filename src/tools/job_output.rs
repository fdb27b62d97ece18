//! What a background job has printed and the model has not read. Only its end is kept.

use std::sync::Arc;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::terminal::Cleaner;
use crate::base::secrets::Secrets;
use crate::base::text;

const MAX_UNREAD_BYTES: usize = 200_000;
const MAX_PATTERN_BYTES: usize = 1 << 20;

pub struct JobOutput {
    cleaner: Cleaner,
    unread: String,
    /// How many unread bytes before `unread` were dropped.
    dropped: usize,
    /// What the call that started the job returned. The next call may wait for a line of it.
    first_read: String,
    has_been_read: bool,
    /// A pattern that is waited for, and has not been printed yet.
    awaited: Option<Pattern>,
}

#[derive(Clone)]
pub struct Pattern(RegexMatcher);

impl Pattern {
    /// Models give plain text as often as a regex, so the pattern matches `text` in either sense.
    pub fn new(text: &str) -> Result<Self, String> {
        let mut literal = String::new();
        for c in text.chars() {
            // Escaped, `<` and `>` would mean the edges of a word.
            if c.is_ascii_punctuation() && !matches!(c, '<' | '>') {
                literal.push('\\');
            }
            literal.push(c);
        }
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).size_limit(MAX_PATTERN_BYTES);
        let matcher = builder.build_many(&[text, &literal]).or_else(|_| builder.build(&literal));
        matcher.map(Self).map_err(|_| "until is too long; give a few words of the line".into())
    }

    fn is_in(&self, text: &str) -> bool {
        !text.is_empty() && self.0.is_match(text.as_bytes()).unwrap_or(false)
    }
}

impl JobOutput {
    pub fn new(secrets: &Arc<Secrets>) -> Self {
        Self {
            cleaner: Cleaner::new(secrets),
            unread: String::new(),
            dropped: 0,
            first_read: String::new(),
            has_been_read: false,
            awaited: None,
        }
    }

    pub fn push(&mut self, piece: &str) {
        let settled = self.cleaner.push(piece);
        if let Some(pattern) = &self.awaited
            && pattern.is_in(&format!("{settled}{}", self.cleaner.peek()))
        {
            self.awaited = None;
        }
        self.unread.push_str(&settled);
        self.keep_last(MAX_UNREAD_BYTES);
    }

    pub fn finish(&mut self) {
        self.unread.push_str(&self.cleaner.finish());
    }

    /// The output since the last read, or its last `cap` bytes. It ends any wait for a pattern.
    pub fn read(&mut self, cap: usize) -> String {
        self.unread.push_str(&self.cleaner.take());
        self.keep_last(cap);
        let unread = std::mem::take(&mut self.unread);
        self.first_read = if self.has_been_read { String::new() } else { unread.clone() };
        self.has_been_read = true;
        self.awaited = None;
        match std::mem::take(&mut self.dropped) {
            0 => unread,
            dropped => format!("[{dropped} earlier bytes were dropped]\n{unread}"),
        }
    }

    /// The end of what a job that has ended left unread.
    pub fn tail(&self, bytes: usize) -> &str {
        text::tail(&self.unread, bytes)
    }

    pub fn has_been_read(&self) -> bool {
        self.has_been_read
    }

    pub fn is_empty(&self) -> bool {
        self.unread.is_empty() && self.cleaner.peek().is_empty()
    }

    /// Call this when the job is sent input, since only what it prints afterwards is an answer.
    pub fn forget_first_read(&mut self) {
        self.first_read.clear();
    }

    pub fn await_pattern(&mut self, pattern: &Pattern) {
        let printed = format!("{}{}{}", self.first_read, self.unread, self.cleaner.peek());
        self.awaited = if pattern.is_in(&printed) { None } else { Some(pattern.clone()) };
    }

    pub fn is_awaiting(&self) -> bool {
        self.awaited.is_some()
    }

    fn keep_last(&mut self, bytes: usize) {
        let excess = self.unread.len() - text::tail(&self.unread, bytes).len();
        self.unread.drain(..excess);
        self.dropped = self.dropped.saturating_add(excess);
    }
}
