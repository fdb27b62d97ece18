//! Reads `config.toml`, and words its errors for the person who wrote it.

use std::path::Path;

use super::file::File;
use crate::base::{source, text};

const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

pub(super) fn load(path: &Path) -> Result<File, String> {
    let Some(text) = read_toml(path)? else {
        return Ok(File::default());
    };
    toml_edit::de::from_str(&text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let line = text::head(&text, span.start).matches('\n').count() + 1;
        let cause = match text.get(span.start..) {
            Some(rest) if rest.starts_with(['“', '”', '‘', '’']) => {
                "these are curly quotes; type straight ones, as in \"text\"".into()
            }
            _ => explain(error.message()),
        };
        format!("{}:{line}: {cause}", path.display())
    })
}

/// The text of a TOML file. What is pasted from a web page has spaces that TOML does not know and
/// that nobody can see, so outside strings and comments they become plain ones.
pub fn read_toml(path: &Path) -> Result<Option<String>, String> {
    Ok(source::read(path)?.map(|text| with_plain_spaces(&text)))
}

fn with_plain_spaces(mut rest: &str) -> String {
    let mut plain = String::new();
    while let Some(first) = rest.chars().next() {
        let length = match QUOTES.iter().find(|quote| rest.starts_with(**quote)) {
            Some(quote) => string_length(rest, quote),
            None if first == '#' => rest.find('\n').unwrap_or(rest.len()),
            None => first.len_utf8(),
        };
        let is_odd_space =
            (!first.is_ascii() && first.is_whitespace()) || "\u{200b}\u{feff}".contains(first);
        plain += if is_odd_space { " " } else { &rest[..length] };
        rest = &rest[length..];
    }
    plain
}

/// The length of the string that `quote` opens at the start of `text`.
fn string_length(text: &str, quote: &str) -> usize {
    let mut chars = text.char_indices().skip(quote.len());
    while let Some((at, c)) = chars.next() {
        let rest = &text[at..];
        if c == '\\' && quote.starts_with('"') {
            chars.next();
        } else if rest.starts_with(quote) {
            // A string of several lines may end in quotes of its own.
            return text.len() - rest.trim_start_matches(c).len();
        }
    }
    text.len()
}

/// Rewords serde's messages, which list every key and may quote a secret.
fn explain(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let mut names = rest.split('`').skip(1).step_by(2);
        let key = names.next().unwrap_or_default();
        let known: Vec<_> = names.collect();
        if key == "api_key" {
            return "keys do not go in this file; put yours in .env beside it, or run `talaria setup`".into();
        }
        if is_top_level_key(key) {
            return format!(
                "unknown key `{key}` in this table; it belongs at the top, before the first [table]"
            );
        }
        return match text::closest(key, known.iter().copied()) {
            Some(meant) => format!("unknown key `{key}`; did you mean `{meant}`?"),
            None => format!("unknown key `{key}`; the keys here are {}", known.join(", ")),
        };
    }
    match message.rsplit_once(", expected ") {
        Some((_, expected))
            if message.starts_with("invalid type") || message.starts_with("invalid value") =>
        {
            format!("this value should be {}", plain_type(expected))
        }
        _ => text::one_line(message, 300),
    }
}

fn is_top_level_key(key: &str) -> bool {
    let parsed = serde_json::from_value::<File>(serde_json::json!({ key: null }));
    !parsed.is_err_and(|error| error.to_string().starts_with("unknown field"))
}

fn plain_type(expected: &str) -> &str {
    match expected {
        "u32" | "u64" => "a whole number, without quotes",
        "a nonzero u32" | "a nonzero u64" => "a whole number above zero, without quotes",
        "f64" => "a number, without quotes",
        "a boolean" => "true or false, without quotes",
        "a sequence" => "a list in square brackets",
        table if table == "a map" || table.starts_with("struct ") => "a table",
        other => other,
    }
}
