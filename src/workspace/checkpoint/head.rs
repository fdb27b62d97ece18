//! Where a repository's HEAD is. It is read from the files, since starting git for every call is
//! slow, and would run whatever the repository's configuration names.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::platform;
use crate::base::{any_path, text};

const MAX_REF_FILE_BYTES: u64 = 64 << 20;
const SHORT_COMMIT_DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Head {
    /// A branch has no commit before its first.
    Branch {
        name: String,
        commit: Option<String>,
    },
    Detached {
        commit: String,
    },
    /// The refs are in git's binary format, so all that is known is a digest that changes with them.
    Opaque {
        digest: String,
    },
}

/// A repository's HEAD at the start and the end of some work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeadSpan {
    #[serde(with = "any_path")]
    pub repository: PathBuf,
    pub before: Head,
    pub after: Head,
}

impl Head {
    pub fn read(repository: &Path) -> Option<Self> {
        let own = git_folder(repository)?;
        let common =
            first_line(&own.join("commondir")).map_or(own.clone(), |common| own.join(common));
        let head = first_line(&own.join("HEAD"))?;
        if let Some(tables) = read_text(&own.join("reftable/tables.list")) {
            return Some(Self::Opaque { digest: text::digest(&tables) });
        }
        let Some(reference) = head.strip_prefix("ref:").map(str::trim) else {
            return is_commit(&head).then_some(Self::Detached { commit: head });
        };
        let packed = || {
            let packed = read_text(&common.join("packed-refs"))?;
            let mut pairs = packed.lines().filter_map(|line| line.split_once(' '));
            pairs.find(|(_, name)| *name == reference).map(|(commit, _)| commit.to_owned())
        };
        let commit =
            first_line(&common.join(reference)).or_else(packed).filter(|commit| is_commit(commit));
        Some(Self::Branch { name: reference.strip_prefix("refs/heads/")?.to_owned(), commit })
    }

    pub fn branch(&self) -> Option<&str> {
        match self {
            Self::Branch { name, .. } => Some(name),
            _ => None,
        }
    }

    /// The command that brings HEAD and the index here from `now`, and leaves the files as they are.
    pub fn command_from(&self, now: &Self) -> Option<String> {
        let point_at = |name: &str| match now.branch() {
            Some(current) if current == name => String::new(),
            _ => format!("git symbolic-ref HEAD {} && ", quote(&format!("refs/heads/{name}"))),
        };
        match self {
            Self::Branch { name, commit: Some(commit) } => {
                Some(format!("{}git reset {}", point_at(name), short(commit)))
            }
            Self::Branch { name, commit: None } => {
                Some(format!("{}git update-ref -d HEAD && git reset", point_at(name)))
            }
            Self::Detached { commit } => {
                Some(format!("git update-ref --no-deref HEAD {} && git reset", short(commit)))
            }
            Self::Opaque { .. } => None,
        }
    }

    /// The command that checks this out, with its files.
    pub fn switch_command(&self) -> Option<String> {
        match self {
            Self::Branch { name, .. } => Some(format!("git switch {}", quote(name))),
            Self::Detached { commit } => Some(format!("git switch --detach {}", short(commit))),
            Self::Opaque { .. } => None,
        }
    }
}

impl fmt::Display for Head {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Branch { name, commit: Some(commit) } => {
                write!(to, "{name} at {}", short(commit))
            }
            Self::Branch { name, commit: None } => write!(to, "{name} without commits"),
            Self::Detached { commit } => write!(to, "no branch at {}", short(commit)),
            Self::Opaque { .. } => write!(to, "unknown"),
        }
    }
}

impl HeadSpan {
    /// A span that starts and, for now, ends at this moment.
    pub fn begin(repository: &Path) -> Option<Self> {
        let head = Head::read(repository)?;
        Some(Self { repository: repository.to_owned(), before: head.clone(), after: head })
    }

    pub fn end(self) -> Option<Self> {
        Some(Self { after: Head::read(&self.repository)?, ..self })
    }

    /// One span for each repository, from the first of `spans` to the last.
    pub fn joined<'a>(spans: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut joined = Vec::<Self>::new();
        for span in spans {
            match joined.iter_mut().find(|known| known.repository == span.repository) {
                Some(known) => known.after = span.after.clone(),
                None => joined.push(span.clone()),
            }
        }
        joined
    }
}

/// In a linked worktree or a submodule, `.git` is a file that names the folder.
fn git_folder(repository: &Path) -> Option<PathBuf> {
    let dot_git = repository.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    Some(repository.join(first_line(&dot_git)?.strip_prefix("gitdir:")?.trim()))
}

fn read_text(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&platform::read(path, MAX_REF_FILE_BYTES).ok()?).into_owned())
}

fn first_line(path: &Path) -> Option<String> {
    Some(read_text(path)?.lines().next()?.trim().to_owned())
}

fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn short(commit: &str) -> &str {
    text::head(commit, SHORT_COMMIT_DIGITS)
}

/// A branch's name may hold what a shell would run.
fn quote(word: &str) -> String {
    if word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
