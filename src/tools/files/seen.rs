//! What the model has seen of each file, so that it replaces no text unseen.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::base::text;
use crate::store::Sighting;
use crate::workspace::text::{TextFile, lines};

#[derive(Clone, Default)]
pub struct SeenFiles {
    files: HashMap<PathBuf, SeenFile>,
    /// The calls come from a person, who is trusted to know what they replace.
    is_without_model: bool,
}

/// How much the model has seen of a file's current text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    Whole,
    Part,
    /// It has seen only an earlier text.
    Outdated,
    Never,
}

#[derive(Clone)]
struct SeenFile {
    digest: String,
    /// In the order of their starts.
    ranges: Vec<Range<usize>>,
    total_lines: Option<usize>,
}

impl SeenFiles {
    pub fn without_model() -> Self {
        Self { is_without_model: true, ..Self::default() }
    }

    pub fn is_without_model(&self) -> bool {
        self.is_without_model
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    pub fn add(&mut self, sighting: Sighting) {
        let Sighting { path, digest, lines, total_lines } = sighting;
        let mut ranges = match self.files.remove(&path) {
            Some(earlier) if earlier.digest == digest => earlier.ranges,
            _ => Vec::new(),
        };
        ranges.insert(ranges.partition_point(|range| range.start < lines.start), lines);
        self.files.insert(path, SeenFile { digest, ranges, total_lines });
    }

    pub fn of(&self, real: &Path, file: &TextFile) -> Seen {
        match self.files.get(real) {
            _ if self.is_without_model => Seen::Whole,
            None => Seen::Never,
            Some(seen) if seen.digest != digest(file) => Seen::Outdated,
            Some(seen) if seen.is_whole() => Seen::Whole,
            Some(_) => Seen::Part,
        }
    }
}

impl SeenFile {
    fn is_whole(&self) -> bool {
        let mut unbroken = 0;
        for range in &self.ranges {
            if range.start <= unbroken {
                unbroken = unbroken.max(range.end);
            }
        }
        self.total_lines.is_some_and(|total| unbroken >= total)
    }
}

/// Notes that the model was shown these lines of `file`, counted from 0.
pub fn sighting(real: &Path, file: &TextFile, shown: Range<usize>) -> Sighting {
    let total = lines(file.text()).count();
    Sighting {
        path: real.to_owned(),
        digest: digest(file),
        lines: shown.start.min(total)..shown.end.min(total),
        total_lines: Some(total),
    }
}

/// The same whether the text came from the disk or from a buffer that normalises line ends.
fn digest(file: &TextFile) -> String {
    let text = file.text();
    if text.contains('\r') { text::digest(&text.replace("\r\n", "\n")) } else { text::digest(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_of_one_text_add_up_to_the_whole() {
        let (path, file) = (Path::new("/a"), TextFile::from_text("1\n2\n3\n".into()));
        let mut seen = SeenFiles::default();
        let mut after = |range| {
            seen.add(sighting(path, &file, range));
            seen.of(path, &file)
        };
        assert_eq!([after(2..9), after(0..1), after(1..2)], [Seen::Part, Seen::Part, Seen::Whole]);
    }

    #[test]
    fn a_change_voids_what_was_seen() {
        let path = Path::new("/a");
        let [old, new] = ["1\n2\n", "1\ntwo\n"].map(|text| TextFile::from_text(text.into()));
        let mut seen = SeenFiles::default();
        seen.add(sighting(path, &old, 0..2));
        assert_eq!(seen.of(path, &new), Seen::Outdated);
        seen.add(sighting(path, &new, 0..1));
        assert_eq!(seen.of(path, &new), Seen::Part);
    }
}
