//! What checkpoints leave out, and which of that a build or an install would make again.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::rules::{IgnoreRules, RuleBook};
use crate::config::file::CheckpointsTable;

pub const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
/// These are left out even where no rule ignores them.
pub const HEAVY_FOLDERS: [&str; 5] =
    ["node_modules", "__pycache__", ".tox", ".gradle", ".terraform"];
/// A folder that holds one of these is a cache, a virtualenv or a conda environment.
pub const HEAVY_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];

/// The usual names of build output, caches and installed dependencies.
const DERIVED_NAMES: &str = "target build builds _build dist out obj bin Debug Release DerivedData .build \
    vendor deps Pods bower_components jspm_packages venv .venv .nox .eggs .yarn .pnpm-store .bundle \
    .cache .next .nuxt .output .svelte-kit .astro .angular .expo .turbo .vite .parcel-cache .docusaurus \
    .dart_tool .stack-work dist-newstyle elm-stuff zig-out .zig-cache CMakeFiles CMakeCache.txt _site \
    storybook-static coverage .coverage htmlcov .nyc_output .hypothesis .eslintcache .DS_Store \
    package-lock.json yarn.lock pnpm-lock.yaml Cargo.lock uv.lock";
const DERIVED_ENDINGS: &str = ".o .obj .a .lib .so .dylib .dll .exe .out .pdb .d .class .jar .pyc .pyo .whl \
    .egg-info .beam .wasm .map .tsbuildinfo .min.js .min.css .gcda .gcno .profraw .aux _cache";
/// No build makes these again as they were, but nobody wants to be asked about them.
const SCRATCH_ENDINGS: [&str; 4] = [".log", ".tmp", ".pid", ".swp"];
const MAX_ENTRIES: usize = 50_000;

/// Tells, before a command runs, whether `/undo` could bring back what it destroys.
pub struct Coverage {
    max_file_bytes: u64,
    rules: RuleBook,
}

impl Coverage {
    pub fn new(limits: &CheckpointsTable) -> Self {
        Self {
            max_file_bytes: limits.max_file_mb.saturating_mul(1 << 20),
            rules: RuleBook::default(),
        }
    }

    /// The first file at or below `path` that no checkpoint of `root` holds and no build makes
    /// again. In a tree too large to judge, it is `path` itself. Both have their symlinks resolved.
    pub fn first_uncovered(&self, root: &Path, path: &Path) -> Option<PathBuf> {
        let mut budget = MAX_ENTRIES;
        let mut pending = vec![(root.to_owned(), self.rules.above(root), false)];
        while let Some((current, inherited, is_left_out)) = pending.pop() {
            let Ok(metadata) = fs::symlink_metadata(&current) else {
                continue;
            };
            let name = current.file_name().unwrap_or_default();
            let is_folder = metadata.is_dir();
            let is_below_root = current != root;
            let is_left_out = is_left_out
                || is_below_root
                    && (is_one_of(name, &VERSION_CONTROL) || inherited.ignore(&current, is_folder));
            let is_heavy =
                is_folder && (is_one_of(name, &HEAVY_FOLDERS) || has_heavy_marker(&current));
            let is_uncovered = is_left_out || metadata.len() > self.max_file_bytes;
            if is_below_root && (is_heavy || is_uncovered && is_expendable(&current)) {
                continue;
            }
            if is_folder {
                let inherited =
                    if current.join(".git").exists() { IgnoreRules::default() } else { inherited };
                let rules = self.rules.within(&current, inherited);
                for inner in entries_towards(&current, path) {
                    let Some(left) = budget.checked_sub(1) else {
                        return Some(path.to_owned());
                    };
                    budget = left;
                    pending.push((inner, rules.clone(), is_left_out));
                }
            } else if is_uncovered && metadata.is_file() && metadata.len() > 0 {
                return Some(current);
            }
        }
        None
    }
}

/// Whether something that checkpoints leave out is, by its name, build output, a dependency or a log.
pub fn is_expendable(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let text = name.to_string_lossy();
    is_one_of(name, &HEAVY_FOLDERS)
        || DERIVED_NAMES.split_whitespace().any(|derived| text == derived)
        || DERIVED_ENDINGS.split_whitespace().any(|ending| text.ends_with(ending))
        || SCRATCH_ENDINGS.iter().any(|ending| text.ends_with(ending))
        || text.starts_with("cmake-build-")
}

pub fn has_heavy_marker(folder: &Path) -> bool {
    HEAVY_MARKERS.iter().any(|marker| folder.join(marker).exists())
}

pub fn is_one_of(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|listed| name == *listed)
}

/// The one entry of `folder` on the way to `goal`, or all of them if the goal has been reached.
fn entries_towards(folder: &Path, goal: &Path) -> Vec<PathBuf> {
    if folder.starts_with(goal) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        return entries.take(MAX_ENTRIES + 1).map(|entry| entry.path()).collect();
    }
    let next = goal.strip_prefix(folder).ok().and_then(|rest| rest.iter().next());
    Vec::from_iter(next.map(|name| folder.join(name)))
}
