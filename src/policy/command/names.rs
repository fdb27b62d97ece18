//! The names of files that a command line seems to mention.

use super::Word;
use super::nodes::{MAX_WORD, unquote};

/// The most words that one word's braces are spelled out to.
const MAX_SPELLINGS: usize = 256;

/// Every piece of `line` that may be the name of a file, except in exclusions.
pub fn pieces(line: &str) -> Vec<Word> {
    let line = with_tilde(&line.replace("\\\n", ""));
    let mut names = Vec::new();
    // Quotes are ignored here, so that names are also found within scripts.
    let sources = line.split(|it: char| it.is_whitespace() || ";&|<>()`".contains(it));
    let mut before = ["", ""];
    for source in sources.filter(|source| !source.is_empty()) {
        let text = unquote(source);
        let is_exclusion = text.starts_with("--exclude")
            || text.starts_with('!')
            || matches!(
                before,
                [_, "--exclude" | "--exclude-dir"] | ["-not" | "!", "-path" | "-name"]
            );
        before = [before[1], source];
        if !is_exclusion {
            let separators = ['=', ':', ',', '@', '{', '}', '[', ']', '"', '\''];
            let pieces = text.split(separators).chain(source.split(separators));
            names.extend(
                pieces
                    .map(|piece| Word { in_home: piece.starts_with("~/"), ..Word::literal(piece) }),
            );
        }
    }
    names.retain(|name| (1..MAX_WORD).contains(&name.text.len()));
    names.sort_unstable();
    names.dedup();
    names
}

/// What one word stands for, if it has a glob, braces or a space, which `pieces` cannot tell.
pub fn patterns(source: &str) -> Vec<Word> {
    if !source.contains(['*', '?', '[', '{', ' ']) {
        return Vec::new();
    }
    let mut words = words(source);
    words.retain(|word| !word.text.is_empty() && (word.is_glob || !word.text.contains('*')));
    words
}

/// Like [`Word::expand`], for any use of braces. A word with an unknown value gives nothing.
pub fn words(source: &str) -> Vec<Word> {
    let source = with_tilde(source);
    if let Some(words) = Word::expand(&source) {
        return words;
    }
    let spellings = spell_out(&source).unwrap_or_else(|| Vec::from_iter(as_glob(&source)));
    spellings.iter().filter_map(|spelling| Word::expand(spelling)).flatten().collect()
}

pub fn has_choices(source: &str) -> bool {
    source.contains('{') && (source.contains(',') || source.contains(".."))
}

fn with_tilde(text: &str) -> String {
    text.replace("${HOME}", "~").replace("$HOME", "~")
}

/// Expands braces from the inside out. Gives up if there would be too many words.
fn spell_out(source: &str) -> Option<Vec<String>> {
    let mut spelled = Vec::new();
    let mut pending = vec![source.to_owned()];
    for _ in 0..2 * MAX_SPELLINGS {
        let Some(word) = pending.pop() else {
            return Some(spelled);
        };
        let innermost = word.split_once('}').and_then(|(start, after)| {
            let (before, inside) = start.rsplit_once('{')?;
            Some((before, choices(inside), after))
        });
        match innermost {
            Some((_, choices, _)) if pending.len() + choices.len() > MAX_SPELLINGS => return None,
            Some((before, choices, after)) if !choices.is_empty() && !before.ends_with('$') => {
                pending.extend(choices.iter().map(|choice| format!("{before}{choice}{after}")));
            }
            _ => spelled.push(word),
        }
    }
    None
}

fn choices(inside: &str) -> Vec<String> {
    if inside.contains(',') {
        return inside.split(',').map(String::from).collect();
    }
    let Some((first, last)) = inside.split_once("..") else {
        return Vec::new();
    };
    let last = last.split("..").next().unwrap_or(last);
    let most = MAX_SPELLINGS + 1;
    if let (Ok(from), Ok(to)) = (first.parse::<i64>(), last.parse::<i64>()) {
        let width = if first.starts_with('0') { first.len() } else { 0 };
        return (from.min(to)..=from.max(to))
            .take(most)
            .map(|it| format!("{it:0width$}"))
            .collect();
    }
    match (first.parse::<char>(), last.parse::<char>()) {
        (Ok(from), Ok(to)) => (from.min(to)..=from.max(to)).take(most).map(String::from).collect(),
        _ => Vec::new(),
    }
}

/// A glob for all that the braces can become. Alone, as in `{1..1000}`, they only count.
fn as_glob(source: &str) -> Option<String> {
    let (before, rest) = source.split_once('{')?;
    let (_, after) = rest.rsplit_once('}')?;
    (!before.is_empty() || !after.is_empty()).then(|| format!("{before}*{after}"))
}
