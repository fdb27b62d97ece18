//! The little that differs between operating systems.

#[cfg(target_os = "linux")]
mod helper;
#[cfg(windows)]
mod jobs;
#[cfg_attr(not(target_os = "linux"), path = "launch_plain.rs")]
mod launch;
#[cfg(unix)]
mod pty;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod watchdog;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use helper::in_helper;
pub use launch::{Child, launch};
#[cfg(windows)]
pub use {jobs::Watchdog, windows::*};
#[cfg(unix)]
pub use {unix::*, watchdog::Watchdog};

#[derive(Clone, Copy)]
pub enum Signal {
    Terminate,
    Kill,
}

/// A token that the first signal to stop cancels.
pub fn cancelled_by_signal() -> std::io::Result<tokio_util::sync::CancellationToken> {
    let token = tokio_util::sync::CancellationToken::new();
    let signal = stop_signal()?;
    let on_signal = token.clone();
    tokio::spawn(async move {
        signal.await;
        on_signal.cancel();
    });
    Ok(token)
}
