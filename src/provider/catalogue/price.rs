//! What a model's tokens cost.

use crate::message::Usage;

/// Compacting before a lower edge than this would cost more, in lost context, than it saves.
const LOWEST_USEFUL_EDGE: u64 = 100_000;

/// The tiers of one model, the cheapest first. It is empty if the price is unknown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Price(pub Vec<Tier>);

/// US dollars for a million tokens. A request is billed whole at the tier that its input reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tier {
    /// The tier holds for requests with more input tokens than this.
    pub above: u64,
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Price {
    pub fn flat(input: f64, output: f64) -> Self {
        Self(vec![Tier { above: 0, input, output, cache_read: input, cache_write: input }])
    }

    pub fn is_known(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let reached = self.0.iter().rfind(|tier| usage.input > tier.above);
        let tier = reached.or(self.0.first())?;
        let cached = usage.cache_read.saturating_add(usage.cache_write);
        let millionths = usage.input.saturating_sub(cached) as f64 * tier.input
            + usage.cache_read as f64 * tier.cache_read
            + usage.cache_write as f64 * tier.cache_write
            + usage.output as f64 * tier.output;
        Some(millionths / 1e6)
    }

    /// The size of input that a long session should stay under, since more is dearer.
    pub fn dearer_above(&self) -> Option<u64> {
        let is_step_up =
            |pair: &&[Tier]| pair[1].above >= LOWEST_USEFUL_EDGE && pair[1].input > pair[0].input;
        Some(self.0.windows(2).find(is_step_up)?[1].above)
    }
}
