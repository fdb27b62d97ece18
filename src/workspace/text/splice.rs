//! Carries changes of a file's text over to its bytes.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{DiffOp, DiffTag, TextDiff};

use super::TextFile;

/// Builds the new file from the front. Text that stays is copied as bytes, because a stray byte,
/// or one of two sequences for the same character, would not survive being encoded again.
pub struct Splice<'a> {
    file: &'a TextFile,
    is_utf8: bool,
    /// What is left of the file's text, and the bytes that it came from.
    unread_text: &'a str,
    unread_bytes: &'a [u8],
    text: String,
    bytes: Vec<u8>,
    deadline: Instant,
}

impl<'a> Splice<'a> {
    pub fn new(file: &'a TextFile) -> Self {
        Self {
            file,
            is_utf8: file.is_utf8(),
            unread_text: &file.text,
            unread_bytes: file.body(),
            text: String::new(),
            bytes: file.bytes[..file.bom_len].to_vec(),
            deadline: diff_deadline(),
        }
    }

    /// Places must come in order, without overlap.
    pub fn replace(&mut self, place: Range<usize>, new: &str) -> Result<(), String> {
        self.keep(place.start - (self.file.text.len() - self.unread_text.len()));
        if self.is_utf8 {
            self.read(place.len());
            return self.insert(new);
        }
        let old_lines: Vec<_> = self.file.text[place].split_inclusive(['\n', '\r']).collect();
        let new_lines: Vec<_> = new.split_inclusive(['\n', '\r']).collect();
        for (tag, from, to) in diff(&old_lines, &new_lines, self.deadline) {
            let old = old_lines[from].concat();
            match tag {
                DiffTag::Equal => self.keep(old.len()),
                _ => self.replace_characters(&old, &new_lines[to].concat())?,
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<TextFile, String> {
        self.keep(self.unread_text.len());
        let file = TextFile::new(self.bytes, self.file.bom_len, self.file.encoding);
        // Stray bytes can fuse with their new neighbours into another character.
        if *file.text != self.text {
            return Err(format!(
                "The edit would garble the characters beside it in this {} file. Make a smaller \
                 edit, or change those bytes with a terminal command.",
                file.encoding.name()
            ));
        }
        Ok(file)
    }

    fn replace_characters(&mut self, old: &str, new: &str) -> Result<(), String> {
        let old = characters(old);
        let new = characters(new);
        for (tag, from, to) in diff(&old, &new, self.deadline) {
            let len = old[from].iter().map(|character| character.len()).sum();
            if tag == DiffTag::Equal {
                self.keep(len);
            } else {
                self.read(len);
                self.insert(&new[to].concat())?;
            }
        }
        Ok(())
    }

    /// Moves past `len` bytes of text, and returns them with the bytes that they came from.
    fn read(&mut self, len: usize) -> (&'a str, &'a [u8]) {
        let (text, bytes);
        (text, self.unread_text) = self.unread_text.split_at(len);
        let source_len = match self.unread_text {
            // A last character that was cut short owns all the bytes that remain.
            "" => self.unread_bytes.len(),
            _ => self.file.encoding.source_len(self.unread_bytes, text),
        };
        (bytes, self.unread_bytes) = self.unread_bytes.split_at(source_len);
        (text, bytes)
    }

    fn keep(&mut self, len: usize) {
        let (text, bytes) = self.read(len);
        self.text.push_str(text);
        self.bytes.extend(bytes);
    }

    fn insert(&mut self, text: &str) -> Result<(), String> {
        let encoding = self.file.encoding;
        if !self.is_utf8 && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!(
                "In this file U+FFFD stands for bytes that are not valid {}, and writing it would \
                 lose them. Leave those characters where they are and patch around them.",
                encoding.name()
            ));
        }
        let bytes = encoding.encode(text).map_err(|c| {
            format!(
                "The file's encoding, {}, has no '{c}' (U+{:04X}). Use another character or an \
                 escape, or ask the user whether to convert the file to UTF-8.",
                encoding.name(),
                u32::from(c)
            )
        })?;
        self.text.push_str(text);
        self.bytes.extend(bytes);
        Ok(())
    }
}

fn characters(text: &str) -> Vec<&str> {
    text.char_indices().map(|(at, character)| &text[at..at + character.len_utf8()]).collect()
}

/// After this a diff is still correct, but coarser.
pub fn diff_deadline() -> Instant {
    Instant::now() + Duration::from_secs(2)
}

/// Consecutive pairs of ranges that cover `old` and `new`.
pub fn diff(
    old: &[&str],
    new: &[&str],
    deadline: Instant,
) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
    let diff = TextDiff::configure().deadline(deadline).diff_slices(old, new);
    diff.ops().iter().map(DiffOp::as_tag_tuple).collect()
}
