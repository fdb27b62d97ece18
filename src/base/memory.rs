//! The memory that bulky work may take at one time, however many calls, sessions and requests run.
//!
//! Memory belongs to the process, so the budgets are statics. Each kind of work has its own, since
//! a reader goes on to decode, and two that share one could each wait for the other for ever.

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

/// Files that `read_file` holds.
pub static READING: Budget = Budget::of_mebibytes(64);
/// Files that `search_files` holds.
pub static SEARCHING: Budget = Budget::of_mebibytes(64);
/// Images and PDFs that are being unpacked. Its holders reserve nothing else.
pub static DECODING: Budget = Budget::of_mebibytes(128);
/// The bodies of the gateway's requests, until they are accepted or refused.
pub static RECEIVING: Budget = Budget::of_mebibytes(96);

const MEBIBYTE: u64 = 1 << 20;

pub struct Budget {
    free: Semaphore,
    mebibytes: u32,
}

/// A part of a budget, which returns to it when this is dropped.
#[must_use]
pub struct Reservation<'a> {
    _permit: Option<SemaphorePermit<'a>>,
}

impl Budget {
    const fn of_mebibytes(mebibytes: u32) -> Self {
        Self { free: Semaphore::const_new(mebibytes as usize), mebibytes }
    }

    /// Waits in line for `bytes`. Work that needs more than the whole budget runs alone, and work
    /// that needs less than a mebibyte never waits.
    pub async fn reserve(&self, bytes: u64) -> Reservation<'_> {
        let permit = match (bytes / MEBIBYTE).min(self.mebibytes.into()) as u32 {
            0 => None,
            wanted => self.free.acquire_many(wanted).await.ok(),
        };
        Reservation { _permit: permit }
    }

    /// Like `reserve`, for a thread that may block. It gives `None` after a cancel.
    pub fn wait_for(&self, bytes: u64, cancel: &CancellationToken) -> Option<Reservation<'_>> {
        let waiting = cancel.run_until_cancelled(self.reserve(bytes));
        // Tokio's fairness between tasks must not pause a future that Tokio does not run.
        futures_executor::block_on(tokio::task::coop::unconstrained(waiting))
    }
}

/// Has large buffers go back to the system when they are freed. Left alone, glibc comes to keep up
/// to 64 MiB for each thread that has held one, which would defeat the budgets.
pub fn return_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: both calls only set a number in the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn large_work_waits_until_there_is_room() {
        let budget = Budget::of_mebibytes(4);
        let first = budget.reserve(3 * MEBIBYTE).now_or_never().unwrap();
        assert!(budget.reserve(2 * MEBIBYTE).now_or_never().is_none());
        drop(first);
        assert!(budget.reserve(2 * MEBIBYTE).now_or_never().is_some());
    }

    #[test]
    fn small_work_passes_work_that_has_the_whole_budget() {
        let budget = Budget::of_mebibytes(4);
        let _whole = budget.reserve(u64::MAX).now_or_never().unwrap();
        assert!(budget.reserve(MEBIBYTE - 1).now_or_never().is_some());
    }

    #[test]
    fn a_cancel_ends_the_wait() {
        let budget = Budget::of_mebibytes(1);
        let cancel = CancellationToken::new();
        let _whole = budget.wait_for(MEBIBYTE, &cancel).unwrap();
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| budget.wait_for(MEBIBYTE, &cancel).is_none());
            cancel.cancel();
            assert!(waiter.join().unwrap());
        });
    }
}
