//! The default model, its fallbacks and the keys.

use serde_json::{Value, json};
use toml_edit::Array;

use super::draft::ConfigDraft;
use super::providers::Providers;
use super::source::{entries, field, positive};
use super::{Import, Section};
use crate::config::{Effort, ModelId};

const IMPORTED_KEYS: [&str; 9] = [
    "_config_version",
    "model",
    "providers",
    "custom_providers",
    "fallback_providers",
    "fallback_model",
    "mcp_servers",
    "agent.max_turns",
    "agent.reasoning_effort",
];

pub fn import(import: &Import, section: &mut Section) -> Result<(), String> {
    let config = import.source.config.as_ref()?;
    let mut draft = ConfigDraft::open(import)?;
    let mut providers = Providers::import(config, &mut draft, section);
    let default = match &config["model"] {
        Value::String(name) => providers.model(&json!({ "default": name }), "hermes"),
        entry => providers.model(entry, "hermes"),
    };
    let mut fallbacks = Array::new();
    for (number, entry) in (1..).zip(fallback_entries(config)) {
        if let Some(id) = providers.model(entry, &format!("hermes-fallback-{number}")) {
            fallbacks.push(id.to_string());
        }
    }
    let used_vars = providers.used_vars;

    if let Some(default) = default {
        set_default_model(&default, &mut draft, section);
    }
    if !fallbacks.is_empty() {
        draft.add_setting("fallback", fallbacks, section);
    }
    if let Some(turns) = positive(&config["agent"], "max_turns") {
        draft.add_setting("max_iterations", i64::from(turns), section);
    }
    match field(&config["agent"], &["reasoning_effort"]).map(|effort| effort.parse::<Effort>()) {
        Some(Ok(effort)) => draft.add_setting("reasoning_effort", effort.id(), section),
        Some(Err(cause)) => section.skip("agent.reasoning_effort", &cause),
        None => {}
    }
    report_rest(import, config, &used_vars, section);
    draft.save(section)
}

/// Hermes has two keys for fallbacks, and each holds one entry or a list.
fn fallback_entries(config: &Value) -> impl Iterator<Item = &Value> {
    ["fallback_providers", "fallback_model"].into_iter().flat_map(|key| match &config[key] {
        Value::Array(entries) => entries.as_slice(),
        entry => std::slice::from_ref(entry),
    })
}

/// Makes `id` the default model. A provider and a model only make sense together, so neither is
/// added if the user has set a part of that choice.
fn set_default_model(id: &ModelId, draft: &mut ConfigDraft, section: &mut Section) {
    let stored = ["provider", "model", "base_url"]
        .map(|key| draft.file.get(key).and_then(|item| item.as_str()));
    if stored == [None; 3] || stored == [Some(&*id.provider), Some(&*id.name), None] {
        draft.add_setting("provider", &id.provider, section);
        draft.add_setting("model", &id.name, section);
    } else {
        section.skip(&format!("{id} as the default"), "Talaria has its own, which stays");
    }
}

fn report_rest(import: &Import, config: &Value, used_vars: &[String], section: &mut Section) {
    let agent = entries(&config["agent"]).map(|(key, _)| format!("agent.{key}"));
    let top = entries(config).map(|(key, _)| key.clone()).filter(|key| key != "agent");
    let keys: Vec<_> =
        top.chain(agent).filter(|key| !IMPORTED_KEYS.contains(&key.as_str())).collect();
    if !keys.is_empty() {
        section.skip("the rest of config.yaml", &keys.join(", "));
    }
    let source = import.source;
    let vars = source
        .vars
        .keys()
        .filter(|name| !used_vars.contains(name) && !source.referred.contains(name));
    let vars: Vec<_> = vars.map(String::as_str).collect();
    if !vars.is_empty() {
        section.skip("the rest of .env", &vars.join(", "));
    }
    section.skipped.extend(source.faults.clone());
}
