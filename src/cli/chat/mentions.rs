//! `@path` in typed text. It becomes a link, as in an editor, and the core decides what to attach.

use std::path::Path;

use crate::config::Environment;
use crate::message::Block;

/// What may follow a path in a sentence.
const PUNCTUATION: [char; 9] = ['.', ',', ';', ':', '!', '?', ')', '\'', '"'];

/// Splits `text` into plain text and links. Only a mention of a file that exists becomes a link.
pub fn blocks(text: &str, folder: &Path, env: &Environment) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut done = 0;
    let between = |from: usize, to: usize| {
        let text = text.get(from..to).filter(|text| !text.is_empty())?;
        Some(Block::Text { text: text.into() })
    };
    for at in starts(text) {
        // A quoted path may itself hold an `@`.
        if at < done {
            continue;
        }
        let found = readings(&text[at + 1..]).find_map(|(name, length)| {
            let path = folder.join(env.expand(Path::new(name)));
            let uri = url::Url::from_file_path(&path).ok()?;
            path.is_file().then_some((name, uri, length))
        });
        if let Some((name, uri, length)) = found {
            blocks.extend(between(done, at));
            blocks.push(Block::Link { uri: uri.into(), name: name.into() });
            done = at + 1 + length;
        }
    }
    blocks.extend(between(done, text.len()));
    blocks
}

/// A stored prompt, as it would be typed.
pub fn typed_text(blocks: &[Block]) -> String {
    let mut typed = String::new();
    for block in blocks {
        let piece = match block {
            Block::Text { text } => text.clone(),
            Block::Link { name, .. } => spell(name),
            Block::Resource { uri, .. } => format!("[{}]", uri.rsplit('/').next().unwrap_or(uri)),
            Block::Image(_) => "[image]".into(),
        };
        let is_joined = typed.is_empty()
            || typed.ends_with(may_precede)
            || piece.starts_with(|c: char| c.is_whitespace() || PUNCTUATION.contains(&c));
        typed += if is_joined { "" } else { " " };
        typed += &piece;
    }
    typed.trim().to_owned()
}

/// Writes `path` as a mention, in quotes if it needs them.
pub fn spell(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// If `text` ends within a mention, returns the offset of its `@` and its path so far.
pub fn unfinished(text: &str) -> Option<(usize, &str)> {
    let at = starts(text).last()?;
    let rest = text.get(at + 1..)?;
    match rest.strip_prefix('"') {
        Some(quoted) => (!quoted.contains(['"', '\n'])).then_some((at, quoted)),
        None => (!rest.contains(char::is_whitespace)).then_some((at, rest)),
    }
}

fn may_precede(character: char) -> bool {
    character.is_whitespace() || character == '('
}

/// The offset of each `@` that may start a mention, unlike the one in a mail address.
fn starts(text: &str) -> impl Iterator<Item = usize> {
    let signs = text.match_indices('@').map(|(at, _)| at);
    signs.filter(|&at| at == 0 || text[..at].ends_with(may_precede))
}

/// The paths that the text after an `@` may name, each with the bytes that it takes up.
fn readings(rest: &str) -> impl Iterator<Item = (&str, usize)> {
    let quoted = rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    let word = rest.split(char::is_whitespace).next().unwrap_or_default();
    let bare = [word, word.trim_end_matches(PUNCTUATION)];
    let quoted = quoted.map(|(name, _)| (name, name.len() + 2));
    quoted.into_iter().chain(bare.map(|name| (name, name.len())))
}
