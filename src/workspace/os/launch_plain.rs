//! Starts a shell where a sandbox, if there is one, is a program that wraps it.

use std::io;
use std::process::Stdio;

pub use tokio::process::Child;
use tokio::process::Command;

use super::{Output, Watchdog, capture_output};
use crate::workspace::sandbox::Sandbox;
use crate::workspace::shell::Input;

pub fn launch(
    watchdog: &mut Watchdog,
    command: Command,
    input: Input,
    sandbox: Option<&Sandbox>,
) -> io::Result<(Child, Output)> {
    let mut command = match sandbox {
        Some(sandbox) => sandbox.wrap(command),
        None => command,
    };
    let stdin = match input {
        Input::Empty => Stdio::null(),
        Input::Piped => Stdio::piped(),
        Input::Terminal => return launch_in_terminal(watchdog, command),
    };
    let output = capture_output(command.stdin(stdin))?;
    Ok((watchdog.spawn(&mut command)?, output))
}

/// The terminal does not control the command, so Ctrl-C sends it no signal.
#[cfg(unix)]
fn launch_in_terminal(
    watchdog: &mut Watchdog,
    mut command: Command,
) -> io::Result<(Child, Output)> {
    let super::pty::Pty { device, keyboard, output } = super::pty::Pty::open()?;
    command.stdin(device.try_clone()?).stdout(device.try_clone()?).stderr(device);
    let mut child = watchdog.spawn(&mut command)?;
    child.stdin = Some(keyboard);
    Ok((child, output))
}

#[cfg(windows)]
fn launch_in_terminal(_: &mut Watchdog, _: Command) -> io::Result<(Child, Output)> {
    Err(io::Error::other("there is no pty on Windows, so run it without one"))
}
