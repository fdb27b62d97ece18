//! Decodes a page as a browser would: by its byte order mark, its header, its own word or a guess.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

const DECLARATION_BYTES: usize = 4 << 10;
const GUESS_BYTES: usize = 512 << 10;

/// `content_type` is in lower case.
pub fn decode(bytes: &[u8], content_type: &str) -> String {
    let encoding =
        named(content_type, "charset").or_else(|| declared(bytes)).unwrap_or_else(|| guess(bytes));
    encoding.decode(bytes).0.into_owned()
}

fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let start = bytes.get(..DECLARATION_BYTES).unwrap_or(bytes);
    let start = String::from_utf8_lossy(start).to_ascii_lowercase();
    let markup = start.trim_start().strip_prefix('<')?;
    let mut tags = markup.split('<').filter_map(|tag| tag.split('>').next());
    let encoding = tags.find_map(|tag| match tag.split_whitespace().next()? {
        "meta" => named(tag, "charset"),
        "?xml" => named(tag, "encoding"),
        _ => None,
    });
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    encoding.map(Encoding::output_encoding)
}

/// The encoding after `key=`.
fn named(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?;
    let mut words = value.split(|c: char| c.is_whitespace() || "\"';,/".contains(c));
    Encoding::for_label_no_replacement(words.find(|word| !word.is_empty())?.as_bytes())
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    // The start is skipped while it is ASCII, and the end may fall inside a character.
    let enough = Encoding::ascii_valid_up_to(bytes) + GUESS_BYTES;
    detector.feed(bytes.get(..enough).unwrap_or(bytes), false);
    detector.guess(None, Utf8Detection::Allow)
}
