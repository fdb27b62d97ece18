//! Starts a shell where there is no sandbox to enter.

use std::io;
use std::process::Stdio;

pub use tokio::process::Child;
use tokio::process::Command;

use super::{Output, Watchdog, capture_output};
use crate::workspace::sandbox::Sandbox;

pub fn launch(
    watchdog: &mut Watchdog,
    mut command: Command,
    has_input: bool,
    _sandbox: Option<&Sandbox>,
) -> io::Result<(Child, Output)> {
    let output =
        capture_output(command.stdin(if has_input { Stdio::piped() } else { Stdio::null() }))?;
    Ok((watchdog.spawn(&mut command)?, output))
}
