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
        let is_vendors = |preset: &&Preset| {
            same_origin(preset.base_url, &self.base_url)
                || self.base_url.starts_with("https://bedrock-mantle.")
        };
        let vendor = self.preset.filter(|preset| !preset.local).filter(is_vendors);
        let variable = self
            .key_vars
            .first()
            .filter(|_| vendor.is_some() && self.key.is_none() && self.headers.is_empty())?;
        Some(format!("{name} needs a key: set {variable}, or run `talaria setup`"))
    }

    pub fn default_model(&self) -> Option<&str> {
        let own_preset =
            self.preset.filter(|preset| preset.name == self.name || self.subscription().is_some());
        let preset =
            own_preset.map(|preset| preset.default_model).filter(|model| !model.is_empty());
        self.models.first().map(String::as_str).or(preset)
    }

    fn new(name: &str, table: Option<&ProviderTable>, vars: &Variables) -> Result<Self, String> {
        let has_table = table.is_some();
        let table = table.cloned().unwrap_or_default();
        let is_subscription = key_source::is_subscription(name, &table);
        let preset = match &table.preset {
            Some(wanted) => Some(
                preset(wanted)
                    .ok_or_else(|| unknown(wanted, PRESETS.iter().map(|preset| preset.name)))?,
            ),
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
        let own = || self.model_table(id)?.context_window;
        let window = context_window.filter(|_| is_default).or_else(own);
        window.map(u64::from)
    }

    /// Reads `provider:model`, a `.gguf` path or `hf:owner/repo`. Any other text is a model of `current`.
    pub fn parse_model(&self, text: &str, current: Option<&str>) -> Result<ModelId, String> {
        let text = text.trim();
        qualified(text, &self.providers)
            .or_else(|| {
                current.filter(|_| !text.is_empty()).map(|provider| ModelId::new(provider, text))
            })
            .ok_or_else(|| format!("`{text}` names no provider; write it as provider:model"))
    }
}

/// Every variable that may hold a model key.
pub(super) fn key_vars(providers: &[Arc<Provider>]) -> Vec<&str> {
    let presets = PRESETS.iter().flat_map(|preset| preset.key_vars).copied();
    let own = providers.iter().flat_map(|provider| &provider.key_vars).map(String::as_str);
    let mut names: Vec<_> = own.collect();
    names.extend(presets.chain([OWN_KEY_VAR, "ANTHROPIC_AUTH_TOKEN"]));
    names.sort_unstable();
    names.dedup();
    names
}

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
