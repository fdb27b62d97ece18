//! Hermes's providers as Talaria's.

use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::{Array, value};
use url::{Origin, Url};

use super::Section;
use super::draft::ConfigDraft;
use super::source::{Source, entries, field, positive};
use crate::config::presets::{PRESETS, Preset};
use crate::config::{ApiMode, CUSTOM, MANAGED, ModelId};

/// Hermes's names for a provider, its variable for the key, and Talaria's preset.
const RENAMED: [(&str, &str, &str); 7] = [
    ("claude", "ANTHROPIC_API_KEY", "anthropic"),
    ("openai-api", "OPENAI_API_KEY", "openai"),
    ("google google-gemini google-ai-studio", "GOOGLE_API_KEY", "gemini"),
    ("grok x-ai x.ai", "XAI_API_KEY", "xai"),
    ("kimi kimi-coding", "KIMI_API_KEY", "moonshot"),
    ("azure-foundry", "AZURE_FOUNDRY_API_KEY", "azure"),
    ("lm-studio", "LM_API_KEY", "lmstudio"),
];
/// A provider whose name has one of these words needs a sign-in that cannot be brought over.
const SIGN_IN_WORDS: [&str; 5] = ["codex", "oauth", "copilot", "bedrock", "vertex"];
/// The name of the server under `model.base_url`, which has none in Hermes.
const UNNAMED: &str = "hermes";

pub struct Providers<'a, 'b> {
    draft: &'b mut ConfigDraft<'a>,
    section: &'b mut Section,
    source: &'a Source,
    named: Vec<NamedServer>,
    /// The variables of Hermes's `.env` that have been dealt with.
    pub used_vars: Vec<String>,
}

/// A server that the user has given a name in Hermes.
struct NamedServer {
    hermes_name: String,
    origin: Option<Origin>,
    /// Its name here, unless it could not be imported.
    our_name: Option<String>,
}

impl<'a, 'b> Providers<'a, 'b> {
    /// Adds the vendors' keys and the servers that the user has named.
    pub fn import(
        config: &Value,
        draft: &'b mut ConfigDraft<'a>,
        section: &'b mut Section,
    ) -> Self {
        let mut providers = Self {
            source: draft.import.source,
            draft,
            section,
            named: Vec::new(),
            used_vars: Vec::new(),
        };
        providers.add_vendor_keys();
        providers.add_named_servers(config);
        providers
    }

    fn add_vendor_keys(&mut self) {
        for preset in shared_presets() {
            let Some((theirs, key)) = self.vendor_key(preset) else { continue };
            let Some(ours) = preset.key_vars.first() else { continue };
            // A key that Hermes sent to another address is not the vendor's.
            if self.vendor_url(preset).is_some_and(|url| !is_at(preset, &url)) {
                continue;
            }
            let name = if preset.key_vars.contains(&theirs) { theirs } else { ours };
            self.draft.add_key(name, key, self.section);
            self.used_vars.push(theirs.into());
        }
    }

    fn add_named_servers(&mut self, config: &Value) {
        let keyed = entries(&config["providers"]).map(|(name, entry)| (name.clone(), entry));
        let listed = config["custom_providers"].as_array().into_iter().flatten();
        let listed = listed.map(|entry| (field(entry, &["name"]).unwrap_or(UNNAMED.into()), entry));
        for (name, entry) in keyed.chain(listed) {
            let Some(url) = address(entry) else {
                self.section.skip(&format!("provider {name}"), "it has no base_url");
                continue;
            };
            let our_name = self.add_server(&name, entry, None);
            self.named.push(NamedServer {
                hermes_name: slug(&name),
                origin: origin(&url),
                our_name,
            });
        }
    }

    /// The model that `model` or a fallback entry names, once its provider is added.
    pub fn model(&mut self, entry: &Value, name_if_new: &str) -> Option<ModelId> {
        let name = field(entry, &["default", "model", "name"])?;
        let id = match self.provider(entry, name_if_new) {
            Ok(provider) => ModelId::new(&provider, &name),
            Err(cause) => {
                self.section.skip(&format!("model {name}"), &cause);
                return None;
            }
        };
        self.add_limits(&id, entry);
        Some(id)
    }

    /// Returns Talaria's name for the provider of `entry`. That is a server which is imported
    /// already, or a preset, or else a server that this adds.
    fn provider(&mut self, entry: &Value, name_if_new: &str) -> Result<String, String> {
        let vars = &self.source.vars;
        let theirs = field(entry, &["provider"]).or(vars.get("HERMES_INFERENCE_PROVIDER").cloned());
        let theirs = theirs.unwrap_or("auto".into());
        let theirs = slug(theirs.trim_start_matches("custom:"));
        let missing = || format!("its provider, {theirs}, was not imported");
        let mut url = address(entry);
        let is_bare = ["auto", CUSTOM].contains(&theirs.as_str());
        let has_key = field(entry, &["api_key", "key_env", "api_key_env"]).is_some();
        if is_bare {
            url = vars.get("CUSTOM_BASE_URL").cloned().or(url);
        }
        let at = url.as_deref().and_then(origin);
        let is_meant = |server: &&NamedServer| {
            server.hermes_name == theirs
                || (is_bare && !has_key && at.is_some() && server.origin == at)
        };
        if let Some(server) = self.named.iter().find(is_meant) {
            return server.our_name.clone().ok_or_else(missing);
        }

        let url_owner = url.as_deref().and_then(vendor_at);
        let preset = if !is_bare {
            preset(&theirs)
        } else if url.is_some() {
            url_owner
        } else {
            self.automatic_preset()
        };
        // Hermes leaves the last vendor's address in place when the provider changes.
        if let Some(preset) = preset
            && (url.is_none() || url_owner.is_some())
        {
            url = self.vendor_url(preset);
        }
        if let Some(preset) = preset
            && !has_key
            && !preset.base_url.is_empty()
            && url.as_ref().is_none_or(|url| is_at(preset, url))
        {
            return Ok(preset.name.into());
        }

        let needs_sign_in = SIGN_IN_WORDS.iter().any(|word| theirs.contains(word));
        let url = match url.or(preset.map(|preset| preset.base_url.into())) {
            Some(url) if !needs_sign_in => url,
            _ => return Err(format!("Talaria has no provider `{theirs}`; run `talaria setup`")),
        };
        let mut entry = entry.as_object().cloned().unwrap_or_default();
        if !has_key && let Some(variable) = self.implied_key(&theirs, preset, &url) {
            entry.insert("key_env".into(), json!(variable));
        }
        entry.insert("base_url".into(), json!(url));
        let name = if is_bare { name_if_new } else { &theirs };
        self.add_server(name, &entry.into(), preset).ok_or_else(missing)
    }

    /// The vendor that Hermes picks when none is named: the first with a key, from OpenRouter on.
    fn automatic_preset(&self) -> Option<&'static Preset> {
        let openrouter = preset("openrouter");
        let mut candidates = openrouter.into_iter().chain(shared_presets());
        candidates.find(|preset| self.vendor_key(preset).is_some()).or(openrouter)
    }

    /// The variable in which Hermes would find the key. It goes by the provider's name, or else by
    /// the name of its host.
    fn implied_key(&self, provider: &str, preset: Option<&Preset>, url: &str) -> Option<String> {
        if let Some((variable, _)) = preset.and_then(|preset| self.vendor_key(preset)) {
            return Some(variable.into());
        }
        let url = Url::parse(url).ok()?;
        let vendor = url.domain().and_then(|domain| domain.rsplit('.').nth(1));
        let known = match provider {
            "zai" => Some("GLM_API_KEY"),
            "alibaba" => Some("DASHSCOPE_API_KEY"),
            "huggingface" => Some("HF_TOKEN"),
            _ => None,
        };
        let names =
            [provider].into_iter().chain(vendor.filter(|name| self::preset(name).is_none()));
        let names = names.map(|name| format!("{}_API_KEY", name.to_uppercase().replace('-', "_")));
        known
            .map(String::from)
            .into_iter()
            .chain(names)
            .find(|name| self.source.vars.contains_key(name))
    }

    /// Adds a table under `[providers]`, and returns its name. If it cannot, the section says why.
    fn add_server(
        &mut self,
        theirs: &str,
        entry: &Value,
        preset: Option<&Preset>,
    ) -> Option<String> {
        let label = format!("provider {theirs}");
        let Some(url) = address(entry).filter(|url| origin(url).is_some()) else {
            self.section.skip(&label, "its base_url is not an http or https address");
            return None;
        };
        let api_mode = match api_mode(entry, &url) {
            Ok(api_mode) => api_mode,
            Err(cause) => {
                self.section.skip(&label, &cause);
                return None;
            }
        };
        let name = server_name(theirs);
        let models = model_names(entry);
        let extra_body = Some(&entry["extra_body"]).filter(|body| body.is_object());
        let extra_body =
            extra_body.map(|body| body.serialize(toml_edit::ser::ValueSerializer::new()));
        if matches!(extra_body, Some(Err(_))) {
            self.section.skip(&format!("extra_body of {label}"), "TOML cannot hold it");
        }
        let fields = vec![
            ("preset", preset.map(|preset| value(preset.name))),
            ("base_url", Some(value(url))),
            ("api_mode", api_mode.map(|mode| value(mode.id()))),
            ("api_key_env", self.key_variable(&name, entry).map(value)),
            ("models", (!models.is_empty()).then(|| value(Array::from_iter(&models)))),
            ("headers", self.draft.without_secrets(&name, &entry["extra_headers"])),
            ("extra_body", extra_body.and_then(Result::ok).map(value)),
        ];
        if !self.draft.add_table(["providers", &name], fields, self.section) {
            return None;
        }
        for model in models {
            let limits = entry["models"]
                .get(&model)
                .filter(|limits| positive(limits, "context_length").is_some());
            self.add_limits(&ModelId::new(&name, &model), limits.unwrap_or(entry));
        }
        Some(name)
    }

    /// The variable that holds a server's key here. A key that is in the shell's environment stays
    /// there.
    fn key_variable(&mut self, provider: &str, entry: &Value) -> Option<String> {
        let key = field(entry, &["api_key"])
            .filter(|key| key != "no-key-required" && !key.contains(['\n', '\r']));
        if let Some(variable) =
            key.as_deref().and_then(|key| key.strip_prefix("${")?.strip_suffix('}'))
        {
            return Some(variable.into());
        }
        let variable = field(entry, &["key_env", "api_key_env"]);
        self.used_vars.extend(variable.clone());
        match key.or_else(|| self.source.vars.get(variable.as_ref()?).cloned()) {
            Some(key) => Some(self.draft.hide(&format!("{provider}_API_KEY"), &key)),
            None => variable,
        }
    }

    fn add_limits(&mut self, id: &ModelId, entry: &Value) {
        let limits = [("context_window", "context_length"), ("max_output_tokens", "max_tokens")];
        let limits = limits.map(|(ours, theirs)| {
            (ours, positive(entry, theirs).map(|tokens| value(i64::from(tokens))))
        });
        if limits.iter().any(|(_, limit)| limit.is_some()) {
            self.draft.add_table(["models", &id.to_string()], limits.into(), self.section);
        }
    }

    /// The variable that holds a vendor's key in Hermes's `.env`, and the key.
    fn vendor_key(&self, preset: &Preset) -> Option<(&'static str, &'a str)> {
        variables(preset).find_map(|name| Some((name, self.source.vars.get(name)?.as_str())))
    }

    fn vendor_url(&self, preset: &Preset) -> Option<String> {
        let mut names = variables(preset).filter_map(|name| name.strip_suffix("_API_KEY"));
        names.find_map(|name| self.source.vars.get(&format!("{name}_BASE_URL")).cloned())
    }
}

/// The wire format that `entry` names, or that its `url` implies.
fn api_mode(entry: &Value, url: &str) -> Result<Option<ApiMode>, String> {
    let is_anthropic_url =
        url.trim_end_matches('/').trim_end_matches("/v1").ends_with("/anthropic");
    match field(entry, &["api_mode", "transport"]).as_deref() {
        Some("codex_responses") => Ok(Some(ApiMode::Responses)),
        Some("chat_completions" | "openai_chat") => Ok(Some(ApiMode::ChatCompletions)),
        Some("anthropic_messages") => Ok(Some(ApiMode::AnthropicMessages)),
        Some(other) => Err(format!("Talaria does not speak {other}")),
        None if is_anthropic_url => Ok(Some(ApiMode::AnthropicMessages)),
        None => Ok(None),
    }
}

/// A server never gets a preset's name, under which it would be sent that vendor's key.
fn server_name(theirs: &str) -> String {
    let name = slug(theirs);
    let is_taken =
        name == CUSTOM || name == MANAGED || PRESETS.iter().any(|preset| preset.name == name);
    if name.is_empty() {
        UNNAMED.into()
    } else if is_taken {
        format!("{UNNAMED}-{name}")
    } else {
        name
    }
}

/// A server's models, with its default first. Hermes has them as a list, or as a table's keys.
fn model_names(entry: &Value) -> Vec<String> {
    let default = field(entry, &["model", "default_model"]);
    let listed = entry["models"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let keyed = entries(&entry["models"]).map(|(name, _)| name.as_str());
    let others = listed.chain(keyed).filter(|name| Some(*name) != default.as_deref());
    default.as_deref().into_iter().chain(others).map(String::from).collect()
}

/// The hosted vendor whose server `url` leads to.
fn vendor_at(url: &str) -> Option<&'static Preset> {
    let at = Some(origin(url)?);
    shared_presets().find(|preset| !preset.local && origin(preset.base_url) == at)
}

fn is_at(preset: &Preset, url: &str) -> bool {
    origin(url) == origin(preset.base_url)
}

/// The preset for a provider that Hermes knows by `name`.
fn preset(name: &str) -> Option<&'static Preset> {
    let renamed =
        RENAMED.iter().find(|(names, ..)| names.split(' ').any(|theirs| slug(theirs) == name));
    let name = renamed.map_or(name, |(.., ours)| ours);
    shared_presets().find(|preset| preset.name == name)
}

/// The presets that mean the same in Hermes. It reaches the other vendors by other addresses or
/// keys.
fn shared_presets() -> impl Iterator<Item = &'static Preset> {
    PRESETS.iter().filter(|preset| !preset.gives_way())
}

fn variables(preset: &Preset) -> impl Iterator<Item = &'static str> {
    let renamed = RENAMED.iter().filter(|(.., ours)| *ours == preset.name);
    preset.key_vars.iter().copied().chain(renamed.map(|(_, variable, _)| *variable))
}

fn address(entry: &Value) -> Option<String> {
    field(entry, &["base_url", "url", "api"])
}

fn origin(url: &str) -> Option<Origin> {
    let url = Url::parse(url).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| url.origin())
}

fn slug(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}
