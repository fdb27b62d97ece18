//! A small shell that stops our children if we die without doing so.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Stdio};

use rustix::process::{self, Pid, WaitOptions};
use tokio::process::{Child, Command};

use super::Signal;

/// Keeps a list of groups from its input, and stops them when the input ends, which the kernel
/// sees to however we die. A child announces itself with `?`; we confirm with `+` or, if its
/// program never started, withdraw it with `!`. On Linux, the other groups of its session go too.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
groups=' ' new=
while read -r change id; do
  case $change in
    '?') new=$id ;;
    '!') new= ;;
    +) groups="$groups$id " new= ;;
    -) groups="${groups%% $id *} ${groups#* $id }" ;;
  esac
done
set -- $groups $new
[ $# = 0 ] && exit
ids=" $* "
stop() {
  signal=$1
  for id in $ids; do kill -s $signal -- "-$id"; done
  for file in /proc/[0-9]*/stat; do
    read -r stat <"$file" && set -- ${stat##*) } &&
      case $ids in *" $4 "*) kill -s $signal -- "-$3" ;; esac
  done
}
stop TERM
sleep 0.5
stop KILL
"#;

pub struct Watchdog {
    shell: std::process::Child,
    input: ChildStdin,
}

impl Watchdog {
    pub fn start(groups: &HashSet<u32>) -> io::Result<Self> {
        let mut shell = std::process::Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "talaria-watchdog"])
            .env_clear()
            .env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let mut input = shell.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        for id in groups {
            writeln!(input, "+ {id}")?;
        }
        Ok(Self { shell, input })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.shell.try_wait(), Ok(None))
    }

    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        // SAFETY: the closure makes system calls only; it neither allocates nor locks.
        let child = unsafe { command.pre_exec(self.announcer()) }.spawn();
        self.confirm(child.as_ref().ok().and_then(Child::id));
        child
    }

    /// What a child does before it runs anything, so that no moment is left unwatched.
    pub(super) fn announcer(&self) -> impl Fn() -> io::Result<()> + use<> {
        let input = self.input.as_raw_fd();
        move || {
            let id = process::setsid()?.as_raw_nonzero();
            let mut line = io::Cursor::new([0; 16]);
            writeln!(line, "? {id}")?;
            // SAFETY: `self.input` stays open until the child has been confirmed.
            let input = unsafe { BorrowedFd::borrow_raw(input) };
            rustix::io::write(input, &line.get_ref()[..line.position() as usize])?;
            Ok(())
        }
    }

    /// `None` if the announced child's program never started.
    pub(super) fn confirm(&mut self, id: Option<u32>) {
        self.tell(&id.map_or("!\n".into(), |id| format!("+ {id}\n")));
    }

    pub fn signal_group(&self, id: u32, signal: Signal) {
        let signal = match signal {
            Signal::Terminate => process::Signal::TERM,
            Signal::Kill => process::Signal::KILL,
        };
        for group in pid(id).into_iter().chain(other_groups(id)) {
            // It fails only if the group has already gone.
            let _ = process::kill_process_group(group, signal);
        }
    }

    pub fn group_exists(&self, id: u32) -> bool {
        pid(id).is_some_and(|group| process::test_kill_process_group(group).is_ok())
            || !other_groups(id).is_empty()
    }

    pub fn forget(&mut self, id: u32) {
        self.tell(&format!("- {id}\n"));
    }

    fn tell(&mut self, line: &str) {
        // A dead watchdog is replaced, with the whole list, at the next spawn.
        let _ = self.input.write_all(line.as_bytes());
    }
}

impl Drop for Watchdog {
    /// The shell ends when its input closes. Unless it is waited for, it stays behind as a zombie.
    fn drop(&mut self) {
        if self.is_alive() {
            let id = Pid::from_child(&self.shell);
            let reap = move || {
                rustix::io::retry_on_intr(|| process::waitpid(Some(id), WaitOptions::empty()))
            };
            let _ = std::thread::Builder::new().name("reaper".into()).spawn(reap);
        }
    }
}

/// Programs such as `timeout` make a group of their own, but stay in the child's session.
#[cfg(target_os = "linux")]
fn other_groups(session: u32) -> HashSet<Pid> {
    let group_of = |entry: std::fs::DirEntry| {
        let id: i32 = entry.file_name().to_str()?.parse().ok()?;
        // SAFETY: both only look a number up. Kernel threads give 0, which rustix's forms forbid.
        let group = unsafe { (libc::getsid(id) == session as i32).then(|| libc::getpgid(id)) }?;
        pid(group.try_into().ok().filter(|group| *group != session)?)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(group_of).collect()
}

#[cfg(not(target_os = "linux"))]
fn other_groups(_session: u32) -> HashSet<Pid> {
    HashSet::new()
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}
