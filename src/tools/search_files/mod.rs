//! `search_files`: finds text in files, or files by name.

mod content;
mod miss;
mod names;
mod report;
mod walk;

use std::path::PathBuf;

use async_trait::async_trait;
use grep_regex::RegexMatcher;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::{blocking, text};
use crate::message::{Call, CallKind};
use crate::policy::{Effect, Permit};
use names::NameFilter;
use walk::Walk;

const MAX_SHOWN: usize = 200;
const MAX_CONTEXT_LINES: usize = 50;

#[derive(Deserialize)]
pub struct SearchFiles {
    pattern: String,
    #[serde(default)]
    target: Target,
    path: Option<String>,
    file_glob: Option<String>,
    #[serde(default)]
    context: usize,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    output_mode: OutputMode,
    /// `limit` and `type` are not in the schema, but other agents' searches have them.
    limit: Option<usize>,
    /// A kind of file as ripgrep names it, such as `rust`.
    #[serde(rename = "type")]
    file_type: Option<String>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Target {
    #[default]
    #[serde(alias = "grep")]
    Content,
    #[serde(alias = "find", alias = "file")]
    Files,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    #[default]
    Content,
    FilesOnly,
    Count,
}

#[derive(Clone)]
struct Search {
    pattern: String,
    /// The end of the card's title, which names `root` unless that is the session's folder.
    place: String,
    root: PathBuf,
    /// `None` lists the files themselves.
    content: Option<RegexMatcher>,
    names: Vec<NameFilter>,
    ignore_case: bool,
    context: usize,
    output_mode: OutputMode,
    limit: usize,
}

impl BuiltIn for SearchFiles {
    const NAME: &str = "search_files";
    const DESCRIPTION: &str =
        "Search in files by regex, or with target \"files\" find them by glob.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": {
                "pattern": { "type": "string" },
                "target": { "type": "string", "enum": ["content", "files"] },
                "path": { "type": "string" },
                "file_glob": { "type": "string", "description": "Like *.rs" },
                "context": { "type": "integer" },
                "ignore_case": { "type": "boolean" },
                "output_mode": { "type": "string", "enum": ["content", "files_only", "count"] },
            },
            "required": ["pattern"],
        })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let mut root = cx.files.to_read(self.path.as_deref().unwrap_or("."));
        let mut globs = Vec::from_iter(self.file_glob.filter(|glob| !glob.is_empty()));
        let content = match content::matcher(&self.pattern, self.ignore_case) {
            _ if self.target == Target::Files => None,
            Ok(matcher) => Some(matcher),
            // A pattern that starts like this is no regex, and was meant as a glob.
            Err(_) if self.pattern.starts_with("*.") || self.pattern.starts_with("**/") => None,
            Err(error) => return Err(format!("pattern is not a valid regex ({error})")),
        };
        if content.is_none() {
            globs.push(names::as_glob(&self.pattern));
        }
        globs.extend(self.file_type.as_deref().map(names::glob_of_type).transpose()?);
        let mut names = Vec::new();
        for glob in &globs {
            let (folder, glob) = names::split_folder(glob);
            if let Some(folder) = folder {
                root = cx.files.to_read(folder);
            }
            names.push(NameFilter::new(glob, self.ignore_case)?);
        }
        let place = if root == cx.paths.cwd {
            String::new()
        } else {
            format!(" in {}", cx.paths.display(&root))
        };
        Ok(Box::new(Search {
            pattern: self.pattern,
            place,
            root,
            content,
            names,
            ignore_case: self.ignore_case,
            context: self.context.min(MAX_CONTEXT_LINES),
            output_mode: self.output_mode,
            limit: self.limit.filter(|limit| *limit > 0).unwrap_or(MAX_SHOWN).min(MAX_SHOWN),
        }))
    }
}

#[async_trait]
impl Action for Search {
    fn call(&self) -> Call {
        let verb = if self.content.is_some() { "Search for" } else { "Find" };
        let pattern = text::one_line(&self.pattern, 80);
        Call::new(CallKind::Search, format!("{verb} {pattern}{}", self.place))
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
        let cx = cx.clone();
        let permit = run.permit.clone();
        let report = blocking(move || {
            let walk = Walk::new(&search, &cx, &permit);
            let findings = walk.listed_files();
            if findings.files.is_empty() && !cx.cancel.is_cancelled() {
                return miss::explain(&walk, &findings);
            }
            report::report(&search, &findings, &cx)
        });
        Ok(Output::text(report.await))
    }
}
