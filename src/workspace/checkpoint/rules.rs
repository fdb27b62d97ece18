//! Ignore rules. Compiling them takes far longer than scanning a small project, which is why the
//! scan keeps them here and does not use the `ignore` crate's own walker.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

use super::platform;

/// The later file overrules the earlier.
const RULE_FILES: [&str; 2] = [".gitignore", ".ignore"];
const MAX_RULE_BYTES: u64 = 1 << 20;

/// The rule files met so far, by path.
#[derive(Default)]
pub struct RuleBook(Mutex<HashMap<PathBuf, RuleFile>>);

struct RuleFile {
    text: Vec<u8>,
    compiled: Arc<Gitignore>,
}

/// The rules in force in one folder, outermost first.
#[derive(Clone, Default)]
pub struct IgnoreRules(Vec<Arc<Gitignore>>);

impl RuleBook {
    /// The rules that `root` inherits from the repository around it. There are none if they ignore
    /// `root` itself, since whoever opened it wants it covered.
    pub fn above(&self, root: &Path) -> IgnoreRules {
        let folders: Vec<_> = root.ancestors().collect();
        let top = folders.iter().position(|folder| folder.join(".git").exists());
        let mut rules = IgnoreRules::default();
        for pair in folders.windows(2).take(top.unwrap_or(0)).rev() {
            let [inner, outer] = pair else { continue };
            rules = self.within(outer, rules);
            if rules.ignore(inner, true) {
                return IgnoreRules::default();
            }
        }
        rules
    }

    /// Adds the rules of `folder` to those that it inherits.
    pub fn within(&self, folder: &Path, inherited: IgnoreRules) -> IgnoreRules {
        self.within_listed(folder, inherited, |_| true)
    }

    /// Like `within`, for a folder that has been listed, so that no absent file need be tried.
    pub fn within_listed(
        &self,
        folder: &Path,
        mut rules: IgnoreRules,
        holds: impl Fn(&str) -> bool,
    ) -> IgnoreRules {
        let names = RULE_FILES.into_iter().filter(|name| holds(name));
        rules.0.extend(names.filter_map(|name| self.compile(folder, name)));
        rules
    }

    fn compile(&self, folder: &Path, name: &str) -> Option<Arc<Gitignore>> {
        let path = folder.join(name);
        let text = platform::read(&path, MAX_RULE_BYTES).ok()?;
        if let Some(known) = self.0.lock().get(&path)
            && known.text == text
        {
            return Some(known.compiled.clone());
        }
        let mut builder = GitignoreBuilder::new(folder);
        let lines = String::from_utf8_lossy(&text);
        for line in lines.trim_start_matches('\u{feff}').lines() {
            // As in git, a bad pattern matches nothing.
            let _ = builder.add_line(None, line);
        }
        let compiled = Arc::new(builder.build().ok()?);
        let file = RuleFile { text, compiled: compiled.clone() };
        self.0.lock().insert(path, file);
        Some(compiled)
    }
}

impl IgnoreRules {
    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|file| file.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
