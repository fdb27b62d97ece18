//! What agents add to Markdown: `@path` and ``!`command` ``. Neither counts inside code or a comment.
//!
//! A CommonMark parser would not do. Authors wrap such lines in tags like `<context>`, and indent
//! them, which makes them HTML or code to that parser and not to other agents.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Span<'a> {
    Prose(&'a str),
    /// Code within a line, with its backticks.
    Code(&'a str),
    /// A fenced block, with its fences, or a comment.
    Block(&'a str),
    /// A command whose output is to take its place.
    Command(&'a str),
}

pub fn spans(text: &str) -> Vec<Span<'_>> {
    let mut spans = Vec::new();
    let mut rest = text;
    while let Some(line) = rest.split_inclusive('\n').next() {
        let length = if let Some((fence, language)) = opening_fence(line) {
            fenced_block(rest, fence, language, &mut spans)
        } else if line.trim_start().starts_with("<!--") {
            let length = rest.find("-->").map_or(rest.len(), |at| at + "-->".len());
            spans.push(Span::Block(&rest[..length]));
            length
        } else {
            split_line(line, &mut spans);
            line.len()
        };
        rest = &rest[length..];
    }
    spans
}

/// What follows each `@` that starts a word of the prose. It may be a path, or as well a person.
pub fn mentions(text: &str) -> Vec<String> {
    const ESCAPED_SPACE: &str = "\0";
    let is_separator = |c: char| c.is_whitespace() || "，。；：（）、".contains(c);
    let mut found = Vec::new();
    let prose = spans(text).into_iter().filter_map(|span| match span {
        Span::Prose(prose) if prose.contains('@') => Some(prose),
        _ => None,
    });
    for prose in prose {
        for word in prose.replace("\\ ", ESCAPED_SPACE).split(is_separator) {
            let Some(word) = word.trim_start_matches(['(', '[', '"', '\'', '*']).strip_prefix('@')
            else {
                continue;
            };
            let word = word.split_once("](").map_or(word, |(label, _)| label);
            let word = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '"', '\'', '*']);
            if !word.is_empty() {
                found.push(word.replace(ESCAPED_SPACE, " "));
            }
        }
    }
    found
}

/// Whether a mention that names no file was surely meant to, unlike `@alice` or `@types/node`.
pub fn looks_like_path(mention: &str) -> bool {
    ["./", "../", "~/"].iter().any(|start| mention.starts_with(start))
        || [".md", ".mdc"].iter().any(|end| mention.ends_with(end))
}

/// The fence that `line` opens, and what follows it.
fn opening_fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let (fence, language) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !language.contains('`')).then_some((fence, language.trim()))
}

/// Adds the block with which `text` starts, and returns its length.
fn fenced_block<'a>(
    text: &'a str,
    fence: &str,
    language: &str,
    spans: &mut Vec<Span<'a>>,
) -> usize {
    let mut lines = text.split_inclusive('\n');
    let start = lines.next().map_or(0, str::len);
    let mut end = start;
    for line in lines {
        if opening_fence(line)
            .is_some_and(|(last, rest)| last.starts_with(fence) && rest.is_empty())
        {
            if language == "!" {
                spans.extend([Span::Command(text[start..end].trim()), Span::Prose("\n")]);
            } else {
                spans.push(Span::Block(&text[..end + line.len()]));
            }
            return end + line.len();
        }
        end += line.len();
    }
    spans.push(Span::Block(text));
    text.len()
}

fn split_line<'a>(mut line: &'a str, spans: &mut Vec<Span<'a>>) {
    while let Some(start) = line.find('`') {
        let (prose, rest) = line.split_at(start);
        let (ticks, inside) = rest.split_at(rest.len() - rest.trim_start_matches('`').len());
        let Some((code, after)) = inside.split_once(ticks) else {
            break;
        };
        // An exclamation mark that ends a word is only punctuation.
        match prose.strip_suffix('!').filter(|before| !before.ends_with(char::is_alphanumeric)) {
            Some(before) if !code.trim().is_empty() => {
                spans.extend([Span::Prose(before), Span::Command(code.trim())]);
            }
            _ => spans.extend([Span::Prose(prose), Span::Code(&rest[..rest.len() - after.len()])]),
        }
        line = after;
    }
    spans.push(Span::Prose(line));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn commands(text: &str) -> Vec<&str> {
        let command = |span| if let Span::Command(line) = span { Some(line) } else { None };
        spans(text).into_iter().filter_map(command).collect()
    }

    #[test]
    fn commands_are_found_in_tags_lists_and_marked_blocks() {
        let text = "<context>\n    - Now: !`git status`, (!`date`)\n</context>\n```!\na\nb\n```\n";
        assert_eq!(commands(text), ["git status", "date", "a\nb"]);
    }

    #[test]
    fn examples_are_not_commands() {
        for text in [
            "````md\n```\n!`a`\n```\n````",
            "~~~\n!`a`",
            "Write `` !`a` `` there",
            "Done!`a`",
            "The `!` and `?` marks",
            "<!--\n!`a`\n-->",
            "```!\nnever closed",
        ] {
            assert_eq!(commands(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_mention_ends_before_punctuation() {
        let text =
            r"See @a.md, (@./b/c.md). **@~/d\ e.md** [@f](url) 参见：@g.md。 me@h.org `@i` @";
        assert_eq!(mentions(text), ["a.md", "./b/c.md", "~/d e.md", "f", "g.md"]);
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]
        #[test]
        fn text_without_commands_is_split_without_loss(text in "(```|`|~~~|<!--|-->|\n| |é|@|a){0,30}") {
            let text_of = |span| match span {
                Span::Prose(text) | Span::Code(text) | Span::Block(text) | Span::Command(text) => text,
            };
            prop_assert_eq!(spans(&text).into_iter().map(text_of).collect::<String>(), text.clone());
        }
    }
}
