//! The text of a command or a skill, and the prompt that it makes of some arguments.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::arguments::{self, Arguments};
use crate::base::{any_path, source};
use crate::knowledge::Knowledge;
use crate::knowledge::front_matter::Document;
use crate::knowledge::markup::{self, Span};
use crate::knowledge::origin::{Access, Origin};

const MAX_FILES: usize = 20;

pub struct Template {
    pub description: String,
    pub hint: Option<String>,
    pub path: PathBuf,
    pub(super) origin: Origin,
    pub(super) body: String,
    /// The names that the front matter gives to the arguments, in order.
    pub(super) argument_names: Vec<String>,
}

/// A prompt whose commands are yet to run, and whose files are yet to be attached.
#[derive(Default)]
pub struct Expansion {
    pub pieces: Vec<Piece>,
    pub files: Vec<Mentioned>,
    /// Why each of the other files that it mentions is left out.
    pub left_out: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// A command line, whose output takes this place in the prompt.
    Command(String),
}

/// A file that the template mentions with `@`.
pub struct Mentioned {
    pub path: PathBuf,
    /// The text is absent if the file is to be read as the user's own mentions are.
    pub text: Option<String>,
}

impl Template {
    pub(in crate::knowledge) fn new(document: &Document, path: &Path, origin: &Origin) -> Self {
        let names = document.list("arguments").into_iter().flat_map(str::split_whitespace);
        Self {
            description: document.description().to_owned(),
            hint: document.field("argument-hint").map(String::from),
            path: path.to_owned(),
            origin: origin.clone(),
            body: document.body.to_owned(),
            argument_names: names.map(String::from).collect(),
        }
    }

    /// Its hint, or else a plain one if it takes arguments. Some editors send a command that has no
    /// hint as soon as it is picked.
    pub fn hint_or_default(&self) -> Option<String> {
        self.hint.clone().or_else(|| arguments::are_taken_by(self).then(|| "arguments".into()))
    }

    /// The text with only the names of folders filled in, for a model that reads it by itself.
    pub fn text(&self, knowledge: &Knowledge) -> String {
        let mut text = self.body.clone();
        for (name, folder) in self.folders(knowledge) {
            text = text.replace(&format!("${{{name}}}"), &folder);
        }
        text
    }

    /// Makes a prompt of what the user `typed`. The template is taken apart before anything is
    /// filled in, so that an argument can never become a command.
    pub fn expand(&self, typed: &str, knowledge: &Knowledge) -> Expansion {
        let mut arguments = Arguments::new(self, typed, self.folders(knowledge));
        let mut expansion =
            Expansion { pieces: self.pieces(&mut arguments), ..Expansion::default() };
        if !arguments.were_placed() && !typed.is_empty() {
            expansion.pieces.push(Piece::Text(format!("\n\n{typed}")));
        }
        for mention in markup::mentions(&self.body) {
            let filled = arguments.in_text(&mention);
            let name = filled.trim_start_matches('@');
            if let Err(cause) = self.attach(name, knowledge, &mut expansion.files) {
                expansion.left_out.push(format!("{name} is not included: {cause}"));
            }
        }
        expansion
    }

    pub(super) fn pieces(&self, arguments: &mut Arguments) -> Vec<Piece> {
        let piece = |span| match span {
            Span::Prose(text) | Span::Code(text) | Span::Block(text) => {
                Piece::Text(arguments.in_text(text))
            }
            Span::Command(line) => Piece::Command(arguments.in_command(line)),
        };
        markup::spans(&self.body).into_iter().map(piece).collect()
    }

    fn attach(
        &self,
        name: &str,
        knowledge: &Knowledge,
        files: &mut Vec<Mentioned>,
    ) -> Result<(), String> {
        let wanted = knowledge.env.expand(Path::new(name));
        let starts = [&knowledge.cwd, knowledge.project_root(), self.folder()];
        let mut candidates = starts.into_iter().map(|start| any_path::recover(start.join(&wanted)));
        let Some(path) = candidates.find(|path| path.exists()) else {
            let was_meant = markup::looks_like_path(name);
            return if was_meant { Err("there is no such file".into()) } else { Ok(()) };
        };
        let path: PathBuf = path.components().collect();
        if !path.is_file() || files.iter().any(|file| file.path == path) {
            return Ok(());
        }
        if files.len() == MAX_FILES {
            return Err(format!("a command brings at most {MAX_FILES} files"));
        }
        let text = match self.origin.access(&path, knowledge)? {
            Access::Open => None,
            Access::Companion => source::read(&path)?,
        };
        files.push(Mentioned { path, text });
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The variables by which Claude Code and Copilot let a text name its surroundings.
    fn folders(&self, knowledge: &Knowledge) -> BTreeMap<String, String> {
        let project = knowledge.project_root();
        let mut folders = vec![
            ("CLAUDE_SKILL_DIR", self.folder()),
            ("CLAUDE_PROJECT_DIR", project),
            ("workspaceFolder", project),
        ];
        if let Origin::Plugin { folder, .. } = &self.origin {
            folders.push(("CLAUDE_PLUGIN_ROOT", folder));
        }
        folders.into_iter().map(|(name, path)| (name.into(), path.display().to_string())).collect()
    }
}
