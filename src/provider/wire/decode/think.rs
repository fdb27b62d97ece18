//! Splits a leading think block from the answer, as the text streams in.

use std::borrow::Cow;
use std::mem::take;

const TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];
/// How much leading space is held back while waiting for a tag.
const MAX_LEAD_BYTES: usize = 64;

#[derive(Default)]
pub struct Think {
    state: State,
    /// Text that may be the start of a tag.
    held: String,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Undecided,
    Inside {
        close: &'static str,
    },
    JustClosed,
    Answer,
}

impl Think {
    /// The thought and the answer that `text` settles.
    pub fn push<'a>(&mut self, text: &'a str) -> (String, Cow<'a, str>) {
        match self.state {
            State::Answer => (String::new(), text.into()),
            State::JustClosed => (String::new(), self.begin_answer(text).into()),
            State::Inside { close } => {
                let text = take(&mut self.held) + text;
                self.inside(&text, close)
            }
            State::Undecided => {
                let text = take(&mut self.held) + text;
                let start = text.trim_start();
                for (open, close) in TAGS {
                    if let Some(rest) = start.strip_prefix(open) {
                        self.state = State::Inside { close };
                        return self.inside(rest, close);
                    }
                }
                if text.len() < MAX_LEAD_BYTES
                    && TAGS.iter().any(|(open, _)| open.starts_with(start))
                {
                    self.held = text;
                    return Default::default();
                }
                self.state = State::Answer;
                (String::new(), text.into())
            }
        }
    }

    /// The thought and the answer still held back.
    pub fn finish(self) -> (String, String) {
        match self.state {
            State::Inside { .. } => (self.held, String::new()),
            _ => (String::new(), self.held),
        }
    }

    fn inside(&mut self, text: &str, close: &str) -> (String, Cow<'static, str>) {
        if let Some((thought, rest)) = text.split_once(close) {
            self.state = State::JustClosed;
            return (thought.into(), self.begin_answer(rest).to_owned().into());
        }
        let partial_tag = text.rfind('<').filter(|&at| close.starts_with(text.split_at(at).1));
        let (thought, held) = text.split_at(partial_tag.unwrap_or(text.len()));
        self.held = held.into();
        (thought.into(), "".into())
    }

    fn begin_answer<'a>(&mut self, text: &'a str) -> &'a str {
        let text = text.trim_start();
        if !text.is_empty() {
            self.state = State::Answer;
        }
        text
    }
}
