//! What a stretch of the log says that the agent did to files.

use std::collections::HashSet;

use super::Records;
use crate::store::{Record, Seq, Timeline};
use crate::workspace::checkpoint::{CallWork, Change, Checkpoints, Recorded, Work};

/// All that an undo back to `from` must consider.
pub fn since(from: Seq, timeline: &Timeline, store: &Checkpoints) -> Work {
    let undone = &timeline.taken[timeline.taken.partition_point(|(seq, _)| *seq < from)..];
    let sightings = timeline.live.iter().flat_map(|(_, record)| match record {
        Record::User(user) => user.seen.as_slice(),
        Record::Tool(tool) => &tool.seen,
        _ => &[],
    });
    let unrestored = undone.iter().filter_map(|(_, record)| match record {
        Record::Reverting(reverting) => reverting.plan.unrestored.clone(),
        _ => None,
    });
    let unrestored = Recorded { gaps: unrestored.collect(), ..Recorded::default() };
    Work {
        calls: calls(timeline.live_from(from), store),
        undone_calls: recorded(undone).cloned().chain([unrestored]).collect(),
        read: sightings.map(|sighting| sighting.path.clone()).collect(),
    }
}

/// An undo as work that a redo takes back.
pub fn of_undo(applied: &[Change]) -> Work {
    let recorded = Recorded { changes: applied.to_vec(), ..Recorded::default() };
    Work { calls: vec![CallWork { recorded, is_edit: true }], ..Work::default() }
}

/// What each call in `records` did. An edit whose outcome was never recorded counts as far as the
/// disk shows that it was made.
pub fn calls(records: &Records, store: &Checkpoints) -> Vec<CallWork> {
    let settled = records.iter().filter_map(|(_, record)| match record {
        Record::Changes { settles, .. } => *settles,
        _ => None,
    });
    let settled: HashSet<_> = settled.collect();
    let call = |(seq, record): &(Seq, Record)| match record {
        Record::Changes { recorded, settles } => {
            Some(CallWork { recorded: recorded.clone(), is_edit: settles.is_some() })
        }
        Record::Editing { changes } if !settled.contains(seq) => {
            let changes =
                changes.iter().filter_map(|change| store.if_made(change.clone())).collect();
            Some(CallWork { recorded: Recorded { changes, ..Recorded::default() }, is_edit: true })
        }
        _ => None,
    };
    records.iter().filter_map(call).collect()
}

pub fn recorded(records: &Records) -> impl Iterator<Item = &Recorded> {
    records.iter().filter_map(|(_, record)| match record {
        Record::Changes { recorded, .. } => Some(recorded),
        _ => None,
    })
}

pub fn changed_files(records: &Records) -> usize {
    let changes =
        recorded(records).flat_map(|call| &call.changes).filter(|change| change.is_of_file());
    changes.map(|change| &change.path).collect::<HashSet<_>>().len()
}

pub fn turn_count(records: &Records) -> usize {
    records.iter().filter(|(_, record)| record.starts_turn()).count()
}
