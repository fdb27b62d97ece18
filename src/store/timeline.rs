//! A session's records with `/undo` and `/redo` applied.

use std::collections::HashSet;

use super::{Record, Reverting, Seq};
use crate::workspace::checkpoint::Change;

pub struct Timeline {
    /// The records that count, in order.
    pub live: Vec<(Seq, Record)>,
    /// The others, in order: the undone turns, and the records of undoing and redoing.
    pub taken: Vec<(Seq, Record)>,
    /// The undo that `/redo` would take back.
    last_undo: Option<Undo>,
}

pub struct Redoable<'a> {
    /// The place of the undo's own record.
    pub undo: Seq,
    /// What the undo did to files.
    pub applied: &'a [Change],
}

/// An undo that can still be redone.
struct Undo {
    /// The place of its `Undone` record.
    seq: Seq,
    /// The places of the records that it took, in order.
    taken: Vec<Seq>,
}

/// Which records count, by their places alone.
#[derive(Default)]
struct Fold {
    live: Vec<Seq>,
    /// The latest undo is last.
    undos: Vec<Undo>,
    /// Records that no undo takes: a slash command stays in view, and money stays spent.
    lasting: Vec<Seq>,
}

impl Timeline {
    pub fn new(records: Vec<(Seq, Record)>) -> Self {
        let mut fold = Fold::of(&records);
        let last_undo = fold.undos.pop();
        let counted = fold.counted();
        let (live, taken) = records.into_iter().partition(|(seq, _)| counted.contains(seq));
        Self { live, taken, last_undo }
    }

    pub fn redoable(&self) -> Option<Redoable<'_>> {
        let undo = self.last_undo.as_ref()?.seq;
        self.taken.iter().find_map(|(seq, record)| match record {
            Record::Undone { applied, .. } if *seq == undo => Some(Redoable { undo, applied }),
            _ => None,
        })
    }

    /// The records that a redo brings back, in order.
    pub fn into_redone(mut self) -> Vec<(Seq, Record)> {
        let Some(undo) = self.last_undo else {
            return Vec::new();
        };
        self.taken.retain(|(seq, _)| undo.taken.binary_search(seq).is_ok());
        self.taken
    }

    /// The undo or redo that was cut short, if there is one.
    pub fn unfinished(&self) -> Option<&Reverting> {
        match self.taken.last()? {
            (_, Record::Reverting(reverting)) => Some(reverting),
            _ => None,
        }
    }

    /// The places of the records that count, for a caller that keeps the others too.
    pub fn live_places(records: &[(Seq, Record)]) -> HashSet<Seq> {
        Fold::of(records).counted()
    }

    /// The records of the last turn, from its prompt on.
    pub fn last_turn(&self) -> &[(Seq, Record)] {
        let start = self.live.iter().rposition(|(_, record)| record.starts_turn());
        &self.live[start.unwrap_or(self.live.len())..]
    }

    /// The records of each turn, from its prompt on.
    pub fn turns(&self) -> impl Iterator<Item = &[(Seq, Record)]> {
        let turns = self.live.chunk_by(|_, (_, next)| !next.starts_turn());
        turns.filter(|turn| turn.first().is_some_and(|(_, record)| record.starts_turn()))
    }

    pub fn live_from(&self, from: Seq) -> &[(Seq, Record)] {
        &self.live[self.live.partition_point(|(seq, _)| *seq < from)..]
    }
}

impl Fold {
    fn of(records: &[(Seq, Record)]) -> Self {
        let mut fold = Self::default();
        for (seq, record) in records {
            fold.push(*seq, record);
        }
        fold
    }

    fn push(&mut self, seq: Seq, record: &Record) {
        match record {
            Record::Undone { from, .. } => {
                let taken = self.live.split_off(self.live.partition_point(|live| live < from));
                self.undos.push(Undo { seq, taken });
            }
            Record::Redone { undo, .. } => {
                if let Some(redone) = self.undos.pop_if(|last| last.seq == *undo) {
                    self.live.extend(redone.taken);
                }
            }
            Record::Reverting(_) | Record::Reversed => {}
            Record::SlashCommand { .. } | Record::Spent { .. } => self.lasting.push(seq),
            // The conversation has moved on, and an undone turn would no longer fit.
            _ => {
                self.undos.clear();
                self.live.push(seq);
            }
        }
    }

    fn counted(self) -> HashSet<Seq> {
        self.live.into_iter().chain(self.lasting).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::User;

    fn prompt() -> Record {
        Record::User(User { starts_turn: true, ..User::default() })
    }

    fn undo(from: Seq) -> Record {
        Record::Undone { from, applied: Vec::new() }
    }

    /// The live places, and the undo that a redo would take back.
    fn fold(records: impl IntoIterator<Item = Record>) -> (Vec<Seq>, Option<Seq>) {
        let timeline = Timeline::new((1..).zip(records).collect());
        let live = timeline.live.iter().map(|(seq, _)| *seq).collect();
        (live, timeline.redoable().map(|redoable| redoable.undo))
    }

    #[test]
    fn an_undo_takes_its_turn_but_not_a_slash_command() {
        let command = Record::SlashCommand { shown: Vec::new(), reply: String::new() };
        assert_eq!(
            fold([prompt(), prompt(), command, Record::Rebased, undo(2)]),
            (vec![1, 3], Some(5))
        );
    }

    #[test]
    fn turns_are_redone_in_the_reverse_order_of_their_undoing() {
        let records =
            [prompt(), prompt(), undo(2), undo(1), Record::Redone { undo: 4, applied: Vec::new() }];
        assert_eq!(fold(records), (vec![1], Some(3)));
    }

    #[test]
    fn a_redo_brings_back_only_what_the_last_undo_took() {
        let records = [prompt(), Record::Rebased, prompt(), undo(3), undo(1)];
        let redone = Timeline::new((1..).zip(records).collect()).into_redone();
        assert_eq!(Vec::from_iter(redone.iter().map(|(seq, _)| *seq)), [1, 2]);
    }

    #[test]
    fn a_new_prompt_leaves_nothing_to_redo() {
        assert_eq!(fold([prompt(), undo(1), prompt()]), (vec![3], None));
    }
}
