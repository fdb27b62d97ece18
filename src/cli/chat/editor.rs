//! Text being typed, with the usual readline keys. It only lays itself out, so that it can share
//! the live rows with a reply that is still arriving.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use super::line::{BreakAt, Line, Style, breaks, prefixed, shown};
use super::screen::LiveRows;

const MARKER_WIDTH: usize = 2;
/// Only the lines within this distance of the cursor are laid out, so a long paste stays quick.
const NEARBY_BYTES: usize = 8000;

#[derive(Default)]
pub struct Editor {
    /// The text before the cursor.
    before: String,
    after: String,
    /// What was last cut, for Ctrl-Y.
    cut: String,
}

/// How the text falls into rows.
struct Layout {
    /// The bytes of each row.
    rows: Vec<Range<usize>>,
    cursor_row: usize,
    cursor_column: usize,
}

impl Editor {
    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    pub fn before_cursor(&self) -> &str {
        &self.before
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.before) + &std::mem::take(&mut self.after)
    }

    pub fn set(&mut self, text: String) {
        self.before = text;
        self.after.clear();
    }

    pub fn cut_all(&mut self) {
        self.cut = self.take();
    }

    pub fn insert(&mut self, text: &str) {
        self.before += &text.replace("\r\n", "\n").replace('\r', "\n");
    }

    /// Replaces what stands between `start` and the cursor.
    pub fn replace_from(&mut self, start: usize, text: &str) {
        self.before.truncate(start);
        self.before += text;
    }

    /// Whether `key` ends the input. Other kinds of Enter start a new line.
    pub fn is_sent_by(&self, key: KeyEvent) -> bool {
        key.code == KeyCode::Enter && key.modifiers.is_empty() && !self.before.ends_with('\\')
    }

    pub fn press(&mut self, key: KeyEvent) {
        use KeyCode::{Backspace, Char, Delete, End, Enter, Home, Left, Right};
        if let Some(character) = typed(key) {
            return self.before.push(character);
        }
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let alt = key.modifiers.contains(KeyModifiers::ALT);
        match (key.code, control, alt) {
            (Enter, ..) | (Char('j'), true, _) => {
                if key.modifiers.is_empty() && self.before.ends_with('\\') {
                    self.before.pop();
                }
                self.before.push('\n');
            }
            (Left, false, false) | (Char('b'), true, _) => self.back(self.cell_before()),
            (Right, false, false) | (Char('f'), true, _) => self.forward(self.cell_after()),
            (Left, ..) | (Char('b'), ..) => self.back(self.word_before(char::is_alphanumeric)),
            (Right, ..) | (Char('f'), ..) => self.forward(self.word_after()),
            (Home, ..) | (Char('a'), true, _) => self.back(self.line_before()),
            (End, ..) | (Char('e'), true, _) => self.forward(self.line_after()),
            (Backspace, false, false) | (Char('h'), true, _) => {
                self.remove_before(self.cell_before());
            }
            (Delete, ..) | (Char('d'), true, _) => {
                self.remove_after(self.cell_after());
            }
            (Backspace, ..) => self.cut_before(self.word_before(char::is_alphanumeric)),
            (Char('w'), true, _) => self.cut_before(self.word_before(|c| !c.is_whitespace())),
            (Char('u'), true, _) => self.cut_before(self.line_before().max(self.cell_before())),
            (Char('k'), true, _) => self.cut_after(self.line_after().max(self.cell_after())),
            (Char('d'), ..) => self.cut_after(self.word_after()),
            (Char('y'), true, _) => self.before += &self.cut,
            _ => {}
        }
    }

    /// Moves the cursor up or down by `step` rows. Returns false if there is no such row.
    pub fn move_rows(&mut self, step: isize, width: usize) -> bool {
        let text = self.text();
        let Layout { rows, cursor_row, cursor_column } = self.lay_out(&text, width);
        let Some(target) = cursor_row.checked_add_signed(step).and_then(|row| rows.get(row)) else {
            return false;
        };
        let mut place = target.start;
        let mut used = 0;
        let ends_line = !rows.iter().any(|row| row.start == target.end && row != target);
        for cell in text.get(target.clone()).unwrap_or_default().graphemes(true) {
            used += Line::new(Style::PLAIN, cell).width();
            // The end of a wrapped row is the start of the next.
            if used > cursor_column || (place + cell.len() == target.end && !ends_line) {
                break;
            }
            place += cell.len();
        }
        let (before, after) = text.split_at_checked(place).unwrap_or((&text, ""));
        self.before = before.to_owned();
        self.after = after.to_owned();
        true
    }

    pub fn view(&self, placeholder: &str, width: usize, max_rows: usize) -> LiveRows {
        let text = self.text();
        let layout = self.lay_out(&text, width);
        let first = (layout.cursor_row + 1).saturating_sub(max_rows.max(1));
        let visible = layout.rows.into_iter().skip(first).take(max_rows.max(1));
        let mut rows: Vec<_> = visible
            .map(|range| Line::new(Style::PLAIN, text.get(range).unwrap_or_default()))
            .collect();
        if text.is_empty() {
            let room = width.saturating_sub(MARKER_WIDTH);
            rows = vec![Line::new(Style::FAINT, placeholder).cut(room)];
        }
        let marker = if first == 0 { "› " } else { "⋮ " };
        let marker = Line::new(Style::ACCENT.and(Style::BOLD), marker);
        LiveRows {
            rows: prefixed(rows, &marker, &Line::spaces(MARKER_WIDTH)),
            cursor: Some((layout.cursor_row - first, MARKER_WIDTH + layout.cursor_column)),
        }
    }

    fn lay_out(&self, text: &str, width: usize) -> Layout {
        let cursor = self.before.len();
        let mut start = 0;
        let mut rows = Vec::new();
        for line in text.split('\n') {
            let end = start + line.len();
            if end + NEARBY_BYTES >= cursor && start <= cursor + NEARBY_BYTES {
                let cells = line.grapheme_indices(true);
                let (offsets, cells): (Vec<_>, Vec<_>) =
                    cells.map(|(at, cell)| (start + at, shown(cell))).unzip();
                let offset = |cell: usize| offsets.get(cell).copied().unwrap_or(end);
                let ranges = breaks(&cells, width.saturating_sub(MARKER_WIDTH), BreakAt::Words);
                rows.extend(ranges.iter().map(|row| offset(row.start)..offset(row.end)));
            }
            start = end + 1;
        }
        let cursor_row = rows.iter().rposition(|row| row.start <= cursor).unwrap_or(0);
        let ahead = rows.get(cursor_row).and_then(|row| text.get(row.start..cursor));
        let cursor_column = Line::new(Style::PLAIN, ahead.unwrap_or_default()).width();
        Layout { rows, cursor_row, cursor_column }
    }

    /// The distance in bytes from the cursor to the start of the cell before it. The next five
    /// methods measure in the same way.
    fn cell_before(&self) -> usize {
        self.before.graphemes(true).next_back().map_or(0, str::len)
    }

    fn cell_after(&self) -> usize {
        self.after.graphemes(true).next().map_or(0, str::len)
    }

    fn line_before(&self) -> usize {
        self.before.rsplit('\n').next().map_or(0, str::len)
    }

    fn line_after(&self) -> usize {
        self.after.split('\n').next().map_or(0, str::len)
    }

    fn word_before(&self, is_word: fn(char) -> bool) -> usize {
        let rest = self.before.trim_end_matches(|c| !is_word(c));
        self.before.len() - rest.trim_end_matches(is_word).len()
    }

    fn word_after(&self) -> usize {
        let rest = self.after.trim_start_matches(|c| !char::is_alphanumeric(c));
        self.after.len() - rest.trim_start_matches(char::is_alphanumeric).len()
    }

    fn remove_before(&mut self, bytes: usize) -> String {
        self.before.split_off(self.before.len() - bytes)
    }

    fn remove_after(&mut self, bytes: usize) -> String {
        self.after.drain(..bytes).collect()
    }

    fn cut_before(&mut self, bytes: usize) {
        self.cut = self.remove_before(bytes);
    }

    fn cut_after(&mut self, bytes: usize) {
        self.cut = self.remove_after(bytes);
    }

    fn back(&mut self, bytes: usize) {
        let passed = self.remove_before(bytes);
        self.after.insert_str(0, &passed);
    }

    fn forward(&mut self, bytes: usize) {
        let passed = self.remove_after(bytes);
        self.before += &passed;
    }
}

/// The character that a key types. Windows reports AltGr as Ctrl and Alt together.
pub fn typed(key: KeyEvent) -> Option<char> {
    let control = key.modifiers.contains(KeyModifiers::CONTROL);
    let alt = key.modifiers.contains(KeyModifiers::ALT);
    let is_alt_gr = cfg!(windows) && control && alt;
    if (control || alt) && !is_alt_gr {
        return None;
    }
    key.code.as_char()
}
