//! The folders in which each agent keeps its commands, skills and subagents.

use std::collections::HashSet;
use std::path::PathBuf;

use super::origin::Origin;
use super::{Knowledge, plugins};
use crate::config::other_agents::{self, OtherAgent, SHARED_FOLDER};
use crate::policy;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Commands,
    Skills,
    Subagents,
}

pub struct Place {
    pub folder: PathBuf,
    pub origin: Origin,
    /// How the names of its files end, the longest first.
    pub suffixes: &'static [&'static str],
}

impl Kind {
    pub fn folder_name(self) -> &'static str {
        match self {
            Self::Commands => "commands",
            Self::Skills => "skills",
            Self::Subagents => "agents",
        }
    }

    fn place(self, agent: Option<OtherAgent>, parent: PathBuf, origin: Origin) -> Place {
        let (name, suffixes): (_, &[_]) = match (self, agent) {
            (Self::Commands, Some(OtherAgent::Codex)) => ("prompts", &[".md"]),
            (Self::Commands, Some(OtherAgent::Copilot)) => ("prompts", &[".prompt.md"]),
            _ => (self.folder_name(), self.usual_suffixes()),
        };
        Place { folder: parent.join(name), origin, suffixes }
    }

    fn usual_suffixes(self) -> &'static [&'static str] {
        if self == Self::Subagents { &[".agent.md", ".md"] } else { &[".md"] }
    }
}

/// The folders of this kind that exist, the project's first. Of two entries with one name, that of
/// the earlier folder wins.
pub fn places(kind: Kind, knowledge: &Knowledge) -> Vec<Place> {
    // A folder that two paths lead to is read once. The homes are looked at first, so that such a
    // folder counts as the user's own.
    let mut seen = HashSet::new();
    let mut is_new = |place: &Place| {
        place.folder.symlink_metadata().is_ok() && seen.insert(policy::resolve(&place.folder))
    };
    let mut homes = in_homes(kind, knowledge);
    homes.retain(&mut is_new);
    let mut places = in_project(kind, knowledge);
    places.retain(&mut is_new);
    places.append(&mut homes);
    places
}

fn in_project(kind: Kind, knowledge: &Knowledge) -> Vec<Place> {
    let origin = Origin::Project { root: knowledge.project_root().to_owned() };
    let mut places = Vec::new();
    for folder in knowledge.project_folders().into_iter().rev() {
        places.push(kind.place(None, folder.join(SHARED_FOLDER), origin.clone()));
        for agent in &knowledge.other_agents {
            let parent = folder.join(agent.project_folder());
            places.push(kind.place(Some(*agent), parent, origin.clone()));
        }
    }
    places
}

fn in_homes(kind: Kind, knowledge: &Knowledge) -> Vec<Place> {
    let mut places = vec![kind.place(None, knowledge.env.home.config.clone(), Origin::Talaria)];
    if let Some(home) = other_agents::shared_home(&knowledge.env) {
        places.push(kind.place(None, home.clone(), Origin::Home(home)));
    }
    for agent in OtherAgent::ALL {
        if let Some(home) = knowledge.home_of(agent) {
            places.push(kind.place(Some(agent), home.clone(), Origin::Home(home)));
        }
    }
    for plugin in plugins::enabled(knowledge).unwrap_or_default() {
        for folder in plugin.folders_of(kind) {
            places.push(Place { folder, origin: plugin.origin(), suffixes: kind.usual_suffixes() });
        }
    }
    places
}
