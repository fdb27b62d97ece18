//! Reads a guided reply as it streams, so that its thought and its answer show at once.

use serde_json::Value;

use crate::message::{ToolCall, ToolSpec};
use crate::provider::wire::parse_arguments;

/// The longest escape in a JSON string is a surrogate pair.
const MAX_ESCAPE_BYTES: usize = r"\ud83d\ude00".len();

#[derive(Default)]
pub struct Reader {
    answer_name: String,
    raw: String,
    /// The server ignored the schema, and the reply is ordinary text.
    is_plain: bool,
    /// The current key at each level of nesting.
    keys: Vec<String>,
    expects_value: bool,
    in_string: bool,
    /// An escape whose end has not come yet.
    escape: String,
    name: String,
    has_answered: bool,
    /// Where in `raw` the arguments begin.
    arguments_at: Option<usize>,
}

/// What a piece of the reply turned out to hold.
#[derive(Default)]
pub struct Pieces {
    pub thought: String,
    pub answer: String,
    /// Text that is not in the guided form.
    pub plain: String,
}

/// What is left once the reply has ended.
pub enum Ending {
    Call(ToolCall),
    /// Text that has not been shown yet.
    Text(String),
}

impl Reader {
    pub fn new(tools: &[ToolSpec]) -> Self {
        Self { answer_name: super::answer_name(tools), ..Self::default() }
    }

    pub fn raw(&self) -> &str {
        &self.raw
    }

    pub fn push(&mut self, text: &str) -> Pieces {
        let mut pieces = Pieces::default();
        for c in text.chars() {
            if self.raw.is_empty() && !self.is_plain && c.is_whitespace() {
                continue;
            }
            self.is_plain |= self.raw.is_empty() && c != '{';
            if self.is_plain {
                pieces.plain.push(c);
                continue;
            }
            self.raw.push(c);
            if !self.in_string {
                self.follow_structure(c);
            } else if let Some(c) = self.unescape(c) {
                self.deliver(c, &mut pieces);
            }
        }
        pieces
    }

    pub fn finish(self) -> Ending {
        if self.has_answered || self.raw.is_empty() {
            return Ending::Text(String::new());
        }
        let whole = parse_arguments(&self.raw).ok();
        let whole = whole.and_then(|text| serde_json::from_str::<Value>(&text).ok());
        let arguments = match (whole, self.arguments_at) {
            (Some(_), _) if self.name.is_empty() => return Ending::Text(self.raw),
            (Some(reply), _) if self.name == self.answer_name => {
                return Ending::Text(reply["arguments"]["text"].as_str().unwrap_or("").into());
            }
            (Some(reply), _) => reply["arguments"].to_string(),
            // The call path tells the model what is wrong with arguments that do not parse.
            (None, Some(at)) if !self.name.is_empty() && self.name != self.answer_name => {
                self.raw[at..].to_owned()
            }
            (None, _) => return Ending::Text(String::new()),
        };
        Ending::Call(ToolCall { name: self.name, arguments, ..ToolCall::default() })
    }

    /// Follows a character outside any string, to know which key the next string belongs to.
    fn follow_structure(&mut self, c: char) {
        match c {
            '{' | '[' => {
                self.keys.push(String::new());
                self.expects_value = false;
            }
            '}' | ']' => drop(self.keys.pop()),
            ',' => self.expects_value = false,
            ':' => {
                self.expects_value = true;
                if self.keys == ["arguments"] {
                    self.arguments_at = Some(self.raw.len());
                }
            }
            '"' => {
                self.in_string = true;
                if !self.expects_value
                    && let Some(key) = self.keys.last_mut()
                {
                    key.clear();
                }
            }
            _ => {}
        }
    }

    /// The character of the string that `c` completes, if any.
    fn unescape(&mut self, c: char) -> Option<char> {
        if self.escape.is_empty() && c != '\\' {
            self.in_string = c != '"';
            return self.in_string.then_some(c);
        }
        // A quote ends the string even if it leaves an escape unfinished.
        if c == '"' && !self.escape.ends_with('\\') {
            self.escape.clear();
            self.in_string = false;
            return None;
        }
        self.escape.push(c);
        if let Ok(decoded) = serde_json::from_str::<char>(&format!("\"{}\"", self.escape)) {
            self.escape.clear();
            return Some(decoded);
        }
        let may_go_on = self.escape == "\\" || self.escape.starts_with("\\u");
        if may_go_on && self.escape.len() < MAX_ESCAPE_BYTES {
            return None;
        }
        self.escape.clear();
        Some(char::REPLACEMENT_CHARACTER)
    }

    /// Sends a character of a string to where its key says that it belongs.
    fn deliver(&mut self, c: char, pieces: &mut Pieces) {
        if !self.expects_value {
            if let Some(key) = self.keys.last_mut() {
                key.push(c);
            }
        } else if self.keys == ["thought"] {
            pieces.thought.push(c);
        } else if self.keys == ["name"] {
            self.name.push(c);
        } else if self.keys == ["arguments", "text"] && self.name == self.answer_name {
            self.has_answered = true;
            pieces.answer.push(c);
        }
    }
}
