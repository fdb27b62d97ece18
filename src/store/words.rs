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
    /// Each term's words, folded and run together.
    joined: Vec<String>,
}

impl Query {
    /// Spaces divide terms, except between double quotes. No other character is an operator.
    pub fn new(text: &str) -> Self {
        let pieces = text.split('"').enumerate().flat_map(|(number, piece)| {
            let is_quoted = number % 2 == 1;
            piece.split(move |c: char| !is_quoted && (c.is_whitespace() || "，、；".contains(c)))
        });
        let mut terms = Vec::new();
        let mut joined = Vec::new();
        for piece in pieces {
            let found = || words(piece).take(MAX_TERM_WORDS).map(|(_, word)| word);
            let whole: Vec<_> = found().map(fold).collect();
            let split: Vec<_> = found().flat_map(humps).map(fold).collect();
            let term = if whole == split {
                format!("\"{}\"", whole.join(" "))
            } else {
                format!("(\"{}\" OR \"{}\")", whole.join(" "), split.join(" "))
            };
            if !whole.is_empty() && !terms.contains(&term) {
                terms.push(term);
                joined.push(split.concat());
            }
            if terms.len() == MAX_TERMS {
                break;
            }
        }
        Self { terms, joined }
    }

    /// The offset at which `text` most resembles a term. The index matches stems, so a word that
    /// only starts like a term counts too.
    pub fn place_in(&self, text: &str) -> usize {
        let found: Vec<_> = words(text).map(|(at, word)| (at, fold(word))).collect();
        let likeness = |start: usize| {
            let ahead = found.iter().skip(start).map(|(_, word)| word);
            let of_term = |term: &String| {
                if ahead.clone().take(1).any(|word| word.contains(term)) {
                    return term.len();
                }
                let pairs = iter::zip(ahead.clone().flat_map(|word| word.bytes()), term.bytes());
                pairs.take_while(|(a, b)| a == b).count()
            };
            self.joined.iter().map(of_term).max()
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
    let mut all = String::new();
    for word in whole.chain(camels.flat_map(humps)) {
        all.push_str(&fold(word));
        all.push(' ');
    }
    all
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
        if word.is_empty() {
            return None;
        }
        let (hump, rest) = word.split_at(first_hump_len(word));
        word = rest;
        Some(hump)
    })
}

/// A capital starts a new hump, unless it only continues a run of capitals.
fn first_hump_len(word: &str) -> usize {
    let mut chars = word.char_indices().peekable();
    let mut follows_capital = chars.next().is_some_and(|(_, first)| first.is_uppercase());
    while let Some((at, c)) = chars.next() {
        let precedes_lower_case = chars.peek().is_some_and(|(_, next)| next.is_lowercase());
        if c.is_uppercase() && (!follows_capital || precedes_lower_case) {
            return at;
        }
        follows_capital = c.is_uppercase();
    }
    word.len()
}

/// `word` in lower case, without accents, and with nothing that FTS5 could take for syntax.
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

/// Whether `c` is a word by itself: an emoji, or a character of Thai, Lao, Burmese, Khmer,
/// Japanese, Chinese or Korean. Korean has spaces, but its particles join their words.
fn stands_alone(c: char) -> bool {
    is_emoji(c)
        || matches!(c as u32, 0xe00..=0xeff | 0x1000..=0x109f | 0x1100..=0x11ff | 0x1780..=0x17ff
            | 0x2e80..=0x9fff | 0xac00..=0xd7ff | 0xf900..=0xfaff | 0xff66..=0xffdc | 0x20000..=0x3ffff)
}

fn is_emoji(c: char) -> bool {
    matches!(c as u32, 0x2600..=0x27bf | 0x1f300..=0x1faff)
}

/// Whether `c` is part of the character before it: an accent, the rest of a Hangul syllable or a
/// voicing mark.
fn is_attached(c: char) -> bool {
    is_accent(c) || matches!(c as u32, 0x1160..=0x11ff | 0x3099 | 0x309a | 0xff9e | 0xff9f)
}

/// The optional vowels of Hebrew and Arabic count as accents.
fn is_accent(c: char) -> bool {
    matches!(c as u32, 0x300..=0x36f | 0x591..=0x5bd | 0x64b..=0x65f | 0x1dc0..=0x1dff)
}
