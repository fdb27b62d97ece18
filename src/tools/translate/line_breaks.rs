//! Small models escape a file's text twice, so that it arrives as one line with `\n` for each break.

use std::path::Path;

use serde_json::{Value, json};

use super::Translation;

/// Files in which one line with a bare `\n` is ordinary.
const EXEMPT: &[&str] = &["tex", "sty", "sed", "bat", "cmd", "ps1", "jsonl", "properties"];
const MENDED: &str = "Each line break in content was a backslash and an n, and was written as a \
                      real one. Send real line breaks.";
const DOUBTFUL: &str = "content is one line, with a backslash and an n where its line breaks \
                        belong, so nothing was written. Send it with real line breaks.";

pub fn mend(call: &mut Translation) -> Result<(), String> {
    let text = |name| call.arguments.get(name).and_then(Value::as_str).unwrap_or_default();
    let extension = Path::new(text("path")).extension().unwrap_or_default();
    if call.name != "write_file" || EXEMPT.iter().any(|exempt| extension == *exempt) {
        return Ok(());
    }
    if let Some(mended) = unescaped(text("content"))? {
        call.arguments.insert("content".into(), json!(mended));
        call.notes.push(MENDED.into());
    }
    Ok(())
}

/// Returns the text with real line breaks, or `None` if it is as it was meant. A `\n` inside one of
/// the file's own string literals is no line break.
fn unescaped(content: &str) -> Result<Option<String>, &'static str> {
    if content.contains('\n') || !content.contains("\\n") {
        return Ok(None);
    }
    let mut mended = String::new();
    let mut open_quote = None;
    let mut characters = content.chars();
    while let Some(character) = characters.next() {
        match (character, open_quote) {
            ('\\', None) => match characters.next() {
                Some('n') => mended.push('\n'),
                Some('t') => mended.push('\t'),
                Some('r') => mended.push('\r'),
                Some(escaped @ ('"' | '\'' | '\\')) => mended.push(escaped),
                // This is a regex or a Windows path.
                _ => return Ok(None),
            },
            ('\\', Some(_)) => mended.extend([character].into_iter().chain(characters.next())),
            _ => {
                if open_quote == Some(character) {
                    open_quote = None;
                } else if open_quote.is_none() && opens_string(character, &mended) {
                    open_quote = Some(character);
                }
                mended.push(character);
            }
        }
    }
    // After one of these characters, `\n` is part of a regex or of a sentence about it.
    let meant: usize =
        ["/\\n", "`\\n", " \\n"].iter().map(|form| content.matches(form).count()).sum();
    if mended.matches('\n').count() <= meant {
        return Ok(None);
    }
    // If its quotes were escaped as well, the text is a JSON string's inside, and has one reading.
    if content.contains("\\\"")
        && let Ok(decoded) = serde_json::from_str(&format!("\"{content}\""))
    {
        return Ok(Some(decoded));
    }
    if open_quote.is_some() { Err(DOUBTFUL) } else { Ok(Some(mended)) }
}

/// An apostrophe in a word opens no string, unless the word is a prefix such as Python's `f`.
fn opens_string(character: char, before: &str) -> bool {
    if character != '\'' {
        return character == '"';
    }
    let word = before.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    matches!(word, "" | "f" | "r" | "b" | "rb")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn breaks_are_mended_and_the_files_own_escapes_are_kept() {
        for (sent, meant) in [
            (r#"def f():\n\tprint("a\nb")\n"#, "def f():\n\tprint(\"a\\nb\")\n"),
            (r#"x = \"a\\n\"\ny = 2"#, "x = \"a\\n\"\ny = 2"),
            (r"# don't\nx = 1", "# don't\nx = 1"),
        ] {
            assert_eq!(unescaped(sent), Ok(Some(meant.into())));
        }
    }

    #[test]
    fn a_line_that_means_its_backslashes_is_left_alone() {
        for sent in [
            r#"print("a\nb\n")"#,
            r#"{"a":"\n"}"#,
            r"C:\new\Users",
            r"s.split(/\n/)",
            r"End with \n",
        ] {
            assert_eq!(unescaped(sent), Ok(None), "{sent}");
        }
    }

    /// It would take hours if each letter were to look back over its word.
    #[test]
    fn a_very_long_word_takes_linear_time() {
        let word = "a".repeat(1 << 20);
        assert!(unescaped(&format!(r"{word}\nb")) == Ok(Some(format!("{word}\nb"))));
    }

    #[test]
    fn a_text_whose_strings_cannot_be_told_is_refused() {
        assert_eq!(unescaped(r"use a;\nfn f(x: &'static str) {\n}"), Err(DOUBTFUL));
    }
}
