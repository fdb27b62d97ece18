//! Reads instruction files in the order that it is given them, with their imports, and nothing twice.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::rule::{self, Rule, When};
use super::{Instructions, WaitingRule};
use crate::base::{source, text};
use crate::config::other_agents::OtherAgent;
use crate::knowledge::origin::Origin;
use crate::knowledge::{Knowledge, Remark, listing, markup};
use crate::policy;

const MAX_IMPORT_DEPTH: usize = 5;
const MAX_IMPORTS: usize = 100;

pub struct Collector<'a> {
    knowledge: &'a Knowledge,
    /// What it has read since this was last emptied.
    pub found: Vec<Instructions>,
    conditional: Vec<ConditionalRule>,
    pub remarks: Vec<Remark>,
    real_paths: HashSet<PathBuf>,
    digests: HashSet<String>,
    imports: usize,
}

/// A rule that does not always apply.
struct ConditionalRule {
    path: PathBuf,
    rule: Rule,
    scope: Scope,
}

/// The folder that some files speak for.
#[derive(Clone)]
pub struct Scope {
    pub origin: Origin,
    /// The folders that the files' patterns start from, with links resolved. A project's imports
    /// are also looked for in the first.
    pub bases: Vec<PathBuf>,
    /// What follows a file's name, for the model.
    pub label: String,
}

/// A file that is being added, and whose imports are to follow it.
struct Importer<'a> {
    path: &'a Path,
    scope: &'a Scope,
    description: Option<&'a str>,
    depth: usize,
}

impl<'a> Collector<'a> {
    pub fn new(knowledge: &'a Knowledge) -> Self {
        Self {
            knowledge,
            found: Vec::new(),
            conditional: Vec::new(),
            remarks: Vec::new(),
            real_paths: HashSet::new(),
            digests: HashSet::new(),
            imports: 0,
        }
    }

    pub fn add_file(&mut self, path: &Path, scope: &Scope) {
        if let Some(text) = self.read(path, scope) {
            let file = Importer { path, scope, description: None, depth: 0 };
            self.add(&file, &scope.label, &text);
        }
    }

    /// Adds the first of `paths` that says anything. Projects keep one text for several agents under
    /// these names, so a later one is added only if it imports the first.
    pub fn add_first_of(&mut self, paths: &[PathBuf], scope: &Scope) {
        let mut first: Option<&Path> = None;
        for path in paths {
            let text = self.read(path, scope);
            if text.is_none() && !self.has_added(path) {
                continue;
            }
            let first = *first.get_or_insert(path);
            let Some(text) = text else {
                continue;
            };
            let file = Importer { path, scope, description: None, depth: 0 };
            if first == path || self.imports_file(&file, &text, first) {
                self.add(&file, &scope.label, &text);
            } else if !self.digests.contains(&digest(&text)) {
                let name = path.file_name().unwrap_or_default().display();
                self.remarks.push(Remark::ByDesign(format!(
                    "{} is not loaded, since {} takes its place. To load both, add the line `@{name}` to the latter.",
                    path.display(),
                    first.display()
                )));
            }
        }
    }

    /// Adds the rules in `folder` that always apply, and keeps the others for [`Self::add_matching`].
    pub fn add_rules(&mut self, folder: &Path, agent: OtherAgent, scope: &Scope) {
        let suffixes: &[_] =
            if agent == OtherAgent::Copilot { &[".instructions.md"] } else { &[".mdc", ".md"] };
        let mut faults = Vec::new();
        for listing::Listed { path, .. } in listing::files(folder, suffixes, &mut faults) {
            match self.read(&path, scope).map(|text| Rule::parse(&text, agent)) {
                None => {}
                Some(Err(cause)) => faults.push(format!("{}: {cause}", path.display())),
                Some(Ok(rule)) if rule.text.is_empty() => {}
                Some(Ok(rule @ Rule { when: When::Always, .. })) => {
                    self.add_rule(&path, &rule, scope, &scope.label);
                }
                Some(Ok(rule)) => {
                    self.conditional.push(ConditionalRule { path, rule, scope: scope.clone() })
                }
            }
        }
        for cause in faults {
            self.skip(cause);
        }
    }

    /// Adds the kept rules whose patterns match one of `files`, and returns the rest.
    pub fn add_matching(&mut self, files: &[PathBuf]) -> Vec<WaitingRule> {
        let mut waiting = Vec::new();
        for ConditionalRule { path, rule, scope } in std::mem::take(&mut self.conditional) {
            if let When::Files(patterns) = &rule.when {
                match rule::matches(patterns, &scope.bases, files) {
                    Ok(true) => {
                        let label = format!(" (for {})", text::one_line(&patterns.join(", "), 200));
                        self.add_rule(&path, &rule, &scope, &label);
                    }
                    Ok(false) => {}
                    Err(cause) => {
                        self.skip(format!("{}: {cause}", path.display()));
                        continue;
                    }
                }
            }
            if !self.has_added(&path) {
                waiting.push(WaitingRule { path, description: rule.description, when: rule.when });
            }
        }
        waiting
    }

    fn add_rule(&mut self, path: &Path, rule: &Rule, scope: &Scope, label: &str) {
        let file = Importer { path, scope, description: Some(&rule.description), depth: 0 };
        self.add(&file, label, &rule.text);
    }

    fn add(&mut self, file: &Importer, label: &str, text: &str) {
        if !self.real_paths.insert(policy::resolve(file.path)) {
            return;
        }
        let mentions = markup::mentions(text);
        let only_imports = text.split_whitespace().all(|word| word.starts_with('@'));
        if !only_imports && self.digests.insert(digest(text)) {
            self.found.push(Instructions {
                source: format!("{}{label}", file.path.display()),
                text: text.to_owned(),
                as_rule: file.description.map(|about| (file.path.to_owned(), about.to_owned())),
            });
        }
        for mention in mentions {
            if let Err(cause) = self.import(&mention, file) {
                self.skip(format!("{} imports {mention}, but {cause}", file.path.display()));
            }
        }
    }

    fn import(&mut self, mention: &str, importer: &Importer) -> Result<(), String> {
        let Some(path) = self.locate(mention, importer) else {
            let was_meant = markup::looks_like_path(mention);
            return if was_meant { Err("there is no such file".into()) } else { Ok(()) };
        };
        if self.has_added(&path) {
            return Ok(());
        }
        importer.scope.origin.access(&path, self.knowledge)?;
        if importer.depth == MAX_IMPORT_DEPTH || self.imports == MAX_IMPORTS {
            return Err(format!(
                "imports end at {MAX_IMPORT_DEPTH} levels, and at {MAX_IMPORTS} files"
            ));
        }
        self.imports += 1;
        let text = source::read(&path)?.unwrap_or_default();
        if text.contains('\0') {
            return Err("it is not text".into());
        }
        let name = importer.path.file_name().unwrap_or_default().display();
        let file = Importer { path: &path, depth: importer.depth + 1, ..*importer };
        self.add(&file, &format!(" (imported by {name})"), text.trim());
        Ok(())
    }

    /// Finds the file that `mention` names. Claude Code starts from the importing file, and Cursor
    /// from the project, so both are tried.
    fn locate(&self, mention: &str, importer: &Importer) -> Option<PathBuf> {
        let wanted = self.knowledge.env.expand(Path::new(&mention.replace('\\', "/")));
        let real = policy::resolve(importer.path);
        let scope = importer.scope;
        let base = if scope.origin.is_project() { scope.bases.first() } else { None };
        let starts = [importer.path.parent(), real.parent(), base.map(PathBuf::as_path)];
        let mut candidates = starts.into_iter().flatten().map(|start| start.join(&wanted));
        Some(candidates.find(|path| path.is_file())?.components().collect())
    }

    fn imports_file(&self, importer: &Importer, text: &str, path: &Path) -> bool {
        let mentions = markup::mentions(text);
        let mut imported = mentions.iter().filter_map(|mention| self.locate(mention, importer));
        imported.any(|imported| policy::resolve(&imported) == policy::resolve(path))
    }

    /// The text of `path`, unless the file is missing, blank or added already.
    fn read(&mut self, path: &Path, scope: &Scope) -> Option<String> {
        if !path.exists() || path.is_dir() || self.has_added(path) {
            return None;
        }
        match scope.origin.read_text(path, self.knowledge) {
            Ok(Some(text)) if !text.trim().is_empty() => Some(text.trim().to_owned()),
            Ok(_) => None,
            Err(cause) => {
                self.skip(cause);
                None
            }
        }
    }

    fn has_added(&self, path: &Path) -> bool {
        path.exists() && self.real_paths.contains(&policy::resolve(path))
    }

    fn skip(&mut self, cause: String) {
        self.remarks.push(Remark::Fault(format!("Instructions were skipped: {cause}")));
    }
}

/// A digest that is the same for copies that differ only in white space.
fn digest(text: &str) -> String {
    text::digest(&String::from_iter(text.split_ascii_whitespace()))
}
