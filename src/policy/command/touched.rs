//! Follows a command through the file system to find what it would touch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::readers::{Reading, reading};
use super::syntax::{Joint, Part};
use super::{Word, glob};
use crate::policy::paths::{resolve, tidy};

/// The most folder entries that one command's globs may look at.
const MAX_ENTRIES: usize = 20_000;
const MAX_FOLDERS: usize = 16;

/// The paths that a command line reads or names. They are absolute, but not resolved.
pub struct TouchedPaths<'a> {
    pub paths: BTreeSet<PathBuf>,
    /// The globs for which no budget was left, each with the folder that it starts from.
    pub unexpanded: Vec<(PathBuf, PathBuf)>,
    /// One of the readers can be trusted only in the sandbox.
    pub needs_sandbox: bool,
    user_home: Option<&'a Path>,
    budget: usize,
}

impl<'a> TouchedPaths<'a> {
    /// What `parts` read, if each of them either only reads or is vouched for, in every folder that
    /// it may run in.
    pub fn of(
        parts: &[Part],
        cwd: &Path,
        user_home: Option<&'a Path>,
        mut vouches: impl FnMut(&Part, &Path) -> bool,
    ) -> Option<Self> {
        let mut touched = Self::new(user_home);
        // A `cd` can fail or be skipped, so the shell may be in any of several folders.
        let mut visited = BTreeSet::from([cwd.to_owned(), resolve(cwd)]);
        let mut folders = visited.clone();
        for part in parts {
            if matches!(part.joint, Joint::Then | Joint::Or) {
                folders.clone_from(&visited);
            }
            if visited.len() > MAX_FOLDERS {
                return None;
            }
            let reading = reading(&part.words);
            let only_reads = reading.is_some() && part.outputs.is_empty();
            touched.needs_sandbox |= reading.as_ref().is_some_and(|it| it.needs_sandbox);
            let mut destinations = BTreeSet::new();
            for folder in &folders {
                for input in &part.inputs {
                    touched.add(input, folder)?;
                }
                if !only_reads && !vouches(part, folder) {
                    return None;
                }
                if let Some(reading) = &reading {
                    destinations.extend(touched.read(part, reading, folder)?);
                }
            }
            if reading.is_some_and(|it| it.moves_shell) {
                if matches!(part.joint, Joint::Then | Joint::And) && !is_piped(part, parts) {
                    folders.clear();
                }
                visited.extend(destinations.iter().cloned());
                touched.paths.extend(destinations.iter().cloned());
                folders.extend(destinations);
            }
        }
        Some(touched)
    }

    pub fn new(user_home: Option<&'a Path>) -> Self {
        Self {
            paths: BTreeSet::new(),
            unexpanded: Vec::new(),
            needs_sandbox: false,
            user_home,
            budget: MAX_ENTRIES,
        }
    }

    /// Adds the paths that `word` may stand for. Gives up if one would pass for an option.
    pub fn add(&mut self, word: &Word, folder: &Path) -> Option<Vec<PathBuf>> {
        let mut paths = self.matches(word, folder)?;
        let is_option = |path: &PathBuf| path.to_string_lossy().starts_with(['-', '(', '!']);
        let has_option = paths.iter().any(is_option);
        paths.push(word.path(self.user_home)?);
        let paths: Vec<_> = paths.iter().map(|path| folder.join(path)).collect();
        self.paths.extend(paths.iter().cloned());
        (!has_option).then_some(paths)
    }

    /// Adds what one command reads from `folder`, and returns where a `cd` would lead.
    fn read(&mut self, part: &Part, reading: &Reading, folder: &Path) -> Option<[PathBuf; 2]> {
        let base = match reading.base {
            Some(base) => folder.join(base.path(self.user_home)?),
            None => folder.to_owned(),
        };
        for word in part.words.iter().filter(|word| word.is_glob) {
            // Git's own folder is not the one in which the shell expands globs.
            let is_path = reading.paths.iter().any(|path| std::ptr::eq(*path, word));
            if (!is_path || reading.base.is_some()) && !self.matches(word, folder)?.is_empty() {
                return None;
            }
        }
        for word in &reading.paths {
            let paths = self.add(word, &base)?;
            if reading.follows_links && paths.iter().any(|path| path.is_dir()) {
                return None;
            }
        }
        self.paths.extend(reading.names.iter().map(|name| base.join(name.trim_start_matches('/'))));
        // Bash takes `link/..` by its spelling first, and by where it leads if that fails.
        let destinations = [tidy(&base), resolve(&base)];
        self.paths.insert(base);
        Some(destinations)
    }

    fn matches(&mut self, word: &Word, folder: &Path) -> Option<Vec<PathBuf>> {
        if !word.is_glob {
            return Some(Vec::new());
        }
        let pattern = word.path(self.user_home)?;
        let matches = glob::matches(folder, &pattern, &mut self.budget);
        if matches.is_none() {
            self.unexpanded.push((folder.to_owned(), pattern));
        }
        matches
    }
}

/// A `cd` that feeds a pipe runs in a shell of its own.
fn is_piped(part: &Part, parts: &[Part]) -> bool {
    let mut pairs = parts.iter().zip(parts.iter().skip(1));
    pairs.any(|(this, next)| std::ptr::eq(this, part) && next.joint == Joint::Pipe)
}
