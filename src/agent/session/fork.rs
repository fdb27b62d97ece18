//! Forks, and the points at which one can be made: the end of each turn.

use std::path::PathBuf;

use super::{Session, title};
use crate::agent::context::history::History;
use crate::agent::{Error, Services, subagent};
use crate::base::{blocking, text};
use crate::host::Event;
use crate::message::Message;
use crate::store::{Seq, SessionOverrides};

const TITLE_SUFFIX: &str = " (fork)";

pub struct Fork {
    /// The id of the session to copy.
    pub source: String,
    /// The name from an [`Event::ForkPoint`] of the source. Without one, all of it is copied.
    pub point: Option<String>,
    pub id: String,
    pub folders: Vec<PathBuf>,
}

impl Fork {
    /// Stores the new session, which then opens as any stored one does. No project file is touched.
    pub async fn store(self, services: &Services) -> Result<(), Error> {
        let source = services.store.session(&self.source)?;
        let fork = services.store.session(&self.id)?;
        blocking(move || {
            let chosen = source.settings()?;
            let until = self.point.map(|point| place_of(&point, &self.source)).transpose()?;
            let settings = SessionOverrides {
                folders: Some(self.folders),
                title: chosen.title.as_deref().map(fork_title),
                ..chosen
            };
            let stored = source
                .fork(&fork, until, &settings)
                .map_err(Error::from)
                .and_then(|calls| subagent::stored::copy(&source, &fork, &calls));
            if stored.is_err() {
                let _ = fork.delete();
            }
            stored
        })
        .await
    }
}

/// The point after the record at `seq`.
pub fn point(session_id: &str, seq: Seq) -> Event {
    Event::ForkPoint(point_name(session_id, seq))
}

/// Names the end of the turn that has just run, if the model got to say anything last.
pub async fn announce_point(session: &Session, history: &History) {
    if let Some(Message::Assistant(_) | Message::Tool(_)) = history.messages.last()
        && let Some(entry) = history.entries.last()
        && history.open_calls().is_empty()
    {
        session.emit(point(&session.id, entry.seq)).await;
    }
}

/// The digest tells a point of this session from a guess, and from another session's.
fn point_name(session_id: &str, seq: Seq) -> String {
    format!("{seq}.{}", &text::digest(&format!("{session_id}.{seq}"))[..8])
}

fn place_of(point: &str, session_id: &str) -> Result<Seq, Error> {
    let seq = point.split('.').next().and_then(|seq| seq.parse().ok());
    seq.filter(|seq| point_name(session_id, *seq) == point)
        .ok_or_else(|| Error::Invalid("The cursor is not one that this session announced".into()))
}

fn fork_title(original: &str) -> String {
    let original = original.strip_suffix(TITLE_SUFFIX).unwrap_or(original);
    text::one_line(original, title::MAX_CHARS - TITLE_SUFFIX.len()) + TITLE_SUFFIX
}
