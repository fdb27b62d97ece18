//! Line ends: LF, CRLF and CR, in any mix.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Instant;

use memchr::{memchr_iter, memchr2, memchr2_iter, memmem};
use similar::DiffTag;

use super::splice::{diff, diff_deadline};

/// How far to look for a neighbouring line end.
const NEARBY_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub body: &'a str,
    /// The line end, which a last line may lack.
    pub end: &'a str,
}

pub fn lines(mut text: &str) -> impl Iterator<Item = Line<'_>> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let body_len = memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len());
        let (body, rest) = text.split_at(body_len);
        let end_len = if rest.starts_with("\r\n") { 2 } else { 1 };
        let (end, rest) = rest.split_at(end_len.min(rest.len()));
        text = rest;
        Some(Line { body, end })
    })
}

pub fn to_lf(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n"))
    } else {
        Cow::Borrowed(text)
    }
}

/// The number, from 1, of the line at `offset` in a text with LF ends.
pub fn line_number(text: &str, offset: usize) -> usize {
    1 + memchr_iter(b'\n', &text.as_bytes()[..offset]).count()
}

/// The line ends of one text.
pub struct Ends<'a> {
    text: &'a str,
    /// The commonest line end, unless the text has none.
    usual: Option<&'static str>,
    /// Where each CRLF lies in the text's LF form.
    crlfs: Vec<usize>,
    deadline: Instant,
}

impl<'a> Ends<'a> {
    pub fn of(text: &'a str) -> Self {
        let crlfs: Vec<_> = memmem::find_iter(text.as_bytes(), "\r\n")
            .enumerate()
            .map(|(before, at)| at - before)
            .collect();
        let lone = |byte| memchr_iter(byte, text.as_bytes()).count() - crlfs.len();
        let usual = [("\r", lone(b'\r')), ("\r\n", crlfs.len()), ("\n", lone(b'\n'))]
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .max_by_key(|(_, count)| *count)
            .map(|(end, _)| end);
        Self { text, usual, crlfs, deadline: diff_deadline() }
    }

    /// Maps a range of the text's LF form to the text. No CRLF can be split this way.
    pub fn locate(&self, range: Range<usize>) -> Range<usize> {
        let locate = |offset| offset + self.crlfs.partition_point(|&crlf| crlf < offset);
        locate(range.start)..locate(range.end)
    }

    /// `new` with the line ends of the `place` that it takes. Lines that stay keep their own.
    pub fn adopt<'n>(&self, place: Range<usize>, new: &'n str) -> Cow<'n, str> {
        let usual = match self.usual {
            Some(usual) if new.contains(['\n', '\r']) => usual,
            _ => return Cow::Borrowed(new),
        };
        let old: Vec<_> = lines(&self.text[place.clone()]).collect();
        let new: Vec<_> = lines(new).collect();
        let has_cr = old.iter().any(|line| line.end == "\r");
        let mut adopted = String::new();
        let mut at = place.start;
        for (tag, from, to) in diff(&bodies(&old), &bodies(&new), self.deadline) {
            let (from, to) = (&old[from], &new[to]);
            let is_paired = tag == DiffTag::Equal || from.len() == to.len();
            let nearby = self.near(at).unwrap_or(usual);
            for (index, line) in to.iter().enumerate() {
                adopted.push_str(line.body);
                adopted.push_str(match from.get(index) {
                    _ if line.end.is_empty() => "",
                    Some(twin) if is_paired && !twin.end.is_empty() => twin.end,
                    _ if line.end == "\r" && has_cr => "\r",
                    _ => nearby,
                });
            }
            at += from.iter().map(|line| line.body.len() + line.end.len()).sum::<usize>();
        }
        Cow::Owned(adopted)
    }

    /// The next line end, or else the last. A stray CR is more likely data, and is passed over.
    fn near(&self, offset: usize) -> Option<&'static str> {
        let bytes = self.text.as_bytes();
        let within = |range: Range<usize>| {
            memchr2_iter(b'\n', b'\r', &bytes[range.clone()]).map(move |at| range.start + at)
        };
        let after = within(offset..bytes.len().min(offset + NEARBY_BYTES));
        let before = within(offset.saturating_sub(NEARBY_BYTES)..offset).rev();
        after.chain(before).find_map(|at| match bytes.split_at(at) {
            (_, [b'\r', b'\n', ..]) | ([.., b'\r'], [b'\n', ..]) => Some("\r\n"),
            (_, [b'\n', ..]) => Some("\n"),
            _ => self.usual.filter(|usual| *usual == "\r"),
        })
    }
}

fn bodies<'a>(lines: &[Line<'a>]) -> Vec<&'a str> {
    lines.iter().map(|line| line.body).collect()
}
