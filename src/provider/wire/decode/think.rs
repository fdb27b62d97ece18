//! Splits a leading think block from the answer, as the text streams in.

use std::mem::take;

use super::code::CodeTracker;

const CLOSE: &str = "</think>";
const TAGS: [(&str, &str); 8] = [
    ("<think>", CLOSE),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|end|>"),
];
/// What gpt-oss puts before its answer.
const HEADERS: [&str; 2] =
    ["<|start|>assistant<|channel|>final<|message|>", "<|channel|>final<|message|>"];
/// How much leading space is held back while waiting for a tag.
const MAX_LEAD_BYTES: usize = 64;

#[derive(Default)]
pub struct ThinkSplitter {
    state: State,
    /// Text that may be the start of a tag.
    held: String,
    /// The chat template has opened the block, so the reply has only its closing tag.
    is_opened_by_template: bool,
    has_closed: bool,
    code: CodeTracker,
    /// The answer's last few characters.
    recent: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Undecided,
    Inside {
        close: &'static str,
    },
    /// It reads as the answer, but a lone closing tag would show that it was not.
    Doubtful,
    Answer,
}

/// What a piece of text turned out to be. Its parts come in the order of these fields.
#[derive(Default)]
pub struct Split {
    /// Text that ended with a lone closing tag. It and all the answer before it were thought.
    pub before_lone_close: Option<String>,
    pub thought: String,
    pub answer: String,
}

impl ThinkSplitter {
    pub fn opened_by_template() -> Self {
        Self { is_opened_by_template: true, ..Self::default() }
    }

    /// Whether a block that was taken to be open never closed, and so was the answer.
    pub fn was_mistaken(&self) -> bool {
        self.is_opened_by_template && !self.has_closed
    }

    pub fn push(&mut self, text: &str) -> Split {
        let mut split = Split::default();
        if self.state == State::Answer {
            split.answer = text.into();
        } else if self.is_between_tags() && self.code.skip_if_plain(text) {
            split.answer = text.into();
            self.recent.clear();
            self.recent.extend(text.chars().next_back());
        } else {
            for c in text.chars() {
                self.advance(c, &mut split);
            }
        }
        split
    }

    /// What is still held back.
    pub fn finish(&mut self) -> Split {
        let held = take(&mut self.held);
        match self.state {
            State::Inside { .. } => Split { thought: held, ..Split::default() },
            _ => Split { answer: held, ..Split::default() },
        }
    }

    /// Whether it watches for a lone closing tag, and no tag has begun.
    fn is_between_tags(&self) -> bool {
        self.state == State::Doubtful && self.held.is_empty() && !self.recent.contains('<')
    }

    fn advance(&mut self, c: char, split: &mut Split) {
        match self.state {
            State::Answer => split.answer.push(c),
            State::Undecided => self.decide(c, split),
            State::Inside { close } => {
                if self.completes(close, c, &mut split.thought) {
                    self.close();
                }
            }
            State::Doubtful => self.watch_for_lone_close(c, split),
        }
    }

    fn decide(&mut self, c: char, split: &mut Split) {
        if self.has_closed && self.held.is_empty() && c.is_whitespace() {
            return;
        }
        self.held.push(c);
        let start = self.held.trim_start();
        let mut marks = TAGS.iter().map(|(open, _)| *open).chain(HEADERS).chain([CLOSE]);
        if let Some((_, close)) = TAGS.iter().find(|(open, _)| *open == start) {
            self.state = State::Inside { close };
            self.is_opened_by_template = false;
            self.held.clear();
        } else if HEADERS.contains(&start) || start == CLOSE {
            self.close();
        } else if self.held.len() >= MAX_LEAD_BYTES || !marks.any(|mark| mark.starts_with(start)) {
            self.state = if self.has_closed {
                State::Answer
            } else if self.is_opened_by_template {
                State::Inside { close: CLOSE }
            } else {
                State::Doubtful
            };
            for c in take(&mut self.held).chars() {
                self.advance(c, split);
            }
        }
    }

    /// Looks for a `</think>` that no tag opened. One that stands in code, after a space or a
    /// quote, or after a `<think>` is only being mentioned.
    fn watch_for_lone_close(&mut self, c: char, split: &mut Split) {
        let is_quoted = self.code.advance(c) || self.recent.ends_with([' ', '"', '\'']);
        if self.held.is_empty() && is_quoted {
            split.answer.push(c);
        } else if self.completes(CLOSE, c, &mut split.answer) {
            split.before_lone_close = Some(take(&mut split.answer));
            self.close();
            return;
        }
        self.recent.push(c);
        if self.recent.ends_with("<think>") {
            split.answer.push_str(&take(&mut self.held));
            self.state = State::Answer;
        } else if self.recent.len() > CLOSE.len() {
            self.recent.remove(0);
        }
    }

    /// Whether `c` completes `tag`. Text that is no part of it goes to `passed`.
    fn completes(&mut self, tag: &str, c: char, passed: &mut String) -> bool {
        self.held.push(c);
        while !tag.starts_with(&self.held) {
            passed.push(self.held.remove(0));
        }
        self.held == tag
    }

    fn close(&mut self) {
        self.held.clear();
        self.has_closed = true;
        self.state = State::Undecided;
    }
}
