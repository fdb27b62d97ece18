//! A generous reading of any command line: the programs that it may run, and its globs.
//!
//! It serves only to refuse or to ask. A name that is computed at run time escapes it.

use super::nodes::{self, MAX_WORD};
use super::{Word, heredoc, names, scripts, syntax};

/// How deep to look into strings that are commands themselves, as in `sh -c "sh -c '…'"`.
pub const MAX_NESTING: usize = 4;
const MAX_WORDS_KEPT: usize = 300;

#[derive(Default)]
pub struct LooseParse {
    /// The unquoted words of each command.
    commands: Vec<Vec<String>>,
    /// The words with globs, braces or spaces, which mean something only where a shell reads them.
    pub patterns: Vec<Word>,
    /// The first words, unquoted, in the order of the text. Those of its scripts follow.
    pub words: Vec<String>,
    /// The line and its scripts, without the here-documents that are only data.
    pub code: String,
    /// A bound was reached, so a command may have been missed.
    pub is_partial: bool,
}

/// A text that may be run.
struct Script {
    text: String,
    /// A shell will read the text. If not, it is just a wrapper's argument, in which `*` may mean
    /// anything.
    is_for_shell: bool,
}

/// What one text holds, without looking into its scripts.
#[derive(Default)]
struct ScriptContents {
    commands: Vec<Vec<String>>,
    /// Here-documents and here-strings.
    inputs: Vec<String>,
    /// The sources of its words.
    words: Vec<String>,
    is_partial: bool,
}

impl LooseParse {
    pub fn of(line: &str) -> Self {
        let mut loose = Self::default();
        loose.scan(&Script::for_shell(line.to_owned()), MAX_NESTING);
        loose.patterns.sort_unstable();
        loose.patterns.dedup();
        loose
    }

    /// Each run of words that may be a program and its arguments.
    pub fn invocations(&self) -> impl Iterator<Item = &[String]> {
        self.commands.iter().flat_map(|words| {
            let starts = if scripts::wraps(words) { words.len() } else { 1 };
            (0..starts).filter_map(|start| words.get(start..))
        })
    }

    fn scan(&mut self, script: &Script, nesting: usize) {
        let heredoc::Split { code, bodies } = heredoc::split(&script.text);
        let mut contents = ScriptContents::default();
        contents.inputs.extend(bodies.into_iter().map(String::from));
        contents.read(&code);
        if code.contains("\\\n") {
            contents.read(&code.replace("\\\n", ""));
        }
        contents.commands.sort_unstable();
        contents.commands.dedup();
        self.is_partial |= contents.is_partial;
        let room = MAX_WORDS_KEPT.saturating_sub(self.words.len());
        self.words.extend(contents.words.iter().flat_map(|word| nodes::values(word)).take(room));
        if script.is_for_shell {
            self.patterns.extend(contents.words.iter().flat_map(|word| names::patterns(word)));
            self.code.extend([&code, "\n"]);
        }
        // Only so much text can be new: the rest is nested, and was seen above.
        let mut budget = 2 * script.text.len();
        for inner in contents.scripts() {
            if nesting > 0 && inner.text.len() <= budget {
                budget -= inner.text.len();
                self.scan(&inner, nesting - 1);
            } else {
                self.skim(&inner);
            }
        }
        self.commands.extend(contents.commands);
    }

    /// Takes what it can from a script for which no budget is left.
    fn skim(&mut self, script: &Script) {
        self.is_partial = true;
        if script.is_for_shell {
            let text = nodes::unquote(&script.text);
            self.patterns.extend(nodes::split_roughly(&text).flatten().flat_map(names::patterns));
            self.code.extend([&text, "\n"]);
        }
    }
}

impl Script {
    fn for_shell(text: String) -> Self {
        Self { text, is_for_shell: true }
    }
}

impl ScriptContents {
    fn read(&mut self, code: &str) {
        let tree = syntax::tree(code);
        for node in tree.iter().flat_map(nodes::all) {
            let source = nodes::source(node, code);
            match node.kind() {
                "heredoc_body" => self.inputs.extend(code.get(node.byte_range()).map(String::from)),
                "herestring_redirect" => {
                    let word = source.split_once("<<<").map_or(source, |(_, word)| word.trim());
                    self.inputs.extend(nodes::values(&word.replace("\\n", "\n")));
                }
                kind if kind == "number" || nodes::is_word(node) => {
                    self.words.push(source.to_owned())
                }
                _ => {}
            }
            if nodes::is_word(node) && node.byte_range().len() > MAX_WORD {
                self.is_partial = true;
                self.inputs.extend(code.get(node.byte_range()).map(nodes::unquote));
            }
            if let Some(words) = nodes::words(node) {
                self.add_command(words.into_iter().map(|word| nodes::source(word, code)));
            }
        }
        // The exact parse splits words as bash does, which tree-sitter does not always do.
        self.commands.extend(syntax::parse(code).iter().flatten().map(syntax::Part::texts));
        let is_doubtful = code.contains(['\r', '`']) || code.contains("\n\\");
        if is_doubtful || tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
            nodes::split_roughly(code).for_each(|words| self.add_command(words.into_iter()));
        }
        if tree.is_none() {
            self.is_partial = true;
            let words = nodes::split_roughly(code).flatten().flat_map(|it| it.split(['<', '>']));
            self.words.extend(words.map(String::from));
            self.inputs.push(nodes::unquote(code));
        }
    }

    fn add_command<'a>(&mut self, sources: impl Iterator<Item = &'a str>) {
        let mut words = Vec::new();
        for source in sources {
            self.is_partial |= names::has_choices(source) && Word::expand(source).is_none();
            words.extend(nodes::values(source));
        }
        self.commands.push(words);
    }

    fn scripts(&self) -> Vec<Script> {
        let mut found = Vec::new();
        let mut is_cut = false;
        for words in self.commands.iter().filter(|words| scripts::wraps(words)) {
            let is_for_shell = scripts::shell_arguments(words).is_some();
            is_cut |= is_for_shell && self.is_partial;
            let texts = words.iter().filter(|word| word.contains([' ', '\n', ';', '|', '&']));
            found.extend(texts.map(|text| Script { text: text.clone(), is_for_shell }));
        }
        // Pipes and descriptors can carry any of the line's texts to that shell.
        if is_cut || self.commands.iter().any(|words| scripts::takes_script(words)) {
            let inputs = self.inputs.iter().map(|it| it.replace("\\$", "$").replace("\\`", "`"));
            let printed = self.commands.iter().filter_map(|words| scripts::printed(words));
            found.extend(inputs.chain(printed).map(Script::for_shell));
        }
        found
    }
}
