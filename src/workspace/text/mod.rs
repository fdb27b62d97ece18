//! Text files that survive editing. An edit is worked out on decoded text and then spliced into
//! the original bytes, so what it does not change is never encoded again.

mod definitions;
mod ends;
mod hunks;
mod indent;
mod nearest;
mod patch;
mod splice;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::base::encoding::Encoding;
pub use definitions::dropped_definitions;
use ends::Ends;
pub use hunks::{Hunk, Row};
use splice::Splice;

const BOM: char = '\u{feff}';

/// A clone shares the contents, which may be large.
#[derive(Clone, Debug, PartialEq)]
pub struct TextFile {
    bytes: Arc<[u8]>,
    bom_len: usize,
    encoding: Encoding,
    text: Arc<str>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the file is binary, not text")]
pub struct Binary(pub Vec<u8>);

#[derive(Debug)]
pub struct Patched {
    pub file: TextFile,
    pub replacements: usize,
    /// Where the first match starts, counted from 1.
    pub first_line: u32,
}

impl TextFile {
    pub fn decode(bytes: Vec<u8>) -> Result<Self, Binary> {
        match Encoding::detect(&bytes) {
            Some((encoding, bom_len)) => Ok(Self::new(bytes, bom_len, encoding)),
            None => Err(Binary(bytes)),
        }
    }

    /// Plain UTF-8, for new files and editors' buffers.
    pub fn from_text(text: String) -> Self {
        let bom_len = text.len() - without_bom(&text).len();
        Self::new(text.into_bytes(), bom_len, Encoding::Utf8)
    }

    /// The text without its byte order mark. Line ends are as on disk, and bytes that are not
    /// valid in the encoding show as U+FFFD.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Replaces `old`, matched up to line ends or else up to indentation. The error tells the
    /// model the cause and the way out.
    pub fn patch(&self, old: &str, new: &str, replace_all: bool) -> Result<Patched, String> {
        patch::apply(self, old, new, replace_all)
    }

    /// The file with these hunks, and remarks on those whose place was in doubt. An error completes
    /// "In FILE, …".
    pub fn apply_hunks(&self, hunks: &[Hunk]) -> Result<(TextFile, Vec<String>), String> {
        hunks::apply(self, hunks)
    }

    /// New content in this file's encoding and line ends. Unchanged lines keep their bytes.
    pub fn rewrite(&self, text: &str) -> Result<TextFile, String> {
        let would_double_bom = self.bom_len > 0 && !self.text.starts_with(BOM);
        let text = if would_double_bom { without_bom(text) } else { text };
        let whole = 0..self.text.len();
        let mut splice = Splice::new(self);
        splice.replace(whole.clone(), &Ends::of(&self.text).adopt(whole, text))?;
        splice.finish()
    }

    /// Why a round trip through an editor's buffer, which holds UTF-8 with LF, could alter the file.
    pub fn editor_hazard(&self) -> Option<&'static str> {
        match self.encoding {
            Encoding::Utf16 { .. } => Some("UTF-16 encoding"),
            Encoding::Legacy(_) => Some("an encoding other than UTF-8"),
            Encoding::Utf8 if !self.is_utf8() => Some("bytes that are not valid UTF-8"),
            Encoding::Utf8 if self.bom_len > 0 => Some("a byte order mark"),
            Encoding::Utf8 if self.text.contains("\r\n") => Some("CRLF line ends"),
            Encoding::Utf8 if self.text.contains('\r') => Some("CR line ends"),
            Encoding::Utf8 => None,
        }
    }

    /// Whether `rewrite` can put back all that an editor might drop: a byte order mark, and CRLF if
    /// every line has it.
    pub fn is_restorable(&self) -> bool {
        let crlfs = self.text.matches("\r\n").count();
        let is_uniform = crlfs == 0 || crlfs == self.text.matches('\n').count();
        self.is_utf8() && is_uniform && crlfs == self.text.matches('\r').count()
    }

    /// Whether an editor's text for this file has no unsaved change.
    pub fn matches_buffer(&self, buffer: &str) -> bool {
        let buffer = ends::to_lf(without_bom(buffer));
        let text = ends::to_lf(&self.text);
        if buffer == text {
            return true;
        }
        // The editor may have guessed another encoding, which agrees with ours on ASCII alone.
        let alike = |text: &str| ascii_outline(text).eq(ascii_outline(&buffer));
        let alike_as_utf8 = |bytes| alike(&ends::to_lf(&String::from_utf8_lossy(bytes)));
        match self.encoding {
            Encoding::Utf16 { .. } => alike_as_utf8(&self.bytes),
            _ => !self.is_utf8() && (alike(&text) || alike_as_utf8(self.body())),
        }
    }

    fn new(bytes: Vec<u8>, bom_len: usize, encoding: Encoding) -> Self {
        if (encoding, bom_len) == (Encoding::Utf8, 0)
            && let Ok(text) = str::from_utf8(&bytes)
        {
            // The text is the bytes, so one copy serves as both.
            let text = Arc::<str>::from(text);
            return Self { bytes: Arc::clone(&text).into(), text, bom_len, encoding };
        }
        Self {
            text: encoding.decode(&bytes[bom_len..]).into(),
            bytes: bytes.into(),
            bom_len,
            encoding,
        }
    }

    fn body(&self) -> &[u8] {
        &self.bytes[self.bom_len..]
    }

    fn is_utf8(&self) -> bool {
        self.encoding == Encoding::Utf8 && self.body() == self.text.as_bytes()
    }
}

/// The lines of `text` without their ends, counted as edits count them.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    ends::lines(text).map(|line| line.body)
}

/// Whether `text` is `read_file`'s output pasted back, with its `12|` before nearly every line.
pub fn looks_numbered(text: &str) -> bool {
    let number = |line: &str| {
        let (digits, _) = line.trim_start_matches(' ').split_once('|')?;
        digits.parse::<u32>().ok().map(u64::from)
    };
    let numbers: Vec<_> = ends::lines(text)
        .filter(|line| !line.body.trim().is_empty())
        .map(|line| number(line.body))
        .collect();
    let steps =
        numbers.windows(2).filter(|pair| matches!(pair, [Some(a), Some(b)] if a + 1 == *b)).count();
    steps > 0 && (steps + 1) * 4 >= numbers.len() * 3
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

/// The ASCII bytes of `text`, with `None` for each run of others.
fn ascii_outline(text: &str) -> impl Iterator<Item = Option<u8>> {
    text.as_bytes()
        .chunk_by(|a, b| !a.is_ascii() && !b.is_ascii())
        .map(|run| run.first().copied().filter(u8::is_ascii))
}
