//! Reads `config.toml`, and words its errors for the person who wrote it.

use std::path::Path;

use super::file::File;
use crate::base::{source, text};

pub(super) fn load(path: &Path) -> Result<File, String> {
    let Some(text) = source::read(path)? else {
        return Ok(File::default());
    };
    toml_edit::de::from_str(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text::head(&text, offset).matches('\n').count() + 1;
        format!("{}:{line}: {}", path.display(), explain(error.message()))
    })
}

/// Rewords serde's messages, which list every key and may quote a secret.
fn explain(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let mut names = rest.split('`').skip(1).step_by(2);
        let key = names.next().unwrap_or_default();
        let known: Vec<_> = names.collect();
        return match text::closest(key, known.iter().copied()) {
            _ if key == "api_key" => {
                "keys do not go in this file; put yours in .env beside it, or run `talaria setup`"
                    .into()
            }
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
