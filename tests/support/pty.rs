//! The binary on a pseudo-terminal, seen through a terminal emulator.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::process::{self, Pid, Signal};
use rustix::pty;
use rustix::termios::{self, LocalModes, Winsize};

use super::{PATIENCE, World};

const END_FRAME: &[u8] = b"\x1b[?2026l";
const BEGIN_FRAME: &[u8] = b"\x1b[?2026h";

pub struct Pty {
    pub child: Child,
    /// Every byte that the program has written.
    pub written: Vec<u8>,
    emulator: vt100::Parser,
    /// `None` after a hang-up.
    master: Option<File>,
    slave: File,
}

impl Pty {
    /// Starts the binary in the project, in a window of 100 by 30.
    pub fn start(world: &World, args: &[&str]) -> Self {
        Self::start_with(world, args, (100, 30), |_| {})
    }

    pub fn start_with(
        world: &World,
        args: &[&str],
        (columns, rows): (u16, u16),
        adjust: impl FnOnce(&mut Command),
    ) -> Self {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = |path: &std::ffi::CStr| rustix::fs::open(path, flags, Mode::empty()).unwrap();
        let master = File::from(open(c"/dev/ptmx"));
        pty::grantpt(&master).unwrap();
        pty::unlockpt(&master).unwrap();
        let slave = File::from(open(&pty::ptsname(&master, Vec::new()).unwrap()));
        set_size(&slave, columns, rows);
        let stream = || Stdio::from(slave.try_clone().unwrap());
        let mut command = world.command(args);
        command.current_dir(&world.project);
        command.stdin(stream()).stdout(stream()).stderr(stream());
        adjust(&mut command);
        let terminal = slave.try_clone().unwrap();
        // SAFETY: the closure makes two system calls, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                process::setsid()?;
                Ok(process::ioctl_tiocsctty(&terminal)?)
            });
        }
        Self {
            child: command.spawn().unwrap(),
            written: Vec::new(),
            emulator: vt100::Parser::new(rows, columns, 10_000),
            master: Some(master),
            slave,
        }
    }

    pub fn press(&mut self, keys: &str) {
        let master = self.master.as_mut().unwrap();
        master.write_all(keys.as_bytes()).unwrap();
    }

    /// The emulator never narrows: it cannot turn wrapping off, so a frame on its way would spill.
    pub fn resize(&mut self, columns: u16, rows: u16) {
        let widest = columns.max(self.screen().size().1);
        self.emulator.screen_mut().set_size(rows, widest);
        set_size(&self.slave, columns, rows);
    }

    pub fn signal(&self, signal: Signal) {
        process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn hang_up(&mut self) {
        self.master = None;
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    /// The scrollback and the screen, a line for each row.
    pub fn text(&mut self) -> String {
        let screen = self.emulator.screen_mut();
        let (columns, mut rows) = (screen.size().1, Vec::new());
        screen.set_scrollback(usize::MAX);
        for offset in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(offset);
            rows.extend(screen.rows(0, columns).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, columns));
        let rows: Vec<_> = rows.iter().map(|row| row.trim_end()).collect();
        rows.join("\n")
    }

    /// The first cell of `text`, which is on the screen with only narrow characters before it.
    #[track_caller]
    pub fn cell(&self, text: &str) -> &vt100::Cell {
        let mut rows = (0..).zip(self.screen().rows(0, self.screen().size().1));
        let place =
            rows.find_map(|(row, line)| Some((row, line[..line.find(text)?].chars().count())));
        let (row, column) = place.expect(text);
        self.screen().cell(row, column as u16).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_until(text, |shown| shown.contains(text))
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, is_so: impl Fn(&str) -> bool) -> String {
        let started = Instant::now();
        loop {
            let text = self.text();
            if !self.is_in_frame() && is_so(&text) {
                return text;
            }
            let has_ended = self.child.try_wait().unwrap().is_some();
            let is_hopeful = self.read() || !has_ended;
            assert!(
                is_hopeful && started.elapsed() < PATIENCE,
                "gave up waiting for {what:?} in:\n{text}"
            );
        }
    }

    /// Waits for the end, and checks that the terminal is as it was found.
    #[track_caller]
    pub fn finish(&mut self) -> ExitStatus {
        let started = Instant::now();
        let status = loop {
            match (self.child.try_wait().unwrap(), self.read()) {
                (Some(status), false) => break status,
                _ => assert!(started.elapsed() < PATIENCE, "no end:\n{}", self.text()),
            }
        };
        if let Some(master) = &self.master {
            let cooked = LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
            assert!(termios::tcgetattr(master).unwrap().local_modes.contains(cooked));
            assert!(!self.screen().hide_cursor() && !self.screen().bracketed_paste());
            assert!(!self.is_in_frame());
        }
        status
    }

    fn is_in_frame(&self) -> bool {
        let last = |mark: &[u8]| self.written.windows(mark.len()).rposition(|it| it == mark);
        last(BEGIN_FRAME) > last(END_FRAME)
    }

    /// False if nothing came for a moment.
    fn read(&mut self) -> bool {
        let moment = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
        let master = self.master.iter();
        let mut watched: Vec<_> = master.map(|it| PollFd::new(it, PollFlags::IN)).collect();
        if rustix::event::poll(&mut watched, Some(&moment)) != Ok(1) {
            return false;
        }
        let mut bytes = [0; 1 << 16];
        let count = self.master.as_ref().unwrap().read(&mut bytes).unwrap_or(0);
        self.written.extend(&bytes[..count]);
        self.emulator.process(&bytes[..count]);
        count > 0
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn set_size(terminal: &File, columns: u16, rows: u16) {
    let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(terminal, size).unwrap();
}
