//! Markdown tables, fitted to the window.

use pulldown_cmark::Alignment;

use crate::base::text::fair_share;
use crate::cli::chat::line::{Line, Style};

const GAP: usize = 2;
/// Below this, wrapped cells are harder to read than a list.
const MIN_COLUMN: usize = 12;

pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The first row is the table's head.
    pub rows: Vec<Vec<Line>>,
}

impl Table {
    pub fn lay_out(&self, width: usize) -> Vec<Line> {
        let columns = self.alignments.len();
        let widest = |column| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(Line::width).max().unwrap_or(0)
        };
        let wanted: Vec<_> = (0..columns).map(widest).collect();
        let room = width.saturating_sub(GAP * columns.saturating_sub(1));
        let cap = fair_share(wanted.iter().copied(), room);
        if cap < MIN_COLUMN && self.rows.len() > 1 {
            return self.as_list(width);
        }
        let widths: Vec<_> = wanted.iter().map(|wanted| cap.min(*wanted)).collect();
        let rule = widths.iter().map(|width| "─".repeat(*width));
        let rule: Vec<_> = rule.map(|rule| Line::new(Style::FAINT, &rule)).collect();
        let (head, body) = self.rows.split_at(self.rows.len().min(1));
        let rows = head.iter().chain([&rule]).chain(body);
        rows.flat_map(|cells| self.row(cells, &widths)).collect()
    }

    fn row(&self, cells: &[Line], widths: &[usize]) -> Vec<Line> {
        let wrapped = cells.iter().zip(widths);
        let wrapped: Vec<_> = wrapped.map(|(cell, width)| cell.wrap(*width)).collect();
        let height = wrapped.iter().map(Vec::len).max().unwrap_or(0);
        let row = |index| {
            let mut row = Line::default();
            // Padding is written only before a further cell.
            let mut owed = 0;
            for ((cell, width), alignment) in wrapped.iter().zip(widths).zip(&self.alignments) {
                let text: Line = cell.get(index).cloned().unwrap_or_default();
                let spare = width.saturating_sub(text.width());
                let before = match alignment {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                row = row.then(&Line::spaces(owed + before)).then(&text);
                owed = spare - before + GAP;
            }
            row
        };
        (0..height).map(row).collect()
    }

    fn as_list(&self, width: usize) -> Vec<Line> {
        let Some((head, body)) = self.rows.split_first() else {
            return Vec::new();
        };
        let record = |cells: &Vec<Line>| -> Vec<Line> {
            let fields = head.iter().zip(cells);
            let fields =
                fields.map(|(name, cell)| name.clone().with(Style::PLAIN, ": ").then(cell));
            fields.flat_map(|field| field.wrap(width)).collect()
        };
        let records: Vec<_> = body.iter().map(record).collect();
        records.join(&Line::default())
    }
}
