//! Standing instructions, the most general first: the user's own, then the project's from its root
//! down, then those of the subfolders and files that work has reached.

mod collector;
mod rule;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::origin::Origin;
use super::{Knowledge, Remark, listing};
use crate::config::other_agents::{self, OtherAgent};
use crate::policy;
use collector::{Collector, Scope};
pub use rule::When;

const MAIN_FILE: &str = "AGENTS.md";
const OVERRIDE_FILE: &str = "AGENTS.override.md";

pub struct Instructions {
    pub source: String,
    pub text: String,
    /// A rule's file and description, which stand for it where there is no room for its text.
    pub as_rule: Option<(PathBuf, String)>,
}

/// A rule that does not apply yet.
pub struct WaitingRule {
    pub path: PathBuf,
    pub description: String,
    pub when: When,
}

/// Where the model has been.
pub struct Work {
    /// The session's folders, its own first.
    pub roots: Vec<PathBuf>,
    pub folders: BTreeSet<PathBuf>,
    /// The files that it has seen, with their links resolved.
    pub files: Vec<PathBuf>,
}

pub struct Gathered {
    pub standing: Vec<Instructions>,
    /// The instructions that apply because of where the model has been.
    pub local: Vec<Instructions>,
    pub waiting: Vec<WaitingRule>,
    pub remarks: Vec<Remark>,
}

pub(super) fn gather(knowledge: &Knowledge, work: &Work) -> Gathered {
    let mut collector = Collector::new(knowledge);
    add_homes(&mut collector, knowledge, work);
    for folder in knowledge.project_folders() {
        let scope = project_scope(folder, knowledge.project_root(), "");
        add_folder(&mut collector, knowledge, folder, &scope);
    }
    let standing = std::mem::take(&mut collector.found);

    for (folder, root) in subfolders(knowledge, work) {
        let scope = project_scope(&folder, root, " (for work in that folder)");
        add_folder(&mut collector, knowledge, &folder, &scope);
    }
    let waiting = collector.add_matching(&work.files);
    Gathered { standing, local: collector.found, waiting, remarks: collector.remarks }
}

fn add_homes(collector: &mut Collector, knowledge: &Knowledge, work: &Work) {
    let roots = work.roots.iter().map(PathBuf::as_path).chain([knowledge.project_root()]);
    let bases: Vec<_> = roots.map(policy::resolve).collect();
    let scope_of = |origin| Scope { origin, bases: bases.clone(), label: String::new() };

    // Talaria's own file is read first, since the others may be links to it, and placed last.
    collector.add_file(&knowledge.env.home.config.join(MAIN_FILE), &scope_of(Origin::Talaria));
    let own = std::mem::take(&mut collector.found);
    if let Some(home) = other_agents::shared_home(&knowledge.env) {
        collector.add_file(&home.join(MAIN_FILE), &scope_of(Origin::Home(home)));
    }
    for agent in OtherAgent::ALL {
        if let Some(home) = knowledge.home_of(agent) {
            let scope = scope_of(Origin::Home(home.clone()));
            if agent == OtherAgent::Codex {
                collector.add_first_of(&[home.join(OVERRIDE_FILE), home.join(MAIN_FILE)], &scope);
            }
            add_agent_folder(collector, agent, &home, &scope);
        }
    }
    collector.found.extend(own);
}

fn add_folder(collector: &mut Collector, knowledge: &Knowledge, folder: &Path, scope: &Scope) {
    let mut names = vec![OVERRIDE_FILE, MAIN_FILE, "CLAUDE.md", ".rules"];
    names.retain(|name| match *name {
        OVERRIDE_FILE => knowledge.reads(OtherAgent::Codex),
        "CLAUDE.md" => knowledge.reads(OtherAgent::Claude),
        _ => true,
    });
    collector.add_first_of(&Vec::from_iter(names.iter().map(|name| folder.join(name))), scope);
    for agent in &knowledge.other_agents {
        if *agent == OtherAgent::Cursor {
            collector.add_file(&folder.join(".cursorrules"), scope);
        }
        let agent_folder = folder.join(agent.project_folder());
        if agent_folder.is_dir() {
            add_agent_folder(collector, *agent, &agent_folder, scope);
        }
    }
    if knowledge.reads(OtherAgent::Claude) {
        collector.add_file(&folder.join("CLAUDE.local.md"), scope);
    }
}

/// An agent lays out its folder alike in the home and in a project.
fn add_agent_folder(collector: &mut Collector, agent: OtherAgent, folder: &Path, scope: &Scope) {
    match agent {
        OtherAgent::Claude => {
            collector.add_file(&folder.join("CLAUDE.md"), scope);
            collector.add_rules(&folder.join("rules"), agent, scope);
        }
        OtherAgent::Codex => {}
        OtherAgent::Cursor => collector.add_rules(&folder.join("rules"), agent, scope),
        OtherAgent::Copilot => {
            collector.add_file(&folder.join("copilot-instructions.md"), scope);
            collector.add_rules(&folder.join("instructions"), agent, scope);
        }
    }
}

fn project_scope(folder: &Path, root: &Path, label: &str) -> Scope {
    Scope {
        origin: Origin::Project { root: root.to_owned() },
        bases: vec![policy::resolve(folder)],
        label: label.to_owned(),
    }
}

/// The visited folders and their parents that lie within the session's folders, other than the
/// project's own. Each comes after its parent, paired with the session's folder that holds it.
fn subfolders<'a>(knowledge: &Knowledge, work: &'a Work) -> Vec<(PathBuf, &'a Path)> {
    let mut done: BTreeSet<_> =
        knowledge.project_folders().into_iter().map(policy::resolve).collect();
    let mut found = Vec::new();
    for root in &work.roots {
        let real_root = policy::resolve(root);
        for relative in
            work.folders.iter().filter_map(|folder| relative_to(folder, root, &real_root))
        {
            let parents: Vec<_> = relative.ancestors().collect();
            for parent in parents.into_iter().rev() {
                let folder = real_root.join(parent).components().collect::<PathBuf>();
                if !parent.iter().any(listing::is_foreign)
                    && done.insert(folder.clone())
                    && !knowledge.policy.is_protected(&folder.join(MAIN_FILE))
                {
                    found.push((folder, root.as_path()));
                }
            }
        }
    }
    found
}

/// The path of `folder` relative to `root`, if it lies there. This runs at every step, so only an
/// indirect path is resolved on the disk.
fn relative_to(folder: &Path, root: &Path, real_root: &Path) -> Option<PathBuf> {
    match folder.strip_prefix(root) {
        Ok(rest) if rest.components().all(|part| part != Component::ParentDir) => Some(rest.into()),
        _ => Some(policy::resolve(folder).strip_prefix(real_root).ok()?.into()),
    }
}
