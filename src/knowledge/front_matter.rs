//! Markdown under a YAML header. People seldom check such a header, so what is not valid YAML is
//! read as lines of `key: value`.

use std::collections::BTreeMap;

use serde_json::Value;

pub struct Document<'a> {
    /// Each value on one line, by its key in lower case.
    fields: BTreeMap<String, String>,
    /// The same fields as they were typed, in order.
    typed: Vec<TypedField<'a>>,
    pub body: &'a str,
    /// A header begins and never ends, so all of it is in `body`.
    pub is_unclosed: bool,
    /// There is a header, and it is not valid YAML.
    pub is_loose: bool,
}

struct TypedField<'a> {
    /// It is in lower case.
    key: String,
    lines: Vec<&'a str>,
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
        let typed = typed_fields(header);
        Self {
            is_loose: yaml.is_none(),
            fields: fields(&typed, yaml.unwrap_or_default()),
            typed,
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
        if self.field(key).is_none() {
            return Vec::new();
        }
        let Some(field) = self.typed.iter().rfind(|field| field.key == key) else {
            return Vec::new();
        };
        let lines =
            field.lines.iter().map(|line| uncommented(line.strip_prefix("- ").unwrap_or(line)));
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

/// Whether `line` is a horizontal rule, which opens or closes a header.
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

/// Takes each string from `yaml`. Lists, numbers and the like stay as they were typed: `[file]` is
/// a hint, and `007` a name.
fn fields(typed: &[TypedField], yaml: BTreeMap<String, Value>) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    for TypedField { key, lines } in typed {
        let lines: Vec<_> = lines.iter().copied().skip_while(is_block_mark).collect();
        fields.insert(key.clone(), unquoted(lines.join(" ").trim()).to_owned());
    }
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

/// Whether YAML took the end of `typed` for a comment, as it does in `Fix bug #12`.
fn loses_hash(typed: &str, parsed: &str) -> bool {
    let comment = typed.strip_prefix(parsed).and_then(|rest| rest.strip_prefix(" #"));
    comment.is_some_and(|comment| comment.starts_with(char::is_alphanumeric))
}

/// Reads `header` as lines of `key: value`. Any other line continues the value before it.
fn typed_fields(header: &str) -> Vec<TypedField<'_>> {
    let mut lines =
        header.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).peekable();
    let margin = lines.peek().map_or(0, |line| indent(line));
    let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let mut fields = Vec::new();
    for line in lines {
        if indent(line) <= margin
            && let Some((key, value)) = line.split_once([':', '：'])
            && is_key(key.trim())
        {
            let key = key.trim().to_lowercase();
            fields.push(TypedField { key, lines: vec![uncommented(value.trim())] });
        } else if let Some(field) = fields.last_mut() {
            field.lines.push(line.trim());
        }
    }
    fields
}

/// Whether `line` is YAML's mark for a value of several lines.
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
    let Some((before, _)) = value.split_once(" # ") else {
        return value;
    };
    let before = before.trim_end();
    let is_within_quotes = before.starts_with(['"', '\'']) && unquoted(before) == before;
    if is_within_quotes { value } else { before }
}

fn unquoted(value: &str) -> &str {
    let inside = |(open, close)| value.strip_prefix(open)?.strip_suffix(close);
    let quotes = [('"', '"'), ('\'', '\''), ('“', '”')];
    quotes.into_iter().find_map(inside).unwrap_or(value)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
