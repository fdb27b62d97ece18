//! Making room in the window: first by dropping old tool output, then by summarising. Both are
//! records in the log, so the full history stays stored.

use super::Error;
use super::history::{self, History};
use super::setup::Setup;
use super::turn_state::Turn;
use crate::host::{Compaction, Event};
use crate::message::Message;
use crate::store::{Record, Seq};

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger<'a> {
    Threshold,
    /// The provider refused the request as too long, for this many times in a row.
    Overflow(u32),
    /// `/compact`, with its focus.
    Asked(&'a str),
}

/// Where history is cut, in estimated tokens.
pub struct Cut {
    /// The first message that is kept as it is.
    pub index: usize,
    pub seq: Seq,
    /// What all the messages together may take before the next compaction.
    pub room: u64,
}

impl Turn<'_> {
    /// Whether the history is now smaller. Only a cancel or a full disk is an error.
    pub async fn compact(&mut self, setup: &Setup, trigger: Trigger<'_>) -> Result<bool, Error> {
        let cut = self.cut(setup, trigger);
        if cut.index == 0 {
            return Ok(false);
        }
        let history = &self.log.history;
        let before = history.tokens_from(0);
        let pruned = tokens_if_pruned(history, cut.index);
        let prune = (pruned < before).then_some(Record::Pruned { before: cut.seq });
        // Pruning voids the provider's cache too, so it must buy a good stretch of steps.
        let buys_steps = pruned <= cut.room * 3 / 5;
        // When the newest results are what fills the room, a summary would free little more.
        let stubs = pruned - history.tokens_from(cut.index);
        let leaves_little = stubs <= cut.room * 2 / 5 && pruned < cut.room * 9 / 10;
        let is_enough = prune.is_some()
            && (buys_steps || leaves_little)
            && matches!(trigger, Trigger::Threshold | Trigger::Overflow(1));

        let id = format!("compaction-{}", self.log.next_seq());
        self.emit(Event::Compaction { id: id.clone(), state: Compaction::Started }).await;
        let summarised =
            if is_enough { None } else { Some(self.summarise(setup, &cut, trigger).await) };
        let (record, state) = match summarised {
            None => (prune, Compaction::Finished { summary: None }),
            Some(Ok((record, summary))) => {
                (Some(record), Compaction::Finished { summary: Some(summary) })
            }
            Some(Err(Error::Cancelled)) => (None, Compaction::Cancelled),
            // With no model's help, pruning is all that can be done.
            Some(Err(error)) => (
                prune.filter(|_| !matches!(trigger, Trigger::Asked(_))),
                Compaction::Failed(error.to_string()),
            ),
        };
        let stored = self.log.append(record.into_iter().collect()).await;
        let state =
            stored.as_ref().map_or_else(|error| Compaction::Failed(error.to_string()), |()| state);
        self.emit(Event::Compaction { id, state }).await;
        stored?;
        if self.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }

        let is_smaller = self.log.history.tokens_from(0) < before;
        if is_smaller {
            self.agent.client.forget_output_cap(&setup.model.id);
        }
        let used = self.tokens_used(setup);
        self.log.compaction_paused_below =
            if used >= setup.compact_at { used + setup.model.window / 10 } else { 0 };
        self.report_usage(used, setup).await;
        // The summary may have swallowed a reminder that still holds.
        if !matches!(trigger, Trigger::Asked(_)) {
            self.catch_up(setup).await?;
        }
        Ok(is_smaller)
    }

    fn cut(&self, setup: &Setup, trigger: Trigger<'_>) -> Cut {
        let history = &self.log.history;
        let room = ((setup.compact_at as f64 / self.log.scale) as u64)
            .saturating_sub(self.fixed_tokens(setup));
        let room = match trigger {
            Trigger::Threshold => room,
            // Our figures were wrong, or not the point, so go by the size that there is.
            Trigger::Overflow(times) => room.min(history.tokens_from(0)) / u64::from(times),
            Trigger::Asked(_) => room.min(history.tokens_from(0)),
        };
        // A tail starts anywhere but at a result. The newest exchange may take more than its share.
        let starts = (0..history.messages.len())
            .rev()
            .filter(|&at| !matches!(history.messages[at], Message::Tool(_)));
        let (mut index, mut tail) = (history.messages.len(), 0);
        for start in starts {
            tail += history.entries[start..index].iter().map(|entry| entry.tokens).sum::<u64>();
            let is_newest = index == history.messages.len();
            let is_prompt = is_newest && matches!(history.messages[start], Message::User(_));
            let share = match trigger {
                _ if !is_newest => room * 3 / 10,
                Trigger::Asked(_) => room * 3 / 5,
                // The model has not seen these results yet, and would only ask for them again.
                _ => room * 4 / 5,
            };
            if !is_prompt && tail > share {
                break;
            }
            index = start;
        }
        let seq = history.entries.get(index).map_or(self.log.next_seq(), |entry| entry.seq);
        Cut { index, seq, room }
    }
}

fn tokens_if_pruned(history: &History, index: usize) -> u64 {
    let old = history.messages[..index].iter().cloned().map(|mut message| {
        history::prune(&mut message);
        history::tokens(&message)
    });
    old.sum::<u64>() + history.tokens_from(index)
}
