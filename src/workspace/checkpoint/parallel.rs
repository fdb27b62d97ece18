//! Spreads file-system work over threads, but only where that repays starting them.

use std::{panic, thread};

use parking_lot::Mutex;

const ITEMS_PER_THREAD: usize = 16;
const MAX_THREADS: usize = 8;

/// The results come in no particular order.
pub fn try_map<T: Send, U: Send, E: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let wanted = (items.len() / ITEMS_PER_THREAD).min(MAX_THREADS);
    if wanted < 2 {
        return items.into_iter().map(work).collect();
    }
    let threads = thread::available_parallelism().map_or(1, |cores| wanted.min(cores.get()));
    let queue = Mutex::new(items.into_iter());
    let drain = || -> Result<Vec<U>, E> {
        let taken = std::iter::from_fn(|| queue.lock().next());
        taken.map(&work).collect()
    };
    thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let others: Vec<_> =
            (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, drain)).collect();
        let mut results = drain()?;
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(results)
    })
}
