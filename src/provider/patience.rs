//! How long to wait before a failed request is sent again, and when to stop.

use std::time::Duration;

use super::{ErrorKind, ModelError};
use crate::config::file::RetryTable;

const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A fault that has outlasted this many retries is unlikely to pass.
const FAULT_RETRIES: u32 = 4;
/// A server that is only busy gets about as many retries as fit in the longest wait.
const BUSY_RETRIES: u32 = 24;
pub const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// With another model ready, only a hiccup is waited out.
const WAIT_BESIDE_FALLBACK: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Alternative {
    Ready,
    None,
}

pub struct Patience<'a> {
    settings: &'a RetryTable,
    alternative: Alternative,
    /// All retries so far, and those among them that were not for a busy server.
    retries: u32,
    fault_retries: u32,
    waited: Duration,
}

impl<'a> Patience<'a> {
    pub fn new(settings: &'a RetryTable, alternative: Alternative) -> Self {
        Self { settings, alternative, retries: 0, fault_retries: 0, waited: Duration::ZERO }
    }

    /// The wait before the next try, if there is to be one.
    pub fn wait_after(&mut self, error: &ModelError) -> Option<Duration> {
        let is_busy = error.is_busy();
        if !is_busy && error.kind != ErrorKind::Transient {
            return None;
        }
        // A server's hint is for one request, and says nothing of how long its trouble will last.
        let wait = self.backoff().max(error.retry_after.unwrap_or_default());
        let in_all = self.waited + wait;
        let is_spent = match (self.settings.max_retries, self.alternative) {
            (Some(most), _) => self.retries >= most || wait > LONGEST_WAIT,
            (None, Alternative::Ready) => {
                self.retries >= FAULT_RETRIES || in_all > WAIT_BESIDE_FALLBACK
            }
            (None, Alternative::None) if is_busy => {
                self.retries >= BUSY_RETRIES || in_all > LONGEST_WAIT
            }
            (None, Alternative::None) => {
                self.fault_retries >= FAULT_RETRIES || in_all > LONGEST_WAIT
            }
        };
        if is_spent {
            return None;
        }
        self.retries += 1;
        self.fault_retries += u32::from(!is_busy);
        self.waited = in_all;
        Some(wait)
    }

    /// It doubles, with up to a quarter more so that sessions which failed together part ways.
    fn backoff(&self) -> Duration {
        let jitter = 1.0 + f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 1024.0;
        let doubled = self.settings.initial_delay.0.saturating_mul(1 << self.retries.min(16));
        doubled.min(MAX_BACKOFF).mul_f64(jitter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds_waited(kind: ErrorKind, hint: Option<Duration>, alternative: Alternative) -> u64 {
        let settings = RetryTable::default();
        let mut patience = Patience::new(&settings, alternative);
        let error = ModelError { retry_after: hint, ..ModelError::new(kind, "") };
        std::iter::from_fn(|| patience.wait_after(&error)).sum::<Duration>().as_secs()
    }

    #[test]
    fn a_busy_server_is_waited_for_about_ten_minutes_however_short_its_hint() {
        for hint in [None, Some(Duration::from_millis(300))] {
            for kind in [ErrorKind::Busy, ErrorKind::RateLimit] {
                assert!((560..=600).contains(&seconds_waited(kind, hint, Alternative::None)));
            }
        }
    }

    #[test]
    fn a_fault_is_waited_for_under_ten_seconds() {
        assert!((7..10).contains(&seconds_waited(ErrorKind::Transient, None, Alternative::None)));
    }

    #[test]
    fn a_ready_fallback_cuts_the_wait_short() {
        assert_eq!(seconds_waited(ErrorKind::Busy, None, Alternative::Ready), 1);
    }
}
