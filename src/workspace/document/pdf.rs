//! The text of a PDF, page by page.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use lopdf::content::Content;
use lopdf::{Document, Encoding, LoadOptions, Object, ObjectId};
use tokio_util::sync::CancellationToken;

use crate::base::memory;

/// A small file can unpack to any size.
const MAX_STREAM_BYTES: usize = 16 << 20;
const MAX_TEXT_BYTES: usize = 8 << 20;
/// A shift of this many thousandths of the font's size is a space between words.
const WORD_GAP: f32 = 150.0;

pub fn is_pdf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"%PDF-")
}

/// The text of these pages, counted from 1, each under a heading. An `Err` completes "The file …".
pub fn text(
    bytes: &[u8],
    pages: RangeInclusive<u32>,
    cancel: &CancellationToken,
) -> Result<String, String> {
    const CANCELLED: &str = "was not read, since the turn was cancelled";
    let needed = bytes.len().saturating_mul(4).saturating_add(MAX_STREAM_BYTES + MAX_TEXT_BYTES);
    let _reservation = memory::DECODING.wait_for(needed as u64, cancel).ok_or(CANCELLED)?;
    let options = LoadOptions::with_max_decompressed_size(MAX_STREAM_BYTES);
    let document = Document::load_mem_with_options(bytes, options)
        .map_err(|error| format!("is a PDF that cannot be read: {error}"))?;
    if document.is_encrypted() {
        return Err("is a PDF that needs a password".into());
    }
    let all = document.get_pages();
    let total = all.len();
    let mut text = String::new();
    for (number, id) in all.into_iter().filter(|(number, _)| pages.contains(number)) {
        if cancel.is_cancelled() {
            return Err(CANCELLED.into());
        }
        if text.len() > MAX_TEXT_BYTES {
            text += &format!("[The rest is left out. Read on with pages \"{number}-{total}\".]\n");
            break;
        }
        text += &format!("[page {number} of {total}]\n");
        match page_text(&document, id) {
            Ok(page) if page.trim().is_empty() => {
                text += "[No text: it may be a scan or a drawing.]"
            }
            Ok(page) => text += page.trim(),
            Err(error) => text += &format!("[This page cannot be read: {error}]"),
        }
        text.push('\n');
    }
    if text.is_empty() {
        return Err(format!("is a PDF with no such page: it has {total}"));
    }
    Ok(text)
}

/// The library's own extraction ignores where text is put, and so runs lines and words together.
fn page_text(document: &Document, page: ObjectId) -> lopdf::Result<String> {
    let fonts = document.get_page_fonts(page)?.into_iter().filter_map(|(name, font)| {
        Some((name, font.get_font_encoding_with_limit(document, MAX_STREAM_BYTES).ok()?))
    });
    let fonts = BTreeMap::from_iter(fonts);
    let content = Content::decode(&document.get_page_content_with_limit(page, MAX_STREAM_BYTES)?)?;
    let mut writer = PageWriter::default();
    for operation in &content.operations {
        let operands = &operation.operands[..];
        let number = |index: usize| operands.get(index).and_then(|it| it.as_float().ok());
        match operation.operator.as_str() {
            "Tf" => {
                writer.font = operands.first().and_then(|name| fonts.get(name.as_name().ok()?));
                writer.font_size = number(1).unwrap_or(1.0).abs();
            }
            "BT" => writer.place(1.0, 0.0),
            "Tm" => writer.place(number(3).unwrap_or(1.0), number(5).unwrap_or(0.0)),
            "Td" | "TD" => writer.advance(number(0).unwrap_or(0.0), number(1).unwrap_or(0.0)),
            "T*" => writer.separate('\n'),
            "Tj" | "TJ" => writer.show(operands),
            "'" | "\"" => {
                writer.separate('\n');
                writer.show(&operands[operands.len().saturating_sub(1)..]);
            }
            _ => {}
        }
    }
    Ok(writer.text)
}

#[derive(Default)]
struct PageWriter<'a> {
    text: String,
    font: Option<&'a Encoding<'a>>,
    font_size: f32,
    /// The height of the pen on the page, and what a move of it is multiplied by.
    height: f32,
    scale: f32,
    last_height: f32,
    /// The characters shown since the pen was last moved.
    shown: usize,
    has_gap: bool,
}

impl PageWriter<'_> {
    fn place(&mut self, scale: f32, height: f32) {
        self.scale = scale;
        self.height = height;
        // Some programs place each letter by itself, and draw their own spaces.
        self.has_gap |= std::mem::take(&mut self.shown) > 1;
    }

    fn advance(&mut self, right: f32, up: f32) {
        self.height += up * self.scale;
        let shown = std::mem::take(&mut self.shown);
        self.has_gap |= shown > 1 || (shown == 1 && right > self.font_size * 1.1);
    }

    fn show(&mut self, operands: &[Object]) {
        if (self.height - self.last_height).abs() > (self.font_size * self.scale).abs() * 0.6 {
            self.separate('\n');
        } else if self.has_gap {
            self.separate(' ');
        }
        self.last_height = self.height;
        self.has_gap = false;
        for operand in operands {
            match operand {
                Object::Array(pieces) => self.show(pieces),
                Object::String(bytes, _) if self.text.len() < MAX_TEXT_BYTES => {
                    let decoded =
                        self.font.and_then(|font| Document::decode_text(font, bytes).ok());
                    let decoded = decoded.unwrap_or_else(|| char::REPLACEMENT_CHARACTER.into());
                    self.shown += decoded.chars().count();
                    self.text.extend(decoded.chars().filter(|c| !c.is_control()));
                }
                shift if shift.as_float().is_ok_and(|shift| shift < -WORD_GAP) => {
                    self.separate(' ')
                }
                _ => {}
            }
        }
    }

    fn separate(&mut self, separator: char) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        if !self.text.ends_with('\n') {
            self.text.push(separator);
        }
    }
}
