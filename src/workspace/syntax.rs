//! Whether an edit broke a data file.

use std::path::Path;

use serde::de::IgnoredAny;

/// Larger files are generated, and would hold up the result.
const MAX_BYTES: usize = 2 << 20;

type Parser = fn(&str) -> Result<(), String>;

/// The format's name and the parser's complaint, if `after` does not parse and `before` did or was
/// no file at all.
pub fn new_error(path: &Path, before: Option<&str>, after: &str) -> Option<(&'static str, String)> {
    if after.len() > MAX_BYTES || before.is_some_and(|before| before.len() > MAX_BYTES) {
        return None;
    }
    let (format, parse): (_, Parser) = match path.extension()?.to_str()? {
        "json" | "ipynb" if !has_comments(before, after) => ("JSON", json),
        "json" | "jsonc" => ("JSON", json_with_comments),
        "toml" => ("TOML", toml),
        // A new template is not YAML until it is filled in.
        "yaml" | "yml" if before.is_some() || !after.contains("{{") => ("YAML", yaml),
        _ => return None,
    };
    let error = parse(after).err()?;
    let was_sound = before.is_none_or(|before| before.trim().is_empty() || parse(before).is_ok());
    was_sound.then_some((format, error))
}

/// Whether this is a script that bash can check.
pub fn is_shell(path: &Path, text: &str) -> bool {
    match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
        Some(line) => line.split([' ', '/']).any(|word| matches!(word, "sh" | "bash" | "dash")),
        None => path.extension().is_some_and(|extension| extension == "sh" || extension == "bash"),
    }
}

/// Many tools allow comments in their `.json`, which only the file itself can show.
fn has_comments(before: Option<&str>, after: &str) -> bool {
    match before {
        Some(before) => !before.trim().is_empty() && json(before).is_err(),
        None => after.contains(" // ") || after.contains("/* "),
    }
}

fn json(text: &str) -> Result<(), String> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(|error| error.to_string())
}

fn json_with_comments(text: &str) -> Result<(), String> {
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        ..Default::default()
    };
    jsonc_parser::parse_to_value(text, &options).map(drop).map_err(|error| error.to_string())
}

fn toml(text: &str) -> Result<(), String> {
    text.parse::<toml_edit::DocumentMut>().map(drop).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        format!("{} at line {line}", error.message().trim_end())
    })
}

fn yaml(text: &str) -> Result<(), String> {
    let parsed = serde_saphyr::from_multiple::<IgnoredAny>(text);
    // The lines after the first quote the file.
    parsed.map(drop).map_err(|error| error.to_string().lines().next().unwrap_or_default().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_broken(name: &str, before: Option<&str>, after: &str) -> bool {
        new_error(Path::new(name), before, after).is_some()
    }

    #[test]
    fn a_file_that_stops_parsing_is_broken() {
        for (name, before, after) in [
            ("a.json", Some("[1]"), "[1,]"),
            ("a.json", Some("[1] // one"), "[1 2] // one"),
            ("a.json", None, "{"),
            ("a.toml", Some("a = 1"), "a = 1\na = 2"),
            ("a.yml", Some("a: 1"), "a: 1\n b: 2"),
            ("a.yml", Some("a: [1]"), "a: [1"),
        ] {
            assert!(is_broken(name, before, after), "{after}");
        }
    }

    #[test]
    fn a_dialect_or_an_old_fault_is_not_blamed_on_the_edit() {
        for (name, before, after) in [
            ("a.json", Some("{"), "{{"),
            ("tsconfig.json", Some("[1] // one"), "[1, 2,] // one"),
            ("a.yaml", Some("a: 1"), "a: !Ref b\nc: &x {d: 1}\ne:\n  <<: *x\n---\n- 1\n"),
            ("a.yaml", None, "{{- if .x }}\na: 1\n{{- end }}"),
            ("a.txt", Some("[]"), "["),
        ] {
            assert!(!is_broken(name, before, after), "{after}");
        }
    }
}
