//! The paths that a command line may mean. A checkpoint watches these even where it keeps no
//! copies, to learn whether the command took one in. Naming too many does no harm.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::command::Word;
use super::paths::{resolve, resolve_entry};
use crate::base::bash_paths;

const MAX_PIECES: usize = 300;
const MAX_WORD_BYTES: usize = 1_000;
const MAX_PATHS: usize = 2_000;
const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '$'];

/// Absolute paths as the line spells them, with their wildcards and variables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedPaths(Vec<PathBuf>);

impl NamedPaths {
    /// The paths of a line that is known only to read. Its own folder is left out, since every such
    /// line reads that.
    pub fn read(paths: &BTreeSet<PathBuf>, cwd: &Path) -> Self {
        let real_cwd = resolve(cwd);
        let others = paths.iter().filter(|path| *path != cwd && **path != real_cwd);
        Self(others.take(MAX_PATHS).cloned().collect())
    }

    /// `words` are the shell's, in order. `pieces` are found inside words and scripts too.
    pub fn spelled(
        words: &[String],
        pieces: &[Word],
        cwd: &Path,
        user_home: Option<&Path>,
    ) -> Self {
        let mut folder = cwd.to_owned();
        let mut paths = Vec::new();
        let mut follows_cd = false;
        for word in words.iter().filter(|word| word.len() <= MAX_WORD_BYTES) {
            let path = path_of(word, &folder, user_home);
            if follows_cd {
                folder.clone_from(&path);
            }
            follows_cd = word == "cd";
            paths.push(path);
            if let Some((_, value)) = word.split_once('=') {
                paths.push(path_of(value, &folder, user_home));
            }
        }
        for piece in pieces.iter().take(MAX_PIECES) {
            paths.push(path_of(&piece.text, &folder, user_home));
        }
        let mut known = BTreeSet::new();
        paths.retain(|path| known.insert(path.clone()));
        Self(paths)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What the paths stand for now, each with the symlinks of its folder resolved. It blocks.
    pub fn look_up(&self) -> Vec<PathBuf> {
        self.0.iter().flat_map(|path| candidates(path)).take(MAX_PATHS).collect()
    }
}

fn path_of(word: &str, folder: &Path, user_home: Option<&Path>) -> PathBuf {
    let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
    match in_home.zip(user_home) {
        Some((rest, home)) => home.join(rest),
        None => folder.join(bash_paths::native(word.into())),
    }
}

/// A plain path stands for itself. A pattern stands for every entry that starts with the text before
/// its first wildcard, so `a/my*.csv/b` gives `a/my data` and `a/myself`.
fn candidates(path: &Path) -> Vec<PathBuf> {
    let is_wild = |part: &&Path| {
        part.file_name().is_some_and(|name| name.to_string_lossy().contains(WILDCARDS))
    };
    let first_wild = path.ancestors().filter(is_wild).filter(|part| !part.exists()).last();
    let Some(pattern) = first_wild else {
        let entry: PathBuf = path.components().collect();
        if entry.file_name().is_none() {
            return Vec::new();
        }
        return vec![resolve_entry(&entry)];
    };
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let start = name.split(WILDCARDS).next().unwrap_or_default();
    let folder = resolve(pattern.parent().unwrap_or(pattern));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_PATHS);
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect()
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use crate::policy::command::loose::LooseParse;
    use crate::policy::command::names;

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
            r#"for f in $(cat list); do mv "../home/$f" .; done"#,
            "dd if='../home/my data.csv' of=copy",
        ] {
            let words = LooseParse::of(line).words;
            let named = NamedPaths::spelled(&words, &names::pieces(line), &cwd, Some(&home));
            assert!(named.look_up().contains(&home.join("my data.csv")), "{line}");
        }
    }
}
