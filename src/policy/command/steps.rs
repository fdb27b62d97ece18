//! A best guess at what any command line does, in order, and in which folder.
//!
//! It serves only to ask. A word whose value is computed at run time is left out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tree_sitter::Node;

use super::loose::MAX_NESTING;
use super::options::listed;
use super::word::texts;
use super::{Word, heredoc, names, nodes, scripts, syntax};
use crate::policy::paths::tidy;

/// The most words that a variable stands for.
const MAX_VALUES: usize = 256;

pub struct Step {
    pub folder: PathBuf,
    pub kind: StepKind,
}

pub enum StepKind {
    Run(Vec<Word>),
    /// A redirection that empties this file.
    Overwrite(Word),
    Append(Word),
}

pub fn steps(line: &str, cwd: &Path, user_home: Option<&Path>) -> Vec<Step> {
    let mut shell = Shell {
        user_home,
        folder: Some(cwd.to_owned()),
        variables: HashMap::new(),
        steps: Vec::new(),
        has_made_folder: false,
    };
    shell.follow(line, MAX_NESTING);
    shell.steps
}

struct Shell<'a> {
    user_home: Option<&'a Path>,
    /// The folder is unknown, and no step is noted, after a `cd` that cannot be followed.
    folder: Option<PathBuf>,
    /// The sources of the words that a variable may hold.
    variables: HashMap<String, Vec<String>>,
    steps: Vec<Step>,
    /// An earlier command may have made a folder that does not exist yet.
    has_made_folder: bool,
}

impl Shell<'_> {
    fn follow(&mut self, script: &str, nesting: usize) {
        let heredoc::Split { code, bodies } = heredoc::split(script);
        let Some(tree) = syntax::tree(&code) else {
            for sources in nodes::split_roughly(&code) {
                self.run(sources.into_iter().flat_map(names::words).collect(), "", nesting);
            }
            return;
        };
        let mut inputs: Vec<String> = bodies.into_iter().map(String::from).collect();
        // Where each open subshell ends, and the folder that holds again after it.
        let mut subshells: Vec<(usize, Option<PathBuf>)> = Vec::new();
        let mut script_folder = None;
        for node in nodes::all(&tree) {
            while let Some((_, outer)) = subshells.pop_if(|(end, _)| *end <= node.start_byte()) {
                self.folder = outer;
            }
            match node.kind() {
                "subshell" | "command_substitution" => {
                    subshells.push((node.end_byte(), self.folder.clone()));
                }
                "variable_assignment" => self.assign(node, "name", &code),
                "for_statement" => self.assign(node, "variable", &code),
                "file_redirect" => self.redirect(node, &code),
                "heredoc_body" => inputs.extend(code.get(node.byte_range()).map(String::from)),
                "herestring_redirect" => {
                    let word = nodes::source(node, &code).trim_start_matches('<');
                    inputs.extend(nodes::values(word.trim()));
                }
                "command" => {
                    let words = nodes::words(node).unwrap_or_default().into_iter();
                    let words: Vec<_> = words.flat_map(|word| self.values(word, &code)).collect();
                    let texts = texts(&words);
                    inputs.extend(scripts::printed(&texts));
                    if scripts::takes_script(&texts) {
                        script_folder = self.folder.clone();
                    }
                    self.run(words, code.get(node.end_byte()..).unwrap_or_default(), nesting);
                }
                _ => {}
            }
        }
        if script_folder.is_some() {
            self.folder = script_folder;
            self.follow_inner(&inputs.join("\n"), nesting);
        }
    }

    fn follow_inner(&mut self, script: &str, nesting: usize) {
        if let Some(nesting) = nesting.checked_sub(1) {
            let folder = self.folder.clone();
            self.follow(script, nesting);
            self.folder = folder;
        }
    }

    /// `after` is the text that follows the command.
    fn run(&mut self, words: Vec<Word>, after: &str, nesting: usize) {
        let texts = texts(&words);
        match texts.first().map(String::as_str) {
            Some("cd" | "pushd") => return self.change_folder(words.get(1), after),
            Some("popd") => self.folder = None,
            Some(program) => self.has_made_folder |= listed("mkdir git cp mv tar unzip", program),
            None => return,
        }
        let arguments = scripts::shell_arguments(&texts).unwrap_or_default();
        if let Some(script) = arguments.iter().find(|it| it.contains(' ')) {
            self.follow_inner(script, nesting);
        }
        self.push(StepKind::Run(words));
    }

    fn change_folder(&mut self, target: Option<&Word>, after: &str) {
        let target = target.filter(|it| !it.text.starts_with('-') && !it.is_glob);
        let next = match (target.and_then(|it| it.path(self.user_home)), &self.folder) {
            (Some(target), Some(folder)) => Some(tidy(&folder.join(target))),
            (target, _) => target.filter(|it| it.is_absolute()),
        };
        // After a `cd` that fails unchecked, the rest of the line runs where the shell was.
        let is_checked = ["&&", "||"].iter().any(|it| after.trim_start().starts_with(it));
        if is_checked || self.has_made_folder || next.as_ref().is_none_or(|it| it.is_dir()) {
            self.folder = next;
        }
    }

    fn assign(&mut self, node: Node, name_field: &str, code: &str) {
        let Some(name) = node.child_by_field_name(name_field) else {
            return;
        };
        let mut cursor = node.walk();
        let values = node.children_by_field_name("value", &mut cursor).take(MAX_VALUES);
        let values = values.map(|value| nodes::source(value, code).to_owned()).collect();
        self.variables.insert(nodes::source(name, code).to_owned(), values);
    }

    fn redirect(&mut self, node: Node, code: &str) {
        let operator =
            nodes::source(node, code).trim_start_matches(|it| "0123456789&".contains(it));
        let Some(destination) = node.child_by_field_name("destination") else {
            return;
        };
        for word in self.values(destination, code) {
            if operator.starts_with(">>") {
                self.push(StepKind::Append(word));
            } else if operator.starts_with('>') && !operator.starts_with(">&") {
                self.push(StepKind::Overwrite(word));
            }
        }
    }

    /// What a word stands for. One variable that the line itself has set is filled in.
    fn values(&self, node: Node, code: &str) -> Vec<Word> {
        let source = nodes::source(node, code);
        let known = split_at_variable(source)
            .and_then(|(before, name, after)| Some((before, self.variables.get(name)?, after)));
        let Some((before, values, after)) = known else {
            return names::words(source);
        };
        let fill = |value: &String| format!("{before}{value}{after}").replace('"', "");
        values.iter().flat_map(|value| names::words(&fill(value))).collect()
    }

    fn push(&mut self, kind: StepKind) {
        if let Some(folder) = &self.folder {
            self.steps.push(Step { folder: folder.clone(), kind });
        }
    }
}

/// The text before the first `$name` or `${name}`, that name, and the text after it.
fn split_at_variable(source: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = source.split_once('$')?;
    let (name, after) = match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => {
            let end = rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
            rest.split_at(end.unwrap_or(rest.len()))
        }
    };
    (!before.contains('\'')).then_some((before, name, after))
}
