//! A fork: a copy of a session's conversation that shares nothing with it afterwards.

use std::collections::{HashMap, HashSet};
use std::fs;

use super::{Record, Seq, SessionFile, SessionOverrides, StoreError, Timeline};
use crate::base::private;
use crate::message::Part;

/// Where a kept output was, and where its copy is.
type Moves = Vec<(String, String)>;

impl SessionFile {
    /// Stores the conversation, up to the record `until`, as the new session `fork`. Records keep
    /// their sequence numbers, since some refer to others by them. Returns the ids of the calls
    /// that were copied.
    pub fn fork(
        &self,
        fork: &Self,
        until: Option<Seq>,
        settings: &SessionOverrides,
    ) -> Result<HashSet<String>, StoreError> {
        let mut records = match self.records() {
            Err(StoreError::NotFound) => Vec::new(),
            records => records?,
        };
        records.retain(|(seq, _)| until.is_none_or(|until| *seq <= until));
        let places: Vec<_> = records.iter().map(|(seq, _)| *seq).collect();
        let mut records = inherited(records);
        let Some(&(last, _)) = records.last() else {
            fork.reservation.write(settings)?;
            return Ok(HashSet::new());
        };
        let mut times: HashMap<_, _> = places.into_iter().zip(self.times()?).collect();
        // The list of sessions, and their pruning, go by the last record's time.
        times.insert(last, jiff::Timestamp::now().as_millisecond());

        let moves = self.copy_outputs(fork);
        let mut calls = HashSet::new();
        for (_, record) in &mut records {
            follow_moves(record, &moves);
            if let Record::Tool(tool) = record {
                calls.insert(tool.call.id.clone());
            }
        }
        fork.create_with(|database| {
            let time = |seq| times.get(seq).copied().unwrap_or_default();
            let rows = records.iter().map(|(seq, record)| (Some(*seq), time(seq), record));
            database.write_at(rows, settings).map(drop)
        })?;
        Ok(calls)
    }

    /// Gives the fork its own copies of the kept output. A session cannot read another's, and it is
    /// deleted with its session.
    fn copy_outputs(&self, fork: &Self) -> Moves {
        let mut moves = Moves::new();
        for entry in fs::read_dir(&self.outputs).into_iter().flatten().flatten() {
            let from = entry.path();
            let to = fork.outputs.join(entry.file_name());
            if from.extension().is_some_and(|extension| extension == "txt")
                && private::create_dir(&fork.outputs).is_ok()
                && (fs::hard_link(&from, &to).is_ok() || fs::copy(&from, &to).is_ok())
            {
                moves.push((from.display().to_string(), to.display().to_string()));
            }
        }
        moves
    }
}

/// The records that a fork starts with. Those of changes to files are left out, since only the
/// session that made a change may undo it.
fn inherited(records: Vec<(Seq, Record)>) -> Vec<(Seq, Record)> {
    let mut records = Timeline::new(records).live;
    records
        .retain(|(_, record)| !matches!(record, Record::Editing { .. } | Record::Changes { .. }));
    if let Some(start) = unfinished_step(&records) {
        records.truncate(start);
    }
    for (_, record) in &mut records {
        if let Record::User(user) = record {
            user.is_inherited = true;
        }
    }
    records
}

/// The index of the last reply, if some of its calls have no result yet.
fn unfinished_step(records: &[(Seq, Record)]) -> Option<usize> {
    let mut results = 0;
    for (index, (_, record)) in records.iter().enumerate().rev() {
        match record {
            Record::Tool(_) => results += 1,
            Record::Assistant { message, .. } => {
                return (results < message.tool_calls.len()).then_some(index);
            }
            _ => {}
        }
    }
    None
}

/// Makes the paths of kept output in a record's text lead to the fork's copies.
fn follow_moves(record: &mut Record, moves: &Moves) {
    let parts = match record {
        Record::Tool(tool) => &mut tool.result.content,
        Record::User(user) => &mut user.content,
        Record::Summarised { content, .. } => content,
        _ => return,
    };
    for part in parts {
        let Part::Text { text } = part else { continue };
        for (from, to) in moves {
            if text.contains(from) {
                *text = text.replace(from, to);
            }
        }
    }
}
