//! The user's choice among a server's tools.

use globset::Glob;

/// Globs for the server's own names of its tools.
#[derive(Clone, Default, PartialEq)]
pub struct ToolFilter {
    /// `None` includes all.
    pub include: Option<Vec<String>>,
    pub exclude: Vec<String>,
}

impl ToolFilter {
    /// Keeps the chosen names. Returns the globs that fit none, since those are probably misspelt.
    pub fn apply(&self, names: &mut Vec<&str>) -> Vec<&str> {
        let all = names.clone();
        let mut idle = Vec::new();
        let mut named_by = |globs| {
            let mut named = Vec::new();
            for glob in globs {
                let before = named.len();
                named.extend(fitting(glob, &all));
                if named.len() == before {
                    idle.push(glob);
                }
            }
            named
        };
        let excluded = named_by(Vec::from_iter(self.exclude.iter().map(String::as_str)));
        names.retain(|name| !excluded.contains(name));
        if let Some(include) = &self.include {
            let included = named_by(Vec::from_iter(include.iter().map(String::as_str)));
            names.retain(|name| included.contains(name));
        }
        idle
    }
}

fn fitting<'a>(glob: &str, names: &[&'a str]) -> Vec<&'a str> {
    let matcher = Glob::new(glob).map(|glob| glob.compile_matcher());
    let fits = |name: &&str| *name == glob || matcher.as_ref().is_ok_and(|it| it.is_match(name));
    names.iter().copied().filter(fits).collect()
}
