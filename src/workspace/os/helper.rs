//! A short-lived process that does what a process with threads may not, such as enter a namespace.

use std::cell::Cell;
use std::io;

use rustix::process::{WaitOptions, waitpid};

use super::launch::start;

/// Runs `work` in a process that shares our memory and our descriptors, so whatever it opens is
/// ours. `work` makes system calls only: it neither allocates, locks nor panics.
pub fn in_helper<T>(work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let result = Cell::new(None);
    let id = start(libc::CLONE_FILES, &|| {
        result.set(Some(work()?));
        // SAFETY: this ends the helper alone, and runs none of our destructors.
        unsafe { libc::_exit(0) }
    })?;
    // This fails only in a program that has its children reaped for it.
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(id), WaitOptions::empty()));
    result.into_inner().ok_or_else(|| io::Error::other("a helper process was killed"))
}
