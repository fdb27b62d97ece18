//! Starts a shell where a sandbox, if there is one, is a program that wraps it.

use std::io;
use std::process::Stdio;

pub use tokio::process::Child;
use tokio::process::Command;

use super::{Output, Watchdog, capture_output};
use crate::workspace::sandbox::Sandbox;

pub fn launch(
    watchdog: &mut Watchdog,
    command: Command,
    has_input: bool,
    sandbox: Option<&Sandbox>,
) -> io::Result<(Child, Output)> {
    let mut command = match sandbox {
        Some(sandbox) => sandbox.wrap(command),
        None => command,
    };
    let output =
        capture_output(command.stdin(if has_input { Stdio::piped() } else { Stdio::null() }))?;
    Ok((watchdog.spawn(&mut command)?, output))
}
