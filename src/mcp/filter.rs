//! The user's choice among a server's tools.

use std::collections::HashSet;

use globset::Glob;

/// Globs for the server's own names of its tools.
#[derive(Clone, Default, PartialEq)]
pub struct ToolFilter {
    /// With `None`, every tool is included.
    pub include: Option<Vec<String>>,
    pub exclude: Vec<String>,
}

impl ToolFilter {
    /// Keeps the chosen names. Returns the globs that fit none, since those are probably misspelt.
    pub fn apply(&self, names: &mut Vec<&str>) -> Vec<&str> {
        let included = self.include.iter().flatten();
        let globs = self.exclude.iter().chain(included).map(String::as_str);
        let unmatched = globs.filter(|glob| matching(glob, names).is_empty()).collect();

        let excluded = matching_any(&self.exclude, names);
        names.retain(|name| !excluded.contains(name));
        if let Some(include) = &self.include {
            let included = matching_any(include, names);
            names.retain(|name| included.contains(name));
        }
        unmatched
    }
}

fn matching_any<'a>(globs: &[String], names: &[&'a str]) -> HashSet<&'a str> {
    globs.iter().flat_map(|glob| matching(glob, names)).collect()
}

/// A name matches itself even if it is no valid glob.
fn matching<'a>(glob: &str, names: &[&'a str]) -> Vec<&'a str> {
    let matcher = Glob::new(glob).map(|glob| glob.compile_matcher());
    let matches =
        |name: &&str| *name == glob || matcher.as_ref().is_ok_and(|matcher| matcher.is_match(name));
    names.iter().copied().filter(matches).collect()
}
