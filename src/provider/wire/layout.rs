//! The order of a reply's blocks, kept in [`Assistant::opaque`] for the formats that sign them.
//!
//! Text and calls are only pointed at, so they are stored once and may be repaired before replay.
//! The serde shape is part of the stored session format.
//!
//! [`Assistant::opaque`]: crate::message::Assistant::opaque

use serde::Serialize;
use serde_json::Value;

/// A block as the decoder records it.
#[derive(Serialize)]
#[serde(tag = "slot", rename_all = "snake_case")]
pub enum Slot {
    /// The next `len` bytes of the message's content.
    Text {
        len: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<String>,
    },
    /// The message's next call.
    Call {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    /// Reasoning that goes back exactly as it came.
    Sealed { item: Value },
}

/// A block as an encoder replays it. The ids are those of Responses items.
pub enum Block<'a, C> {
    Text { text: &'a str, id: Option<&'a str>, phase: Option<&'a str> },
    Call { call: &'a C, id: Option<&'a str> },
    Sealed(&'a Value),
}

/// What to store for `slots`. A reply with no signed reasoning and no phase needs nothing, since it
/// is replayed as its text and then its calls.
pub fn store(slots: &[Slot]) -> Option<Value> {
    let matters =
        |slot: &Slot| matches!(slot, Slot::Sealed { .. } | Slot::Text { phase: Some(_), .. });
    if !slots.iter().any(matters) {
        return None;
    }
    serde_json::to_value(slots).ok()
}

/// All of `text` and `calls`, in the stored order as far as that still fits them.
pub fn replay<'a, C>(
    stored: Option<&'a Value>,
    keep_sealed: bool,
    mut text: &'a str,
    calls: &'a [C],
) -> Vec<Block<'a, C>> {
    let slots = stored.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let is_sealed = |slot: &Value| keep_sealed && slot["item"].is_object();
    // The server pairs item ids with reasoning, and refuses them without it.
    let keep_ids = slots.iter().any(is_sealed);
    let last_text = slots.iter().rposition(|slot| slot["slot"] == "text");
    let mut calls = calls.iter();
    let mut blocks = Vec::new();
    for (position, slot) in slots.iter().enumerate() {
        let id = if keep_ids { slot["id"].as_str() } else { None };
        match slot["slot"].as_str() {
            Some("text") => {
                // The last slot takes all the rest, since a repair may have changed the length.
                let len = if Some(position) == last_text { None } else { slot["len"].as_u64() };
                let split = len.and_then(|len| text.split_at_checked(len.try_into().ok()?));
                let (own, rest) = split.unwrap_or((text, ""));
                text = rest;
                blocks.push(Block::Text { text: own, id, phase: slot["phase"].as_str() });
            }
            Some("call") => blocks.extend(calls.next().map(|call| Block::Call { call, id })),
            _ if is_sealed(slot) => blocks.push(Block::Sealed(&slot["item"])),
            _ => {}
        }
    }
    blocks.push(Block::Text { text, id: None, phase: None });
    blocks.extend(calls.map(|call| Block::Call { call, id: None }));
    blocks.retain(|block| !matches!(block, Block::Text { text, .. } if text.trim().is_empty()));
    // Reasoning that led to nothing was cut off, and both formats refuse it.
    while blocks.pop_if(|block| matches!(block, Block::Sealed(_))).is_some() {}
    blocks
}
