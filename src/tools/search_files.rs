//! `search_files`: finds text in files, or files by name.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use globset::{GlobBuilder, GlobMatcher};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Bytes;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Offer, Parsed};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::{blocking, text};
use crate::message::{Call, CallKind};
use crate::policy::{self, Effect, Permit};

const MAX_SHOWN: usize = 200;
/// Up to this many hits are sorted, so that the same search shows the same ones.
const MAX_COLLECTED: usize = 5_000;
const MAX_LINE_BYTES: usize = 300;
/// A line longer than this is not worth the memory to search.
const MAX_HEAP_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
pub struct SearchFiles {
    pattern: String,
    #[serde(default)]
    target: Target,
    path: Option<String>,
    file_glob: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Target {
    #[default]
    Content,
    Files,
}

#[derive(Clone)]
struct Search {
    title: String,
    root: PathBuf,
    /// `None` lists the files themselves.
    content: Option<RegexMatcher>,
    names: Vec<NameFilter>,
}

#[derive(Clone)]
struct NameFilter {
    glob: GlobMatcher,
    excludes: bool,
}

/// A file, and for a content search a line's number and text.
type Hit = (PathBuf, Option<(u64, String)>);

impl BuiltIn for SearchFiles {
    const NAME: &str = "search_files";
    const DESCRIPTION: &str = "Search file contents by regex, or with target \"files\" find files by glob. Ignored files are skipped.";

    fn parameters(_: &Offer) -> Value {
        json!({
            "type": "object",
            "properties": {
                "pattern": { "type": "string" },
                "target": { "type": "string", "enum": ["content", "files"] },
                "path": { "type": "string", "description": "Folder or file to search" },
                "file_glob": { "type": "string", "description": "Only such files, like *.rs" },
            },
            "required": ["pattern"],
        })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let root = cx.files.to_read(self.path.as_deref().unwrap_or("."));
        let pattern = text::one_line(&self.pattern, 80);
        let place = if root == cx.paths.cwd {
            String::new()
        } else {
            format!(" in {}", cx.paths.display(&root))
        };
        let globs = self.file_glob.iter().filter(|glob| !glob.is_empty());
        let mut names = globs.map(|glob| NameFilter::new(glob)).collect::<Result<Vec<_>, _>>()?;
        let (title, content) = match self.target {
            Target::Content => {
                let matcher = RegexMatcherBuilder::new()
                    .multi_line(true)
                    .crlf(true)
                    .line_terminator(Some(b'\n'))
                    .build(&self.pattern);
                let matcher =
                    matcher.map_err(|error| format!("pattern is not a valid regex ({error})"))?;
                (format!("Search for {pattern}{place}"), Some(matcher))
            }
            Target::Files => {
                // A plain word finds the names that contain it.
                let is_glob = self.pattern.contains(['*', '?', '[', '{', '/']);
                names.push(NameFilter::new(&if is_glob {
                    self.pattern
                } else {
                    format!("*{}*", self.pattern)
                })?);
                (format!("Find {pattern}{place}"), None)
            }
        };
        Ok(Box::new(Search { title, root, content, names }))
    }
}

#[async_trait]
impl Action for Search {
    fn call(&self) -> Call {
        Call::new(CallKind::Search, &self.title)
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Read(self.root.clone())]
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Beside
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        if !self.root.exists() {
            return Err(format!("{} does not exist.", cx.paths.display(&self.root)));
        }
        let search = self.clone();
        let context = cx.clone();
        let permit = run.permit.clone();
        let mut hits = blocking(move || search.walk(&context, &permit)).await;
        hits.sort();
        Ok(Output::text(report(&hits, cx)))
    }
}

impl Search {
    fn walk(&self, cx: &Context, permit: &Permit) -> Vec<Hit> {
        let real_root = policy::resolve(&self.root);
        let hits = Mutex::new(Vec::new());
        let mut walk = WalkBuilder::new(&self.root);
        walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
        walk.build_parallel().run(|| {
            let mut searcher = SearcherBuilder::new()
                .binary_detection(BinaryDetection::quit(0))
                .heap_limit(Some(MAX_HEAP_BYTES))
                .build();
            let (hits, real_root, matcher) = (&hits, &real_root, self.content.clone());
            Box::new(move |entry| {
                if cx.cancel.is_cancelled() {
                    return WalkState::Quit;
                }
                let is_file =
                    |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_file());
                let Some(entry) = entry.ok().filter(is_file) else {
                    return WalkState::Continue;
                };
                let path = entry.path();
                let relative = path.strip_prefix(&self.root).unwrap_or(path);
                if !self.names.iter().all(|filter| filter.admits(path, relative)) {
                    return WalkState::Continue;
                }
                let real = real_root.join(relative);
                let found = match &matcher {
                    Some(_) if !permit.may_open(&real) => Vec::new(),
                    Some(matcher) => matching_lines(&mut searcher, matcher, path, cx),
                    None => vec![(path.to_owned(), None)],
                };
                // Few files match, so only those are judged.
                if found.is_empty() || (matcher.is_some() && !permit.may_show(&real)) {
                    return WalkState::Continue;
                }
                let mut hits = hits.lock();
                hits.extend(found);
                if hits.len() < MAX_COLLECTED { WalkState::Continue } else { WalkState::Quit }
            })
        });
        std::mem::take(&mut hits.lock())
    }
}

impl NameFilter {
    fn new(glob: &str) -> Result<Self, String> {
        let pattern = glob.trim_start_matches('!').trim_start_matches("./");
        let built = GlobBuilder::new(pattern).literal_separator(true).build();
        let matcher = built.map_err(|error| error.to_string())?.compile_matcher();
        Ok(Self { glob: matcher, excludes: glob.starts_with('!') })
    }

    fn admits(&self, path: &Path, relative: &Path) -> bool {
        // Brackets may be part of a name, as in `app/[id]/page.tsx`.
        let matches = self.glob.is_match(relative)
            || path.ends_with(self.glob.glob().glob())
            || path.file_name().is_some_and(|name| self.glob.is_match(name));
        matches != self.excludes
    }
}

fn matching_lines(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
    cx: &Context,
) -> Vec<Hit> {
    let mut hits = Vec::new();
    let sink = Bytes(|number, line| {
        // Secrets go first, since an excerpt could hold half of one.
        let line = String::from_utf8_lossy(line);
        let line = cx.secrets.scrub(line.trim_end());
        let at = matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
        hits.push((path.to_owned(), Some((number, around(&line, at)))));
        Ok(hits.len() < MAX_COLLECTED)
    });
    // A file that cannot be read has no matches to show.
    let _ = searcher.search_path(matcher, path, sink);
    hits
}

fn around(line: &str, at: usize) -> String {
    if line.len() <= MAX_LINE_BYTES {
        return line.to_owned();
    }
    let from = line.floor_char_boundary(at.saturating_sub(MAX_LINE_BYTES / 3));
    format!("…{}…", text::head(&line[from..], MAX_LINE_BYTES))
}

fn report(hits: &[Hit], cx: &Context) -> String {
    let mut room = cx.limit.cap.saturating_sub(100);
    let lines = hits.iter().take(MAX_SHOWN).map(|(path, line)| match line {
        Some((number, text)) => format!("{}:{number}:{text}", cx.paths.display(path)),
        None => cx.paths.display(path),
    });
    let fits = |line: &String| room.checked_sub(line.len() + 1).map(|left| room = left).is_some();
    let mut lines: Vec<_> = lines.take_while(fits).collect();
    if hits.is_empty() {
        lines.push("No matches.".into());
    } else if lines.len() < hits.len() {
        let at_least = if hits.len() >= MAX_COLLECTED { "at least " } else { "" };
        lines.push(format!(
            "[{} of {at_least}{} matches shown. Narrow the search.]",
            lines.len(),
            hits.len()
        ));
    }
    lines.join("\n")
}
