//! A command's output as a terminal would show it, so that a progress bar leaves only its last frame.
//!
//! Lines do not wrap, and clearing the screen erases nothing, as if one had scrolled back.

use std::collections::VecDeque;

use super::escapes::{self, Escape};

/// How far up the cursor can still reach.
const MAX_LINES: usize = 64;
/// The start of a longer line is given out, and can no longer be overwritten.
const MAX_COLUMNS: usize = 4096;

#[derive(Default)]
pub struct Screen {
    above: VecDeque<Line>,
    /// The cursor's line.
    line: Line,
    /// The lines under the cursor's, the nearest last.
    below: Vec<Line>,
    column: usize,
    /// An escape sequence that the last piece ended in.
    unfinished: String,
    /// What the top line held when it was given out unfinished.
    given: String,
    /// Text that can no longer change.
    settled: String,
}

#[derive(Default)]
struct Line {
    text: String,
    /// In characters.
    length: usize,
    /// Spaces at its end then only wipe out an older frame.
    was_overwritten: bool,
}

impl Screen {
    /// Returns the text that can no longer change.
    pub fn push(&mut self, piece: &str) -> String {
        let text = std::mem::take(&mut self.unfinished) + piece;
        let mut rest = text.as_str();
        while let Some(at) = rest.bytes().position(|it| it.is_ascii_control() && it != b'\t') {
            self.write(&rest[..at]);
            rest = self.after_control(&rest[at..]);
        }
        self.write(rest);
        std::mem::take(&mut self.settled)
    }

    /// The text that may still change, as far as it has not been given out.
    pub fn unseen(&self) -> String {
        let lines = self.above.iter().chain([&self.line]).chain(self.below.iter().rev());
        let text = lines.map(Line::shown).collect::<Vec<_>>().join("\n");
        match text.strip_prefix(&self.given) {
            Some(rest) => rest.to_owned(),
            None => format!("\n{text}"),
        }
    }

    /// Gives out `unseen`. A line that is overwritten afterwards will come again, as a new one.
    pub fn take(&mut self) -> String {
        let unseen = self.unseen();
        self.above.clear();
        if let Some(last) = self.below.drain(..).next() {
            self.line = last;
        }
        self.given = self.line.shown().to_owned();
        unseen
    }

    /// Whether all that is new is another frame of a line that was given out.
    pub fn only_redraws(&self) -> bool {
        self.above.is_empty() && self.below.is_empty() && !self.line.text.starts_with(&self.given)
    }

    pub fn finish(&mut self) -> String {
        let unfinished = std::mem::take(&mut self.unfinished).replace('\x1b', "");
        self.push(&unfinished) + &self.take()
    }

    /// Acts on the control character that `text` starts with, and returns what follows it.
    fn after_control<'a>(&mut self, text: &'a str) -> &'a str {
        match text.as_bytes().first() {
            Some(b'\n') => self.start_next_line(),
            Some(b'\r') => self.column = 0,
            Some(b'\x08') => self.column = self.column.saturating_sub(1),
            Some(b'\x1b') => match escapes::read(text) {
                Escape::Control { length, parameters, letter } => {
                    self.obey(letter, parameters.parse().unwrap_or(0));
                    return &text[length..];
                }
                Escape::Other { length } => return &text[length..],
                Escape::Unfinished => {
                    self.unfinished = text.to_owned();
                    return "";
                }
                Escape::Broken => {}
            },
            _ => {}
        }
        &text[1..]
    }

    fn obey(&mut self, letter: char, number: usize) {
        let count = number.clamp(1, MAX_COLUMNS);
        match (letter, number) {
            ('A' | 'F', _) => (0..count.min(MAX_LINES)).for_each(|_| self.move_up()),
            ('B' | 'E', _) => (0..count.min(self.below.len())).for_each(|_| self.move_down()),
            ('C', _) => self.column = (self.column + count).min(MAX_COLUMNS),
            ('D', _) => self.column = self.column.saturating_sub(count),
            ('G', _) => self.column = count - 1,
            ('K' | 'J', 0) => self.line.truncate(self.column),
            ('K', _) => self.line = Line::default(),
            // A place on the screen is unknown here, so nothing is overwritten by going to one.
            ('H' | 'f', _) => {
                (0..self.below.len()).for_each(|_| self.move_down());
                if self.line.length > 0 {
                    self.start_next_line();
                }
                self.column = 0;
            }
            _ => {}
        }
        match (letter, number) {
            ('E' | 'F', _) => self.column = 0,
            ('J', 0) => self.below.clear(),
            _ => {}
        }
    }

    fn write(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.column += self.line.write(self.column, text);
        if self.line.length > MAX_COLUMNS {
            let start = self.take();
            self.settled.push_str(&start);
            self.given.clear();
            self.line = Line::default();
            self.column = 0;
        }
    }

    fn start_next_line(&mut self) {
        self.move_down();
        self.column = 0;
    }

    fn move_up(&mut self) {
        if let Some(upper) = self.above.pop_back() {
            self.below.push(std::mem::replace(&mut self.line, upper));
        }
    }

    fn move_down(&mut self) {
        let lower = self.below.pop().unwrap_or_default();
        self.above.push_back(std::mem::replace(&mut self.line, lower));
        if self.above.len() > MAX_LINES
            && let Some(top) = self.above.pop_front()
        {
            match top.shown().strip_prefix(&std::mem::take(&mut self.given)) {
                Some(rest) => self.settled.extend([rest, "\n"]),
                None => self.settled.extend(["\n", top.shown(), "\n"]),
            }
        }
    }
}

impl Line {
    /// Returns the number of characters in `text`.
    fn write(&mut self, column: usize, text: &str) -> usize {
        let count = text.chars().count();
        if column >= self.length {
            self.text.extend(std::iter::repeat_n(' ', column - self.length));
            self.text.push_str(text);
        } else {
            self.text.replace_range(self.offset(column)..self.offset(column + count), text);
            self.was_overwritten = true;
        }
        self.length = self.length.max(column + count);
        count
    }

    fn truncate(&mut self, column: usize) {
        self.text.truncate(self.offset(column));
        self.length = self.length.min(column);
    }

    fn offset(&self, column: usize) -> usize {
        self.text.char_indices().nth(column).map_or(self.text.len(), |(offset, _)| offset)
    }

    fn shown(&self) -> &str {
        if self.was_overwritten { self.text.trim_end() } else { &self.text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks the result for every place at which the output could be cut in two.
    #[track_caller]
    fn check(output: &str, shown: &str) {
        for (cut, _) in output.char_indices() {
            let mut screen = Screen::default();
            let text =
                screen.push(&output[..cut]) + &screen.push(&output[cut..]) + &screen.finish();
            assert_eq!(text, shown, "{output:?} cut at {cut}");
        }
    }

    #[test]
    fn a_progress_bar_leaves_its_last_frame() {
        check("get\n 1%\r50%\rdöne\nend", "get\ndöne\nend");
        check("a long frame\r\x1b[Kok\n", "ok\n");
        check("a long frame\r            \rok\n", "ok\n");
        check("wait |\x08/\x08-\x1b[2K\x1b[1Gready", "ready");
        check("a 1%\nb 1%\n\x1b[2Aa 9%\nb 9%\n", "a 9%\nb 9%\n");
        check("a\nb\n\x1b[2F\x1b[Jc\n", "c\n");
    }

    #[test]
    fn plain_text_stays_as_it_is() {
        check("a \t\r\n\nb  ", "a \t\n\nb  ");
        let long = "é".repeat(3 * MAX_COLUMNS) + &"\nline".repeat(3 * MAX_LINES);
        let mut screen = Screen::default();
        assert_eq!(screen.push(&long) + &screen.finish(), long);
    }

    #[test]
    fn colours_titles_and_links_go() {
        check("\x1b[1;31mred\x1b(B\x1b[m \x1b]0;title\x07\x1b]8;;a\x1b\\link\x1b[?25h", "red link");
    }

    #[test]
    fn nothing_is_hidden_by_a_broken_escape_or_a_cleared_screen() {
        check("\x1b]0;oops\nerror: a\n", "]0;oops\nerror: a\n");
        check("a\x1bPerror", "aPerror");
        check("\x1b[12\nerror\x1b", "[12\nerror");
        check("\x1b[é", "[é");
        check("error\x1b[2J\x1b[Hnext", "error\nnext");
    }

    #[test]
    fn what_was_taken_is_not_given_again() {
        let mut screen = Screen::default();
        let pieces = ["a\nname: ", "b\n1%", "\r2%\r3%", "\n"];
        let taken = pieces.map(|piece| screen.push(piece) + &screen.take());
        assert_eq!(taken, ["a\nname: ", "b\n1%", "\n3%", "\n"]);
    }
}
