//! The files that a command line plainly removes, empties or replaces.

use std::path::{Path, PathBuf};

use super::find::Filter;
use super::options::listed;
use super::scripts::{program_name, wraps};
use super::steps::{Step, StepKind};
use super::word::texts;
use super::{Word, glob};
use crate::policy::paths::{resolve, resolve_entry};

/// The most folder entries that one command's globs may look at.
const MAX_ENTRIES: usize = 20_000;
const REMOVERS: &str = "rm unlink shred rimraf";
const PROGRAMS: &str = "rm unlink shred rimraf truncate tee dd cp mv install ln rsync find git";

/// What is lost at or below one path, whose symlinks are resolved.
pub struct Loss {
    pub path: PathBuf,
    pub scope: LossScope,
}

#[derive(Clone)]
pub enum LossScope {
    Everything,
    /// What `find` selects.
    Found(Filter),
    /// The files that also lie below this other folder.
    CopiedFrom(PathBuf),
    Cleaned(Clean),
}

/// What `git clean` was told to remove.
#[derive(Clone)]
pub struct Clean {
    pub takes_ignored: bool,
    pub takes_repositories: bool,
    /// Patterns for the names that it spares.
    pub spared: Vec<String>,
}

pub struct Losses<'a> {
    pub found: Vec<Loss>,
    user_home: Option<&'a Path>,
    folder: PathBuf,
    budget: usize,
}

impl<'a> Losses<'a> {
    pub fn of(steps: &[Step], user_home: Option<&'a Path>) -> Self {
        let mut losses =
            Self { found: Vec::new(), user_home, folder: PathBuf::new(), budget: MAX_ENTRIES };
        for (at, step) in steps.iter().enumerate() {
            losses.folder.clone_from(&step.folder);
            match &step.kind {
                StepKind::Run(words) => losses.run(words, &steps[at + 1..]),
                StepKind::Overwrite(word) => losses.overwrite(word),
                StepKind::Append(_) => {}
            }
        }
        losses
    }

    fn run(&mut self, words: &[Word], later: &[Step]) {
        let candidates = if wraps(&texts(words)) { words.len() } else { 1 };
        let is_known = |word: &Word| listed(PROGRAMS, &program_name(&word.text));
        let Some(start) = words.iter().take(candidates).position(is_known) else {
            return;
        };
        let (program, args) = (program_name(&words[start].text), &words[start + 1..]);
        let has = |letters, long| has_option(args, letters, long);
        match program.as_str() {
            "rm" if !has("rR", "--recursive") => {
                let mut paths = self.paths(&operands(args, ""));
                paths.retain(|path| !path.is_dir());
                paths.iter().for_each(|path| self.remove(path, LossScope::Everything));
            }
            "rm" | "unlink" | "rimraf" => {
                let paths = self.paths(&operands(args, ""));
                paths.iter().for_each(|path| self.remove(path, LossScope::Everything));
            }
            "tee" if has("a", "--append") => {}
            "tee" | "truncate" | "shred" => {
                operands(args, "-s -r -n").into_iter().for_each(|word| self.overwrite(word));
            }
            "dd" => {
                let outputs = args.iter().filter_map(|word| word.text.strip_prefix("of="));
                outputs.for_each(|path| self.overwrite(&Word::literal(path)));
            }
            "cp" | "mv" if has("nb", "--no-clobber") => {}
            "ln" if !has("f", "--force") => {}
            "rsync" if has("n", "--dry-run") => {}
            "find" => self.find(args, later),
            "git" => self.git(args),
            _ => self.replace(args),
        }
    }

    /// Copies or moves the sources among `args` onto their destination.
    fn replace(&mut self, args: &[Word]) {
        let mut sources = operands(args, "-m -o -g -e -t --exclude");
        let named = args.iter().skip_while(|word| word.text != "-t").nth(1);
        let Some(destination) = named.or_else(|| sources.pop()) else {
            return;
        };
        let Some(destination) = self.paths(&[destination]).pop().map(|it| resolve(&it)) else {
            return;
        };
        let deletes = args.iter().any(|word| word.text.starts_with("--delete"));
        for word in sources {
            let means_contents = word.text.ends_with("/.") || deletes && word.text.ends_with('/');
            for source in self.paths(&[word]) {
                let path = match source.file_name() {
                    Some(name) if destination.is_dir() && !means_contents => destination.join(name),
                    _ => destination.clone(),
                };
                let merges = path.is_dir() && !deletes;
                let scope =
                    if merges { LossScope::CopiedFrom(source) } else { LossScope::Everything };
                self.found.push(Loss { path: resolve(&path), scope });
            }
        }
    }

    fn find(&mut self, args: &[Word], later: &[Step]) {
        let is_remover = |word: &Word| listed(REMOVERS, &program_name(&word.text));
        let next = later.iter().find_map(|step| match &step.kind {
            StepKind::Run(words) => Some(words),
            _ => None,
        });
        let feeds_remover = next.is_some_and(|words| {
            words.first().is_some_and(|it| it.text == "xargs") && words.iter().any(is_remover)
        });
        let mut action = args.iter().skip_while(|it| !listed("-exec -execdir", &it.text));
        let runs_remover = feeds_remover || action.any(is_remover);
        if !runs_remover && args.iter().all(|word| word.text != "-delete") {
            return;
        }
        let args = &args[args.iter().take_while(|it| listed("-H -L -P", &it.text)).count()..];
        let count = args.iter().take_while(|it| !it.text.starts_with(['-', '(', '!'])).count();
        let (starts, expression) = args.split_at(count);
        let here = [Word::literal(".")];
        for start in if starts.is_empty() { &here } else { starts } {
            let mut filter = Filter::parse(&start.text, &texts(expression));
            filter.takes_folders = runs_remover;
            for path in self.paths(&[start]) {
                self.remove(&path, LossScope::Found(filter.clone()));
            }
        }
    }

    fn git(&mut self, mut args: &[Word]) {
        let args = loop {
            args = match args {
                [clean, rest @ ..] if clean.text == "clean" => break rest,
                [flag, folder, rest @ ..] if flag.text == "-C" => {
                    self.folder.push(folder.path(self.user_home).unwrap_or_default());
                    rest
                }
                [flag, _, rest @ ..] if flag.text == "-c" => rest,
                [flag, rest @ ..] if flag.text.starts_with('-') => rest,
                _ => return,
            };
        };
        if has_option(args, "n", "--dry-run") {
            return;
        }
        let clean = Clean::parse(args);
        let here = Word::literal(".");
        let mut starts = operands(args, "-e --exclude");
        if starts.is_empty() || starts.iter().any(|it| it.text.contains(['*', ':'])) {
            starts = vec![&here];
        }
        for path in self.paths(&starts) {
            self.remove(&path, LossScope::Cleaned(clean.clone()));
        }
    }

    /// Removing a link spares what it leads to.
    fn remove(&mut self, path: &Path, scope: LossScope) {
        self.found.push(Loss { path: resolve_entry(path), scope });
    }

    fn overwrite(&mut self, word: &Word) {
        for path in self.paths(&[word]).iter().filter(|path| path.is_file()) {
            self.found.push(Loss { path: resolve(path), scope: LossScope::Everything });
        }
    }

    /// A glob that is too large to expand stands for the whole of its folder.
    fn paths(&mut self, words: &[&Word]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for word in words.iter().filter(|word| !word.text.is_empty()) {
            let Some(path) = word.path(self.user_home) else { continue };
            if word.is_glob {
                let matches = glob::matches(&self.folder, &path, &mut self.budget);
                let mut matches = matches.unwrap_or_else(|| vec![glob::split(&path).0]);
                matches.retain(|it| !it.ends_with(".."));
                paths.extend(matches);
            }
            paths.push(path);
        }
        paths.iter().map(|path| self.folder.join(path)).collect()
    }
}

impl Clean {
    fn parse(args: &[Word]) -> Self {
        let values = args.windows(2).filter(|pair| listed("-e --exclude", &pair[0].text));
        let attached = args.iter().filter_map(|word| word.text.strip_prefix("--exclude="));
        let spared = values.map(|pair| pair[1].text.as_str()).chain(attached);
        let forces = args.iter().map(|word| match word.text.as_str() {
            "--force" => 1,
            text => letters(text).matches('f').count(),
        });
        Self {
            takes_ignored: has_option(args, "xX", ""),
            takes_repositories: forces.sum::<usize>() > 1,
            spared: spared.map(|pattern| pattern.trim_matches('/').to_owned()).collect(),
        }
    }
}

/// The words that are no options, nor the values of those in `with_value`.
fn operands<'a>(args: &'a [Word], with_value: &str) -> Vec<&'a Word> {
    let mut operands = Vec::new();
    let mut words = args.iter();
    while let Some(word) = words.next() {
        match word.text.as_str() {
            "--" => operands.extend(words.by_ref()),
            option if listed(with_value, option) => drop(words.next()),
            option if option.starts_with('-') => {}
            _ => operands.push(word),
        }
    }
    operands
}

fn has_option(args: &[Word], any_letter: &str, long: &str) -> bool {
    let is_it = |text: &str| letters(text).contains(|it| any_letter.contains(it));
    args.iter().any(|word| is_it(&word.text) || !long.is_empty() && word.text == long)
}

/// The letters of a word such as `-rf`.
fn letters(text: &str) -> &str {
    text.strip_prefix('-').filter(|rest| !rest.starts_with('-')).unwrap_or_default()
}
