//! Skills: folders with a `SKILL.md` of instructions, which the model loads when it needs them.

mod skill;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::{source, text};
use crate::config::Home;
use crate::policy::{self, Policy};
pub use skill::{Skill, check, is_valid_name};

pub const MAIN_FILE: &str = "SKILL.md";

/// Later ones win.
const PROJECT_FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];
/// A link may lead to a tree of any size.
const MAX_FOLDERS: usize = 2_000;
const MAX_DESCRIPTION_BYTES: usize = 300;
/// A description any shorter says no more than the name.
const MIN_DESCRIPTION_BYTES: usize = 24;

#[derive(Default)]
pub struct Skills {
    pub by_name: BTreeMap<String, Skill>,
    /// Why each of the others cannot be used.
    pub faults: Vec<String>,
}

pub fn home_folder(home: &Home) -> PathBuf {
    home.config.join("skills")
}

impl Skills {
    /// A project's skill takes the place of the home's.
    pub fn gather(home: &Home, cwd: &Path, policy: &Policy) -> Self {
        let mut skills = Self::default();
        skills.add_from(&home_folder(home), source::read);
        let folders = super::project_folders(cwd);
        let root = folders.first().copied().unwrap_or(cwd);
        for folder in folders {
            for name in PROJECT_FOLDERS {
                skills.add_from(&folder.join(name), |path| {
                    super::read_project_file(path, root, policy)
                });
            }
        }
        skills
    }

    /// Models also write a skill's name as a command, or after its category.
    pub fn find(&self, name: &str) -> Option<&Skill> {
        self.by_name.get(&skill::slug(name.rsplit('/').next()?))
    }

    /// What the model may load, in about `room` bytes. Descriptions give way first, then names.
    pub fn index(&self, room: usize) -> Option<String> {
        let offered = self.by_name.values().filter(|skill| !skill.is_user_only);
        let offered: Vec<_> = offered.collect();
        let names: Vec<_> = offered.iter().map(|skill| skill.name.as_str()).collect();
        let name_bytes: usize = names.iter().map(|name| name.len() + "- : \n".len()).sum();
        let lengths = offered.iter().map(|skill| skill.description.len());
        let cap = text::fair_share(lengths, room.saturating_sub(name_bytes));
        if cap < MIN_DESCRIPTION_BYTES {
            return Some(names_within(&names, room));
        }
        let line = |skill: &&Skill| {
            let description = shorten(&skill.description, cap.min(MAX_DESCRIPTION_BYTES));
            format!("- {}: {description}", skill.name)
        };
        let lines: Vec<_> = offered.iter().map(line).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn add_from(&mut self, folder: &Path, read: impl Fn(&Path) -> Result<Option<String>, String>) {
        for path in main_files(folder, &mut self.faults) {
            let parse = |text: Option<String>| {
                let text = text.ok_or_else(|| format!("{} links to nothing", path.display()))?;
                Skill::parse(&path, &text).map_err(|cause| format!("{}: {cause}", path.display()))
            };
            match read(&path).and_then(parse) {
                Ok(skill) if !skill.suits_platform => {}
                Ok(skill) => match self.by_name.get(&skill.name) {
                    Some(twin) if twin.path.starts_with(folder) => self.faults.push(format!(
                        "{} has the same name as {}",
                        path.display(),
                        twin.path.display()
                    )),
                    _ => drop(self.by_name.insert(skill.name.clone(), skill)),
                },
                Err(cause) => self.faults.push(cause),
            }
        }
    }
}

/// The shallowest first. A folder without one is a category, and is searched in turn.
fn main_files(top: &Path, faults: &mut Vec<String>) -> Vec<PathBuf> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut waiting = VecDeque::from([top.to_owned()]);
    while let Some(folder) = waiting.pop_front().filter(|_| seen.len() < MAX_FOLDERS) {
        let entries = match std::fs::read_dir(&folder) {
            Ok(entries) => entries,
            Err(error) => {
                faults.extend(fault_of(&folder, &error));
                continue;
            }
        };
        if !seen.insert(policy::resolve(&folder)) {
            continue;
        }
        let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
        names.retain(|name| !name.as_encoded_bytes().starts_with(b".") && !super::is_foreign(name));
        names.sort();
        let main = names.iter().find(|it| it.eq_ignore_ascii_case(MAIN_FILE));
        found.extend(main.map(|name| folder.join(name)));
        if main.is_none() || folder == top {
            waiting.extend(names.iter().map(|name| folder.join(name)));
        }
    }
    if seen.len() == MAX_FOLDERS {
        faults.push(format!(
            "only the first {MAX_FOLDERS} folders in {} were searched",
            top.display()
        ));
    }
    found
}

/// A plain file, or a folder that was never made, is no fault.
fn fault_of(folder: &Path, error: &io::Error) -> Option<String> {
    let name = folder.display();
    match error.kind() {
        io::ErrorKind::NotFound if folder.is_symlink() => Some(format!("{name} links to nothing")),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => None,
        _ => Some(format!("{name} cannot be read: {error}")),
    }
}

fn shorten(description: &str, max: usize) -> String {
    match description.len() <= max {
        true => description.to_owned(),
        false => format!("{}…", text::head(description, max - "…".len()).trim_end()),
    }
}

fn names_within(names: &[&str], room: usize) -> String {
    let all = names.join(", ");
    let shown = match text::head(&all, room).rsplit_once(", ") {
        Some((start, _)) if all.len() > room => format!("{start}, and more"),
        _ => all,
    };
    format!("{shown}\n(skill_view with no name describes them all.)")
}
