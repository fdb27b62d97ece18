//! A pseudo-terminal, for a command that behaves otherwise on a pipe.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};
use tokio::process::ChildStdin;

use super::Output;

/// It is wide, so that programs wrap and cut few lines.
const SIZE: Winsize = Winsize { ws_row: 40, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };

pub struct Pty {
    /// The command's end.
    pub device: OwnedFd,
    pub keyboard: ChildStdin,
    pub output: Output,
}

impl Pty {
    pub fn open() -> io::Result<Self> {
        let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
        pty::grantpt(&ours)?;
        pty::unlockpt(&ours)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
        termios::tcsetwinsize(&device, SIZE)?;
        rustix::io::ioctl_fionbio(&ours, true)?;
        let keyboard = ChildStdin::from_std(ours.try_clone()?.into())?;
        Ok(Self { device, keyboard, output: Output::from_owned_fd_unchecked(ours)? })
    }
}
