//! Small text helpers that never split a character.

use std::borrow::Cow;

/// The first `max` bytes at most.
pub fn head(text: &str, max: usize) -> &str {
    &text[..text.floor_char_boundary(max)]
}

/// The last `max` bytes at most.
pub fn tail(text: &str, max: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max))..]
}

/// The start and end of `text` within `max` bytes, with a note of what is left out between them.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return Cow::Borrowed(text);
    }
    Cow::Owned(join_ends(text, text, text.len() as u64, max))
}

/// Like [`clip`], for a text of `total` bytes of which only the two ends were kept.
pub fn join_ends(start: &str, end: &str, total: u64, max: usize) -> String {
    const NOTE_BYTES: usize = 48;
    let Some(room) = max.checked_sub(NOTE_BYTES) else {
        return head(start, max).to_owned();
    };
    // Errors and summaries tend to come last, so the end gets the larger share.
    let start = head(start, room * 2 / 5);
    let end = tail(end, room * 3 / 5);
    let omitted = total.saturating_sub((start.len() + end.len()) as u64);
    format!("{start}\n[… {omitted} bytes left out …]\n{end}")
}

/// `text` on one line of at most `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let mut chars = words
        .filter(|word| !word.is_empty())
        .flat_map(|word| " ".chars().chain(word.chars()))
        .skip(1);
    let mut line: String = chars.by_ref().take(max).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Adds `note` to a tool's result, in brackets on a line of its own.
pub fn push_note(result: &mut String, note: &str) {
    if !result.is_empty() && !result.ends_with('\n') {
        result.push('\n');
    }
    result.extend(["[", note, "]"]);
}

/// The largest cap under which texts of these `lengths` fit `room` together.
pub fn fair_share(lengths: impl IntoIterator<Item = usize>, mut room: usize) -> usize {
    let mut lengths: Vec<_> = lengths.into_iter().collect();
    lengths.sort_unstable();
    for (left, length) in (1..=lengths.len()).rev().zip(lengths) {
        if length > room / left {
            return room / left;
        }
        room -= length;
    }
    usize::MAX
}

/// Control characters are shown rather than dropped, so that a command cannot hide behind them.
pub fn harmless(text: &str) -> String {
    let is_harmful = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(is_harmful, "\u{fffd}")
}

/// A unified diff for someone who is to approve it.
pub fn diff(old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(old, new);
    diff.unified_diff().context_radius(2).to_string()
}

/// One line for a Markdown view. A stranger's words in it cannot become a link, an image or a tag.
pub fn plain(line: &str) -> String {
    let mut escaped = String::new();
    let mut is_in_word = false;
    for character in one_line(line, 1_000).chars() {
        // An underscore opens emphasis only at the start of a word.
        if matches!(character, '\\' | '<' | '*') || (character == '_' && !is_in_word) {
            escaped.push('\\');
        }
        escaped.push(character);
        is_in_word = character.is_alphanumeric() || (character == '_' && is_in_word);
    }
    escaped.replace("](", "]\\(")
}

/// A Markdown code span that nothing in `text` can close.
pub fn code(text: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(text) + 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", text.replace(['\n', '\r'], " "))
}

/// A Markdown code block that nothing in `text` can close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// `word` as a POSIX shell must be given it to read one word.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,+@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return Cow::Borrowed(word);
    }
    Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
}

/// The candidate that `word` is probably a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 100).to_lowercase();
    let similar = candidates.into_iter().filter(|known| strsim::jaro_winkler(&word, known) > 0.8);
    // Of two that are one slip away, letters in the wrong order are likelier than one too many.
    similar
        .min_by_key(|known| (strsim::osa_distance(&word, known), known.len().abs_diff(word.len())))
}

/// A cautious guess at the tokens in `text`: three ASCII bytes, or one other character, to a token.
pub fn estimate_tokens(text: &str) -> u64 {
    if text.is_ascii() {
        return text.len().div_ceil(3) as u64;
    }
    let ascii = text.bytes().filter(u8::is_ascii).count();
    (ascii.div_ceil(3) + text.chars().count() - ascii) as u64
}

/// A short digest that is the same in every release.
pub fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

/// The first of `name`, `name_2`, `name_3` and so on that `is_free` accepts.
pub fn numbered(name: &str, mut is_free: impl FnMut(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while !is_free(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// The words of `text`. A name such as `max_size` is one word.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_fits_every_limit_without_splitting_characters() {
        let text = "aé漢😀".repeat(40);
        for max in 0..text.len() {
            assert!(clip(&text, max).len() <= max);
        }
        assert_eq!(clip(&text, text.len()), text);
        let clipped = clip(&text, 100);
        assert!(clipped.starts_with("aé漢") && clipped.ends_with("漢😀"));
    }

    #[test]
    fn one_line_folds_space_and_marks_a_cut() {
        assert_eq!(one_line(" a\r\n\tb\u{1b}c ", 10), "a b c");
        assert_eq!(one_line("漢字漢字漢字", 4), "漢字漢…");
    }

    #[test]
    fn swapped_letters_are_the_likeliest_slip() {
        assert_eq!(closest("modle", ["mode", "model"]), Some("model"));
    }

    #[test]
    fn a_fence_outruns_the_backticks_inside() {
        assert_eq!(fenced("", "a\n```\nb\n"), "````\na\n```\nb\n````");
    }
}
