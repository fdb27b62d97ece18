//! Front ends name no session: they send the whole conversation each time. Its digest finds the
//! session that it came from, which also holds the tool results that the front end never saw.

use std::collections::VecDeque;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::config::{Mode, ModelId};
use crate::gateway::saved::Saved;
use crate::message::{Message, Part};

const MAX_MARKS: usize = 1_000;

pub struct Conversations(Saved<Marks>);

/// The digest of a conversation at each of its lengths.
pub struct Trail(Vec<String>);

/// The state of a conversation at the end of a turn.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    digest: String,
    /// The session that holds the conversation. It is taken away once that session has moved on, so
    /// that an edited or regenerated message starts another.
    pub session: Option<String>,
    /// The mode and model that the user chose with slash commands. A session that starts from here
    /// inherits them.
    pub mode: Option<Mode>,
    pub model: Option<ModelId>,
}

/// The contents of the file. The latest mark is last.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Marks {
    marks: VecDeque<Mark>,
}

impl Conversations {
    pub fn open(path: PathBuf) -> Result<Self, String> {
        Saved::open(path).map(Self)
    }

    /// Finds the last mark on `trail`. The mark hands over its session only if it is at the trail's
    /// very end, and only to the first request that claims it.
    pub async fn claim(&self, trail: &Trail) -> Result<Mark, String> {
        let claim = |Marks { marks }: &mut Marks| {
            for (steps_back, digest) in trail.0.iter().rev().enumerate() {
                if let Some(mark) = marks.iter_mut().rfind(|mark| mark.digest == *digest) {
                    let session = if steps_back == 0 { mark.session.take() } else { None };
                    return Mark { session, ..mark.clone() };
                }
            }
            Mark::default()
        };
        self.0.change(claim).await
    }

    pub async fn remember(&self, mut trail: Trail, mark: Mark) -> Result<(), String> {
        let digest = trail.0.pop().unwrap_or_default();
        let add = |Marks { marks }: &mut Marks| {
            marks.push_back(Mark { digest, ..mark });
            marks.drain(..marks.len().saturating_sub(MAX_MARKS));
        };
        self.0.change(add).await
    }
}

impl Trail {
    /// System messages are no part of it, because front ends put the time in them.
    pub fn new(user: &str, messages: &[Message]) -> Self {
        let mut trail = Self(vec![text::digest(user)]);
        for message in messages {
            trail.push(message);
        }
        trail
    }

    pub fn push(&mut self, message: &Message) {
        let mut seen = self.0.last().cloned().unwrap_or_default();
        match message {
            Message::User(parts) => {
                for part in parts {
                    seen.push_str("\0user\0");
                    seen.push_str(match part {
                        Part::Text { text } => text.trim(),
                        Part::Image(image) => &image.data,
                    });
                }
            }
            Message::Assistant(reply) => seen.extend(["\0assistant\0", reply.content.trim()]),
            Message::Tool(_) => {}
        }
        self.0.push(text::digest(&seen));
    }
}
