//! A session's records with `/undo` and `/redo` applied.

use crate::store::{Record, Seq};
use crate::workspace::checkpoint::Change;

#[derive(Default)]
pub struct Timeline {
    pub live: Vec<(Seq, Record)>,
    /// What `/redo` can bring back, the latest last.
    pub undone: Vec<UndoneTurn>,
}

pub struct UndoneTurn {
    pub undo: Seq,
    /// What the undo did to files.
    pub applied: Vec<Change>,
    records: Vec<(Seq, Record)>,
}

impl Timeline {
    pub fn new(records: Vec<(Seq, Record)>) -> Self {
        let mut timeline = Self::default();
        for (seq, record) in records {
            timeline.push(seq, record);
        }
        timeline
    }

    /// The records of the last turn, from its prompt on.
    pub fn last_turn(&self) -> &[(Seq, Record)] {
        let start = self.live.iter().rposition(|(_, record)| record.starts_turn());
        &self.live[start.unwrap_or(self.live.len())..]
    }

    fn push(&mut self, seq: Seq, record: Record) {
        match record {
            Record::Undone { from, applied } => {
                let in_turn = |(seq, record): &mut (Seq, Record)| {
                    *seq >= from && !matches!(record, Record::SlashCommand { .. })
                };
                let records = self.live.extract_if(.., in_turn).collect();
                self.undone.push(UndoneTurn { undo: seq, applied, records });
            }
            Record::Redone { undo } => {
                self.live.extend(
                    self.undone
                        .pop_if(|turn| turn.undo == undo)
                        .into_iter()
                        .flat_map(|turn| turn.records),
                );
                self.live.sort_by_key(|(seq, _)| *seq);
            }
            Record::SlashCommand { .. } | Record::Spent { .. } => self.live.push((seq, record)),
            // The conversation has moved on, and an undone turn would no longer fit.
            _ => {
                self.undone.clear();
                self.live.push((seq, record));
            }
        }
    }
}
