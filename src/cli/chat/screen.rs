//! The terminal: its modes, its keys, and the live rows at the bottom.

use std::io::{self, Write};

use crossterm::{event, terminal};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::line::Line;
use crate::workspace::{job_control, os};

const PASTE_MARKS_ON: &str = "\x1b[?2004h";
const PASTE_MARKS_OFF: &str = "\x1b[?2004l";
const HIDE_CURSOR: &str = "\x1b[?25l";
const SHOW_CURSOR: &str = "\x1b[?25h";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const BEGIN_FRAME: &str = "\x1b[?2026h";
const END_FRAME: &str = "\x1b[?2026l";
/// Erases from the cursor's row down. The erase starts in the second column, since tmux copies the
/// screen into its history when one starts in the corner.
const ERASE_BELOW: &str = "\r\x1b[2K\x1b[1C\x1b[J\r";

/// The terminal as the chat draws on it. Dropping it restores the terminal's modes.
pub struct Screen {
    has_colour: bool,
    columns: usize,
    height: usize,
    drawn: LiveRows,
    /// The window has changed since `drawn` was drawn.
    is_stale: bool,
}

/// The room that rows may fill.
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// The rows at the bottom of the window, which each frame draws again.
#[derive(Default, PartialEq)]
pub struct LiveRows {
    pub rows: Vec<Line>,
    /// The cursor's row and column. Without them the cursor is hidden on the first row, where no
    /// resize can lose track of it.
    pub cursor: Option<(usize, usize)>,
}

/// What the user did and when, or `None` once the terminal has gone.
pub type Input = Option<(event::Event, Instant)>;

impl Screen {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, columns: 0, height: 0, drawn: LiveRows::default(), is_stale: false }
    }

    /// Reads the window's size. The last column stays free, for the cursor.
    pub fn measure(&mut self) -> Size {
        let (columns, height) = match terminal::size() {
            Ok((columns @ 1.., rows @ 1..)) => (usize::from(columns), usize::from(rows)),
            _ => (80, 24),
        };
        self.is_stale |= columns != self.columns || height != self.height;
        self.columns = columns;
        self.height = height;
        Size { width: columns - 1, height }
    }

    /// Prints `finished` for good, and puts `live` below it.
    pub fn draw(&mut self, finished: &[Line], mut live: LiveRows) -> io::Result<()> {
        live.fit(self.columns, self.height);
        let is_in_place = finished.is_empty() && !self.is_stale;
        if is_in_place && live == self.drawn {
            return Ok(());
        }
        let pairs = self.drawn.rows.iter().zip(&live.rows);
        let same = pairs.clone().take_while(|(old, new)| old == new).count();
        let kept = if is_in_place { same.min(pairs.len().saturating_sub(1)) } else { 0 };
        let mut out = format!("{BEGIN_FRAME}{HIDE_CURSOR}");
        move_rows(self.cursor_row(), kept, &mut out);
        out.push_str(ERASE_BELOW);
        for line in finished {
            line.paint(self.has_colour, &mut out);
            out.push_str("\r\n");
        }
        // Terminals disagree about the width of some emoji, which must not cost a row.
        out.push_str(WRAP_OFF);
        for (index, row) in live.rows.iter().enumerate().skip(kept) {
            if index > kept {
                out.push_str("\r\n");
            }
            row.paint(self.has_colour, &mut out);
        }
        out.push_str(WRAP_ON);
        let (row, column) = live.cursor.unwrap_or_default();
        move_rows(live.rows.len().saturating_sub(1), row, &mut out);
        out.push_str(&format!("\x1b[{}G", column + 1));
        if live.cursor.is_some() {
            out.push_str(SHOW_CURSOR);
        }
        self.drawn = live;
        self.is_stale = false;
        write(&(out + END_FRAME))
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.drawn = LiveRows::default();
        write("\x1b[H\x1b[2J")
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        self.leave();
        job_control::suspend();
        self.enter()
    }

    pub fn enter(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        os::enable_escape_codes();
        write(PASTE_MARKS_ON)
    }

    fn leave(&mut self) {
        let _ = self.draw(&[], LiveRows::default());
        let _ = write(&format!("{PASTE_MARKS_OFF}{SHOW_CURSOR}"));
        let _ = terminal::disable_raw_mode();
    }

    /// How far the cursor is below the first live row, once a narrower window has rewrapped them.
    fn cursor_row(&self) -> usize {
        let (row, column) = self.drawn.cursor.unwrap_or_default();
        let above = self.drawn.rows.iter().take(row);
        let above: usize = above.map(|line| line.fold(self.columns).len()).sum();
        // A cursor at the end of its text stays on that text's last row.
        let own_width = self.drawn.rows.get(row).map_or(0, Line::width);
        above + column.min(own_width.saturating_sub(1)) / self.columns.max(1)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.leave();
    }
}

impl LiveRows {
    /// Cuts the rows to the window, since one that scrolled off the top could never be erased.
    fn fit(&mut self, columns: usize, height: usize) {
        let excess = self.rows.len().saturating_sub(height);
        let dropped = self.cursor.map_or(excess, |(row, _)| excess.min(row));
        let rows = self.rows.iter().skip(dropped).take(height);
        self.rows = rows.map(|row| row.cut(columns)).collect();
        self.cursor =
            self.cursor.map(|(row, column)| (row - dropped, column.min(columns.saturating_sub(1))));
    }
}

/// Reads the terminal until the process ends.
pub fn inputs() -> io::Result<mpsc::UnboundedReceiver<Input>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    let on_hangup = sender.clone();
    std::thread::Builder::new().spawn(move || {
        // The reader takes the end of input for a pause, and not every hang-up comes with a signal.
        if os::wait_for_stdout_hangup() {
            let _ = on_hangup.send(None);
        }
    })?;
    std::thread::Builder::new().spawn(move || {
        while let Ok(Ok(event)) = std::panic::catch_unwind(event::read)
            && sender.send(Some((event, Instant::now()))).is_ok()
        {}
        let _ = sender.send(None);
    })?;
    Ok(receiver)
}

fn move_rows(from: usize, to: usize, out: &mut String) {
    if from != to {
        let direction = if to < from { 'A' } else { 'B' };
        out.push_str(&format!("\x1b[{}{direction}", from.abs_diff(to)));
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}
