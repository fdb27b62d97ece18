//! Markdown that arrives in pieces. A line is given out for printing only when no later text can
//! change it.

mod render;
mod table;
#[cfg(test)]
mod tests;

use super::line::{Line, Style, prefixed};
use render::{Renderer, Restart};
use table::Table;

const MAX_RULE: usize = 40;
/// The rows at the end of a growing line that may still wrap differently.
const OPEN_ROWS: usize = 2;
/// Some blocks, such as tables, must be parsed whole each time. Past this size that waits until
/// they have grown by this part of themselves, so that the work stays in proportion to the text.
const LARGE_BLOCK_BYTES: usize = 4096;
const GROWTH_DIVISOR: usize = 32;
/// No window shows more of the open rows than this.
const MAX_OPEN_ROWS: usize = 300;

pub struct MarkdownStream {
    /// The text from the start of the block, list item or line of code that is still growing.
    source: String,
    /// How many pieces of `source` are printed already.
    printed_pieces: usize,
    /// How many cells of the next piece are printed already.
    printed_cells: usize,
    /// The number of the list item that `source` starts with.
    first_number: Option<u64>,
    last: LastLook,
    has_colour: bool,
}

/// What has become of the text so far.
#[derive(Default)]
pub struct Rows {
    /// These rows are final, and are given out only once.
    pub settled: Vec<Line>,
    /// These rows come after them, and may still change.
    pub open: Vec<Line>,
}

/// The open rows as they last looked, and the length of source and the width that gave them.
#[derive(Default)]
struct LastLook {
    rows: Vec<Line>,
    bytes: usize,
    width: usize,
}

/// A line or a table, before it is fitted to a width.
#[derive(Default)]
struct Piece {
    first_margin: Line,
    margin: Line,
    body: Body,
}

#[derive(Default)]
enum Body {
    #[default]
    Blank,
    Prose(Line),
    Code(Line),
    Table(Table),
    Rule,
}

impl MarkdownStream {
    pub fn new(has_colour: bool) -> Self {
        Self {
            source: String::new(),
            printed_pieces: 0,
            printed_cells: 0,
            first_number: None,
            last: LastLook::default(),
            has_colour,
        }
    }

    pub fn push(&mut self, text: &str) {
        self.source.push_str(text);
    }

    /// Lays out the text that has arrived. Only the last [`MAX_OPEN_ROWS`] open rows are given.
    pub fn advance(&mut self, width: usize) -> Rows {
        let growth = self.source.len() - self.last.bytes;
        let awaited =
            if self.last.bytes > LARGE_BLOCK_BYTES { self.last.bytes / GROWTH_DIVISOR } else { 1 };
        if growth < awaited && width == self.last.width {
            return Rows { settled: Vec::new(), open: self.last.rows.clone() };
        }
        let Rows { settled, mut open } = self.render(width);
        open.drain(..open.len().saturating_sub(MAX_OPEN_ROWS));
        self.last = LastLook { rows: open.clone(), bytes: self.source.len(), width };
        Rows { settled, open }
    }

    /// Ends the stream, and returns all the rows that have not been given out as settled.
    pub fn finish(&mut self, width: usize) -> Vec<Line> {
        let Rows { settled, open } = self.render(width);
        *self = Self::new(self.has_colour);
        [settled, open].concat()
    }

    fn render(&mut self, width: usize) -> Rows {
        let mut rendered = Renderer::render(&self.source, self.first_number, self.has_colour);
        let settled = rendered.settled.max(self.printed_pieces);
        if let Some(piece) = rendered.pieces.get_mut(self.printed_pieces) {
            piece.skip(self.printed_cells);
        }
        let rows = |from: usize, to: usize| -> Vec<Line> {
            let pieces = rendered.pieces.iter().take(to).skip(from);
            pieces.flat_map(|piece| piece.lay_out(width)).collect()
        };
        let mut done = rows(self.printed_pieces, settled);
        let mut open = rows(settled, usize::MAX);
        if settled > self.printed_pieces {
            self.printed_cells = 0;
        }
        // A long line goes out row by row: live rows that outgrow the window cannot be redrawn.
        if let Some([piece]) = rendered.pieces.get(settled..)
            && let Body::Prose(line) = &piece.body
            && !rendered.has_open_markup
        {
            let lengths = line.row_lengths(width.saturating_sub(piece.margin.width()));
            let count = lengths.len().saturating_sub(OPEN_ROWS);
            self.printed_cells += lengths.iter().take(count).sum::<usize>();
            done.extend(open.drain(..count));
        }
        let Restart { offset, piece, fence, number } = rendered.restart;
        self.source.drain(fence.end..offset);
        self.source.drain(..fence.start);
        self.printed_pieces = settled - piece;
        self.first_number = number;
        Rows { settled: done, open }
    }
}

impl Piece {
    fn skip(&mut self, cells: usize) {
        if cells > 0
            && let Body::Prose(line) = &mut self.body
        {
            *line = line.skip(cells);
            self.first_margin = self.margin.clone();
        }
    }

    fn lay_out(&self, width: usize) -> Vec<Line> {
        let width = width.saturating_sub(self.margin.width());
        let rows = match &self.body {
            Body::Blank => vec![Line::default()],
            Body::Prose(line) => line.wrap(width),
            // The terminal wraps code by itself, so that a long line can be copied as one line.
            Body::Code(line) => vec![Line::spaces(2).then(line)],
            Body::Table(table) => table.lay_out(width),
            Body::Rule => vec![Line::new(Style::FAINT, &"─".repeat(width.min(MAX_RULE)))],
        };
        prefixed(rows, &self.first_margin, &self.margin)
    }
}
