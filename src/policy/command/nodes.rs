//! What tree-sitter makes of any command line, for the readings that need not be exact.

use tree_sitter::{Node, Tree};

use super::Word;
use crate::base::text;

/// How much of a word to keep. Nested substitutions would otherwise cost their length squared.
pub const MAX_WORD: usize = 4096;

/// All nodes but the pieces that a word is made of, in the order of the text.
pub fn all(tree: &Tree) -> Vec<Node<'_>> {
    let mut nodes = Vec::new();
    let mut pending = vec![(tree.root_node(), false)];
    let mut cursor = tree.walk();
    while let Some((node, is_piece)) = pending.pop() {
        let has_pieces = node.kind() == "concatenation";
        let first_child = pending.len();
        pending.extend(node.children(&mut cursor).map(|child| (child, has_pieces)));
        pending[first_child..].reverse();
        if !is_piece {
            nodes.push(node);
        }
    }
    nodes
}

pub fn is_word(node: Node) -> bool {
    matches!(node.kind(), "word" | "string" | "raw_string" | "concatenation")
}

/// The nodes of a command's words, if `node` is a command.
pub fn words(node: Node<'_>) -> Option<Vec<Node<'_>>> {
    match node.kind() {
        "command" | "declaration_command" | "unset_command" => {
            let mut cursor = node.walk();
            let children = node.children(&mut cursor);
            Some(children.filter(|child| !child.kind().ends_with("_redirect")).collect())
        }
        // tree-sitter takes the arguments after a redirection for more of its targets.
        "redirected_statement" => {
            let mut last = node.child_by_field_name("body")?;
            while matches!(last.kind(), "list" | "pipeline") {
                last = last.children(&mut last.walk()).last()?;
            }
            if last.kind() != "command" {
                return None;
            }
            let mut words = words(last)?;
            let before = words.len();
            for redirect in node.children_by_field_name("redirect", &mut node.walk()) {
                let mut cursor = redirect.walk();
                words.extend(redirect.children_by_field_name("destination", &mut cursor).skip(1));
            }
            (words.len() > before).then_some(words)
        }
        _ => None,
    }
}

/// The start of a node's text.
pub fn source<'a>(node: Node, line: &'a str) -> &'a str {
    text::head(line.get(node.byte_range()).unwrap_or_default(), MAX_WORD)
}

/// The commands of a line that could not be parsed, by its separators and spaces alone.
pub fn split_roughly(line: &str) -> impl Iterator<Item = Vec<&str>> {
    let pieces = line.split([';', '&', '|', '(', ')', '`', '\n', '\r']);
    pieces.map(|piece| piece.split_whitespace().collect())
}

/// What a word stands for, or else its text without quotes.
pub fn values(source: &str) -> Vec<String> {
    match Word::expand(source) {
        Some(words) => words.into_iter().map(|word| word.text).collect(),
        None => vec![unquote(source)],
    }
}

pub fn unquote(source: &str) -> String {
    let source = source.replace("$'", "").replace("$\"", "");
    source.replace(['\'', '"', '\\'], "")
}
