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

pub struct Stream {
    /// From the start of the block, the list item or the line of code that is still growing.
    source: String,
    /// How many of that block's pieces are printed already.
    printed: usize,
    /// And how many cells of the piece after those.
    begun: usize,
    /// The number of the list item that `source` starts with.
    first_number: Option<u64>,
    last: LastLook,
    has_colour: bool,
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

impl Stream {
    pub fn new(has_colour: bool) -> Self {
        Self {
            source: String::new(),
            printed: 0,
            begun: 0,
            first_number: None,
            last: LastLook::default(),
            has_colour,
        }
    }

    pub fn push(&mut self, text: &str) {
        self.source.push_str(text);
    }

    /// The rows that have become final, and the last of those after them as they look for now.
    pub fn advance(&mut self, width: usize) -> (Vec<Line>, Vec<Line>) {
        let growth = self.source.len() - self.last.bytes;
        let awaited =
            if self.last.bytes > LARGE_BLOCK_BYTES { self.last.bytes / GROWTH_DIVISOR } else { 1 };
        if growth < awaited && width == self.last.width {
            return (Vec::new(), self.last.rows.clone());
        }
        let (done, mut open) = self.render(width);
        open.drain(..open.len().saturating_sub(MAX_OPEN_ROWS));
        self.last = LastLook { rows: open.clone(), bytes: self.source.len(), width };
        (done, open)
    }

    /// All the rows that have not been given out. It ends the stream.
    pub fn finish(&mut self, width: usize) -> Vec<Line> {
        let (settled, rest) = self.render(width);
        *self = Self::new(self.has_colour);
        [settled, rest].concat()
    }

    fn render(&mut self, width: usize) -> (Vec<Line>, Vec<Line>) {
        let mut rendered = Renderer::render(&self.source, self.first_number, self.has_colour);
        let settled = rendered.settled.max(self.printed);
        if let Some(piece) = rendered.pieces.get_mut(self.printed) {
            piece.skip(self.begun);
        }
        let rows = |from: usize, to: usize| -> Vec<Line> {
            let pieces = rendered.pieces.iter().take(to).skip(from);
            pieces.flat_map(|piece| piece.lay_out(width)).collect()
        };
        let (mut done, mut open) = (rows(self.printed, settled), rows(settled, usize::MAX));
        if settled > self.printed {
            self.begun = 0;
        }
        // A long line goes out row by row: live rows that outgrow the window cannot be redrawn.
        if let Some([piece]) = rendered.pieces.get(settled..)
            && let Body::Prose(line) = &piece.body
            && !rendered.has_open_markup
        {
            let lengths = line.row_lengths(width.saturating_sub(piece.margin.width()));
            let count = lengths.len().saturating_sub(OPEN_ROWS);
            self.begun += lengths.iter().take(count).sum::<usize>();
            done.extend(open.drain(..count));
        }
        let Restart { offset, piece, fence, number } = rendered.restart;
        self.source.drain(fence.end..offset);
        self.source.drain(..fence.start);
        self.printed = settled - piece;
        self.first_number = number;
        (done, open)
    }
}

impl Piece {
    fn skip(&mut self, cells: usize) {
        if let (Body::Prose(line), 1..) = (&mut self.body, cells) {
            (*line, self.first_margin) = (line.skip(cells), self.margin.clone());
        }
    }

    fn lay_out(&self, width: usize) -> Vec<Line> {
        let width = width.saturating_sub(self.margin.width());
        let rows = match &self.body {
            Body::Blank => vec![Line::default()],
            Body::Prose(line) => line.wrap(width),
            // The terminal wraps it, so that it can be copied as one line.
            Body::Code(line) => vec![Line::spaces(2).then(line)],
            Body::Table(table) => table.lay_out(width),
            Body::Rule => vec![Line::new(Style::FAINT, &"─".repeat(width.min(MAX_RULE)))],
        };
        prefixed(rows, &self.first_margin, &self.margin)
    }
}
