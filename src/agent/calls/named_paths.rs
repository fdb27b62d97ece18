//! The paths that a command line may mean. A checkpoint watches these even where it keeps no
//! copies, to learn whether the command took one in. Naming too many does no harm.

use std::fs;
use std::path::{Path, PathBuf};

use crate::workspace::os;

const MAX_WORDS: usize = 300;
const MAX_WORD_BYTES: usize = 1_000;
const MAX_PATHS: usize = 2_000;

/// Each has the symlinks of its folder resolved.
pub fn named_paths(line: &str, cwd: &Path, user_home: Option<&Path>) -> Vec<PathBuf> {
    let mut folder = cwd.to_owned();
    let mut paths = Vec::new();
    let mut follows_cd = false;
    for word in words(line).into_iter().filter(|word| word.len() <= MAX_WORD_BYTES).take(MAX_WORDS)
    {
        let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
        let path = match in_home.zip(user_home) {
            Some((rest, home)) => home.join(rest),
            None => folder.join(&word),
        };
        if follows_cd {
            folder.clone_from(&path);
        }
        follows_cd = word == "cd";
        paths.extend(candidates(&path).into_iter().take(MAX_PATHS - paths.len()));
    }
    paths
}

/// The path itself or, for a pattern, whatever starts as its first name with a wildcard does.
fn candidates(path: &Path) -> Vec<PathBuf> {
    let is_wild = |c: char| "*?[{$".contains(c);
    let first_wild = path
        .ancestors()
        .filter(|part| {
            part.file_name().is_some_and(|name| name.to_string_lossy().contains(is_wild))
        })
        .last();
    let path = if path.exists() { path } else { first_wild.unwrap_or(path) };
    let Some((Ok(folder), name)) = path.parent().map(os::canonicalize).zip(path.file_name()) else {
        return Vec::new();
    };
    let pattern = name.to_string_lossy();
    let start = match pattern.split_once(is_wild) {
        Some((start, _)) if !path.exists() => start,
        _ => return vec![folder.join(name)],
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_PATHS);
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect()
}

/// The words as a shell would split them, and then the words within each quoted one, which may be a script.
fn words(line: &str) -> Vec<String> {
    let is_separator = |c: char| c.is_whitespace() || ";&|<>()=,".contains(c);
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        let letter = match (quote, c) {
            (None, '\'' | '"') => {
                quote = Some(c);
                None
            }
            (Some(open), _) if c == open => {
                quote = None;
                None
            }
            (None, '\\') if !cfg!(windows) => chars.next(),
            (None, _) if is_separator(c) => {
                words.push(String::new());
                None
            }
            _ => Some(c),
        };
        words.last_mut().into_iter().for_each(|word| word.extend(letter));
    }
    let scripts = words.iter().filter(|word| word.contains(is_separator));
    let inner: Vec<_> = scripts
        .flat_map(|script| script.split(|c| is_separator(c) || "'\"".contains(c)))
        .map(String::from)
        .collect();
    words.extend(inner);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn finds_paths_in_quotes_patterns_scripts_and_other_folders() {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        let (cwd, home) = (top.join("cwd"), top.join("home"));
        for folder in [&cwd, &home] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(home.join("my data.csv"), "").unwrap();
        for line in [
            "mv '../home/my data.csv' .",
            r"mv ~/my\ data.csv .",
            r#"gzip -c<"$HOME/my data.csv">x"#,
            "cd ../home && mv my*.csv ../cwd",
            r#"sh -c "mv ../home/* .""#,
        ] {
            assert!(
                named_paths(line, &cwd, Some(&home)).contains(&home.join("my data.csv")),
                "{line}"
            );
        }
    }
}
