//! Finds the one place that a patch means. Matching is done on the LF form of both texts, so an
//! exact match cannot hide a twin that differs only in line ends.

use std::ops::Range;

use memchr::memmem::Finder;

use super::ends::{self, Ends, line_number};
use super::indent::Unindented;
use super::splice::Splice;
use super::{Patched, TextFile, nearest};

const LISTED_MATCHES: usize = 10;

pub fn apply(file: &TextFile, old: &str, new: &str, replace_all: bool) -> Result<Patched, String> {
    if old.is_empty() {
        return Err("old_string is empty. To insert, quote a neighbouring line in both \
                    old_string and new_string; to write a whole file, use write_file."
            .into());
    }
    if old == new {
        return Err("old_string and new_string are the same. Put the changed text in \
                    new_string."
            .into());
    }
    let text = ends::to_lf(&file.text);
    let old = ends::to_lf(old);
    let patched = if text.contains(&*old) {
        if !replace_all {
            require_one(&text, overlapping(&text, &old), "")?;
        }
        let places = text.match_indices(&*old).map(|(at, _)| at..at + old.len());
        replace(file, &text, places, |_| Ok(new))?
    } else {
        let search = Unindented::new(&text, &old);
        if search.places().next().is_none() {
            return Err(nearest::explain_miss(&text, &old, &ends::to_lf(new)));
        }
        if !replace_all {
            let starts = search.overlapping_places().map(|place| place.start);
            require_one(&text, starts, " when indentation is ignored")?;
        }
        replace(file, &text, search.places(), |place| {
            search.reindent(place.clone(), new).ok_or_else(|| {
                format!(
                    "old_string matches only when indentation is ignored, and it is unclear how \
                     to indent new_string there. Send both with the file's own indentation:\n{}",
                    nearest::excerpt(&text, place)
                )
            })
        })?
    };
    if patched.file.bytes == file.bytes {
        return Err("The patch would change nothing, because new text takes the line ends and \
                    indentation of its place. To change indentation, quote it exactly in \
                    old_string; to convert line ends, use a terminal command."
            .into());
    }
    Ok(patched)
}

/// Where `needle` starts, overlaps included.
fn overlapping(text: &str, needle: &str) -> impl Iterator<Item = usize> {
    let finder = Finder::new(needle);
    let mut from = 0;
    std::iter::from_fn(move || {
        let at = from + finder.find(text.as_bytes().get(from..)?)?;
        from = at + 1;
        Some(at)
    })
}

fn require_one(text: &str, starts: impl Iterator<Item = usize>, how: &str) -> Result<(), String> {
    let starts: Vec<_> = starts.take(LISTED_MATCHES + 1).collect();
    let count = match starts.len() {
        ..=1 => return Ok(()),
        count @ ..=LISTED_MATCHES => count.to_string(),
        _ => format!("more than {LISTED_MATCHES}"),
    };
    let mut lines: Vec<_> =
        starts.iter().take(LISTED_MATCHES).map(|&at| line_number(text, at).to_string()).collect();
    lines.dedup();
    Err(format!(
        "old_string matches {count} places{how}, at line{} {}. Include more of the surrounding \
         text to pick one, or set replace_all to change them all.",
        if lines.len() > 1 { "s" } else { "" },
        lines.join(", ")
    ))
}

/// `places` are in `text`, the LF form of the file.
fn replace<S: AsRef<str>>(
    file: &TextFile,
    text: &str,
    places: impl Iterator<Item = Range<usize>>,
    new_for: impl Fn(Range<usize>) -> Result<S, String>,
) -> Result<Patched, String> {
    let ends = Ends::of(&file.text);
    let mut splice = Splice::new(file);
    let mut replacements = 0;
    let mut first_line = 0;
    for place in places {
        if replacements == 0 {
            first_line = line_number(text, place.start);
        }
        let new = new_for(place.clone())?;
        let place = ends.locate(place);
        splice.replace(place.clone(), &ends.adopt(place, new.as_ref()))?;
        replacements += 1;
    }
    Ok(Patched {
        file: splice.finish()?,
        replacements,
        first_line: first_line.try_into().unwrap_or(u32::MAX),
    })
}
