//! What a session's requests have cost.

use parking_lot::Mutex;

use crate::message::Usage;
use crate::store::{Record, Seq};

/// Everything that was paid for, undone turns included.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub requests: u64,
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub cost: Option<f64>,
}

/// The cost of requests made beside the conversation, such as a title's, until a turn stores it.
#[derive(Default)]
pub struct SideCosts(Mutex<Vec<Record>>);

impl Totals {
    pub fn of(records: &[(Seq, Record)]) -> Self {
        let mut totals = Self::default();
        for (_, record) in records {
            totals.add(record);
        }
        totals
    }

    pub fn add(&mut self, record: &Record) {
        let Some(usage) = record.usage() else {
            return;
        };
        self.requests += 1;
        self.input = self.input.saturating_add(usage.input);
        self.cached = self.cached.saturating_add(usage.cache_read);
        self.output = self.output.saturating_add(usage.output);
        if let Some(cost) = usage.cost {
            *self.cost.get_or_insert(0.0) += cost;
        }
    }
}

impl SideCosts {
    pub fn add(&self, usage: Option<Usage>) {
        self.0.lock().extend(usage.map(|usage| Record::Spent { usage }));
    }

    pub fn take(&self) -> Vec<Record> {
        std::mem::take(&mut self.0.lock())
    }
}
