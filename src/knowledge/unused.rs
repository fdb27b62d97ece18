//! Other agents' settings, which Talaria never follows. Someone who relies on a deny rule or a hook
//! there must hear that it does not hold here.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::value::RawValue;

use super::origin::Origin;
use super::{Knowledge, Remark, plugins};
use crate::config::other_agents::OtherAgent::{self, Claude, Codex, Copilot, Cursor};

const PERMISSIONS: &str = "Permissions go under [permissions] in config.toml";
const HOOKS: &str = "Hooks go under [[hooks]] in config.toml";
const SERVERS: &str = "MCP servers go under [mcp_servers] in config.toml";
const SETTINGS: &str = "Settings and MCP servers go in Talaria's config.toml";
const SUBAGENTS: &str = "Talaria reads subagents from Markdown files, as in .agents/agents";
const HIDING: &str = "To hide files, add `read` rules to permissions.deny in config.toml";

/// Each row has an agent, a path from its folder, the key that matters if that is JSON, and what to
/// do instead.
const UNUSED: &[(OtherAgent, &str, Option<&str>, &str)] = &[
    (Claude, "settings.json", Some("permissions"), PERMISSIONS),
    (Claude, "settings.json", Some("hooks"), HOOKS),
    (Claude, "settings.local.json", Some("permissions"), PERMISSIONS),
    (Claude, "settings.local.json", Some("hooks"), HOOKS),
    (Claude, "../.claude.json", Some("mcpServers"), SERVERS),
    (Codex, "config.toml", None, SETTINGS),
    (Codex, "rules", None, PERMISSIONS),
    (Codex, "hooks.json", None, HOOKS),
    (Codex, "agents", None, SUBAGENTS),
    (Cursor, "mcp.json", Some("mcpServers"), SERVERS),
    (Cursor, "hooks.json", None, HOOKS),
    (Cursor, "../.cursorignore", None, HIDING),
    (Copilot, "mcp-config.json", None, SERVERS),
    (Copilot, "../.vscode/mcp.json", None, SERVERS),
    (Copilot, "hooks", None, HOOKS),
];

pub fn gather(knowledge: &Knowledge) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for (agent, name, key, way_out) in UNUSED {
        for (folder, origin) in folders_of(*agent, knowledge) {
            let path = match name.strip_prefix("../") {
                Some(beside) => folder.with_file_name(beside),
                None => folder.join(name),
            };
            let text = || origin.read(&path, knowledge).ok().flatten().unwrap_or_default();
            let what = match key {
                Some(key) if has_setting(&text(), key) => format!("`{key}` in {}", path.display()),
                None if path.exists() => path.display().to_string(),
                _ => continue,
            };
            remarks.push(Remark::ByDesign(format!("{what} has no effect here. {way_out}.")));
        }
    }
    match plugins::enabled(knowledge) {
        Ok(plugins) => remarks.extend(plugins.iter().filter_map(plugin_remark)),
        Err(cause) => remarks.push(Remark::Fault(format!("Plug-ins were skipped: {cause}"))),
    }
    remarks
}

/// The agent's home and its folder in the project, or neither if its files are not read.
fn folders_of(agent: OtherAgent, knowledge: &Knowledge) -> Vec<(PathBuf, Origin)> {
    if !knowledge.reads(agent) {
        return Vec::new();
    }
    let mut folders = Vec::new();
    if let Some(home) = knowledge.home_of(agent) {
        folders.push((home.clone(), Origin::Home(home)));
    }
    let root = knowledge.project_root().to_owned();
    folders.push((root.join(agent.project_folder()), Origin::Project { root }));
    // The two are one if the project is the user's home.
    folders.dedup_by(|(one, _), (other, _)| one == other);
    folders
}

fn plugin_remark(plugin: &plugins::Plugin) -> Option<Remark> {
    let name = &plugin.name;
    if !plugin.folder.is_dir() {
        let folder = plugin.folder.display();
        return Some(Remark::ByDesign(format!("The plug-in {name} is no longer in {folder}.")));
    }
    let runs_programs = ["hooks", ".mcp.json"].iter().any(|part| plugin.folder.join(part).exists());
    if !runs_programs {
        return None;
    }
    Some(Remark::ByDesign(format!("The hooks and MCP servers of the plug-in {name} are not run.")))
}

/// Whether a JSON object has `key`, with more in it than empty lists.
fn has_setting(json: &str, key: &str) -> bool {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    let value = fields.get(key).and_then(|raw| serde_json::from_str(raw.get()).ok());
    let Some(serde_json::Value::Object(entries)) = value else {
        return false;
    };
    entries.values().any(|entry| entry.as_array().is_none_or(|list| !list.is_empty()))
}
