//! Markdown under a YAML header. People seldom check such a header, so what is not valid YAML is
//! read as lines of `key: value`.

use std::collections::BTreeMap;

use serde_json::Value;

pub struct Document<'a> {
    /// Each on one line, by its key in lower case.
    fields: BTreeMap<String, String>,
    /// The lines of each value, as they were typed.
    lines: Vec<(String, Vec<&'a str>)>,
    pub body: &'a str,
    /// A header begins and never ends, so all of it is in `body`.
    pub is_unclosed: bool,
    /// There is a header, and it is not valid YAML.
    pub is_loose: bool,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let after_rule = text.split_once('\n').filter(|(first, _)| is_rule(first));
        let parts = after_rule.and_then(|(_, rest)| split_at_rule(rest));
        let (header, body) = parts.unwrap_or(("", text));
        let yaml = match header.trim() {
            "" => Some(BTreeMap::new()),
            _ => serde_saphyr::from_str(header).ok(),
        };
        let lines = lines_by_key(header);
        Self {
            is_loose: yaml.is_none(),
            fields: fields(&lines, yaml.unwrap_or_default()),
            lines,
            body: body.trim(),
            is_unclosed: after_rule.is_some() && parts.is_none(),
        }
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        let value = self.fields.get(key)?.as_str();
        (!value.is_empty()).then_some(value)
    }

    pub fn is_on(&self, key: &str) -> bool {
        let value = self.field(key).unwrap_or_default();
        ["true", "yes"].iter().any(|word| value.eq_ignore_ascii_case(word))
    }

    /// The items of a list in either YAML style, or of a value with commas in it. They are taken as
    /// typed, since a glob that starts with `*` is not valid YAML.
    pub fn list(&self, key: &str) -> Vec<&'a str> {
        let lines = self.lines.iter().rfind(|(name, _)| name == key);
        let Some((_, lines)) = lines.filter(|_| self.field(key).is_some()) else {
            return Vec::new();
        };
        let lines = lines.iter().map(|line| uncommented(line.strip_prefix("- ").unwrap_or(line)));
        let mut lines: Vec<_> = lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .skip_while(is_block_mark)
            .collect();
        if lines.last().is_some_and(|last| last.ends_with(']'))
            && let Some(first) = lines[0].strip_prefix('[')
        {
            lines[0] = first;
            let last = lines.pop().and_then(|last| last.strip_suffix(']'));
            lines.extend(last);
        }
        let is_padding = |c: char| c.is_whitespace() || "\"'“”‘’".contains(c);
        let items = lines.into_iter().flat_map(split_at_commas);
        items.map(|item| item.trim_matches(is_padding)).filter(|item| !item.is_empty()).collect()
    }

    /// The `description`, or else the body's first line.
    pub fn description(&self) -> &str {
        let body = self.body.trim_start_matches(['#', ' ', '\n']);
        self.field("description").or(body.lines().next()).unwrap_or_default()
    }
}

fn is_rule(line: &str) -> bool {
    line.trim().starts_with("---") && line.trim().chars().all(|c| c == '-')
}

fn split_at_rule(text: &str) -> Option<(&str, &str)> {
    // A rule that is indented further than the header belongs to a value.
    let margin = text.lines().find(|line| !line.trim().is_empty()).map(indent);
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if Some(indent(line)) <= margin && (is_rule(line) || line.trim() == "...") {
            return Some((text.get(..offset)?, text.get(offset + line.len()..)?));
        }
        offset += line.len();
    }
    None
}

/// Lists, numbers and the like stay as they were typed: `[file]` is a hint, and `007` a name.
fn fields(
    lines: &[(String, Vec<&str>)],
    yaml: BTreeMap<String, Value>,
) -> BTreeMap<String, String> {
    let join = |(key, lines): &(String, Vec<&str>)| {
        let lines: Vec<_> = lines.iter().copied().skip_while(is_block_mark).collect();
        (key.clone(), unquoted(lines.join(" ").trim()).to_owned())
    };
    let mut fields: BTreeMap<_, _> = lines.iter().map(join).collect();
    for (key, value) in yaml {
        let field = fields.entry(key.to_lowercase()).or_default();
        match value {
            Value::String(text) if !loses_hash(field, &text) => *field = text,
            Value::Null => field.clear(),
            _ => {}
        }
    }
    for value in fields.values_mut() {
        *value = crate::base::text::one_line(value, usize::MAX);
    }
    fields
}

/// To YAML, `Fix bug #12` ends in a comment.
fn loses_hash(typed: &str, parsed: &str) -> bool {
    let comment = typed.strip_prefix(parsed).and_then(|it| it.strip_prefix(" #"));
    comment.is_some_and(|it| it.starts_with(char::is_alphanumeric))
}

fn lines_by_key(header: &str) -> Vec<(String, Vec<&str>)> {
    let mut lines =
        header.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).peekable();
    let margin = lines.peek().map_or(0, |line| indent(line));
    let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let mut fields: Vec<(String, Vec<&str>)> = Vec::new();
    for line in lines {
        let pair = line.split_once([':', '：']).filter(|_| indent(line) <= margin);
        match (pair, fields.last_mut()) {
            (Some((key, value)), _) if is_key(key.trim()) => {
                fields.push((key.trim().to_lowercase(), vec![uncommented(value.trim())]))
            }
            (_, Some((_, value))) => value.push(line.trim()),
            _ => {}
        }
    }
    fields
}

fn is_block_mark(line: &&str) -> bool {
    matches!(line.trim_end_matches(['-', '+']), ">" | "|")
}

/// A comma within braces or parentheses belongs to its item, as in `*.{c,h}`.
fn split_at_commas(line: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    line.split(move |c| {
        match c {
            '{' | '(' => depth += 1,
            '}' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        matches!(c, ',' | '，') && depth == 0
    })
}

fn uncommented(value: &str) -> &str {
    let is_open_quote = |it: &str| it.starts_with(['"', '\'']) && unquoted(it) == it;
    let before = value.split_once(" # ").map(|(it, _)| it.trim_end());
    before.filter(|it| !is_open_quote(it)).unwrap_or(value)
}

fn unquoted(value: &str) -> &str {
    let inside = |(open, close)| value.strip_prefix(open)?.strip_suffix(close);
    let quotes = [('"', '"'), ('\'', '\''), ('“', '”')];
    quotes.into_iter().find_map(inside).unwrap_or(value)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
