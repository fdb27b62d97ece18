//! A rule: a file of instructions whose front matter says when it applies.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::config::other_agents::OtherAgent;
use crate::knowledge::front_matter::Document;

/// Claude Code's, Cursor's and Copilot's names for a rule's patterns.
const PATTERN_KEYS: [&str; 3] = ["paths", "globs", "applyto"];
const EVERY_FILE: [&str; 3] = ["*", "**", "**/*"];

pub struct Rule {
    pub when: When,
    pub description: String,
    pub text: String,
}

pub enum When {
    Always,
    /// Once the model has seen a file that these patterns match.
    Files(Vec<String>),
    /// The model is given its description, and reads it if that fits the task.
    Fitting,
    /// Only if the user mentions the file.
    Mentioned,
}

impl Rule {
    pub fn parse(text: &str, agent: OtherAgent) -> Result<Self, &'static str> {
        let document = Document::parse(text);
        if document.is_unclosed {
            return Err("its front matter has no closing `---` line");
        }
        let patterns = PATTERN_KEYS.iter().flat_map(|key| document.list(key));
        let patterns: Vec<_> = patterns.map(as_gitignore_line).collect();
        let when = if document.is_on("alwaysapply") || covers_every_file(&patterns) {
            When::Always
        } else if !patterns.is_empty() {
            When::Files(patterns)
        } else if agent == OtherAgent::Claude {
            When::Always
        } else if document.field("description").is_some() {
            When::Fitting
        } else {
            When::Mentioned
        };
        let description = document.description().to_owned();
        Ok(Self { when, description, text: document.body.to_owned() })
    }
}

/// Whether one of `files` is matched, as by lines of a `.gitignore` in one of `bases`.
pub fn matches(patterns: &[String], bases: &[PathBuf], files: &[PathBuf]) -> Result<bool, String> {
    if files.is_empty() {
        // Compiling the patterns is most of the cost.
        return Ok(false);
    }
    let matcher = compile(patterns)?;
    let is_matched = |file: &Path| matcher.matched_path_or_any_parents(file, false).is_ignore();
    let relative = |base| files.iter().filter_map(move |file| file.strip_prefix(base).ok());
    Ok(bases.iter().flat_map(relative).any(is_matched))
}

fn compile(patterns: &[String]) -> Result<Gitignore, String> {
    let mut builder = GitignoreBuilder::new(".");
    for pattern in patterns {
        builder.add_line(None, pattern).map_err(|error| error.to_string())?;
    }
    builder.build().map_err(|error| error.to_string())
}

fn covers_every_file(patterns: &[String]) -> bool {
    patterns.iter().any(|pattern| EVERY_FILE.contains(&pattern.as_str()))
        && !patterns.iter().any(|pattern| pattern.starts_with('!'))
}

fn as_gitignore_line(pattern: &str) -> String {
    // A backslash before a bracket escapes it. Any other is a Windows path's.
    let has_escape = pattern.contains("\\[") || pattern.contains("\\(");
    let pattern = if has_escape { pattern.to_owned() } else { pattern.replace('\\', "/") };
    let pattern = pattern.replace(", ", ",").replace("//", "/");
    match pattern.strip_prefix("./") {
        Some(rest) => format!("/{rest}"),
        None => pattern,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applies(header: &str, file: &str) -> bool {
        let rule = Rule::parse(&format!("---\n{header}\n---\nText"), OtherAgent::Cursor).unwrap();
        let When::Files(patterns) = rule.when else { panic!("{header} has no patterns") };
        matches(&patterns, &["base".into()], &[Path::new("base").join(file)]).unwrap()
    }

    #[test]
    fn patterns_are_read_as_each_agent_writes_them() {
        for header in [
            "globs: *.rs,*.tsx",
            "globs: **/*.py, **/*.{ts, tsx}\nalwaysApply: false",
            "globs: [\"docs/**\", \"src/**/*.tsx\"] # the UI",
            "globs: [\n  'docs/**',\n  './src/ui/*'\n]",
            "applyTo: '**/*.go,**/*.tsx'",
            "applyTo: \"**.json, **.tsx\"",
            "paths:\n  - \"docs/**\" # prose\n  # - lib/**\n  - src/ui/",
            "paths:\n- src\\ui\\*.tsx",
            "globs: “*.tsx”",
        ] {
            assert!(applies(header, "src/ui/a.tsx"), "{header}");
            assert!(!applies(header, "lib/a.c"), "{header}");
        }
    }

    #[test]
    fn a_negated_pattern_leaves_files_out() {
        assert!(applies("globs: **/*, !*.md", "a.rs"));
        assert!(!applies("globs: **/*, !*.md", "a.md"));
    }
}
