//! What is kept of a subagent beside its session, so that a replay or a fork can show it again.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::agent::Error;
use crate::agent::session::Session;
use crate::agent::session::replay::{Activity, Replay};
use crate::base::blocking;
use crate::base::versioned::Format;
use crate::host::{Event, StopReason, Subagent};
use crate::store::{SessionFile, Store, StoreError};

const FORMAT: Format = Format { version: 1, if_damaged: "delete it" };
const CRASHED: &str = "Talaria stopped before this subagent had finished";

#[derive(Clone, Serialize, Deserialize)]
pub struct Note {
    /// The call that delegated.
    pub call_id: String,
    pub title: String,
    pub task: String,
    /// Absent while it runs, and after a crash.
    pub ending: Option<Result<StopReason, String>>,
}

/// A session's subagents and their ids, by the call that started them.
pub struct StoredSubagents<'a> {
    session: &'a Session,
    by_call: HashMap<String, Vec<(String, Note)>>,
}

impl Note {
    /// A failure costs only the subagent's place in a replay, so its work goes on.
    pub async fn write(&self, child: &SessionFile) {
        let note = self.clone();
        let path = child.note();
        if let Err(cause) = blocking(move || FORMAT.write(&path, &note)).await {
            tracing::warn!("a subagent will be missing from replays: {cause}");
        }
    }
}

impl<'a> StoredSubagents<'a> {
    pub async fn of(session: &'a Session) -> Self {
        let file = session.file.clone();
        let mut by_call = HashMap::<_, Vec<_>>::new();
        for (id, note) in blocking(move || notes(&file)).await {
            by_call.entry(note.call_id.clone()).or_default().push((id, note));
        }
        Self { session, by_call }
    }

    /// Emits an event of the parent's replay, and then replays the subagents that it stands for.
    pub async fn emit_with(&self, event: Event, activity: Activity) {
        let started = match &event {
            Event::ToolAnnounced(call) => self.by_call.get(&call.id),
            _ => None,
        };
        self.session.emit(event).await;
        for (id, note) in started.into_iter().flatten() {
            let activity = if note.ending.is_some() { Activity::Idle } else { activity };
            self.replay(id, note, activity).await;
        }
    }

    async fn replay(&self, id: &str, note: &Note, activity: Activity) {
        let Note { call_id, title, task, ending } = note;
        let subagent = Subagent { id, call_id, title, task, cancel: None };
        let Some(host) = self.session.host.subagent(subagent).await else {
            return;
        };
        let file = self.session.file.child(id);
        let mut replay = Replay::new(id);
        for (seq, record) in blocking(move || file.records()).await.unwrap_or_default() {
            // The one prompt is the task, which the host has been given.
            for event in replay.events(seq, record) {
                if !matches!(event, Event::Prompt(_)) {
                    host.emit(event).await;
                }
            }
        }
        for event in replay.last_events(self.session, activity).await {
            host.emit(event).await;
        }
        if activity == Activity::Idle {
            host.emit(Event::TurnEnded(ending.clone().unwrap_or(Err(CRASHED.into())))).await;
        }
    }
}

/// Gives `fork` the subagents that `calls` started. They get new ids, since a child has one parent.
pub fn copy(
    source: &SessionFile,
    fork: &SessionFile,
    calls: &HashSet<String>,
) -> Result<(), Error> {
    for (id, note) in notes(source).iter().filter(|(_, note)| calls.contains(&note.call_id)) {
        let copy = fork.child(&Store::new_id());
        match source.child(id).copy_to(&copy) {
            // It ended before it had stored anything.
            Ok(()) | Err(StoreError::NotFound) => {}
            Err(error) => return Err(error.into()),
        }
        FORMAT.write(&copy.note(), note).map_err(Error::Config)?;
    }
    Ok(())
}

fn notes(parent: &SessionFile) -> Vec<(String, Note)> {
    let with_note = |id: String| match FORMAT.read(&parent.child(&id).note()) {
        Ok(note) => Some((id, note?)),
        Err(error) => {
            tracing::warn!("a subagent is left out: {error}");
            None
        }
    };
    parent.child_ids().into_iter().filter_map(with_note).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_note_of_format_1_is_read() {
        let sample =
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/formats/subagent-v1.json");
        let note: Note = FORMAT.read(Path::new(sample)).unwrap().unwrap();
        assert_eq!((note.call_id.as_str(), note.ending), ("call_1", Some(Ok(StopReason::EndTurn))));
    }
}
