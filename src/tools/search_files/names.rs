//! Choosing files by their names.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use ignore::types::TypesBuilder;

use crate::base::text;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

#[derive(Clone)]
pub struct NameFilter {
    glob: GlobMatcher,
    excludes: bool,
}

impl NameFilter {
    pub fn new(glob: &str, ignore_case: bool) -> Result<Self, String> {
        let mut pattern = glob.trim_start_matches('!').trim_start_matches("./").to_owned();
        // Models write `*.rs,*.toml` for `{*.rs,*.toml}`.
        if pattern.contains(",*") && !pattern.contains('{') {
            pattern = format!("{{{pattern}}}");
        } else if pattern.ends_with('/') {
            pattern += "**";
        }
        let mut builder = GlobBuilder::new(&pattern);
        let built = builder.literal_separator(true).case_insensitive(ignore_case).build();
        let matcher = built.map_err(|error| error.to_string())?.compile_matcher();
        Ok(Self { glob: matcher, excludes: glob.starts_with('!') })
    }

    /// A glob may start at any of `bases`: the folder that is searched, or the session's.
    pub fn admits(&self, path: &Path, bases: [&Path; 2]) -> bool {
        let mut relative = bases.into_iter().filter_map(|base| path.strip_prefix(base).ok());
        let matches = path.file_name().is_some_and(|name| self.glob.is_match(name))
            || relative.any(|path| self.glob.is_match(path))
            // Brackets may be part of a name, as in `app/[id]/page.tsx`.
            || path.ends_with(self.glob.glob().glob());
        matches != self.excludes
    }
}

/// A plain word finds the names that contain it.
pub fn as_glob(pattern: &str) -> String {
    match pattern {
        "" | ".*" => "*".into(),
        _ if pattern.contains(WILDCARDS) || pattern.contains('/') => pattern.into(),
        _ => format!("*{pattern}*"),
    }
}

/// Splits off the folder of a glob that starts outside the searched one, as `/usr/include/*.h` does.
pub fn split_folder(glob: &str) -> (Option<&str>, &str) {
    if !Path::new(glob).has_root() && !glob.starts_with("~/") && !glob.starts_with("../") {
        return (None, glob);
    }
    let literal = &glob[..glob.find(WILDCARDS).unwrap_or(glob.len())];
    let (folder, rest) = glob.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
    (Some(folder), if rest.is_empty() { "*" } else { rest })
}

pub fn glob_of_type(name: &str) -> Result<String, String> {
    let known = TypesBuilder::new().add_defaults().definitions();
    match known.iter().find(|kind| kind.name() == name) {
        Some(kind) => Ok(format!("{{{}}}", kind.globs().join(","))),
        None => Err(format!("`{}` is no known type; use file_glob", text::one_line(name, 40))),
    }
}
