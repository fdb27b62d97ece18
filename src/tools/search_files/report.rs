//! What a search found, in grep's notation.

use super::walk::Findings;
use super::{OutputMode, Search};
use crate::tools::Context;

/// Room under the cap for the closing notes.
const NOTE_BYTES: usize = 250;

struct Row {
    text: String,
    /// Whether it counts towards the limit, which context does not.
    is_counted: bool,
}

pub fn report(search: &Search, findings: &Findings, cx: &Context) -> String {
    let matches: usize = findings.files.iter().map(|(_, found)| found.count).sum();
    let shows_lines = search.content.is_some() && search.output_mode == OutputMode::Content;
    let mut room = cx.limit.cap.saturating_sub(NOTE_BYTES);
    let mut lines = Vec::new();
    let mut shown = 0;
    for Row { text, is_counted } in rows(search, findings, cx) {
        if text.len() >= room || (is_counted && shown == search.limit) {
            break;
        }
        room -= text.len() + 1;
        shown += usize::from(is_counted);
        lines.push(text);
    }
    let at_least = if findings.is_partial { "at least " } else { "" };
    let (total, unit) =
        if shows_lines { (matches, "matches") } else { (findings.files.len(), "files") };
    if shown < total || findings.is_partial {
        lines.push(format!("[{shown} of {at_least}{total} {unit} shown. Narrow the search.]"));
    }
    if search.output_mode == OutputMode::Count && findings.files.len() > 1 {
        lines.push(format!("[{at_least}{matches} in all.]"));
    }
    lines.join("\n")
}

fn rows<'a>(
    search: &'a Search,
    findings: &'a Findings,
    cx: &'a Context,
) -> impl Iterator<Item = Row> {
    findings.files.iter().enumerate().flat_map(|(index, (path, found))| {
        let name = cx.paths.display(path);
        if search.content.is_none() || search.output_mode == OutputMode::FilesOnly {
            return vec![Row { text: name, is_counted: true }];
        }
        if search.output_mode == OutputMode::Count {
            return vec![Row { text: format!("{name}:{}", found.count), is_counted: true }];
        }
        let mut rows = Vec::new();
        let mut last_number = None;
        for line in &found.lines {
            let starts_group = last_number.map_or(index > 0, |last| line.number > last + 1);
            if search.context > 0 && starts_group {
                rows.push(Row { text: "--".into(), is_counted: false });
            }
            let mark = if line.is_match { ':' } else { '-' };
            let text = format!("{name}{mark}{}{mark}{}", line.number, line.text);
            rows.push(Row { text, is_counted: line.is_match });
            last_number = Some(line.number);
        }
        rows
    })
}
