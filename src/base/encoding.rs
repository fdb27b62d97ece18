//! Detects a file's encoding, converts to and from it, and maps places in the text to bytes.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of a file decides whether it is binary; git looks as far.
const SNIFF_BYTES: usize = 8000;
const GUESS_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// The file may have stray invalid bytes.
    Utf8,
    Utf16 {
        big_endian: bool,
    },
    /// Any other encoding. It has no shift states, and is chosen only if the whole file is valid in
    /// it.
    Legacy(&'static encoding_rs::Encoding),
}

impl Encoding {
    /// The encoding, and the length of the byte order mark. `None` for a binary file.
    pub fn detect(bytes: &[u8]) -> Option<(Self, usize)> {
        let head = bytes.get(..SNIFF_BYTES).unwrap_or(bytes);
        let (encoding, bom_len) = match head {
            [0xEF, 0xBB, 0xBF, ..] => (Self::Utf8, 3),
            [0xFF, 0xFE, ..] => (Self::Utf16 { big_endian: false }, 2),
            [0xFE, 0xFF, ..] => (Self::Utf16 { big_endian: true }, 2),
            _ if head.contains(&0) => (unmarked_utf16(head)?, 0),
            _ if is_mostly_utf8(bytes) => (Self::Utf8, 0),
            _ => (guess_legacy(bytes), 0),
        };
        let sample = encoding.decode(head);
        let is_odd = |c: &char| c.is_ascii_control() && !"\t\n\r\x0c\x1a\x1b".contains(*c);
        let odd = sample.chars().filter(is_odd).count();
        if sample.contains('\0') || (encoding != Self::Utf8 && odd * 20 > sample.chars().count()) {
            return None;
        }
        Some((encoding, bom_len))
    }

    pub fn name(self) -> &'static str {
        self.codec().name()
    }

    pub fn decode(self, bytes: &[u8]) -> String {
        match self {
            // `utf8_source_len` relies on where the standard library puts its replacements.
            Self::Utf8 => String::from_utf8_lossy(bytes).into(),
            _ => self.codec().decode_without_bom_handling(bytes).0.into(),
        }
    }

    /// Fails with the first character that would not read back as itself.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        match self {
            Self::Utf8 => Ok(text.into()),
            Self::Utf16 { big_endian: true } => {
                Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect())
            }
            Self::Utf16 { big_endian: false } => {
                Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
            }
            Self::Legacy(codec) => {
                let bytes = codec.encode(text).0;
                let read_back = self.decode(&bytes);
                let mut pairs = text.chars().zip(read_back.chars());
                match pairs.find(|(wanted, got)| wanted != got) {
                    Some((wanted, _)) => Err(wanted),
                    None => Ok(bytes.into()),
                }
            }
        }
    }

    /// How many of `bytes` were decoded into `text`, which is the start of their decoding.
    pub fn source_len(self, bytes: &[u8], text: &str) -> usize {
        let len = match self {
            Self::Utf8 => utf8_source_len(bytes, text),
            Self::Utf16 { .. } => text.encode_utf16().count() * 2,
            Self::Legacy(codec) if codec.is_single_byte() => text.chars().count(),
            Self::Legacy(codec) => multibyte_source_len(codec, bytes, text.len()),
        };
        len.min(bytes.len())
    }

    fn codec(self) -> &'static encoding_rs::Encoding {
        match self {
            Self::Utf8 => UTF_8,
            Self::Utf16 { big_endian: true } => UTF_16BE,
            Self::Utf16 { big_endian: false } => UTF_16LE,
            Self::Legacy(codec) => codec,
        }
    }
}

/// UTF-16 without a mark shows in its ASCII characters, whose high bytes are zero.
fn unmarked_utf16(head: &[u8]) -> Option<Encoding> {
    let (units, rest) = head.as_chunks::<2>();
    let zeros = |side: usize| units.iter().filter(|unit| unit[side] == 0).count();
    let big_endian = zeros(0) > zeros(1);
    let is_likely = rest.is_empty() && units.len() > 3 && zeros(0).max(zeros(1)) * 2 > units.len();
    is_likely.then_some(Encoding::Utf16 { big_endian })
}

/// Legacy text seldom forms valid UTF-8 sequences by chance.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return true;
    }
    let (mut valid, mut invalid) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        valid += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        invalid += usize::from(!chunk.invalid().is_empty());
    }
    valid >= invalid
}

fn guess_legacy(bytes: &[u8]) -> Encoding {
    // The detector is slow, and learns nothing from lines of ASCII.
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let telling = lines.filter(|line| !line.is_ascii()).flat_map(|line| {
        let first = encoding_rs::Encoding::ascii_valid_up_to(line);
        &line[first.saturating_sub(16)..]
    });
    let sample: Vec<u8> = telling.copied().take(GUESS_BYTES).collect();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < GUESS_BYTES);
    let guess = match detector.guess(None, Utf8Detection::Deny) {
        guess if guess.is_single_byte() && is_rich_in_hiragana(&sample) => SHIFT_JIS,
        guess => guess,
    };
    let (_, has_errors) = guess.decode_without_bom_handling(bytes);
    // Every byte means something in windows-1252.
    Encoding::Legacy(if has_errors { WINDOWS_1252 } else { guess })
}

/// The detector gives kana little weight, and takes short Shift_JIS texts for Cyrillic.
fn is_rich_in_hiragana(bytes: &[u8]) -> bool {
    let text = SHIFT_JIS.decode_without_bom_handling(bytes).0;
    let hiragana = text.chars().filter(|c| ('ぁ'..='ん').contains(c)).count();
    hiragana > 1 && hiragana * 4 > text.chars().filter(|c| !c.is_ascii()).count()
}

fn utf8_source_len(bytes: &[u8], text: &str) -> usize {
    // No character is shorter than its source, so there is no need to look further.
    let mut chunks = bytes.get(..text.len()).unwrap_or(bytes).utf8_chunks();
    let mut len = 0;
    let mut left = text.len();
    while let Some(chunk) = chunks.next().filter(|chunk| chunk.valid().len() < left) {
        len += chunk.valid().len() + chunk.invalid().len();
        left = left.saturating_sub(chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8());
    }
    len + left
}

/// Several sequences can mean one character, so only decoding tells the length.
fn multibyte_source_len(codec: &'static encoding_rs::Encoding, bytes: &[u8], len: usize) -> usize {
    let mut decoder = codec.new_decoder_without_bom_handling();
    let mut scratch = [0; 1024];
    let (mut read, mut written) = (0, 0);
    while written < len && read < bytes.len() {
        // One byte decodes to at most four, so a step of this size cannot overshoot.
        let step = ((len - written) / 4).clamp(1, 128).min(bytes.len() - read);
        let is_last = false;
        let (_, _, decoded, _) =
            decoder.decode_to_utf8(&bytes[read..read + step], &mut scratch, is_last);
        written += decoded;
        read += step;
    }
    read
}
