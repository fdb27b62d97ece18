//! Where to cut a history that has outgrown the window, and whether dropping old tool output is
//! enough. Otherwise the part before the cut is summarised.

use super::history::History;
use super::meter::tokens;
use super::pruning::prune;
use crate::message::Message;

/// The shares of the room, in percent, that the messages after the cut may take.
const TAIL_SHARE: u64 = 30;
/// The model has not seen the newest results yet, and would only ask for them again.
const NEWEST_SHARE: u64 = 80;
const NEWEST_SHARE_IF_ASKED: u64 = 60;
/// Pruning voids the provider's cache too, so it must leave room for a good stretch of steps.
const WELL_PRUNED: u64 = 60;
/// With stubs this small, a summary would free little more than pruning does.
const SMALL_STUBS: u64 = 40;
const BARELY_FITS: u64 = 90;

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger<'a> {
    Threshold,
    /// The provider refused the request as too long, for this many times in a row.
    Overflow(u32),
    /// `/compact`, with its focus.
    Asked(&'a str),
}

impl<'a> Trigger<'a> {
    /// What the user wants the summary to dwell on, which is mostly nothing.
    pub fn focus(self) -> &'a str {
        match self {
            Self::Asked(focus) => focus,
            Self::Threshold | Self::Overflow(_) => "",
        }
    }
}

/// Where history is cut. Sizes are in estimated tokens.
pub struct Cut {
    /// The first message that is kept as it is.
    pub index: usize,
    /// What all the messages together may take before the next compaction.
    pub room: u64,
}

#[derive(Debug, PartialEq)]
pub enum Pruning {
    Useless,
    Helps,
    Suffices,
}

/// Returns `None` if nothing lies before the cut.
pub fn cut(history: &History, room: u64, trigger: Trigger) -> Option<Cut> {
    let room = match trigger {
        Trigger::Threshold => room,
        // Our figures were wrong, or not the point, so go by the size that there is.
        Trigger::Overflow(times) => room.min(history.message_tokens) / u64::from(times),
        Trigger::Asked(_) => room.min(history.message_tokens),
    };
    let end = history.messages.len();
    // A result must stay with its call, so the tail starts anywhere but at one.
    let starts = (0..end).rev().filter(|&at| !matches!(history.messages[at], Message::Tool(_)));
    let mut index = end;
    let mut tail = 0;
    for start in starts {
        tail += history.entries[start..index].iter().map(|entry| entry.tokens).sum::<u64>();
        let is_newest = index == end;
        let share = match trigger {
            _ if !is_newest => TAIL_SHARE,
            Trigger::Asked(_) => NEWEST_SHARE_IF_ASKED,
            _ => NEWEST_SHARE,
        };
        let is_unanswered_prompt = is_newest && matches!(history.messages[start], Message::User(_));
        if !is_unanswered_prompt && tail > room * share / 100 {
            break;
        }
        index = start;
    }
    (index > 0).then_some(Cut { index, room })
}

/// What pruning the messages before `cut` would achieve.
pub fn judge_pruning(history: &History, cut: &Cut, trigger: Trigger) -> Pruning {
    let stub_tokens = |mut message| {
        prune(&mut message);
        tokens(&message)
    };
    let stubs: u64 = history.messages[..cut.index].iter().cloned().map(stub_tokens).sum();
    let pruned = stubs + history.tokens_from(cut.index);
    if pruned >= history.message_tokens {
        return Pruning::Useless;
    }
    let share = |percent| cut.room * percent / 100;
    let is_enough = pruned <= share(WELL_PRUNED)
        || (stubs <= share(SMALL_STUBS) && pruned < share(BARELY_FITS));
    match trigger {
        Trigger::Threshold | Trigger::Overflow(1) if is_enough => Pruning::Suffices,
        _ => Pruning::Helps,
    }
}
