//! Finds the end of a terminal's escape sequence.

/// A longer sequence is taken for broken.
const MAX_BYTES: usize = 4096;

pub enum Escape<'a> {
    /// `ESC [`, its parameters and a letter.
    Control { length: usize, parameters: &'a str, letter: char },
    /// One that changes no text, such as a title or a link's address.
    Other { length: usize },
    /// The text ends within it.
    Unfinished,
    /// It never ends as it should, so what follows the `ESC` is text.
    Broken,
}

/// Reads the sequence at the start of `text`, whose first character is `ESC`.
pub fn read(text: &str) -> Escape<'_> {
    let escape = match text.as_bytes().get(1..).unwrap_or_default() {
        [] | [b'(' | b')'] => Escape::Unfinished,
        [b'[', ..] => control(text),
        [b']' | b'P' | b'_' | b'^', ..] => string(text),
        [b'(' | b')', b'0' | b'A' | b'B', ..] => Escape::Other { length: 3 },
        [b'7' | b'8' | b'=' | b'>' | b'c' | b'\\', ..] => Escape::Other { length: 2 },
        [b'M', ..] => Escape::Control { length: 2, parameters: "", letter: 'A' },
        _ => Escape::Broken,
    };
    match escape {
        Escape::Unfinished if text.len() > MAX_BYTES => Escape::Broken,
        escape => escape,
    }
}

fn control(text: &str) -> Escape<'_> {
    let body = &text[2..];
    let Some(end) = body.find(|it| !matches!(it, '0'..='?')) else {
        return Escape::Unfinished;
    };
    match body[end..].chars().next() {
        Some(letter @ '@'..='~') => {
            Escape::Control { length: end + 3, parameters: &body[..end], letter }
        }
        _ => Escape::Broken,
    }
}

/// A terminal would swallow everything up to the terminator. Here a line's end gives it back.
fn string(text: &str) -> Escape<'_> {
    let body = &text.as_bytes()[2..];
    let is_end = |byte: &u8| matches!(byte, b'\x07' | b'\x1b' | b'\n');
    let Some(end) = body.iter().take(MAX_BYTES).position(is_end) else {
        return Escape::Unfinished;
    };
    match &body[end..] {
        [b'\x07', ..] => Escape::Other { length: end + 3 },
        [b'\x1b', b'\\', ..] => Escape::Other { length: end + 4 },
        [b'\x1b'] => Escape::Unfinished,
        _ => Escape::Broken,
    }
}
