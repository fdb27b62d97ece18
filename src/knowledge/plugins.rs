//! The plug-ins that the user has installed in Claude Code. Only their Markdown is read.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::origin::Origin;
use super::places::Kind;
use super::{Knowledge, listing};
use crate::base::source;
use crate::config::other_agents::OtherAgent;
use crate::policy;

pub struct Plugin {
    pub name: String,
    pub folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Installed {
    /// The key is `name@marketplace`.
    plugins: BTreeMap<String, OneOrMany<Installation>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Installation {
    install_path: PathBuf,
    /// It is installed for this project alone.
    project_path: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeSettings {
    enabled_plugins: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

/// The plug-ins that are installed for this project, and not switched off.
pub fn enabled(knowledge: &Knowledge) -> Result<Vec<Plugin>, String> {
    let Some(home) = knowledge.home_of(OtherAgent::Claude) else {
        return Ok(Vec::new());
    };
    let installed: Installed = read_json(&home.join("plugins/installed_plugins.json"))?;
    if installed.plugins.is_empty() {
        return Ok(Vec::new());
    }
    let switches = switches(&home, knowledge);
    let cwd = policy::resolve(&knowledge.cwd);
    let applies = |installation: &Installation| {
        let project = installation.project_path.as_deref();
        project.is_none_or(|project| cwd.starts_with(policy::resolve(project)))
    };
    let mut plugins = Vec::new();
    for (id, installations) in installed.plugins {
        if switches.get(&id) != Some(&Value::Bool(false))
            && let Some(installation) = installations.into_vec().into_iter().find(applies)
        {
            let name = listing::slug(id.split('@').next().unwrap_or_default());
            plugins.push(Plugin { name, folder: home.join(installation.install_path) });
        }
    }
    Ok(plugins)
}

impl Plugin {
    pub fn origin(&self) -> Origin {
        Origin::Plugin { name: self.name.clone(), folder: self.folder.clone() }
    }

    /// The usual folder, and any folders or files within the plug-in that its manifest adds.
    pub fn folders_of(&self, kind: Kind) -> Vec<PathBuf> {
        let manifest: Value =
            read_json(&self.folder.join(".claude-plugin/plugin.json")).unwrap_or_default();
        let added = OneOrMany::<PathBuf>::deserialize(&manifest[kind.folder_name()]);
        let mut paths = added.map(OneOrMany::into_vec).unwrap_or_default();
        let stays_inside =
            |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
        paths.retain(|path| path.components().all(stays_inside));
        paths.insert(0, kind.folder_name().into());
        paths.iter().map(|path| self.folder.join(path).components().collect()).collect()
    }
}

impl<T> OneOrMany<T> {
    fn into_vec(self) -> Vec<T> {
        match self {
            Self::Many(all) => all,
            Self::One(one) => vec![one],
        }
    }
}

/// Which plug-ins are switched on or off. A project's settings choose among the installed ones, and
/// can add none.
fn switches(home: &Path, knowledge: &Knowledge) -> BTreeMap<String, Value> {
    let root = knowledge.project_root();
    let project = Origin::Project { root: root.to_owned() };
    let texts = [
        source::read(&home.join("settings.json")),
        project.read(&root.join(".claude/settings.json"), knowledge),
        project.read(&root.join(".claude/settings.local.json"), knowledge),
    ];
    let texts = texts.into_iter().filter_map(|text| text.ok().flatten());
    let settings = texts.filter_map(|text| serde_json::from_str::<ClaudeSettings>(&text).ok());
    settings.flat_map(|settings| settings.enabled_plugins).collect()
}

fn read_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T, String> {
    let Some(text) = source::read(path)? else {
        return Ok(T::default());
    };
    serde_json::from_str(&text).map_err(|error| {
        format!("{} cannot be understood, at line {}", path.display(), error.line())
    })
}
