//! How a tool call looks: its title, what it would change, and what came of it.

use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::line::{Line, Style, paragraph, prefixed};
use super::markdown::MarkdownStream;
use crate::base::text;
use crate::message::{Call, CallDetail, CallKind, FileDiff, Todo, TodoStatus};

const DIFF_TIME: Duration = Duration::from_millis(300);
const DIFF_CONTEXT: usize = 2;
const MAX_ERROR_ROWS: usize = 4;

pub fn title(call: &Call, width: usize) -> Vec<Line> {
    if call.kind != CallKind::Execute {
        let marker = Line::new(Style::ACCENT, "• ");
        return paragraph(&marker, Style::BOLD, &call.title, width);
    }
    let lines = call.title.lines().map(|line| Line::new(Style::BOLD, line));
    let rows = lines.flat_map(|line| line.fold(width.saturating_sub(2)));
    let marker = Line::new(Style::ACCENT, "$ ");
    prefixed(rows.collect(), &marker, &Line::spaces(2))
}

pub fn detail(call: &Call, folder: &Path, has_colour: bool, width: usize) -> Vec<Line> {
    let indent = Line::spaces(2);
    let mut rows = match &call.detail {
        Some(CallDetail::Command { cwd, .. }) if cwd != folder => {
            let place = cwd.strip_prefix(folder).unwrap_or(cwd).display();
            paragraph(&indent, Style::FAINT, &format!("in {place}"), width)
        }
        Some(CallDetail::Markdown { text }) => {
            let mut stream = MarkdownStream::new(has_colour);
            stream.push(text);
            prefixed(stream.finish(width.saturating_sub(2)), &indent, &indent)
        }
        _ => Vec::new(),
    };
    for file in &call.diffs {
        if call.diffs.len() > 1 || call.kind != CallKind::Edit {
            let name = file.path.strip_prefix(folder).unwrap_or(&file.path);
            rows.extend(paragraph(&indent, Style::BOLD, &name.to_string_lossy(), width));
        }
        rows.extend(diff(file, width));
    }
    rows
}

pub fn arguments(call: &Call, width: usize) -> Vec<Line> {
    let json = call.bare_arguments().unwrap_or_default();
    paragraph(&Line::spaces(2), Style::PLAIN, &json, width)
}

/// The last `max` lines that a command printed, each on one row.
pub fn output(text: &str, max: usize, width: usize) -> Vec<Line> {
    let lines: Vec<_> = text.trim_end().lines().collect();
    let skipped = lines.len().saturating_sub(max);
    let row = |line: &str| {
        Line::new(Style::FAINT, "  │ ").with(Style::FAINT, text::head(line, 2000)).cut(width)
    };
    let mut rows = Vec::new();
    if skipped > 0 {
        rows.push(row(&format!("… {skipped} more")));
    }
    for line in &lines[skipped..] {
        // A progress bar draws over its own line, so only its last state is shown.
        let last_state = line.trim_end_matches('\r').rsplit('\r').next();
        rows.push(row(last_state.unwrap_or_default()));
    }
    rows
}

pub fn error(message: &str, width: usize) -> Vec<Line> {
    let marker = Line::new(Style::BAD, "  ✗ ");
    let rows = paragraph(&marker, Style::BAD, text::head(message, 2000), width);
    at_most(rows, MAX_ERROR_ROWS)
}

pub fn plan(todos: &[Todo], width: usize) -> Vec<Line> {
    let rows = todos.iter().flat_map(|todo| {
        let (mark, mark_style, style) = match todo.status {
            TodoStatus::Pending => ("  ○ ", Style::FAINT, Style::PLAIN),
            TodoStatus::InProgress => ("  ● ", Style::ACCENT, Style::BOLD),
            TodoStatus::Completed => ("  ✓ ", Style::GOOD, Style::FAINT),
            TodoStatus::Cancelled => ("  ✗ ", Style::FAINT, Style::FAINT.and(Style::STRUCK)),
        };
        paragraph(&Line::new(mark_style, mark), style, &todo.content, width)
    });
    rows.collect()
}

/// Keeps the first `max` rows and counts the rest. A single extra row stays, since the count would
/// take as much room.
pub fn at_most(mut rows: Vec<Line>, max: usize) -> Vec<Line> {
    if rows.len() > max + 1 {
        let note = format!("  … {} more lines", rows.len() - max);
        rows.truncate(max);
        rows.push(Line::new(Style::FAINT, &note));
    }
    rows
}

fn diff(file: &FileDiff, width: usize) -> Vec<Line> {
    let (old, new) = (file.old_text(), file.new_text());
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    let last_number = file.lines_before + old.lines().count().max(new.lines().count());
    let digits = last_number.to_string().len();
    let mut rows = Vec::new();
    for hunk in diff.grouped_ops(DIFF_CONTEXT) {
        if !rows.is_empty() {
            rows.push(Line::new(Style::FAINT, &format!("  {:>digits$}", "⋮")));
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (sign, style) = match change.tag() {
                ChangeTag::Insert => ("+ ", Style::GOOD),
                ChangeTag::Delete => ("- ", Style::BAD),
                ChangeTag::Equal => ("  ", Style::FAINT),
            };
            let number =
                file.lines_before + change.new_index().or(change.old_index()).unwrap_or(0) + 1;
            let gutter = Line::new(Style::FAINT, &format!("  {number:>digits$} "));
            let gutter = gutter.with(style, sign);
            let text = Line::new(style, change.value().trim_end_matches(['\r', '\n']));
            let folded = text.fold(width.saturating_sub(gutter.width()));
            rows.extend(prefixed(folded, &gutter, &Line::spaces(gutter.width())));
        }
    }
    rows
}
