use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{self, Resource};
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::Environment;
use crate::message::Exit;
pub use std::fs::canonicalize;

/// For want of bash: a program, and what comes before the command line.
pub const OTHER_SHELL: (&str, &[&str]) = ("/bin/sh", &["-c"]);

pub fn find_bash(env: &Environment) -> Option<PathBuf> {
    let standard = || Some(PathBuf::from("/bin/bash")).filter(|path| path.is_file());
    env.which("bash").or_else(standard)
}

/// What to start for a bare name. Here `Command` finds it unaided.
pub fn program(name: &str, _vars: &BTreeMap<OsString, OsString>) -> PathBuf {
    name.into()
}

pub type Output = pipe::Receiver;

/// Sends both of a command's output streams down one pipe, which keeps their order.
pub fn capture_output(command: &mut Command) -> io::Result<Output> {
    let (reader, writer) = io::pipe()?;
    command.stderr(writer.try_clone()?).stdout(writer);
    pipe::Receiver::from_owned_fd(reader.into())
}

pub fn exit_of(status: ExitStatus) -> Exit {
    Exit { code: status.code(), signal: status.signal() }
}

pub fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn is_same_file(open: &File, path: &Path) -> bool {
    matches!((open.metadata(), path.metadata()), (Ok(a), Ok(b)) if (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

/// A running turn holds about eight descriptors, and the usual allowance is 256 or 1,024.
pub fn raise_open_file_limit() {
    const WANTED: u64 = 10_000;
    let mut limit = process::getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        limit.current = Some(limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
        let _ = process::setrlimit(Resource::Nofile, limit);
    }
}

/// Takes over the signals that ask us to stop, and resolves at the first.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // With a handler, a write past a file size limit is an error to report rather than our death.
    drop(signal(SignalKind::from_raw(process::Signal::XFSZ.as_raw()))?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Blocks until nobody can read stdout any more. False if there is no way to tell.
pub fn wait_for_stdout_hangup() -> bool {
    poll(io::stdout(), PollFlags::empty()).intersects(PollFlags::ERR | PollFlags::HUP)
}

/// For a stdin that its owner left non-blocking.
pub fn wait_for_stdin() {
    poll(io::stdin(), PollFlags::IN);
}

/// For a stdout that its owner left non-blocking.
pub fn wait_for_stdout() {
    poll(io::stdout(), PollFlags::OUT);
}

/// Stdout without the standard library's line buffer.
pub fn raw_stdout() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

pub fn enable_escape_codes() {}

/// The keyboard, even when stdin is a pipe.
pub fn open_keyboard() -> io::Result<File> {
    File::open("/dev/tty")
}

fn poll(stream: impl AsFd, events: PollFlags) -> PollFlags {
    let mut watched = [PollFd::new(&stream, events)];
    let _ = rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, None));
    watched[0].revents()
}
