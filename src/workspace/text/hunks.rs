//! Applies hunks that are placed by their context, with no line numbers.

use super::TextFile;
use super::ends::{self, Line};
use super::splice::Splice;
use crate::base::text;

/// Ways to compare lines, from the strictest. The first that finds a hunk decides.
const COMPARISONS: [fn(&str, &str) -> bool; 4] = [
    |one, other| one == other,
    |one, other| one.trim_end() == other.trim_end(),
    |one, other| one.trim() == other.trim(),
    |one, other| one.trim().chars().map(plain).eq(other.trim().chars().map(plain)),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hunk {
    /// Lines to find first, each after the last, such as a class's header and then a method's.
    pub anchors: Vec<String>,
    pub rows: Vec<Row>,
    /// It belongs at the end of the file.
    pub is_at_end: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Row {
    Keep(String),
    Remove(String),
    Add(String),
}

/// Where a hunk fits, as indices of lines.
struct Placement {
    start: usize,
    /// The next start at which it would fit as well.
    twin: Option<usize>,
}

impl Hunk {
    pub fn old_lines(&self) -> Vec<&str> {
        let lines = self.rows.iter().filter_map(|row| match row {
            Row::Keep(line) | Row::Remove(line) => Some(line.as_str()),
            Row::Add(_) => None,
        });
        lines.collect()
    }

    pub fn new_lines(&self) -> Vec<&str> {
        let lines = self.rows.iter().filter_map(|row| match row {
            Row::Keep(line) | Row::Add(line) => Some(line.as_str()),
            Row::Remove(_) => None,
        });
        lines.collect()
    }
}

/// The new file, and a remark for each hunk that could have gone elsewhere. Context keeps the file's
/// own bytes, however loosely it matched.
pub fn apply(file: &TextFile, hunks: &[Hunk]) -> Result<(TextFile, Vec<String>), String> {
    let old = Vec::from_iter(ends::lines(&file.text));
    let mut new = Vec::new();
    let mut remarks = Vec::new();
    let mut next = 0;
    for (number, hunk) in (1..).zip(hunks) {
        let Placement { start, twin } =
            place(&old, next, hunk).map_err(|cause| format!("hunk {number} {cause}"))?;
        if let Some(twin) = twin {
            let (start, twin) = (start + 1, twin + 1);
            remarks.push(format!("hunk {number} went at line {start}, but also fits line {twin}"));
        }
        new.extend(&old[next..start]);
        next = start;
        for row in &hunk.rows {
            match (row, old.get(next)) {
                (Row::Add(body), _) => new.push(Line { body, end: end_near(&old, next) }),
                (Row::Keep(_), Some(line)) => {
                    new.push(*line);
                    next += 1;
                }
                (Row::Remove(_), Some(_)) => next += 1,
                // This is the blank line that `place` forgave.
                (_, None) => {}
            }
        }
    }
    new.extend(&old[next..]);

    let mut splice = Splice::new(file);
    splice.replace(0..file.text.len(), &join(&new, &old))?;
    Ok((splice.finish()?, remarks))
}

/// The text of the `new` lines. Its last line has an end only if that of the `old` lines had one.
fn join(new: &[Line], old: &[Line]) -> String {
    let lacks_last_end = old.last().is_some_and(|line| line.end.is_empty());
    let mut text = String::new();
    for (number, line) in (1..).zip(new) {
        text += line.body;
        if number < new.len() || !lacks_last_end {
            text += if line.end.is_empty() { end_near(old, old.len()) } else { line.end };
        }
    }
    text
}

/// The first line after the hunk's anchors, which are looked for from the line `earliest` on.
fn after_anchors(lines: &[Line], earliest: usize, hunk: &Hunk) -> Result<usize, String> {
    let mut from = earliest;
    for anchor in &hunk.anchors {
        let holds_anchor = |at: &usize| lines[*at].body.trim_start().starts_with(anchor.trim());
        let found = find(lines, from, &[anchor]).map(|placement| placement.start);
        match found.or_else(|| (from..lines.len()).find(holds_anchor)) {
            Some(at) => from = at + 1,
            // Models repeat a function's header for each hunk in it.
            None if (0..earliest).any(|at| holds_anchor(&at)) => {}
            None => {
                return Err(format!("starts at `{}`, which was not found", excerpt(anchor)));
            }
        }
    }
    Ok(from)
}

fn place(lines: &[Line], earliest: usize, hunk: &Hunk) -> Result<Placement, String> {
    let from = after_anchors(lines, earliest, hunk)?;
    let wanted = hunk.old_lines();
    if wanted.is_empty() {
        let is_anchored = !hunk.anchors.is_empty() && !hunk.is_at_end;
        return Ok(Placement { start: if is_anchored { from } else { lines.len() }, twin: None });
    }
    let at_end =
        |wanted: &[&str]| find(lines, lines.len().checked_sub(wanted.len())?.max(from), wanted);
    // Models take the file's last line end for a blank line, and repeat an anchor as context.
    let without_blank = || at_end(wanted.strip_suffix(&[""])?);
    let from_anchor = || find(lines, from.saturating_sub(1).max(earliest), &wanted);
    let found = if hunk.is_at_end {
        at_end(&wanted).or_else(without_blank)
    } else {
        find(lines, from, &wanted).or_else(without_blank).or_else(from_anchor)
    };
    let mut placement = found.ok_or_else(|| explain_miss(lines, &wanted))?;
    // An anchor has already said which place is meant.
    if !hunk.anchors.is_empty() {
        placement.twin = None;
    }
    Ok(placement)
}

/// The first two places of `wanted`, from the line `from` on.
fn find(lines: &[Line], from: usize, wanted: &[&str]) -> Option<Placement> {
    let last_start = lines.len().checked_sub(wanted.len())?;
    COMPARISONS.iter().find_map(|is_same| {
        let mut places = (from..=last_start).filter(|start| {
            wanted.iter().zip(&lines[*start..]).all(|(wanted, line)| is_same(wanted, line.body))
        });
        Some(Placement { start: places.next()?, twin: places.next() })
    })
}

fn explain_miss(lines: &[Line], wanted: &[&str]) -> String {
    if let Some(Placement { start, .. }) = find(lines, 0, wanted) {
        return format!(
            "fits only at line {}, which is not where the patch puts it. Hunks must be in the \
             file's order, and not overlap",
            start + 1
        );
    }
    let matched = |start: usize| {
        let pairs = wanted.iter().zip(&lines[start..]);
        pairs.take_while(|(wanted, line)| wanted.trim() == line.body.trim()).count()
    };
    let start = (0..lines.len()).rev().max_by_key(|start| matched(*start)).unwrap_or(0);
    let count = matched(start);
    let missing = excerpt(wanted.get(count).unwrap_or(&""));
    match lines.get(start + count) {
        Some(line) if count > 0 => format!(
            "was not found: it has `{missing}` where line {} is `{}`",
            start + count + 1,
            excerpt(line.body)
        ),
        _ => format!("was not found: the file has no line `{missing}` there"),
    }
}

/// A line is cut between words, so that no half of a secret escapes masking.
fn excerpt(line: &str) -> &str {
    let head = text::head(line, 200);
    if head.len() == line.len() {
        line
    } else {
        head.rsplit_once(' ').map_or("…", |(start, _)| start)
    }
}

/// The line end for a line that is added before `index`.
fn end_near<'a>(lines: &[Line<'a>], index: usize) -> &'a str {
    let nearby = lines[..index].iter().rev().chain(&lines[index..]);
    nearby.map(|line| line.end).find(|end| !end.is_empty()).unwrap_or("\n")
}

/// Typographic dashes, quotes and spaces as ASCII.
fn plain(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        _ if character.is_whitespace() => ' ',
        _ => character,
    }
}
