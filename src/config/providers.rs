//! Providers from presets, `[providers]` tables and variables, and which of them the user chose.

mod address;

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

use address::{checked_url, is_local_url, same_origin, vendor_url};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::file::{File, ProviderTable};
use super::presets::{PRESETS, Preset, Quirks};
use super::{ApiMode, Config, Variables};
use crate::base::text;

/// The provider of models that Talaria serves itself, through `llama-server`.
pub const MANAGED: &str = "gguf";
/// The provider behind a base URL that belongs to no named one.
pub const CUSTOM: &str = "custom";
const OWN_KEY_VAR: &str = "TALARIA_API_KEY";

#[derive(Clone)]
pub struct Provider {
    pub name: String,
    pub preset: Option<&'static Preset>,
    pub base_url: String,
    pub api_mode: ApiMode,
    pub key: Option<String>,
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

    /// What must still be set before this provider can answer.
    pub fn missing(&self) -> Option<String> {
        let name = &self.name;
        if self.base_url.is_empty() && name != MANAGED {
            return Some(format!(
                "{name} has no address: set base_url under [providers.{name}], or run `talaria setup`"
            ));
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

    /// Whether it is a preset that gives way, and the user has written nothing of it.
    fn is_bystander(&self, file: &File) -> bool {
        self.preset.is_some_and(Preset::gives_way) && !file.providers.contains_key(&self.name)
    }

    pub fn default_model(&self) -> Option<&str> {
        let own_preset = self.preset.filter(|preset| preset.name == self.name);
        let preset =
            own_preset.map(|preset| preset.default_model).filter(|model| !model.is_empty());
        self.models.first().map(String::as_str).or(preset)
    }

    fn new(name: &str, table: Option<&ProviderTable>, vars: &Variables) -> Result<Self, String> {
        let has_table = table.is_some();
        let table = table.cloned().unwrap_or_default();
        let preset = match &table.preset {
            Some(wanted) => Some(
                preset(wanted)
                    .ok_or_else(|| unknown(wanted, PRESETS.iter().map(|preset| preset.name)))?,
            ),
            None if name == MANAGED => preset("llamacpp"),
            None => preset(name),
        };
        // A provider that only borrows a preset's habits gets neither its address nor its key.
        let own = preset.filter(|preset| preset.name == name);
        let key_vars = match table.api_key_env {
            Some(variable) => vec![variable],
            None => own.iter().flat_map(|own| own.key_vars).map(ToString::to_string).collect(),
        };
        let key = key_vars.iter().find_map(|name| vars.get(name)).map(String::from);
        let base_url = match table.base_url.or_else(|| vendor_url(name, vars)) {
            Some(url) => checked_url(&url, &format!("the base URL of {name}"))?,
            None => own.map_or("", |own| own.base_url).to_owned(),
        };
        let usual_mode = match preset {
            Some(preset) if table.preset.is_some() || base_url.is_empty() => preset.api_mode,
            Some(preset) => preset.api_mode_at(&base_url),
            None => ApiMode::ChatCompletions,
        };
        Ok(Self {
            name: name.to_owned(),
            preset,
            base_url,
            api_mode: table.api_mode.unwrap_or(usual_mode),
            configured: has_table || key.is_some(),
            key,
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

pub(super) fn resolve(
    file: &File,
    vars: &Variables,
) -> Result<(Vec<Arc<Provider>>, Selection), String> {
    let built_in = PRESETS.iter().map(|preset| preset.name).chain([MANAGED, CUSTOM]);
    let own = file.providers.keys().map(String::as_str);
    let own = own.filter(|name| !built_in.clone().any(|known| known == *name));
    let mut providers = (built_in.clone().chain(own))
        .map(|name| Provider::new(name, file.providers.get(name), vars))
        .collect::<Result<Vec<_>, _>>()?;
    providers.sort_by_key(|provider| provider.is_bystander(file));
    let claimants = providers.iter().take_while(|provider| !provider.is_bystander(file)).count();

    // What the file says of its provider does not carry over to one that a variable names.
    let implied = implied_by_model(file, vars, &providers);
    let named = vars.get("TALARIA_PROVIDER").or(implied.as_ref().map(|id| id.provider.as_str()));
    let blank = File::default();
    let file = match (named, &file.provider) {
        (Some(named), Some(stored)) if !named.eq_ignore_ascii_case(stored) => &blank,
        (Some(_), None) if implied.is_some() && file.base_url.is_some() => &blank,
        _ => file,
    };
    let mut selection = Selection {
        provider: named.or(file.provider.as_deref()).map(|name| name.trim().to_owned()),
        model: (implied.as_ref().map(|id| id.name.as_str()))
            .or(vars.get("TALARIA_MODEL"))
            .or(file.model.as_deref())
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty()),
        context_window: vars.number("TALARIA_CONTEXT_WINDOW")?.or(file.context_window),
    };
    let stored_url =
        file.base_url.as_deref().map(|url| checked_url(url, "base_url")).transpose()?;
    let variable_url =
        vars.get("TALARIA_BASE_URL").map(|url| checked_url(url, "TALARIA_BASE_URL")).transpose()?;
    if let (Some(url), None) = (&variable_url, named) {
        // The file's provider keeps its place, and so sends its key, only at its own address.
        let is_at_url = |name: &String| {
            let provider = providers.iter().find(|provider| provider.name == *name);
            let address = stored_url.as_ref().or(provider.map(|provider| &provider.base_url));
            address.is_some_and(|address| address.is_empty() || same_origin(address, url))
        };
        selection.provider = selection.provider.filter(is_at_url);
    }
    let base_url = variable_url.or(stored_url);
    let has_owner = |url: &String| {
        providers[..claimants].iter().any(|provider| same_origin(&provider.base_url, url))
    };
    let custom_has_address =
        file.providers.get(CUSTOM).is_some_and(|table| table.base_url.is_some());
    let is_stranger = selection.provider.is_none()
        && custom_has_address
        && base_url.as_ref().is_some_and(|url| !has_owner(url));
    if selection.provider.is_none() {
        let candidates = if base_url.is_some() { &providers[..claimants] } else { &providers };
        infer_provider(&mut selection, base_url.as_deref(), candidates);
    }

    if let Some(name) = &mut selection.provider {
        let Some(chosen) =
            providers.iter_mut().find(|provider| provider.name.eq_ignore_ascii_case(name))
        else {
            return Err(unknown(name, providers.iter().map(|provider| provider.name.as_str())));
        };
        name.clone_from(&chosen.name);
        if is_stranger {
            // `[providers.custom]` describes another server, whose key and headers stay with it.
            *chosen = Provider::new(CUSTOM, None, vars)?;
        }
        chosen.configured = true;
        chosen.base_url = base_url.unwrap_or_else(|| chosen.base_url.clone());
        chosen.key = vars.get(OWN_KEY_VAR).map(String::from).or(chosen.key.take());
        let api_mode = vars.get("TALARIA_API_MODE").map(str::parse).transpose();
        let api_mode = api_mode.map_err(|cause| format!("TALARIA_API_MODE: {cause}"))?;
        chosen.api_mode = api_mode.or(file.api_mode).unwrap_or(chosen.api_mode);
    }
    Ok((providers.into_iter().map(Arc::new).collect(), selection))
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

/// The model in `TALARIA_MODEL`, if it brings a provider that takes the place of the file's.
fn implied_by_model(file: &File, vars: &Variables, providers: &[Provider]) -> Option<ModelId> {
    if vars.get("TALARIA_PROVIDER").is_some() || vars.get("TALARIA_BASE_URL").is_some() {
        return None;
    }
    let text = vars.get("TALARIA_MODEL")?;
    let id = qualified(text, providers)?;
    let find = |name: &str| providers.iter().find(|provider| provider.name == name);
    let stored = file.provider.as_deref().and_then(find);
    let stored_url = (file.base_url.as_ref()).or(stored.map(|provider| &provider.base_url))?;
    // `mistral:7b` and `model.gguf` are also how local servers name what they serve.
    let is_bare_file = id.name == text && !text.contains(['/', '\\']);
    let is_served_there =
        is_local_url(stored_url) && (is_bare_file || find(&id.provider)?.missing().is_some());
    (!is_served_there).then_some(id)
}

fn infer_provider(selection: &mut Selection, base_url: Option<&str>, providers: &[Provider]) {
    if let Some(url) = base_url {
        let owner = providers.iter().find(|provider| same_origin(&provider.base_url, url));
        selection.provider = Some(owner.map_or(CUSTOM, |owner| &owner.name).to_owned());
    } else if let Some(id) =
        selection.model.as_deref().and_then(|model| qualified(model, providers))
    {
        selection.provider = Some(id.provider);
        selection.model = Some(id.name);
    }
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
