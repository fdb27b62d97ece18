//! How text becomes the words of the index, and a query an FTS5 expression. SQLite's tokenizers
//! know neither `camelCase` nor scripts without spaces, so they only ever see the words made here.
//! Any change to these rules needs a new index version.

use std::iter;

use icu_normalizer::DecomposingNormalizerBorrowed;

use crate::base::text;

/// Anything longer is encoded data, whose start is enough to find it by.
const MAX_WORD_BYTES: usize = 64;
const MAX_TERMS: usize = 16;
const MAX_TERM_WORDS: usize = 32;

pub struct Query {
    /// An FTS5 expression for each thing that must be found.
    pub terms: Vec<String>,
    words: Vec<Vec<String>>,
}

impl Query {
    /// Spaces divide terms, except between double quotes. No other character is an operator.
    pub fn new(text: &str) -> Self {
        let pieces = text.split('"').enumerate().flat_map(|(number, piece)| {
            let is_quoted = number % 2 == 1;
            piece.split(move |c: char| !is_quoted && (c.is_whitespace() || "，、；".contains(c)))
        });
        let (mut terms, mut sought) = (Vec::new(), Vec::new());
        for piece in pieces {
            let found = || words(piece).take(MAX_TERM_WORDS).map(|(_, word)| word);
            let whole: Vec<_> = found().map(fold).collect();
            let split: Vec<_> = found().flat_map(humps).map(fold).collect();
            let term = match whole == split {
                true => format!("\"{}\"", whole.join(" ")),
                false => format!("(\"{}\" OR \"{}\")", whole.join(" "), split.join(" ")),
            };
            if !whole.is_empty() && !terms.contains(&term) {
                terms.push(term);
                sought.push(split);
            }
            if terms.len() == MAX_TERMS {
                break;
            }
        }
        Self { terms, words: sought }
    }

    /// The byte at which `text` most resembles a term. Only a start need agree, as stems do.
    pub fn place_in(&self, text: &str) -> usize {
        let found: Vec<_> = words(text).map(|(at, word)| (at, fold(word))).collect();
        let terms: Vec<_> = self.words.iter().map(|words| words.concat()).collect();
        let likeness = |start: usize| {
            let ahead = found.iter().skip(start).map(|(_, word)| word);
            let of_term = |term: &String| {
                if ahead.clone().take(1).any(|word| word.contains(term)) {
                    return term.len();
                }
                let pairs = iter::zip(ahead.clone().flat_map(|word| word.bytes()), term.bytes());
                pairs.take_while(|(a, b)| a == b).count()
            };
            terms.iter().map(of_term).max()
        };
        let best = (0..found.len()).rev().max_by_key(|start| likeness(*start));
        best.and_then(|start| found.get(start)).map_or(0, |(at, _)| *at)
    }
}

/// The words of `text`, then the parts of its `camelCase` words, so that `GitHub` is found by
/// `github` and `parseLine` by `parse_line`.
pub fn indexed(text: &str) -> String {
    let whole = words(text).map(|(_, word)| word);
    let camels = whole.clone().filter(|word| humps(word).nth(1).is_some());
    whole.chain(camels.flat_map(humps)).fold(String::new(), |all, word| all + &fold(word) + " ")
}

/// Runs of letters and digits with their offsets. In a script without spaces each character is a
/// word, so that a phrase finds any part of a run.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let mut chars = text.char_indices().peekable();
    iter::from_fn(move || {
        let (start, first) = chars.find(|(_, c)| is_in_word(*c))?;
        let continues = |c: char| {
            is_attached(c) || (c.is_alphanumeric() && !stands_alone(c) && !stands_alone(first))
        };
        while chars.next_if(|(_, c)| continues(*c)).is_some() {}
        let end = chars.peek().map_or(text.len(), |(at, _)| *at);
        Some((start, text::head(text.get(start..end)?, MAX_WORD_BYTES)))
    })
}

/// `parseHTTPLine` gives `parse`, `HTTP` and `Line`.
fn humps(mut word: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let after = word.chars().skip(2).map(Some).chain([None]);
        let mut windows = word.chars().zip(word.char_indices().skip(1)).zip(after);
        let next = windows.find(|((before, (_, c)), after)| {
            c.is_uppercase() && (!before.is_uppercase() || after.is_some_and(char::is_lowercase))
        });
        let hump;
        (hump, word) = word.split_at_checked(next.map_or(word.len(), |((_, (at, _)), _)| at))?;
        Some(hump).filter(|hump| !hump.is_empty())
    })
}

/// Lower case, without accents, and with nothing that FTS5 could take for syntax.
fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let decomposed = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(word.chars());
    let mut folded = String::new();
    for c in decomposed.flat_map(char::to_lowercase) {
        match c {
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            c if is_accent(c) || (c.is_ascii() && !c.is_ascii_alphanumeric()) => {}
            c => folded.push(c),
        }
    }
    folded
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || is_emoji(c)
}

/// Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, whose particles join their words.
fn stands_alone(c: char) -> bool {
    is_emoji(c)
        || matches!(c as u32, 0xe00..=0xeff | 0x1000..=0x109f | 0x1100..=0x11ff | 0x1780..=0x17ff
            | 0x2e80..=0x9fff | 0xac00..=0xd7ff | 0xf900..=0xfaff | 0xff66..=0xffdc | 0x20000..=0x3ffff)
}

fn is_emoji(c: char) -> bool {
    matches!(c as u32, 0x2600..=0x27bf | 0x1f300..=0x1faff)
}

/// Part of the character before it: an accent, the rest of a Hangul syllable or a voicing mark.
fn is_attached(c: char) -> bool {
    is_accent(c) || matches!(c as u32, 0x1160..=0x11ff | 0x3099 | 0x309a | 0xff9e | 0xff9f)
}

/// With the optional vowels of Hebrew and Arabic.
fn is_accent(c: char) -> bool {
    matches!(c as u32, 0x300..=0x36f | 0x591..=0x5bd | 0x64b..=0x65f | 0x1dc0..=0x1dff)
}
