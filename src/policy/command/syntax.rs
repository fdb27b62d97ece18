//! The part of bash that is understood exactly: simple commands in lists and pipelines.
//!
//! tree-sitter vouches for the structure, but it splits words and lines differently from bash in
//! odd cases. So each word is read again from its source, and so is the space between words.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::Word;

const MAX_BYTES: usize = 16 * 1024;
const MAX_PARTS: usize = 64;
/// The grammar is ambiguous for pipelines, so the parser's work grows with their length squared.
const MAX_PIPES: usize = 200;
/// The parser reports after every hundred operations or so.
const MAX_PROGRESS_REPORTS: usize = 2000;

const STRUCTURE: &[&str] = &[
    "program",
    "list",
    "pipeline",
    "command",
    "declaration_command",
    "redirected_statement",
    "file_redirect",
    "test_command",
    "unary_expression",
    "binary_expression",
];
const WORDS: &[&str] = &[
    "command_name",
    "export",
    "word",
    "number",
    "string",
    "raw_string",
    "concatenation",
    "variable_assignment",
    "test_operator",
    "[",
    "]",
    "!",
    "=",
    "!=",
];

/// One simple command.
#[derive(Debug, Default)]
pub struct Part {
    pub joint: Joint,
    pub words: Vec<Word>,
    /// Files that redirections open for reading.
    pub inputs: Vec<Word>,
    /// Files that redirections open for writing, other than `/dev/null`.
    pub outputs: Vec<Word>,
    /// How each of `words` was written.
    spellings: Vec<String>,
    /// How the redirections to and from files were written.
    redirections: Vec<String>,
}

impl Part {
    /// The command from its word at `start` on, in a spelling that means the same.
    pub fn spelled_from(&self, start: usize) -> String {
        let pieces = self.spellings.iter().skip(start).chain(&self.redirections);
        pieces.map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    pub fn texts(&self) -> Vec<String> {
        super::word::texts(&self.words)
    }
}

/// How a part follows the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Joint {
    #[default]
    Then,
    And,
    Or,
    Pipe,
}

/// The simple commands of `line`, or `None` if any of it is not understood exactly.
pub fn parse(line: &str) -> Option<Vec<Part>> {
    let is_odd = |it: char| it.is_control() && it != '\n' && it != '\t';
    if line.len() > MAX_BYTES || line.contains(is_odd) {
        return None;
    }
    let tree = tree(line).filter(|tree| !tree.root_node().has_error())?;
    let mut reader = Reader::default();
    let mut end = 0;
    for (kind, range) in tokens(tree.root_node()) {
        reader.space(line.get(end..range.start)?)?;
        end = range.end;
        reader.token(kind, line.get(range)?)?;
    }
    reader.space(line.get(end..)?)?;
    reader.end_line()?;
    let is_whole = reader.part.joint == Joint::Then;
    (is_whole && (1..=MAX_PARTS).contains(&reader.parts.len())).then_some(reader.parts)
}

/// Runs tree-sitter, within a bound on its work.
pub fn tree(line: &str) -> Option<Tree> {
    let has_long_pipeline = line.matches('|').count() > MAX_PIPES;
    if line.len() > 4 * MAX_BYTES || has_long_pipeline || !heredocs_fit_scanner(line) {
        return None;
    }
    // To bash all beyond ASCII is letters, whereas the scanner passes it to C's `isdigit`.
    let mask = |byte: u8| if byte.is_ascii() { byte } else { b'x' };
    let source: Vec<u8> = line.bytes().map(mask).collect();
    let mut parser = Parser::new();
    let bash = tree_sitter_bash::LANGUAGE.into();
    parser.set_language(&bash).ok()?;
    let mut reports = 0;
    let mut progress = |_: &ParseState| {
        reports += 1;
        if reports < MAX_PROGRESS_REPORTS {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut read = |offset: usize, _| source.get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(options))
}

/// The scanner keeps open here-documents in 1 KiB, and its check of that bound is a few bytes off.
fn heredocs_fit_scanner(line: &str) -> bool {
    let size = |rest: &str| match rest.trim_start_matches('-').trim_start().lines().next() {
        Some(opening) if opening.ends_with('\\') => line.len(),
        opening => opening.map_or(0, str::len) + 8,
    };
    line.split("<<").skip(1).map(size).sum::<usize>() < 512
}

/// The outermost nodes that are not mere structure, in order.
fn tokens(root: Node<'_>) -> Vec<(&str, Range<usize>)> {
    let mut tokens = Vec::new();
    let mut pending = vec![root];
    let mut cursor = root.walk();
    while let Some(node) = pending.pop() {
        if STRUCTURE.contains(&node.kind()) {
            pending.extend(node.children(&mut cursor));
        } else {
            tokens.push((node.kind(), node.byte_range()));
        }
    }
    tokens.reverse();
    tokens
}

/// Gathers tokens into parts. Each method returns `None` at anything that is not understood exactly.
#[derive(Default)]
struct Reader<'a> {
    parts: Vec<Part>,
    part: Part,
    /// A redirection that still lacks its target.
    redirect: Option<&'a str>,
    /// The number before that redirection, or nothing.
    descriptor: &'a str,
    is_redirected: bool,
    /// The kind and the source of the last token, if no space has come since.
    touching: Option<(&'a str, &'a str)>,
}

impl<'a> Reader<'a> {
    fn space(&mut self, text: &str) -> Option<()> {
        for character in text.replace(" \\\n", " ").chars() {
            if matches!(self.touching.take(), Some(("file_descriptor", _))) {
                return None;
            }
            match character {
                ' ' | '\t' => {}
                '\n' => self.end_line()?,
                _ => return None,
            }
        }
        Some(())
    }

    fn token(&mut self, kind: &'a str, source: &'a str) -> Option<()> {
        let touching = self.touching.replace((kind, source));
        let touched_word =
            touching.filter(|(kind, _)| WORDS.contains(kind) || *kind == "file_descriptor");
        let is_number = |text: &str| text.bytes().all(|it| it.is_ascii_digit());
        match kind {
            "comment" => (touching.is_none() && !source.contains('\n')).then_some(()),
            ";" => self.end_part(Joint::Then),
            "&&" => self.end_part(Joint::And),
            "||" => self.end_part(Joint::Or),
            "|" | "|&" => self.end_part(Joint::Pipe),
            "file_descriptor" => {
                let is_standard = matches!(source, "0" | "1" | "2");
                (is_standard && touched_word.is_none() && self.redirect.is_none()).then_some(())
            }
            "<" | ">" | ">>" | "&>" | "&>>" | ">&" => {
                // Bash takes a number or `{name}` just before `<` or `>` for a descriptor, and
                // takes what comes just before `&>` for an argument.
                let is_misread = touched_word.is_some_and(|(touched, text)| match touched {
                    "file_descriptor" => kind.starts_with('&'),
                    _ => is_number(text) || text.ends_with('}'),
                });
                self.descriptor = match touched_word {
                    Some(("file_descriptor", number)) => number,
                    _ => "",
                };
                self.is_redirected = true;
                (!is_misread && self.redirect.replace(kind).is_none()).then_some(())
            }
            _ if WORDS.contains(&kind) && touched_word.is_none() => self.word(source),
            _ => None,
        }
    }

    fn word(&mut self, source: &str) -> Option<()> {
        let words = Word::expand(source)?;
        match self.redirect.take() {
            None => {
                // Braces are expanded only in words that have no quotes.
                let spell = |word: &Word| {
                    if words.len() > 1 { word.text.clone() } else { source.to_owned() }
                };
                self.part.spellings.extend(words.iter().map(spell));
                self.part.words.extend(words);
            }
            Some(">&") => return matches!(source, "1" | "2").then_some(()),
            Some(_) if source == "/dev/null" => {}
            Some(operator) => {
                self.part.redirections.push(format!("{}{operator} {source}", self.descriptor));
                let files =
                    if operator == "<" { &mut self.part.inputs } else { &mut self.part.outputs };
                files.extend(words);
            }
        }
        Some(())
    }

    fn end_line(&mut self) -> Option<()> {
        if self.part.words.is_empty() && !self.is_redirected {
            return Some(());
        }
        self.end_part(Joint::Then)
    }

    fn end_part(&mut self, joint: Joint) -> Option<()> {
        if self.part.words.is_empty() || self.redirect.is_some() {
            return None;
        }
        self.parts.push(std::mem::take(&mut self.part));
        self.part.joint = joint;
        self.is_redirected = false;
        Some(())
    }
}
