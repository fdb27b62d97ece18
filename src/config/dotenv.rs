//! The `.env` file in Talaria's home: `NAME=value` lines, with `export`, quotes and comments.
//! Nothing in it is expanded, and none of it reaches a child process.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::source;

pub fn load(path: &Path) -> Result<BTreeMap<String, String>, String> {
    let text = source::read(path)?.unwrap_or_default();
    let mut vars = BTreeMap::new();
    for (number, line) in (1..).zip(text.lines()) {
        // The line itself may hold a key, so errors never quote it.
        let entry =
            parse_line(line).map_err(|cause| format!("{}:{number}: {cause}", path.display()))?;
        vars.extend(entry.map(|(name, value)| (name.to_owned(), value)));
    }
    Ok(vars)
}

/// `text` without the lines that set any of `names`.
pub fn without(text: &str, names: &[&str]) -> String {
    let sets_one =
        |line: &str| matches!(parse_line(line), Ok(Some((name, _))) if names.contains(&name));
    let kept = text.lines().filter(|line| !sets_one(line));
    kept.flat_map(|line| [line, "\n"]).collect()
}

/// A line that sets `name` to `value`.
pub fn line(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"\n", value.replace('\\', "\\\\").replace('"', "\\\""))
}

pub fn parse_line(line: &str) -> Result<Option<(&str, String)>, &'static str> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let (name, value) = line.split_once('=').ok_or("expected NAME=value")?;
    let name = match name.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] => name,
        _ => return Err("expected one name before `=`"),
    };
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err("a name may hold only letters, digits and `_`");
    }
    Ok(Some((name, parse_value(value)?)))
}

fn parse_value(raw: &str) -> Result<String, &'static str> {
    let mut chars = raw.trim().chars();
    let close = match chars.next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('“') => '”',
        Some('‘') => '’',
        _ => return Ok(without_comment(raw).trim().to_owned()),
    };
    let mut value = String::new();
    loop {
        match chars.next().ok_or("the quote is not closed on this line")? {
            '\\' if close == '"' && chars.as_str().starts_with(['"', '\\']) => {
                value.extend(chars.next())
            }
            c if c == close => break,
            c => value.push(c),
        }
    }
    let rest = chars.as_str().trim_start();
    if rest.is_empty() || rest.starts_with('#') {
        return Ok(value);
    }
    Err("there is text after the closing quote")
}

/// A `#` starts a comment only after white space.
fn without_comment(raw: &str) -> &str {
    let mut prefixes = raw.match_indices('#').map(|(at, _)| &raw[..at]);
    prefixes.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(raw)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(line: &str, value: &str) {
        assert_eq!(parse_line(line), Ok(Some(("KEY", value.to_owned()))));
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        check("KEY=a=b", "a=b");
        check("\u{a0} export\tKEY = a b  ", "a b");
        check("KEY=a#b # note", "a#b");
        check("KEY= # unset", "");
        check("KEY='a # \\'  # note", "a # \\");
        check("KEY=\"C:\\models\\a.gguf\"", "C:\\models\\a.gguf");
        check("KEY=“abc”", "abc");
        check(&line("KEY", "a\\\"b #c\\"), "a\\\"b #c\\");
    }

    #[test]
    fn malformed_lines_are_refused() {
        for line in ["KEY", "A B=1", "=1", "A-B=1", "KEY=\"open", "KEY='a' b"] {
            assert!(parse_line(line).is_err(), "{line}");
        }
    }
}
