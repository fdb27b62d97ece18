//! One file's text before and after a call, whole or in excerpts.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::base::{any_path, text};

const CONTEXT_LINES: usize = 3;
/// The unchanged bytes that an excerpt keeps on each side, however long its lines are.
const CONTEXT_BYTES: usize = 1_000;
/// With more changed places than this, one excerpt spans them all.
const MAX_EXCERPTS: usize = 100;
const MAX_EXCERPT_BYTES: usize = 8 << 20;
const DIFF_TIME: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// Absent for a new file.
    pub old: Option<String>,
    /// Absent for a file that is deleted.
    pub new: Option<String>,
    /// The lines of the new text that come before this excerpt.
    #[serde(default)]
    pub lines_before: usize,
}

impl FileDiff {
    pub fn new(path: impl Into<PathBuf>, old: Option<&str>, new: Option<&str>) -> Self {
        Self {
            path: path.into(),
            old: old.map(String::from),
            new: new.map(String::from),
            lines_before: 0,
        }
    }

    pub fn old_text(&self) -> &str {
        self.old.as_deref().unwrap_or_default()
    }

    pub fn new_text(&self) -> &str {
        self.new.as_deref().unwrap_or_default()
    }

    /// The first line that differs, counted from 1.
    pub fn changed_line(&self) -> Option<u32> {
        let same = common_bytes(self.old_text().bytes(), self.new_text().bytes());
        let lines = text::head(self.new_text(), same).matches('\n').count();
        (self.lines_before + lines + 1).try_into().ok()
    }

    /// The diff itself if both texts fit `max_bytes`, and otherwise the places that changed.
    pub fn within(self, max_bytes: usize) -> Vec<Self> {
        let (old, new) = (self.old_text(), self.new_text());
        if old.len().max(new.len()) <= max_bytes {
            return vec![self];
        }
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
        let hunks = diff.grouped_ops(CONTEXT_LINES);
        if !(1..=MAX_EXCERPTS).contains(&hunks.len()) {
            return vec![self.excerpt(old, new, 0)];
        }
        let join = |range: Range<usize>, side: &dyn Fn(usize) -> Option<String>| -> String {
            range.filter_map(side).collect()
        };
        let mut excerpts = Vec::new();
        for (first, last) in hunks.iter().filter_map(|hunk| hunk.first().zip(hunk.last())) {
            let old_lines = first.old_range().start..last.old_range().end;
            let new_lines = first.new_range().start..last.new_range().end;
            let old = join(old_lines, &|line| diff.old_slice(line).map(String::from));
            let new = join(new_lines.clone(), &|line| diff.new_slice(line).map(String::from));
            excerpts.push(self.excerpt(&old, &new, new_lines.start));
        }
        excerpts
    }

    /// `old` and `new` without most of what they have in common at either end.
    fn excerpt(&self, old: &str, new: &str, lines_before: usize) -> Self {
        let same_start = common_bytes(old.bytes(), new.bytes());
        let same_end =
            common_bytes(old.bytes().skip(same_start).rev(), new.bytes().skip(same_start).rev());
        let start = new.floor_char_boundary(same_start.saturating_sub(CONTEXT_BYTES));
        let trim = |whole: &str| {
            let kept = text::head(whole, whole.len() - same_end.saturating_sub(CONTEXT_BYTES));
            text::head(kept.get(start..).unwrap_or_default(), MAX_EXCERPT_BYTES).to_owned()
        };
        Self {
            path: self.path.clone(),
            old: self.old.as_ref().map(|_| trim(old)),
            new: self.new.as_ref().map(|_| trim(new)),
            lines_before: self.lines_before + lines_before + new[..start].matches('\n').count(),
        }
    }
}

fn common_bytes(a: impl Iterator<Item = u8>, b: impl Iterator<Item = u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_diff_keeps_only_the_places_that_changed() {
        let old: String = (1..=1_000).map(|number| format!("line {number}\n")).collect();
        let new = old.replace("line 10\n", "ten\n").replace("line 900\n", "");
        let excerpts = FileDiff::new("a", Some(&old), Some(&new)).within(100);
        let lines: Vec<_> = excerpts.iter().map(FileDiff::changed_line).collect();
        assert_eq!(lines, [Some(10), Some(900)]);
        assert_eq!(
            excerpts[0].new_text(),
            "line 7\nline 8\nline 9\nten\nline 11\nline 12\nline 13\n"
        );
    }

    #[test]
    fn one_long_line_is_cut_around_its_change() {
        let margin = "é".repeat(50_000);
        let (old, new) = (format!("{margin}old{margin}"), format!("{margin}new{margin}"));
        let excerpts = FileDiff::new("a", Some(&old), Some(&new)).within(100);
        assert!(excerpts[0].new_text().contains("new") && excerpts[0].new_text().len() < 2_100);
    }
}
