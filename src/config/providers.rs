//! Providers from presets, `[providers]` tables and variables, and which of them the user chose.

mod address;
mod key_source;
mod selection;

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

use address::{checked_url, is_local_url, same_origin, vendor_url};
pub use key_source::{KeyCommand, KeySource, Subscription};
pub(super) use selection::resolve;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::file::ProviderTable;
use super::presets::{PRESETS, Preset, Quirks};
use super::{ApiMode, Config, Variables};
use crate::base::text;

/// The provider of models that Talaria serves itself, through `llama-server`.
pub const MANAGED: &str = "gguf";
/// The provider behind a base URL that belongs to no named one.
pub const CUSTOM: &str = "custom";
/// The provider that uses a ChatGPT plan.
pub const CHATGPT: &str = "chatgpt";
const OWN_KEY_VAR: &str = "TALARIA_API_KEY";

#[derive(Clone)]
pub struct Provider {
    pub name: String,
    pub preset: Option<&'static Preset>,
    pub base_url: String,
    pub api_mode: ApiMode,
    /// A command's or a sign-in's key is here only in the copy that one request uses.
    pub key: Option<String>,
    pub key_source: KeySource,
    pub key_vars: Vec<String>,
    pub headers: BTreeMap<String, String>,
    pub extra_body: Map<String, Value>,
    pub models: Vec<String>,
    /// The user has given it a key, a table or the place of default.
    pub configured: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModelId {
    pub provider: String,
    pub name: String,
}

/// The default model, as far as settings name it. Detection supplies the rest.
#[derive(Default)]
pub struct Selection {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub context_window: Option<NonZero<u64>>,
}

impl Provider {
    pub fn quirks(&self) -> Quirks {
        self.preset.map(|preset| preset.quirks).unwrap_or_default()
    }

    pub fn preset_name(&self) -> &'static str {
        self.preset.map_or("", |preset| preset.name)
    }

    /// It runs on this machine or this network: slow to start, and busy with one request at a time.
    pub fn is_local(&self) -> bool {
        self.name == MANAGED || is_local_url(&self.base_url)
    }

    pub fn subscription(&self) -> Option<&Subscription> {
        match &self.key_source {
            KeySource::Subscription(subscription) => Some(subscription),
            _ => None,
        }
    }

    /// What must still be set before this provider can answer.
    pub fn missing(&self) -> Option<String> {
        let name = &self.name;
        if let Some(cause) = super::references::unset_in(&self.headers) {
            return Some(format!("In the headers of {name}, {cause}"));
        }
        if let Some(subscription) = self.subscription() {
            return subscription.missing(&self.base_url);
        }
        if self.base_url.is_empty() && name != MANAGED {
            return Some(format!(
                "{name} has no address: set base_url under [providers.{name}], or run `talaria setup`"
            ));
        }
        if matches!(self.key_source, KeySource::Command(_)) {
            return None;
        }
        // A header may carry the key, and a server other than the vendor's may need none.
        if self.key.is_some() || !self.headers.is_empty() || !self.is_at_vendor() {
            return None;
        }
        let variable = self.key_vars.first()?;
        Some(format!("{name} needs a key: set {variable}, or run `talaria setup`"))
    }

    /// Whether its address is that of a preset's own hosted service.
    fn is_at_vendor(&self) -> bool {
        let Some(preset) = self.preset else { return false };
        // Bedrock has an address in each region.
        let is_bedrock = self.base_url.starts_with("https://bedrock-mantle.");
        !preset.local && (is_bedrock || same_origin(preset.base_url, &self.base_url))
    }

    pub fn default_model(&self) -> Option<&str> {
        if let Some(model) = self.models.first() {
            return Some(model);
        }
        let preset = self.preset?;
        let is_own_preset = preset.name == self.name || self.subscription().is_some();
        (is_own_preset && !preset.default_model.is_empty()).then_some(preset.default_model)
    }

    fn new(name: &str, table: Option<&ProviderTable>, vars: &Variables) -> Result<Self, String> {
        let has_table = table.is_some();
        let table = table.cloned().unwrap_or_default();
        let is_subscription = key_source::is_subscription(name, &table);
        let preset = match &table.preset {
            Some(wanted) => {
                let known = PRESETS.iter().map(|preset| preset.name);
                Some(preset(wanted).ok_or_else(|| unknown(wanted, known))?)
            }
            None if name == MANAGED => preset("llamacpp"),
            None if is_subscription => preset("openai"),
            None => preset(name),
        };
        // A provider that only borrows a preset's habits gets neither its address nor its key.
        let own = preset.filter(|preset| preset.name == name);
        let base_url = match table.base_url.clone().or_else(|| vendor_url(name, vars)) {
            Some(url) => checked_url(&url, &format!("the base URL of {name}"))?,
            None if is_subscription => preset.map_or("", |preset| preset.base_url).to_owned(),
            None => own.map_or("", |own| own.base_url).to_owned(),
        };
        let key_source = KeySource::new(name, &table, &base_url, vars.env)?;
        let key_vars = match table.api_key_env {
            Some(variable) => vec![variable],
            None if table.api_key_command.is_some() => Vec::new(),
            None => own.iter().flat_map(|own| own.key_vars).map(ToString::to_string).collect(),
        };
        let key = key_vars.iter().find_map(|name| vars.get(name)).map(String::from);
        let usual_mode = match preset {
            Some(preset) if table.preset.is_some() || base_url.is_empty() => preset.api_mode,
            Some(preset) => preset.api_mode_at(&base_url),
            None => ApiMode::ChatCompletions,
        };
        let is_signed_in =
            matches!(&key_source, KeySource::Subscription(plan) if plan.is_signed_in());
        Ok(Self {
            name: name.to_owned(),
            preset,
            base_url,
            api_mode: table.api_mode.unwrap_or(usual_mode),
            configured: has_table || key.is_some() || is_signed_in,
            key,
            key_source,
            key_vars,
            headers: table.headers,
            extra_body: table.extra_body,
            models: table.models,
        })
    }
}

impl ModelId {
    pub fn new(provider: &str, name: &str) -> Self {
        Self { provider: provider.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.provider, self.name)
    }
}

impl Config {
    /// The window that the user has set for a model. The top-level setting is the default model's.
    pub fn window_setting(&self, id: &ModelId) -> Option<u64> {
        let Selection { provider, model, context_window } = &self.selection;
        let is_default = provider.as_ref().is_none_or(|name| *name == id.provider)
            && model.as_ref().is_none_or(|name| *name == id.name);
        if is_default && let Some(window) = context_window {
            return Some(window.get());
        }
        self.model_table(id)?.context_window.map(u64::from)
    }

    /// Reads `provider:model`, a `.gguf` path or `hf:owner/repo`. Any other text is a model of `current`.
    pub fn parse_model(&self, text: &str, current: Option<&str>) -> Result<ModelId, String> {
        let text = text.trim();
        if let Some(id) = qualified(text, &self.providers) {
            return Ok(id);
        }
        match current {
            Some(provider) if !text.is_empty() => Ok(ModelId::new(provider, text)),
            _ => Err(format!("`{text}` names no provider; write it as provider:model")),
        }
    }
}

/// Every variable that may hold a model key.
pub(super) fn key_vars(providers: &[Arc<Provider>]) -> Vec<&str> {
    let presets = PRESETS.iter().flat_map(|preset| preset.key_vars).copied();
    let own = providers.iter().flat_map(|provider| &provider.key_vars).map(String::as_str);
    let mut names: Vec<_> = own.collect();
    names.extend(presets.chain([OWN_KEY_VAR]));
    names.sort_unstable();
    names.dedup();
    names
}

/// The model that `text` names, if the text also tells its provider.
fn qualified(text: &str, providers: &[impl std::borrow::Borrow<Provider>]) -> Option<ModelId> {
    let is_provider = |name: &str| providers.iter().any(|provider| provider.borrow().name == name);
    match text.split_once(':') {
        // These are Ollama's names for a model, such as `qwen:7b`.
        Some(("qwen", tag)) if !tag.starts_with(char::is_alphabetic) || tag == "latest" => None,
        Some((provider, name)) if is_provider(provider) && !name.is_empty() => {
            Some(ModelId::new(provider, name))
        }
        _ if text.starts_with("hf:") || text.to_lowercase().ends_with(".gguf") => {
            Some(ModelId::new(MANAGED, text))
        }
        _ => None,
    }
}

fn preset(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
}

fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.collect();
    match text::closest(name, known.iter().copied()) {
        Some(meant) => format!("unknown provider `{name}`; did you mean `{meant}`?"),
        None => format!(
            "unknown provider `{name}`; add a [providers.{name}] table, or use one of {}",
            known.join(", ")
        ),
    }
}
