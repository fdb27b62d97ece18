//! What is known of one command line: its parts, what it reads and the paths that it mentions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Policy;
use super::command::glob::Unexpanded;
use super::command::loose::LooseParse;
use super::command::syntax::{self, Part};
use super::command::touched::TouchedPaths;
use super::command::{Word, names};
use super::files::Target;
use super::named_paths::NamedPaths;
use super::places::has_credential_extension;

/// The most folders in which a line's names are looked up.
const MAX_FOLDERS: usize = 16;

pub struct CommandAnalysis<'a> {
    pub line: &'a str,
    pub cwd: &'a Path,
    /// The line's simple commands, if its syntax is understood exactly.
    pub parts: Option<Vec<Part>>,
    /// All that the line reads, if it is known to do nothing else.
    pub reads: Option<BTreeSet<PathBuf>>,
    /// The paths that the line reads, or else those that it seems to mention.
    pub targets: Vec<Target>,
    pub loose: LooseParse,
    /// The pieces of the line that may be names. A line that only reads needs none.
    pieces: Vec<Word>,
    /// The globs that were too large to add to `targets`.
    pub unexpanded: Vec<Unexpanded>,
    /// The line changes folder too often for `targets` to follow.
    pub has_unknown_folders: bool,
}

impl<'a> CommandAnalysis<'a> {
    pub fn of(policy: &Policy, line: &'a str, cwd: &'a Path) -> Self {
        let user_home = policy.places.user_home();
        let parts = if policy.has_bash { syntax::parse(line) } else { None };
        let reads = parts.as_ref().and_then(|parts| paths_only_read(policy, parts, cwd));
        let needs_loose_parse = reads.is_none() || !policy.permissions.deny.is_empty();
        let mut analysis = Self {
            line,
            cwd,
            parts,
            pieces: if reads.is_none() { names::pieces(line) } else { Vec::new() },
            reads,
            targets: Vec::new(),
            loose: if needs_loose_parse { LooseParse::of(line) } else { LooseParse::default() },
            unexpanded: Vec::new(),
            has_unknown_folders: false,
        };
        let paths = analysis.reads.clone().unwrap_or_else(|| analysis.find_mentions(user_home));
        analysis.targets = paths.iter().map(|path| Target::at(path)).collect();
        analysis
    }

    pub fn only_reads(&self) -> bool {
        self.reads.is_some()
    }

    /// The paths that a checkpoint should watch while the line runs.
    pub fn named_paths(&self, user_home: Option<&Path>) -> NamedPaths {
        match &self.reads {
            Some(paths) => NamedPaths::read(paths, self.cwd),
            None => NamedPaths::spelled(&self.loose.words, &self.pieces, self.cwd, user_home),
        }
    }

    fn find_mentions(&mut self, user_home: Option<&Path>) -> BTreeSet<PathBuf> {
        let mut touched = TouchedPaths::new(user_home);
        for folder in self.folders(user_home) {
            for name in self.pieces.iter().chain(&self.loose.patterns) {
                // In a script, `process.env` and `item.key` are not files.
                let is_code = has_credential_extension(&name.text) && !name.text.contains('/');
                if !is_code || name.is_glob || folder.join(&name.text).exists() {
                    touched.add(name, &folder);
                }
            }
            touched.paths.insert(folder);
        }
        self.unexpanded = Unexpanded::all(&touched.unexpanded);
        touched.paths
    }

    /// The folders that the shell may be in. A `cd` may start from the one before it, or not.
    fn folders(&mut self, user_home: Option<&Path>) -> Vec<PathBuf> {
        let mut folders = vec![self.cwd.to_owned()];
        let mut last = self.cwd.to_owned();
        let words = self.loose.code.split([' ', '\t', '\n', ';', '&', '(', ')']);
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

/// All that `parts` read, or `None` if one of them may do more than read.
fn paths_only_read(policy: &Policy, parts: &[Part], cwd: &Path) -> Option<BTreeSet<PathBuf>> {
    let vouch_for_none = |_: &Part, _: &Path| false;
    let touched = TouchedPaths::of(parts, cwd, policy.places.user_home(), vouch_for_none)?;
    if touched.needs_sandbox && policy.sandbox.is_err() {
        return None;
    }
    Some(touched.paths)
}
