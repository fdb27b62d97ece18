//! Matches whole lines whatever their indentation, and indents the replacement to suit.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::{memchr_iter, memmem::Finder};

use super::ends;

/// A search for `old` in `text`, both with LF ends.
pub struct Unindented<'a> {
    text: &'a str,
    old: &'a str,
    bare_text: String,
    bare_old: String,
    line_starts: Vec<usize>,
    /// The character that the file indents with, if it indents at all.
    filler: Option<char>,
}

impl<'a> Unindented<'a> {
    pub fn new(text: &'a str, old: &'a str) -> Self {
        let later_starts = memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let first_indented =
            text.lines().find(|line| line.starts_with('\t') || line.starts_with("  "));
        Self {
            text,
            old,
            bare_text: bare(text),
            bare_old: bare(old),
            line_starts: std::iter::once(0).chain(later_starts).collect(),
            filler: first_indented.and_then(|line| line.chars().next()),
        }
    }

    /// The matches that could all be replaced together.
    pub fn places(&self) -> impl Iterator<Item = Range<usize>> {
        // Neighbouring matches share the line end between them.
        self.places_apart_by(self.bare_old.len() - 1)
    }

    pub fn overlapping_places(&self) -> impl Iterator<Item = Range<usize>> {
        self.places_apart_by(1)
    }

    fn places_apart_by(&self, stride: usize) -> impl Iterator<Item = Range<usize>> {
        let finder = Finder::new(&self.bare_old);
        let height = self.old.lines().count();
        let is_blank = self.old.trim().is_empty();
        let mut from = 0;
        // `line` is the index of the line at the offset `counted`.
        let mut counted = 0;
        let mut line = 0;
        std::iter::from_fn(move || {
            if is_blank {
                return None;
            }
            let bare = self.bare_text.as_bytes();
            let at = from + finder.find(bare.get(from..)?)?;
            line += memchr_iter(b'\n', &bare[counted..at]).count();
            counted = at;
            from = at + stride;
            let end = match self.line_starts.get(line + height) {
                Some(next) => next - usize::from(!self.old.ends_with('\n')),
                None => self.text.len(),
            };
            Some(*self.line_starts.get(line)?..end)
        })
    }

    /// `new`, moved as `old` must move to fit `place`. `None` if that is ambiguous.
    pub fn reindent(&self, place: Range<usize>, new: &str) -> Option<String> {
        let found = &self.text[place];
        let new = ends::to_lf(new);
        let lacks_final_end = self.old.ends_with('\n') && !found.ends_with('\n');
        let new = match new.strip_suffix('\n') {
            Some(shortened) if lacks_final_end => shortened,
            _ => &*new,
        };
        let levels = Levels::pair(self.old, found)?;
        let step = levels.step(new, self.filler);
        let lines = new.split('\n').map(|line| match split(line) {
            (_, "") => Some(String::new()),
            (indent, rest) => Some(levels.translate(indent, step.as_ref())? + rest),
        });
        Some(lines.collect::<Option<Vec<_>>>()?.join("\n"))
    }
}

/// Pairs each indentation that the model quoted with the file's actual one for the same lines. The
/// shallowest is first.
struct Levels<'a>(Vec<(&'a str, &'a str)>);

/// How a change of depth in the model's text is written in the file.
#[derive(PartialEq)]
enum Step {
    Same,
    Scaled { from: String, to: String },
}

impl<'a> Levels<'a> {
    /// `None` unless both texts nest alike, since nesting is meaning in some languages.
    fn pair(old: &'a str, found: &'a str) -> Option<Self> {
        let mut levels = BTreeMap::new();
        for ((quoted, rest), (actual, _)) in old.lines().map(split).zip(found.lines().map(split)) {
            if !rest.is_empty() && *levels.entry(quoted).or_insert(actual) != actual {
                return None;
            }
        }
        let levels = Self(levels.into_iter().collect());
        let nests = levels.rises().all(|rise| rise.is_some());
        nests.then_some(levels)
    }

    /// What each level adds to the one before it, on both sides.
    fn rises(&self) -> impl Iterator<Item = Option<(&'a str, &'a str)>> {
        let pairs = self.0.iter().zip(self.0.iter().skip(1));
        pairs.map(|((outer_quoted, outer_actual), (quoted, actual))| {
            let actual = actual.strip_prefix(*outer_actual).filter(|rise| !rise.is_empty())?;
            Some((quoted.strip_prefix(*outer_quoted)?, actual))
        })
    }

    /// `None` if the levels disagree on it, or it cannot be guessed.
    fn step(&self, new: &str, filler: Option<char>) -> Option<Step> {
        let mut steps =
            self.rises().flatten().map(|(quoted, actual)| Step::between(quoted, actual));
        if let Some(first) = steps.next() {
            return first.filter(|first| steps.all(|step| step.as_ref() == Some(first)));
        }
        // One level shows no step. That matters only between tabs and spaces.
        let &(quoted, actual) = self.0.first()?;
        let indents = new.lines().map(split).filter(|(_, rest)| !rest.is_empty());
        let indents = indents.map(|(indent, _)| indent).chain([quoted]);
        let quoted_filler = indents.clone().find_map(|indent| indent.chars().next());
        let width = |spaces: &str, tabs: &str| {
            let fits = |width: &usize| !tabs.is_empty() && spaces.len() == width * tabs.len();
            [4, 8].into_iter().find(fits)
        };
        match (quoted_filler, actual.chars().next().or(filler)) {
            (Some(' '), Some('\t')) => {
                let unit = Some(indents.map(str::len).fold(0, gcd));
                let width = width(quoted, actual).or(unit.filter(|unit| (2..=4).contains(unit)))?;
                Step::between(&" ".repeat(width), "\t")
            }
            (Some('\t'), Some(' ')) => Step::between("\t", &" ".repeat(width(actual, quoted)?)),
            _ => Some(Step::Same),
        }
    }

    fn translate(&self, indent: &str, step: Option<&Step>) -> Option<String> {
        let mut deepest_first = self.0.iter().rev();
        match deepest_first
            .find_map(|(quoted, actual)| Some((actual, indent.strip_prefix(quoted)?)))
        {
            Some((actual, "")) => Some((*actual).to_owned()),
            Some((actual, deeper)) => Some(format!("{actual}{}", step?.apply(deeper)?)),
            None => {
                let (quoted, actual) = self.0.first()?;
                let shallower = step?.apply(quoted.strip_prefix(indent)?)?;
                actual.strip_suffix(&shallower).map(str::to_owned)
            }
        }
    }
}

impl Step {
    fn between(from: &str, to: &str) -> Option<Self> {
        if from == to {
            return Some(Self::Same);
        }
        let times = gcd(from.len(), to.len());
        let unit = |run: &str| {
            let unit = run.get(..run.len().checked_div(times)?)?;
            (unit.repeat(times) == run).then(|| unit.to_owned())
        };
        Some(Self::Scaled { from: unit(from)?, to: unit(to)? })
    }

    fn apply(&self, run: &str) -> Option<String> {
        let Self::Scaled { from, to } = self else {
            return Some(run.to_owned());
        };
        let times = run.len().checked_div(from.len())?;
        (from.repeat(times) == run).then(|| to.repeat(times))
    }
}

/// A line's indentation and the rest.
fn split(line: &str) -> (&str, &str) {
    line.split_at(line.len() - line.trim_start_matches([' ', '\t']).len())
}

/// The lines without indentation, each between two line ends so that only whole lines match.
fn bare(text: &str) -> String {
    let lines = text.lines().flat_map(|line| [split(line).1, "\n"]);
    std::iter::once("\n").chain(lines).collect()
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
