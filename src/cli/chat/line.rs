//! Styled text, measured in terminal cells. All text enters through [`Line::push`], which lets no
//! control code in.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::cli::console::harmless;

/// A set of SGR codes. Only the terminal's own colours are used, so that any theme suits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style(u64);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(Vec<(Style, String)>);

/// Where a line that is too wide may be broken into rows.
#[derive(Clone, Copy, PartialEq)]
pub enum BreakAt {
    Words,
    AnyCell,
}

impl Style {
    pub const PLAIN: Self = Self(0);
    pub const BOLD: Self = Self(1 << 1);
    pub const FAINT: Self = Self(1 << 2);
    pub const ITALIC: Self = Self(1 << 3);
    pub const UNDERLINED: Self = Self(1 << 4);
    pub const STRUCK: Self = Self(1 << 9);
    pub const BAD: Self = Self(1 << 31);
    pub const GOOD: Self = Self(1 << 32);
    pub const WARNING: Self = Self(1 << 33);
    pub const ACCENT: Self = Self(1 << 35);
    pub const CODE: Self = Self(1 << 36);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Line {
    pub fn new(style: Style, text: &str) -> Self {
        Self::default().with(style, text)
    }

    pub fn spaces(count: usize) -> Self {
        Self::new(Style::PLAIN, &" ".repeat(count))
    }

    pub fn with(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        self.push_shown(style, &shown(text));
    }

    pub fn then(mut self, other: &Self) -> Self {
        self.0.extend(other.0.iter().cloned());
        self
    }

    pub fn styled(mut self, style: Style) -> Self {
        self.0.iter_mut().for_each(|span| span.0 = span.0.and(style));
        self
    }

    pub fn width(&self) -> usize {
        self.cells().map(|(_, cell)| cell.width()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Rows that break between words.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        self.rows(width, BreakAt::Words)
    }

    /// Rows that keep every space, for code.
    pub fn fold(&self, width: usize) -> Vec<Self> {
        self.rows(width, BreakAt::AnyCell)
    }

    /// Wrapped rows, with `marker` before the first and the others lined up under it.
    pub fn after(&self, marker: &Self, width: usize) -> Vec<Self> {
        let indent = marker.width();
        let rows = self.wrap(width.saturating_sub(indent));
        prefixed(rows, marker, &Self::spaces(indent))
    }

    /// One row, which ends in `…` if it was too long.
    pub fn cut(&self, width: usize) -> Self {
        if self.width() <= width {
            return self.clone();
        }
        let mut row = Self::default();
        let mut used = 0;
        for (style, cell) in self.cells() {
            used += cell.width();
            if used >= width {
                return row.with(style, "…");
            }
            row.push_shown(style, cell);
        }
        row
    }

    /// What is left after the first `count` cells.
    pub fn skip(&self, count: usize) -> Self {
        let mut rest = Self::default();
        for (style, cell) in self.cells().skip(count) {
            rest.push_shown(style, cell);
        }
        rest
    }

    /// The number of cells in each row of [`Line::wrap`].
    pub fn row_lengths(&self, width: usize) -> Vec<usize> {
        let cells: Vec<_> = self.cells().map(|(_, cell)| cell).collect();
        breaks(&cells, width, BreakAt::Words).iter().map(Range::len).collect()
    }

    pub fn paint(&self, has_colour: bool, out: &mut String) {
        for (style, text) in &self.0 {
            if has_colour && *style != Style::PLAIN {
                let codes = (0..64).filter(|code| (style.0 >> code) & 1 == 1);
                let codes: Vec<_> = codes.map(|code| code.to_string()).collect();
                out.push_str(&format!("\x1b[{}m{text}\x1b[0m", codes.join(";")));
            } else {
                out.push_str(text);
            }
        }
    }

    fn push_shown(&mut self, style: Style, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, so_far)) if *last == style => so_far.push_str(text),
            _ => self.0.push((style, text.to_owned())),
        }
    }

    fn cells(&self) -> impl Iterator<Item = (Style, &str)> {
        let spans = self.0.iter();
        spans.flat_map(|(style, text)| text.graphemes(true).map(|cell| (*style, cell)))
    }

    fn rows(&self, width: usize, break_at: BreakAt) -> Vec<Self> {
        let (styles, cells): (Vec<_>, Vec<_>) = self.cells().unzip();
        let row = |range: Range<usize>| {
            let mut row = Self::default();
            for index in range.clone() {
                if let Some((style, cell)) = styles.get(index).zip(cells.get(index)) {
                    row.push_shown(*style, cell);
                }
            }
            if break_at == BreakAt::Words && range.end < cells.len() {
                row.trim_end();
            }
            row
        };
        breaks(&cells, width, break_at).into_iter().map(row).collect()
    }

    fn trim_end(&mut self) {
        if let Some((_, text)) = self.0.last_mut() {
            text.truncate(text.trim_end_matches(' ').len());
        }
    }
}

/// `text` as it appears within a row.
pub fn shown(text: &str) -> String {
    harmless(text).replace('\t', "    ").replace('\n', " ")
}

/// Puts `first` before the first row, and `rest` before each of the others.
pub fn prefixed(rows: Vec<Line>, first: &Line, rest: &Line) -> Vec<Line> {
    let prefixes = std::iter::once(first).chain(std::iter::repeat(rest));
    let pairs = prefixes.zip(rows);
    pairs.map(|(start, row)| start.clone().then(&row)).collect()
}

/// Text of several lines, wrapped and lined up after `marker`.
pub fn paragraph(marker: &Line, style: Style, text: &str, width: usize) -> Vec<Line> {
    let indent = marker.width();
    let rows =
        text.lines().flat_map(|line| Line::new(style, line).wrap(width.saturating_sub(indent)));
    prefixed(rows.collect(), marker, &Line::spaces(indent))
}

/// Divides `cells` into rows, of which there is always at least one. When it breaks at words, a
/// space may hang over the end of a row.
pub fn breaks(cells: &[impl AsRef<str>], width: usize, break_at: BreakAt) -> Vec<Range<usize>> {
    let width = width.max(2);
    let at_words = break_at == BreakAt::Words;
    let mut rows = Vec::new();
    let mut start = 0;
    let mut used = 0;
    // The last place where the row could end, and the row's width up to there.
    let mut last_break = None;
    for (index, cell) in cells.iter().map(AsRef::as_ref).enumerate() {
        let cell_width = cell.width();
        let is_space = at_words && cell == " ";
        // Scripts with wide characters have no spaces, and may break anywhere.
        if at_words && cell_width > 1 {
            last_break = Some((index, used));
        }
        if used + cell_width > width + usize::from(is_space) && index > start {
            let (end, taken) = last_break.take().unwrap_or((index, used));
            rows.push(start..end);
            start = end;
            used -= taken;
        }
        used += cell_width;
        if is_space || (at_words && cell_width > 1) {
            last_break = Some((index + 1, used));
        }
    }
    rows.push(start..cells.len());
    rows
}
