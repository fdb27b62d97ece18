//! Going through the files that a search covers.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::content::{Matches, Reader};
use super::{OutputMode, Search};
use crate::policy::{self, Permit};
use crate::tools::Context;
use crate::workspace::git_index;

/// Up to this many lines or files are sorted, so that the same search shows the same ones.
const MAX_COLLECTED: usize = 5_000;
/// Ignored folders can be far larger than the project, and are seldom what was meant.
const TIME_FOR_IGNORED: Duration = Duration::from_secs(1);

pub struct Walk<'a> {
    pub search: &'a Search,
    pub cx: &'a Context,
    pub permit: &'a Permit,
    real_root: PathBuf,
    real_cwd: PathBuf,
}

#[derive(Default)]
pub struct Findings {
    /// The files that match, in the order of their paths.
    pub files: Vec<(PathBuf, Matches)>,
    pub skipped: Vec<(Skip, PathBuf)>,
    /// Every file that was come across, whatever its name.
    pub visited: HashSet<PathBuf>,
    /// The walk stopped before it had seen everything.
    pub is_partial: bool,
    collected: usize,
}

/// Why something was not searched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    Protected,
    Unreadable,
    Link,
    Pdf,
    Binary,
}

impl From<io::Error> for Skip {
    fn from(_: io::Error) -> Self {
        Self::Unreadable
    }
}

impl<'a> Walk<'a> {
    pub fn new(search: &'a Search, cx: &'a Context, permit: &'a Permit) -> Self {
        let real_root = policy::resolve(&search.root);
        Self { search, cx, permit, real_root, real_cwd: policy::resolve(&cx.paths.cwd) }
    }

    /// Searches what git would list: the files that are tracked, and those that are not ignored.
    pub fn listed_files(&self) -> Findings {
        let repository = git_index::repository_of(&self.real_root);
        let mut builder = self.builder();
        // The ignore files above a repository, or above a folder that is in none, are not about it.
        builder.require_git(repository.is_some()).parents(repository.is_some());
        let findings = Mutex::new(Findings::default());
        self.run(&builder, &HashSet::new(), None, &findings);
        if let Some(repository) = repository {
            self.visit_tracked(repository, &findings);
        }
        findings.into_inner().sorted()
    }

    /// Searches, for a short time, the files that `listed` passed over.
    pub fn ignored_files(&self, listed: &Findings) -> Findings {
        let mut builder = self.builder();
        builder.standard_filters(false);
        let findings = Mutex::new(Findings::default());
        self.run(&builder, &listed.visited, Some(Instant::now() + TIME_FOR_IGNORED), &findings);
        findings.into_inner().sorted()
    }

    /// The resolved path of a file that the walk came to without following a link.
    pub fn real(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.search.root) {
            Ok(relative) if !relative.as_os_str().is_empty() => self.real_root.join(relative),
            _ => self.real_root.clone(),
        }
    }

    pub fn admits(&self, path: &Path) -> bool {
        let bases = [self.search.root.as_path(), &self.cx.paths.cwd];
        self.search.names.iter().all(|filter| filter.admits(path, bases))
    }

    fn builder(&self) -> WalkBuilder {
        let mut builder = WalkBuilder::new(&self.search.root);
        builder.hidden(false).filter_entry(|entry| entry.file_name() != ".git");
        builder
    }

    fn reader(&self) -> Option<Reader<'_>> {
        Some(Reader::new(self.search, self.search.content.as_ref()?, self.cx))
    }

    fn run(
        &self,
        builder: &WalkBuilder,
        known: &HashSet<PathBuf>,
        deadline: Option<Instant>,
        findings: &Mutex<Findings>,
    ) {
        builder.build_parallel().run(|| {
            let mut reader = self.reader();
            Box::new(move |entry| {
                if self.must_stop(findings) || deadline.is_some_and(|end| Instant::now() > end) {
                    findings.lock().is_partial = true;
                    return WalkState::Quit;
                }
                match entry {
                    Ok(entry) if known.contains(entry.path()) => {}
                    Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                        self.visit(entry.path(), &self.real(entry.path()), &mut reader, findings);
                    }
                    Ok(entry) if entry.path_is_symlink() && entry.depth() > 0 => {
                        self.visit_indirect(entry.path(), &mut reader, findings);
                    }
                    Err(ignore::Error::WithPath { path, .. }) => {
                        findings.lock().skipped.push((Skip::Unreadable, path));
                    }
                    _ => {}
                }
                WalkState::Continue
            })
        });
    }

    fn must_stop(&self, findings: &Mutex<Findings>) -> bool {
        self.cx.cancel.is_cancelled() || findings.lock().collected >= MAX_COLLECTED
    }

    /// Git lists a tracked file even if a rule ignores it.
    fn visit_tracked(&self, repository: &Path, findings: &Mutex<Findings>) {
        let Ok(prefix) = self.real_root.strip_prefix(repository) else {
            return;
        };
        if !self.real_root.is_dir() || findings.lock().is_partial {
            return;
        }
        let mut reader = self.reader();
        for tracked in git_index::tracked_files(repository) {
            let Ok(relative) = tracked.strip_prefix(prefix) else {
                continue;
            };
            let path = self.search.root.join(relative);
            if findings.lock().visited.contains(&path) {
                continue;
            }
            if self.must_stop(findings) {
                findings.lock().is_partial = true;
                return;
            }
            if path.is_file() {
                self.visit_indirect(&path, &mut reader, findings);
            }
        }
    }

    /// Visits a path that may lead anywhere, if it stays where the search has leave to read.
    fn visit_indirect(&self, path: &Path, reader: &mut Option<Reader>, findings: &Mutex<Findings>) {
        let real = policy::resolve(path);
        let is_within_root = real.starts_with(&self.real_root);
        let may_read = is_within_root || real.starts_with(&self.real_cwd);
        if real.is_file() && (may_read || reader.is_none()) {
            return self.visit(path, &real, reader, findings);
        }
        let mut findings = findings.lock();
        findings.visited.insert(path.to_owned());
        if !is_within_root && real.exists() {
            findings.skipped.push((Skip::Link, path.to_owned()));
        }
    }

    fn visit(
        &self,
        path: &Path,
        real: &Path,
        reader: &mut Option<Reader>,
        findings: &Mutex<Findings>,
    ) {
        let outcome = match reader {
            _ if !self.admits(path) => Ok(Matches::default()),
            None => Ok(Matches { count: 1, lines: Vec::new() }),
            Some(_) if !self.permit.may_open(real) => Ok(Matches::default()),
            // Few files match, so only those are judged.
            Some(reader) => match reader.search(path) {
                Ok(found) if found.count > 0 && !self.permit.may_show(real) => {
                    Ok(Matches::default())
                }
                outcome => outcome,
            },
        };
        let mut findings = findings.lock();
        findings.visited.insert(path.to_owned());
        match outcome {
            Ok(found) if found.count == 0 => {}
            Ok(found) => {
                // A count is of use only if it is whole.
                if self.search.output_mode != OutputMode::Count {
                    findings.collected += found.count.min(self.search.limit);
                }
                findings.files.push((path.to_owned(), found));
            }
            Err(skip) => findings.skipped.push((skip, path.to_owned())),
        }
    }
}

impl Findings {
    fn sorted(mut self) -> Self {
        self.files.sort_by(|(one, _), (other, _)| one.cmp(other));
        self
    }
}
