//! A command line, and what could be made of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Policy;
use super::command::glob::Unexpanded;
use super::command::reach::Reach;
use super::command::survey::Survey;
use super::command::syntax::{self, Part};
use super::command::{Word, names};
use super::files::Target;
use super::named::Named;
use super::places::has_credential_extension;

/// The most folders in which a line's names are looked up.
const MAX_FOLDERS: usize = 16;

pub struct Case<'a> {
    pub line: &'a str,
    pub cwd: &'a Path,
    /// Present if its syntax is understood.
    pub parts: Option<Vec<Part>>,
    /// All that it reads, if it is known to do nothing else.
    pub reads: Option<BTreeSet<PathBuf>>,
    /// The paths that it reads, or else those that it seems to mention.
    pub named: Vec<Target>,
    pub survey: Survey,
    /// The pieces of the line that may be names, unless it only reads.
    pieces: Vec<Word>,
    /// The globs that were too large to add to `named`.
    pub unexpanded: Vec<Unexpanded>,
    /// It changes folder too often for `named` to follow.
    pub has_unknown_folders: bool,
}

impl<'a> Case<'a> {
    pub(super) fn study(policy: &Policy, line: &'a str, cwd: &'a Path) -> Self {
        let user_home = policy.user_home();
        let parts = policy.has_bash.then(|| syntax::parse(line)).flatten();
        let reach = parts.as_ref().and_then(|parts| Reach::of(parts, cwd, user_home, |_, _| false));
        let reach = reach.filter(|reach| !reach.needs_sandbox || policy.sandbox.is_ok());
        let needs_survey = reach.is_none() || !policy.permissions.deny.is_empty();
        let mut case = Self {
            line,
            cwd,
            parts,
            pieces: if reach.is_none() { names::pieces(line) } else { Vec::new() },
            reads: reach.map(|reach| reach.paths),
            named: Vec::new(),
            survey: if needs_survey { Survey::of(line) } else { Survey::default() },
            unexpanded: Vec::new(),
            has_unknown_folders: false,
        };
        let named = case.reads.clone().unwrap_or_else(|| case.mentions(user_home));
        case.named = named.iter().map(|path| Target::at(path)).collect();
        case
    }

    /// What the rest of the call path needs to know of the line's names.
    pub fn named_paths(&self, user_home: Option<&Path>) -> Named {
        match &self.reads {
            Some(paths) => Named::read(paths, self.cwd),
            None => Named::spelled(&self.survey.words, &self.pieces, self.cwd, user_home),
        }
    }

    fn mentions(&mut self, user_home: Option<&Path>) -> BTreeSet<PathBuf> {
        let mut reach = Reach::new(user_home);

        for folder in self.folders(user_home) {
            for name in self.pieces.iter().chain(&self.survey.patterns) {
                // In a script, `process.env` and `item.key` are not files.
                let is_code = has_credential_extension(&name.text) && !name.text.contains('/');
                if !is_code || name.is_glob || folder.join(&name.text).exists() {
                    reach.add(name, &folder);
                }
            }
            reach.paths.insert(folder);
        }
        self.unexpanded = Unexpanded::all(&reach.unexpanded);
        reach.paths
    }

    /// The folders that the shell may be in. A `cd` may start from the one before it, or not.
    fn folders(&mut self, user_home: Option<&Path>) -> Vec<PathBuf> {
        let mut folders = vec![self.cwd.to_owned()];
        let mut last = self.cwd.to_owned();
        let words = self.survey.code.split([' ', '\t', '\n', ';', '&', '(', ')']);
        let mut words = words.filter(|word| !word.is_empty());
        while words.any(|word| word == "cd" || word == "pushd") {
            let target = words.next().and_then(Word::expand).and_then(|mut it| it.pop());
            let Some(target) = target.and_then(|it| it.path(user_home)) else {
                continue;
            };
            let from_start = self.cwd.join(&target);
            last.push(target);
            if !last.is_dir() && from_start.is_dir() {
                last = from_start;
            }
            last = super::paths::tidy(&last);
            if folders.len() == MAX_FOLDERS {
                self.has_unknown_folders = true;
                break;
            }
            if !folders.contains(&last) {
                folders.push(last.clone());
            }
        }
        folders
    }
}
