//! Puts what the user typed in place of `$ARGUMENTS`, `$1` and named placeholders.

use std::collections::{BTreeMap, BTreeSet};

use super::Template;
use crate::base::text;
use crate::knowledge::markup::{self, Span};

const ALL: &str = "ARGUMENTS";

pub struct Arguments {
    words: Vec<String>,
    /// What the user typed, by each placeholder that stands for some of it.
    typed: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    were_placed: bool,
}

/// What follows a dollar sign.
struct Placeholder<'a> {
    name: &'a str,
    default: Option<&'a str>,
    length: usize,
}

impl Arguments {
    pub fn new(template: &Template, line: &str, variables: BTreeMap<String, String>) -> Self {
        let words = words(line);
        let word = |index: usize| words.get(index).cloned().unwrap_or_default();
        let pairs = words.iter().filter_map(|word| word.split_once('='));
        let mut typed: BTreeMap<_, _> =
            pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        for (index, name) in template.argument_names.iter().enumerate() {
            typed.entry(name.clone()).or_insert_with(|| word(index));
        }
        typed.extend((0..10).map(|index| (format!("{ALL}[{index}]"), word(index))));
        for (index, position) in positions(template, words.len()).into_iter().enumerate() {
            typed.insert(position.to_string(), word(index));
        }
        typed.insert(ALL.into(), line.to_owned());
        Self { words, typed, variables, were_placed: false }
    }

    /// Whether any placeholder has been given some of what the user typed.
    pub fn were_placed(&self) -> bool {
        self.were_placed
    }

    pub fn in_text(&mut self, text: &str) -> String {
        self.fill(text, |_, value, _| value.to_owned())
    }

    /// Like `in_text`, but the shell takes each value as plain words.
    pub fn in_command(&mut self, line: &str) -> String {
        let words = Vec::from_iter(self.words.iter().map(|word| text::shell_word(word))).join(" ");
        self.fill(line, |name, value, before| match open_quote(before) {
            Some('\'') => value.replace('\'', r"'\''"),
            Some('"') => escaped_in_double_quotes(value),
            _ if name == ALL => words.clone(),
            _ if value.is_empty() => String::new(),
            _ => text::shell_word(value).into_owned(),
        })
    }

    /// Replaces each known placeholder with what `spell` makes of its name, its value and the text
    /// before it.
    fn fill(&mut self, text: &str, spell: impl Fn(&str, &str, &str) -> String) -> String {
        let mut filled = String::new();
        let mut done = 0;
        for (at, Placeholder { name, default, length }) in placeholders(text) {
            if at < done {
                // It stands in the default of a placeholder that has been filled.
                continue;
            }
            let typed = self.typed.get(name);
            let Some(value) = typed.or(self.variables.get(name)) else {
                continue;
            };
            self.were_placed |= typed.is_some();
            let value = if value.is_empty() { default.unwrap_or_default() } else { value };
            filled += &text[done..at];
            filled += &spell(name, value, &text[..at]);
            done = at + length;
        }
        filled + &text[done..]
    }
}

/// Whether `template` has a place for arguments.
pub fn are_taken_by(template: &Template) -> bool {
    template.body.contains("$ARGUMENTS")
        || !template.argument_names.is_empty()
        || !positions(template, 0).is_empty()
}

/// The numbered placeholders that stand for the typed words, in order. Codex counts from `$1`, as
/// Claude Code once did; Claude Code now counts from `$0`. Sample code and prices are full of such
/// numbers. So they are placeholders only if the prose uses the first of them, or if a hint
/// promises arguments that nothing else could take.
fn positions(template: &Template, words: usize) -> Vec<usize> {
    let mut used = BTreeSet::new();
    for span in markup::spans(&template.body) {
        if let Span::Prose(text) | Span::Code(text) | Span::Command(text) = span {
            let names = placeholders(text).map(|(_, placeholder)| placeholder.name);
            used.extend(names.filter_map(|name| name.parse::<usize>().ok()));
        }
    }
    let first = if used.contains(&0) { 0 } else { 1 };
    let is_promised = template.hint.is_some() && !template.body.contains("$ARGUMENTS");
    if !used.contains(&first) && !is_promised {
        return Vec::new();
    }
    (first..10).take_while(|number| used.contains(number) || number - first < words).collect()
}

/// The placeholders in `text`, each with the offset of its dollar sign.
fn placeholders(text: &str) -> impl Iterator<Item = (usize, Placeholder<'_>)> {
    text.match_indices('$').filter_map(|(at, _)| {
        let placeholder = Placeholder::parse(&text[at + 1..])?;
        let before = &text[..at];
        let line = text::tail(before, 200).rsplit('\n').next().unwrap_or_default();
        let is_awk_field = placeholder.name.starts_with(|c: char| c.is_ascii_digit())
            && line.rsplit_once("awk").is_some_and(|(_, rest)| open_quote(rest) == Some('\''));
        (!before.ends_with('\\') && !is_awk_field).then_some((at, placeholder))
    })
}

impl<'a> Placeholder<'a> {
    fn parse(after_dollar: &'a str) -> Option<Self> {
        let start = text::head(after_dollar, 200);
        if let Some((inside, _)) = start.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            let (name, default) = match (inside.strip_prefix("input:"), inside.split_once(":-")) {
                // Copilot writes `${input:name:an example}`.
                (Some(input), _) => (input.split(':').next()?, None),
                (None, Some((name, default))) => (name, Some(default)),
                (None, None) => (inside, None),
            };
            return Some(Self { name, default, length: inside.len() + "${}".len() });
        }
        let length = match start.as_bytes() {
            bytes if start.starts_with(ALL) => match bytes[ALL.len()..] {
                [b'[', b'0'..=b'9', b']', ..] => ALL.len() + "[0]".len(),
                _ => ALL.len(),
            },
            // These are amounts, such as $1,000 and $5M.
            [b'0'..=b'9', b'.' | b',', b'0'..=b'9', ..] => return None,
            [b'0'..=b'9', next, ..] if next.is_ascii_alphanumeric() => return None,
            [b'0'..=b'9', ..] => 1,
            bytes => bytes.iter().take_while(|c| c.is_ascii_alphanumeric() || **c == b'_').count(),
        };
        if length == 0 {
            return None;
        }
        Some(Self { name: &start[..length], default: None, length: length + 1 })
    }
}

/// Splits at white space, except within quotes. A quote opens only at the start of a word or a value,
/// since an apostrophe is more often part of one.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        let plain = rest.split(char::is_whitespace).next().unwrap_or(rest);
        let is_named = !plain.starts_with(['"', '\'', '“']);
        let name_length = match plain.find('=') {
            Some(at) if is_named => at + 1,
            _ => 0,
        };
        let (name, value) = rest.split_at(name_length);
        let quoted = [('"', '"'), ('\'', '\''), ('“', '”')]
            .into_iter()
            .find_map(|(open, close)| value.strip_prefix(open)?.split_once(close));
        let (word, after) = match quoted {
            Some((inside, after)) => (format!("{name}{inside}"), after),
            None => (plain.to_owned(), &rest[plain.len()..]),
        };
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// The quote that is open, to a POSIX shell, at the end of `line`.
fn open_quote(line: &str) -> Option<char> {
    let mut open = Vec::new();
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (open.last(), c) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            // Quoting starts afresh inside a substitution.
            (_, '$') if chars.as_str().starts_with('(') => open.extend(chars.next()),
            (Some('"'), _) => {}
            (_, '\'' | '"' | '(') => open.push(c),
            _ => {}
        }
    }
    open.pop().filter(|open| *open != '(')
}

fn escaped_in_double_quotes(value: &str) -> String {
    let mut escaped = String::new();
    for c in value.chars() {
        if matches!(c, '\\' | '"' | '$' | '`') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::knowledge::commands::Piece;
    use crate::knowledge::front_matter::Document;
    use crate::knowledge::origin::Origin;

    #[track_caller]
    fn check(text: &str, typed: &str, expected: &str) {
        let template = Template::new(&Document::parse(text), Path::new("a.md"), &Origin::Talaria);
        let pieces = template.pieces(&mut Arguments::new(&template, typed, BTreeMap::new()));
        let spell = |piece| match piece {
            Piece::Text(text) => text,
            Piece::Command(line) => format!("<{line}>"),
        };
        assert_eq!(pieces.into_iter().map(spell).collect::<String>(), expected);
    }

    #[test]
    fn numbers_stand_for_words() {
        check("$1|$2|$3|${4:-low}", r#"don't "a = b""#, "don't|a = b||low");
        check("$0 then $1, $ARGUMENTS[1]", "a b", "a then b, b");
        check("---\nargument-hint: id\n---\n```\ngh view $1\n```", "7", "```\ngh view 7\n```");
    }

    #[test]
    fn names_stand_for_values() {
        check("---\narguments: [from, to]\n---\n$from>$to $HOME", "a b", "a>b $HOME");
        check(
            "$FILE ${input:id:a number} ${input:other}",
            "FILE='a b' id=7",
            "a b 7 ${input:other}",
        );
    }

    #[test]
    fn prices_and_sample_code_are_left_alone() {
        let samples = "$5 or $1,000 or $1M\n```sql\nLIMIT $1\n```\n";
        check(&format!("{samples}$ARGUMENTS"), "a b c d e", &format!("{samples}a b c d e"));
        check(r"$1 \$1 !`awk '{print $1}' $1`", "a", r"a \$1 <awk '{print $1}' a>");
    }

    #[test]
    fn an_argument_is_not_expanded_again() {
        check("$ARGUMENTS $1", "$2 !`date`", "$2 !`date` $2");
    }

    #[test]
    fn an_argument_stays_text_in_a_command() {
        check("!`ls $ARGUMENTS`", "a; 'b c'", "<ls 'a;' 'b c'>");
        check(r#"!`echo "$1" '$2'`"#, r#"$(x)" it's"#, r#"<echo "\$(x)\"" 'it'\''s'>"#);
        check(r#"!`echo "$(cat $1)"`"#, "a;b", r#"<echo "$(cat 'a;b')">"#);
    }
}
