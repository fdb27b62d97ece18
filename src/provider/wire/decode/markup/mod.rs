//! Tool calls that a server failed to parse and passed on as text.
//!
//! Text is held back from the first sign of a call outside Markdown code. When the reply ends, it
//! becomes calls or is shown after all.

mod bare;
mod families;

use std::mem::take;
use std::sync::Arc;

use super::code::CodeTracker;
use crate::base::text;
use crate::message::{ToolCall, ToolSpec};
use families::Parser;

/// Longer than any opening, so that white space cannot hold a reply back.
const MAX_OPENING_BYTES: usize = 128;
/// Each attempt may read to the end of the text.
const MAX_ATTEMPTS: usize = 128;
const MAX_SEARCHED_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Markup {
    tools: Arc<[ToolSpec]>,
    code: CodeTracker,
    held: String,
    state: State,
    has_shown_prose: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// All of the reply is held, since it may begin a call with no markup.
    #[default]
    Undecided,
    HoldingBare,
    /// Only what may begin a family's markup is held.
    Scanning,
    HoldingMarkup,
}

/// How much of a call's opening some text is.
#[derive(Clone, Copy, PartialEq)]
enum Opening {
    None,
    Part,
    Whole,
}

/// The names that make some text a call.
#[derive(Clone, Copy)]
enum Names<'a> {
    Of(&'a [ToolSpec]),
    /// Markup leaves no doubt that a call is meant, and the name may be an alias or a late tool's.
    Any,
}

impl Markup {
    pub fn new(tools: Arc<[ToolSpec]>) -> Self {
        Self { tools, ..Self::default() }
    }

    pub fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub fn held(&self) -> &str {
        &self.held
    }

    /// Takes more of the reply, and returns the text that can be shown now.
    pub fn push(&mut self, text: &str) -> String {
        if self.tools.is_empty() {
            return text.into();
        }
        let mut shown = String::with_capacity(text.len());
        if self.state == State::Scanning && self.held.is_empty() && self.code.skip_if_plain(text) {
            shown.push_str(text);
        } else {
            for c in text.chars() {
                self.advance(c, &mut shown);
            }
        }
        self.has_shown_prose |= !shown.trim().is_empty();
        shown
    }

    /// Takes the calls out of the held text, and adds the rest of it to `shown`. A reply that was
    /// cut off gives only calls whose markup is closed.
    pub fn recover(&mut self, shown: &mut String, is_cut: bool) -> Vec<ToolCall> {
        if self.state == State::HoldingBare
            && let Some(calls) = bare::whole_reply(&self.held, Names::Of(&self.tools))
        {
            self.held.clear();
            return calls;
        }
        self.stop_expecting_bare(shown);
        let mut has_prose_before = self.has_shown_prose || !shown.trim().is_empty();
        let held = self.release();
        let mut between = String::new();
        let mut rest = held.as_str();
        let mut calls = Vec::new();
        let mut last_call_end = 0;
        for _ in 0..MAX_ATTEMPTS {
            let Some(opening) = self.skip_to_opening(rest, &mut between) else {
                rest = "";
                break;
            };
            let parser = Parser { tools: &self.tools, is_cut };
            if let Some((mut found, after)) = parser.calls(opening) {
                has_prose_before |= calls.is_empty() && !between.trim().is_empty();
                calls.append(&mut found);
                last_call_end = between.len();
                rest = after.trim_start();
            } else {
                let (mark, after) = opening.split_at(1);
                between.push_str(mark);
                rest = after;
            }
        }
        between.push_str(rest);
        // A model that means a call stops to wait for its result. One that talks on is quoting it.
        let is_unlisted = calls.iter().any(|call| self.tool(&call.name).is_none());
        let has_prose_after = !between[last_call_end..].trim().is_empty();
        if has_prose_after && (has_prose_before || is_unlisted) {
            shown.push_str(&held);
            return Vec::new();
        }
        shown.push_str(&between);
        calls
    }

    /// Gives up the text that is held.
    pub fn release(&mut self) -> String {
        self.state = State::Scanning;
        take(&mut self.held)
    }

    /// Forgets the text so far, and returns what was held of it.
    pub fn start_over(&mut self) -> String {
        let held = self.release();
        *self = Self { tools: take(&mut self.tools), ..Self::default() };
        held
    }

    /// The calls with which `text` ends.
    pub fn calls_at_end(&self, text: &str) -> Vec<ToolCall> {
        let mut found = self.calls_in(text).filter(|(_, rest)| rest.trim().is_empty());
        found.next().map(|(calls, _)| calls).unwrap_or_default()
    }

    pub fn is_call_in(&self, text: &str) -> bool {
        self.calls_in(text).next().is_some()
    }

    /// Each run of calls in `text`, in code or not, with the text that follows it.
    fn calls_in<'a>(&self, text: &'a str) -> impl Iterator<Item = (Vec<ToolCall>, &'a str)> {
        let text = if self.tools.is_empty() { "" } else { text::tail(text, MAX_SEARCHED_BYTES) };
        let parser = Parser { tools: &self.tools, is_cut: false };
        let starts = text.match_indices(['<', '[', '{']).map(|(at, _)| &text[at..]);
        let openings = starts.filter(|start| {
            families::opening(start, &self.tools) == Opening::Whole
                || bare::opening(start, &self.tools) == Opening::Whole
        });
        openings.take(MAX_ATTEMPTS).filter_map(move |start| {
            parser.calls(start).or_else(|| bare::calls(start, Names::Of(parser.tools)))
        })
    }

    fn advance(&mut self, c: char, shown: &mut String) {
        match self.state {
            State::HoldingBare | State::HoldingMarkup => self.held.push(c),
            State::Scanning => self.scan(c, shown),
            State::Undecided => {
                self.held.push(c);
                match bare::opening(&self.held, &self.tools) {
                    Opening::Whole => self.state = State::HoldingBare,
                    Opening::Part if self.held.len() < MAX_OPENING_BYTES => {}
                    _ => self.stop_expecting_bare(shown),
                }
            }
        }
    }

    fn stop_expecting_bare(&mut self, shown: &mut String) {
        if matches!(self.state, State::Undecided | State::HoldingBare) {
            for c in self.release().chars() {
                self.advance(c, shown);
            }
        }
    }

    fn scan(&mut self, c: char, shown: &mut String) {
        let in_code = self.code.advance(c);
        if !self.held.is_empty() {
            self.held.push(c);
            match families::opening(&self.held, &self.tools) {
                Opening::Whole => {
                    self.state = State::HoldingMarkup;
                    return;
                }
                Opening::Part if self.held.len() < MAX_OPENING_BYTES => return,
                _ => {
                    self.held.pop();
                    shown.push_str(&take(&mut self.held));
                }
            }
        }
        if matches!(c, '<' | '[') && !in_code { self.held.push(c) } else { shown.push(c) }
    }

    /// Moves `text` to `shown` until markup opens, and returns the text from there on.
    fn skip_to_opening<'a>(&mut self, text: &'a str, shown: &mut String) -> Option<&'a str> {
        for (at, c) in text.char_indices() {
            self.scan(c, shown);
            if self.state == State::HoldingMarkup {
                return text.get(at + c.len_utf8() - self.release().len()..);
            }
        }
        shown.push_str(&self.release());
        None
    }
}

impl Opening {
    /// How `text` compares with the one of `marks` that it is most like.
    fn among<'a>(text: &str, marks: impl IntoIterator<Item = &'a str>) -> Self {
        let mut best = Self::None;
        for mark in marks {
            if text.starts_with(mark) {
                return Self::Whole;
            }
            if mark.starts_with(text) {
                best = Self::Part;
            }
        }
        best
    }
}

impl Names<'_> {
    fn call(self, name: &str, arguments: String) -> Option<ToolCall> {
        let name = name.trim();
        let name = name.strip_prefix("functions.").unwrap_or(name);
        let is_taken = match self {
            Self::Of(tools) => tools.iter().any(|tool| tool.name == name),
            Self::Any => !name.is_empty(),
        };
        is_taken.then(|| ToolCall { name: name.into(), arguments, ..ToolCall::default() })
    }
}
