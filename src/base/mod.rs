//! Small helpers that every other module may use. They know nothing of agents or settings.

pub mod any_path;
pub mod atomic;
pub mod bash_paths;
pub mod disk;
pub mod encoding;
pub mod file_lock;
pub mod logfile;
pub mod memory;
pub mod private;
pub mod schema;
pub mod secrets;
pub mod source;
pub mod text;
pub mod versioned;

use tokio::sync::oneshot;
use tokio::task::JoinError;

/// Runs blocking work off the event loop. A panic in it goes on in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, result) = oneshot::channel();
    on_pool(Box::new(move || drop(sender.send(work())))).await;
    match result.await {
        Ok(value) => value,
        // The runtime is shutting down, and this task with it.
        Err(_) => std::future::pending().await,
    }
}

/// The work is boxed so that the runtime's task code is compiled once, and not for each caller.
async fn on_pool(work: Box<dyn FnOnce() + Send>) {
    if let Err(Ok(panic)) =
        tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic)
    {
        std::panic::resume_unwind(panic);
    }
}

/// Like [`blocking`], for a pass over `bytes` that are in memory already. A few hold other
/// sessions up for a millisecond or two, which is not worth another thread's waking and its cold cache.
pub async fn blocking_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    const FEW_BYTES: usize = 1 << 20;
    if bytes <= FEW_BYTES { work() } else { blocking(work).await }
}

/// The settings under which a property test is quick, and the same at every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 128,
        rng_seed: proptest::test_runner::RngSeed::Fixed(4),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Says that the running test cannot run here. The test harness would hide what `eprintln!` prints.
#[cfg(test)]
pub fn say_skipped(why: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("SKIPPED {test}: {why}\n").as_bytes(),
    );
}
