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

/// How things stood at the end of a turn.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    digest: String,
    /// Absent once the session has moved on, so that an edited or regenerated message starts another.
    pub session: Option<String>,
    /// What the user had chosen with slash commands, which such a session inherits.
    pub mode: Option<Mode>,
    pub model: Option<ModelId>,
}

/// The latest last.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Marks {
    marks: VecDeque<Mark>,
}

impl Conversations {
    pub fn open(path: PathBuf) -> Result<Self, String> {
        Saved::open(path).map(Self)
    }

    /// The last mark on `trail`. It has a session only if it is at the very end, and only once.
    pub async fn claim(&self, trail: &Trail) -> Result<Mark, String> {
        let claim = |Marks { marks }: &mut Marks| {
            let (steps_back, at) =
                (trail.0.iter().rev().enumerate()).find_map(|(back, digest)| {
                    Some((back, marks.iter().rposition(|mark| mark.digest == *digest)?))
                })?;
            let mark = marks.get_mut(at)?;
            let session = mark.session.take_if(|_| steps_back == 0);
            Some(Mark { session, ..mark.clone() })
        };
        Ok(self.0.change(claim).await?.unwrap_or_default())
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
        messages.iter().for_each(|message| trail.push(message));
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
