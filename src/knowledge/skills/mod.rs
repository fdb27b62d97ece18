//! Skills: folders with a `SKILL.md` of instructions, which the model loads when it needs them.

mod skill;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::places::{self, Kind, Place};
use super::{Knowledge, Remark, index, listing};
use crate::config::Home;
pub use skill::{Skill, check, is_valid_name};

pub const MAIN_FILE: &str = "SKILL.md";

#[derive(Default)]
pub struct Skills {
    pub by_name: BTreeMap<String, Skill>,
    /// Why each skill that was skipped cannot be used.
    pub faults: Vec<String>,
}

pub fn home_folder(home: &Home) -> PathBuf {
    home.config.join("skills")
}

impl Skills {
    pub(super) fn gather(knowledge: &Knowledge) -> Self {
        let mut skills = Self::default();
        for place in places::places(Kind::Skills, knowledge) {
            for path in main_files(&place.folder, &mut skills.faults) {
                if let Err(cause) = skills.add(&path, &place, knowledge) {
                    skills.faults.push(cause);
                }
            }
        }
        skills
    }

    /// Models also write a skill's name as a command, or after its category.
    pub fn find(&self, name: &str) -> Option<&Skill> {
        listing::find(&self.by_name, name.rsplit('/').next()?)
    }

    /// What the model may load, in about `room` bytes.
    pub fn index(&self, room: usize) -> Option<String> {
        let offered = self.by_name.values().filter(|skill| !skill.is_user_only);
        let entries = offered.map(|skill| (&*skill.name, &*skill.template.description));
        index::within(&Vec::from_iter(entries), room, "skill_view with no name describes them all.")
    }

    pub fn remarks(&self) -> Vec<Remark> {
        let skipped = |cause| Remark::Fault(format!("A skill was skipped: {cause}"));
        self.faults.iter().map(skipped).collect()
    }

    fn add(&mut self, path: &Path, place: &Place, knowledge: &Knowledge) -> Result<(), String> {
        let name = path.display();
        let text = place.origin.read(path, knowledge)?;
        let text = text.ok_or_else(|| format!("{name} links to nothing"))?;
        let skill =
            Skill::parse(path, &text, &place.origin).map_err(|cause| format!("{name}: {cause}"))?;
        if !skill.suits_platform {
            return Ok(());
        }
        let Some(twin) = self.by_name.get(&skill.name).map(Skill::path) else {
            self.by_name.insert(skill.name.clone(), skill);
            return Ok(());
        };
        // A skill in an earlier place wins by design, but two in one place are a mistake.
        if twin != path && twin.starts_with(&place.folder) {
            return Err(format!("{name} has the same name as {}", twin.display()));
        }
        Ok(())
    }
}

/// Each `SKILL.md` under `top`, the shallowest first. A folder without one is a category, and is
/// searched in turn.
fn main_files(top: &Path, faults: &mut Vec<String>) -> Vec<PathBuf> {
    let is_main =
        |path: &&PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MAIN_FILE));
    let mut found = Vec::new();
    listing::walk(top, faults, |folder, entries| {
        let main = entries.iter().find(is_main).cloned();
        let is_category = main.is_none() || folder == top;
        found.extend(main);
        if is_category { entries } else { Vec::new() }
    });
    found
}
