//! Tells the model why a patch missed. Similarity only picks what to show, never what to change.

use std::ops::Range;

use super::ends::line_number;
use super::looks_numbered;
use crate::base::text::head;

const SHOWN_LINES: usize = 40;
const SHOWN_LINE_BYTES: usize = 240;

/// All three texts have LF ends.
pub fn explain_miss(text: &str, old: &str, new: &str) -> String {
    let mut message = String::from("old_string was not found, and nothing was changed.");
    if looks_numbered(old) {
        message += " Leave out the line numbers: they are not in the file.";
    } else if old.contains("\\n") && text.contains(&old.replace("\\n", "\n")) {
        message += " It has a backslash and an n where the file has a line break.";
    } else if new.trim().len() > 16
        && let Some(at) = text.find(new)
    {
        let line = line_number(text, at);
        message += &format!(" new_string is already at line {line}.");
    }
    let Some(place) = most_alike(text, old) else {
        return message + " Nothing in the file resembles it; read the file again.";
    };
    let start = text.floor_char_boundary(place.start.saturating_sub(old.len()));
    let around = head(&text[start..], old.len() * 3);
    let mut lines = old.lines().map(str::trim).take(200);
    if let Some(line) = lines.find(|line| old.trim() != *line && !around.contains(line)) {
        let line = head(line, SHOWN_LINE_BYTES);
        message += &format!("\nThis line of it differs: {line}");
    }
    let excerpt = excerpt(text, place);
    format!(
        "{message}\nThe nearest text is below. Copy from it exactly, without the numbers.\n{excerpt}"
    )
}

/// The numbered lines that `place` touches, cut to a bounded size.
pub fn excerpt(text: &str, place: Range<usize>) -> String {
    let line_start = text[..place.start].rfind('\n').map_or(0, |at| at + 1);
    let is_far = place.start - line_start > SHOWN_LINE_BYTES / 2;
    let start = if is_far {
        text.floor_char_boundary(place.start - SHOWN_LINE_BYTES / 8)
    } else {
        line_start
    };
    let height = text[place].lines().take(SHOWN_LINES).count();
    let lines = text[start..].lines().take(height).enumerate();
    let first = line_number(text, start);
    let rows = lines.map(|(index, line)| {
        let shown = head(line, SHOWN_LINE_BYTES);
        let before = if is_far && index == 0 { "…" } else { "" };
        let after = if shown.len() < line.len() { "…" } else { "" };
        format!("{}|{before}{shown}{after}", first + index)
    });
    rows.collect::<Vec<_>>().join("\n")
}

/// The stretch of `text`, as long as `old`, that shares most three-byte sequences with it.
/// One pass finds it, however long the lines are.
fn most_alike(text: &str, old: &str) -> Option<Range<usize>> {
    let slot = |bytes: &[u8], at: usize| {
        let gram = u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], 0]);
        (gram.wrapping_mul(0x9E37_79B1) >> 16) as usize
    };
    let bytes = text.as_bytes();
    let width = old.len().checked_sub(2)?;
    // How many more of each sequence `old` has than the stretch.
    let mut lacking = vec![0_i64; 1 << 16];
    for at in 0..width {
        lacking[slot(old.as_bytes(), at)] += 1;
    }
    let mut shared = 0_usize;
    let mut best = 0;
    // The ends of the first and the last stretch in the run of those that share the most.
    let mut first_end = 0;
    let mut last_end = 0;
    for at in 0..bytes.len().checked_sub(2)? {
        let entering = &mut lacking[slot(bytes, at)];
        shared += usize::from(*entering > 0);
        *entering -= 1;
        if let Some(at) = at.checked_sub(width) {
            let leaving = &mut lacking[slot(bytes, at)];
            *leaving += 1;
            shared -= usize::from(*leaving > 0);
        }
        if shared > best {
            best = shared;
            first_end = at + 3;
            last_end = first_end;
        } else if shared == best && last_end == at + 2 {
            last_end += 1;
        }
    }
    // Several stretches in a row may do equally well; the middle one is centred on the likeness.
    let end = first_end + (last_end - first_end).min(old.len()) / 2;
    let start = text.floor_char_boundary(end.saturating_sub(old.len()));
    (best * 4 > width).then(|| start..text.ceil_char_boundary(end))
}
