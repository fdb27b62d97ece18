//! Takes the bodies of here-documents out of a command line.
//!
//! A body is data, and often far larger than the parser's bounds. Whatever is in the least doubtful
//! stays in the code, where it is read as commands.

pub struct Split<'a> {
    /// The line, with an empty input in the place of each here-document.
    pub code: String,
    pub bodies: Vec<&'a str>,
}

/// What follows `<<`.
struct Opening<'a> {
    delimiter: &'a str,
    is_quoted: bool,
    strips_tabs: bool,
}

const ENDS_WORD: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

pub fn split(line: &str) -> Split<'_> {
    let mut whole = Split { code: String::new(), bodies: Vec::new() };
    let mut rest = line;
    while let Some((start, after)) = through_next_documents(rest) {
        whole.code.push_str(&start.code);
        whole.bodies.extend(start.bodies);
        rest = after;
    }
    whole.code.push_str(rest);
    whole
}

/// Reads to the end of the first line that opens here-documents, and then their bodies.
fn through_next_documents(mut rest: &str) -> Option<(Split<'_>, &str)> {
    let mut code = String::new();
    let mut openings = Vec::new();
    let mut starts_word = true;
    while openings.is_empty() || !rest.starts_with('\n') {
        if let Some(after) = rest.strip_prefix("<<")
            && !after.starts_with('<')
        {
            let (opening, after) = Opening::read(after)?;
            openings.push(opening);
            code.push_str("</dev/null");
            rest = after;
            continue;
        }
        let (token, after) = rest.split_at_checked(token_length(rest, starts_word)?)?;
        if token != "\\\n" {
            starts_word = token.starts_with(ENDS_WORD);
        }
        code.push_str(token);
        rest = after;
    }
    code.push('\n');
    rest = rest.strip_prefix('\n')?;
    let mut bodies = Vec::new();
    for opening in openings {
        let (body, after) = opening.body(rest)?;
        bodies.push(body);
        rest = after;
    }
    Some((Split { code, bodies }, rest))
}

/// The length of the quotation, comment or character that `text` starts with.
fn token_length(text: &str, starts_word: bool) -> Option<usize> {
    let mut chars = text.chars();
    match chars.next()? {
        _ if nests(text) => None,
        // In a subscript or in arithmetic, `<<` shifts a number.
        '[' if !starts_word => None,
        '(' if text.starts_with("((") => None,
        '<' | '>' if text[1..].starts_with('(') => None,
        '$' if text.starts_with("$'") => None,
        '<' if text.starts_with("<<<") => Some(3),
        '#' if starts_word => text.find('\n'),
        '\'' => Some(text[1..].find('\'')? + 2),
        '"' => double_quoted_length(text),
        '\\' => Some(1 + chars.next()?.len_utf8()),
        other => Some(other.len_utf8()),
    }
}

fn double_quoted_length(text: &str) -> Option<usize> {
    let mut chars = text.char_indices().skip(1);
    loop {
        match chars.next()? {
            (at, '"') => return Some(at + 1),
            (_, '\\') => drop(chars.next()),
            (at, _) if nests(&text[at..]) => return None,
            _ => {}
        }
    }
}

/// Whether `text` starts a substitution that has quoting of its own.
fn nests(text: &str) -> bool {
    match text.strip_prefix("${") {
        Some(name) => !name.trim_start_matches(is_in_name).starts_with('}'),
        None => ["`", "$(", "$["].iter().any(|start| text.starts_with(start)),
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl<'a> Opening<'a> {
    fn read(text: &'a str) -> Option<(Self, &'a str)> {
        let strips_tabs = text.starts_with('-');
        let text = text.strip_prefix('-').unwrap_or(text).trim_start_matches([' ', '\t']);
        let (word, after) = text.split_at(text.find(ENDS_WORD)?);
        let within = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
        let quoted = within('\'').or(within('"')).or(word.strip_prefix('\\'));
        let delimiter = quoted.unwrap_or(word);
        let is_plain = !delimiter.is_empty() && delimiter.chars().all(is_in_name);
        is_plain.then_some((Self { delimiter, is_quoted: quoted.is_some(), strips_tabs }, after))
    }

    /// The body that `text` starts with, and what follows its last line.
    fn body(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let mut length = 0;
        for line in text.split_inclusive('\n') {
            let bare = line.strip_suffix('\n').unwrap_or(line);
            let bare = if self.strips_tabs { bare.trim_start_matches('\t') } else { bare };
            if bare == self.delimiter {
                return Some((&text[..length], &text[length + line.len()..]));
            }
            let may_run = bare.contains('`') || bare.contains("$(") || bare.ends_with('\\');
            if may_run && !self.is_quoted {
                return None;
            }
            length += line.len();
        }
        None
    }
}
