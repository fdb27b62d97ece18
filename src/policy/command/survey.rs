//! A generous reading of any command line: the programs that it may run and the names in it.
//!
//! It serves only to refuse or to ask. A name that is computed at run time escapes it.

use tree_sitter::{Node, Tree};

use super::options::listed;
use super::{Word, syntax};

/// How deep to look into strings that are commands themselves, as in `sh -c "sh -c '…'"`.
const MAX_NESTING: usize = 4;
/// How much of a word to keep. Nested substitutions would otherwise cost their length squared.
const MAX_WORD: usize = 4096;

/// Programs and keywords that run one of their arguments.
const WRAPPERS: &str = "! { if then elif else while until do time coproc builtin command exec eval \
    trap env nice nohup ionice chrt taskset setsid stdbuf timeout sudo doas su runuser pkexec \
    chroot unshare nsenter flock watch xargs parallel find fd strace busybox script ssh npx bunx \
    uv uvx poetry pipenv bundle sh bash dash zsh ksh fish cmd powershell pwsh";

#[derive(Default)]
pub struct Survey {
    /// The unquoted words of each command.
    commands: Vec<Vec<String>>,
}

impl Survey {
    pub fn of(line: &str) -> Self {
        let mut survey = Self::default();
        survey.scan(line, MAX_NESTING);
        if line.contains("\\\n") {
            survey.scan(&line.replace("\\\n", ""), MAX_NESTING);
        }
        survey
    }

    /// Each run of words that may be a program and its arguments.
    pub fn invocations(&self) -> impl Iterator<Item = &[String]> {
        self.commands.iter().flat_map(|words| {
            let starts = if wraps(words) { words.len() } else { 1 };
            (0..starts).filter_map(|start| words.get(start..))
        })
    }

    fn scan(&mut self, line: &str, nesting: usize) {
        let tree = syntax::tree(line);
        let mut commands = Vec::new();
        for node in tree.iter().flat_map(nodes) {
            commands.extend(words_of(node, line));
        }
        // Where bash and tree-sitter agree this adds nothing, and where they don't it is right.
        for part in syntax::parse(line).unwrap_or_default() {
            commands.push(part.texts());
        }
        let is_doubtful = line.contains(['\r', '`']) || line.contains("\n\\");
        if is_doubtful || tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
            let pieces = line.split([';', '&', '|', '(', ')', '`', '\n', '\r']);
            commands.extend(pieces.map(|it| it.split_whitespace().flat_map(values).collect()));
        }
        commands.sort_unstable();
        commands.dedup();
        if let Some(nesting) = nesting.checked_sub(1) {
            let wrapped = commands.iter().filter(|words| wraps(words)).flatten();
            let scripts = wrapped.filter(|word| word.contains([' ', '\n', ';', '|', '&']));
            // Only so much text can be new: the rest is nested, and was seen above.
            let mut budget = 2 * line.len();
            for script in scripts {
                if let Some(left) = budget.checked_sub(script.len()) {
                    budget = left;
                    self.scan(script, nesting);
                }
            }
        }
        self.commands.extend(commands);
    }
}

/// A program's name without its folder, as the platform would match it.
pub fn program_name(word: &str) -> String {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).to_owned()
}

/// Every piece of `line` that may be the name of a file, except in exclusions.
pub fn names(line: &str) -> Vec<Word> {
    let line = line.replace("\\\n", "");
    let line = line.replace("${HOME}", "~").replace("$HOME", "~");
    let mut names = Vec::new();
    // Quotes are ignored here, so that names are also found within scripts.
    let sources = line.split(|it: char| it.is_whitespace() || ";&|<>()`".contains(it));
    let mut before = ["", ""];
    for source in sources.filter(|source| !source.is_empty()) {
        let text = unquote(source);
        let is_exclusion = text.starts_with("--exclude")
            || text.starts_with('!')
            || matches!(
                before,
                [_, "--exclude" | "--exclude-dir"] | ["-not" | "!", "-path" | "-name"]
            );
        before = [before[1], source];
        if !is_exclusion {
            let separators = ['=', ':', ',', '@', '{', '}', '[', ']', '"', '\''];
            let pieces = text.split(separators).chain(source.split(separators));
            names.extend(
                pieces
                    .map(|piece| Word { in_home: piece.starts_with("~/"), ..Word::literal(piece) }),
            );
        }
    }
    // Globs, braces and spaces in a name mean something only in a real word.
    for node in syntax::tree(&line).iter().flat_map(nodes) {
        let source = source_of(node, &line);
        if is_word(node) && source.contains(['*', '?', '[', '{', ' ']) {
            let words = Word::expand(source).into_iter().flatten();
            names.extend(words.filter(|it| it.is_glob || !it.text.contains('*')));
        }
    }
    names.retain(|name| (1..MAX_WORD).contains(&name.text.len()));
    names.sort_unstable();
    names.dedup();
    names
}

fn wraps(words: &[String]) -> bool {
    let runs_more = |first: &String| first.contains('=') || listed(WRAPPERS, &program_name(first));
    words.first().is_some_and(runs_more)
}

/// All nodes but the pieces that a word is made of.
fn nodes(tree: &Tree) -> Vec<Node<'_>> {
    let (mut nodes, mut pending) = (Vec::new(), vec![(tree.root_node(), false)]);
    let mut cursor = tree.walk();
    while let Some((node, is_piece)) = pending.pop() {
        let has_pieces = node.kind() == "concatenation";
        pending.extend(node.children(&mut cursor).map(|it| (it, has_pieces)));
        nodes.extend((!is_piece).then_some(node));
    }
    nodes
}

fn is_word(node: Node) -> bool {
    matches!(node.kind(), "word" | "string" | "raw_string" | "concatenation")
}

fn words_of(node: Node, line: &str) -> Option<Vec<String>> {
    match node.kind() {
        "command" | "declaration_command" | "unset_command" => {
            let mut cursor = node.walk();
            let words = node.children(&mut cursor).filter(|it| !it.kind().ends_with("_redirect"));
            Some(words.flat_map(|it| values(source_of(it, line))).collect())
        }
        // tree-sitter takes the arguments after a redirection for more of its targets.
        "redirected_statement" => {
            let mut last = node.child_by_field_name("body")?;
            while matches!(last.kind(), "list" | "pipeline") {
                last = last.children(&mut last.walk()).last()?;
            }
            let mut words = words_of(Some(last).filter(|it| it.kind() == "command")?, line)?;
            for redirect in node.children_by_field_name("redirect", &mut node.walk()) {
                let mut cursor = redirect.walk();
                let targets = redirect.children_by_field_name("destination", &mut cursor);
                words.extend(targets.skip(1).flat_map(|it| values(source_of(it, line))));
            }
            Some(words)
        }
        _ => None,
    }
}

fn source_of<'a>(node: Node, line: &'a str) -> &'a str {
    let source = line.get(node.byte_range()).unwrap_or_default();
    let start = source.get(..source.floor_char_boundary(MAX_WORD));
    start.unwrap_or_default()
}

fn values(source: &str) -> Vec<String> {
    match Word::expand(source) {
        Some(words) => words.into_iter().map(|word| word.text).collect(),
        None => vec![unquote(source)],
    }
}

fn unquote(source: &str) -> String {
    let source = source.replace("$'", "").replace("$\"", "");
    source.replace(['\'', '"', '\\'], "")
}
