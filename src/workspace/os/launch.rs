//! Starts a shell as `posix_spawn` does, sharing our memory until it has replaced itself.
//!
//! `Command` forks for any set-up in the child. Copying our page tables, and then faulting on every
//! page that we write, takes longer than a short command runs, and grows with the conversation.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr;

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::process::{ChildStdin, Command};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::pty::Pty;
use super::{Output, Watchdog};
use crate::workspace::sandbox::Sandbox;
use crate::workspace::shell::Input;

const STACK_BYTES: usize = 128 << 10;

/// If it is dropped while it runs, it is reaped when it ends.
pub struct Child {
    pub stdin: Option<ChildStdin>,
    id: Pid,
    status: Option<ExitStatus>,
    /// Absent once another task has taken over the waiting.
    exits: Option<Signal>,
}

/// What the child does before it becomes the program, and how that failed.
struct Start<'a> {
    work: &'a dyn Fn() -> io::Result<Infallible>,
    failure: Option<io::Error>,
}

/// The child's ends of its streams, and ours.
struct Streams {
    read: OwnedFd,
    written: OwnedFd,
    stdin: Option<ChildStdin>,
    output: Output,
}

/// `command` has a full path, a folder and its whole environment.
pub fn launch(
    watchdog: &mut Watchdog,
    command: Command,
    input: Input,
    sandbox: Option<&Sandbox>,
) -> io::Result<(Child, Output)> {
    let command = command.as_std();
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words = words.map(|word| c_string(&[word])).collect::<io::Result<Vec<_>>>()?;
    let vars = command
        .get_envs()
        .filter_map(|(name, value)| Some(c_string(&[name, "=".as_ref(), value?])));
    let vars = vars.collect::<io::Result<Vec<_>>>()?;
    let program = c_string(&[command.get_program()])?;
    let folder = c_string(&[command.get_current_dir().map_or(".".as_ref(), AsRef::as_ref)])?;
    let argv = pointers(&words);
    let envp = pointers(&vars);

    let streams = Streams::open(input)?;
    let exits = signal(SignalKind::child())?;
    let announce = watchdog.announcer();
    let started = start(0, &|| {
        announce()?;
        if input == Input::Terminal {
            rustix::process::ioctl_tiocsctty(&streams.read)?;
        }
        rustix::stdio::dup2_stdin(&streams.read)?;
        rustix::stdio::dup2_stdout(&streams.written)?;
        rustix::stdio::dup2_stderr(&streams.written)?;
        rustix::process::chdir(folder.as_c_str())?;
        sandbox.map_or(Ok(()), Sandbox::enter)?;
        // SAFETY: the strings and both lists end in null, and outlive the call.
        unsafe { libc::execve(program.as_ptr(), argv.as_ptr(), envp.as_ptr()) };
        Err(io::Error::last_os_error())
    });
    let Streams { stdin, output, .. } = streams;
    let child = started.map(|id| Child { stdin, id, status: None, exits: Some(exits) });
    watchdog.confirm(child.as_ref().ok().and_then(Child::id));
    Ok((child?, output))
}

impl Streams {
    fn open(input: Input) -> io::Result<Self> {
        let (read, stdin) = match input {
            Input::Empty => (std::fs::File::open("/dev/null")?.into(), None),
            Input::Piped => {
                let (read, write) = io::pipe()?;
                (read.into(), Some(ChildStdin::from_std(OwnedFd::from(write).into())?))
            }
            Input::Terminal => {
                let Pty { device, keyboard, output } = Pty::open()?;
                let read = device.try_clone()?;
                return Ok(Self { read, written: device, stdin: Some(keyboard), output });
            }
        };
        let (output, written) = io::pipe()?;
        let output = Output::from_owned_fd(output.into())?;
        Ok(Self { read, written: written.into(), stdin, output })
    }
}

impl Child {
    pub fn id(&self) -> Option<u32> {
        self.id.as_raw_nonzero().get().try_into().ok()
    }

    /// Safe to drop and call again.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.status {
                return Ok(status);
            }
            self.status = reap(self.id)?;
            if let (None, Some(exits)) = (self.status, &mut self.exits) {
                exits.recv().await.ok_or(io::ErrorKind::BrokenPipe)?;
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let (None, Some(mut exits), Ok(runtime)) =
            (self.status, self.exits.take(), tokio::runtime::Handle::try_current())
        {
            let id = self.id;
            runtime.spawn(async move {
                while matches!(reap(id), Ok(None)) && exits.recv().await.is_some() {}
            });
        }
    }
}

fn reap(id: Pid) -> io::Result<Option<ExitStatus>> {
    let ended = waitpid(Some(id), WaitOptions::NOHANG)?;
    Ok(ended.map(|(_, status)| ExitStatus::from_raw(status.as_raw())))
}

/// Runs `work` in a new process, while this thread waits for it to exec or fail. It is in our
/// memory, so it makes system calls only: it neither allocates, locks nor panics.
pub(super) fn start(
    also_shared: c_int,
    work: &dyn Fn() -> io::Result<Infallible>,
) -> io::Result<Pid> {
    let mut start = Start { work, failure: None };
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let mut all = MaybeUninit::uninit();
    let mut ours = MaybeUninit::uninit();
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | also_shared | libc::SIGCHLD;
    // SAFETY: `start` and the stack outlive the child's use of them, since `clone` returns only
    // after that. Signals are blocked, so that no handler of ours runs in the child.
    let (id, error) = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), ours.as_mut_ptr());
        let id = libc::clone(in_child, top.cast(), flags, (&raw mut start).cast());
        let error = io::Error::last_os_error();
        libc::pthread_sigmask(libc::SIG_SETMASK, ours.as_ptr(), ptr::null_mut());
        (id, error)
    };
    let id = Pid::from_raw(id.max(0)).ok_or(error)?;
    match start.failure {
        None => Ok(id),
        Some(failure) => {
            let _ = waitpid(Some(id), WaitOptions::empty());
            Err(failure)
        }
    }
}

extern "C" fn in_child(start: *mut c_void) -> c_int {
    // SAFETY: the pointer is to the waiting thread's `Start`. The child has its own table of
    // handlers, and all zeros is both the default action and the empty set.
    unsafe {
        let start = &mut *start.cast::<Start>();
        let default = std::mem::zeroed::<libc::sigaction>();
        for number in 1..=libc::SIGRTMAX() {
            let mut action = default;
            libc::sigaction(number, ptr::null(), &raw mut action);
            // Rust ignores SIGPIPE, on which pipelines rely.
            if number == libc::SIGPIPE
                || ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
            {
                libc::sigaction(number, &raw const default, ptr::null_mut());
            }
        }
        libc::sigprocmask(libc::SIG_SETMASK, &raw const default.sa_mask, ptr::null_mut());
        start.failure = (start.work)().err();
        libc::_exit(127)
    }
}

fn c_string(pieces: &[&OsStr]) -> io::Result<CString> {
    let bytes = pieces.iter().flat_map(|piece| piece.as_bytes()).copied();
    Ok(CString::new(bytes.collect::<Vec<_>>())?)
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}
