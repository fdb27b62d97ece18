//! What a server says of itself and its models. Every server says it differently, if at all.

use std::time::Duration;

use serde_json::Value;

use super::served::{Served, tokens};
use super::{ErrorKind, ModelError, chatgpt, http, wire};
use crate::base::blocking_if_large;
use crate::config::{ApiMode, Provider};
use crate::net::CappedBody;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BODY: usize = 8 << 20;
/// Ids with these in them cannot hold a conversation.
const NOT_CHAT: &[&str] =
    &["embed", "rerank", "whisper", "tts", "dall-e", "moderation", "transcribe"];

#[derive(Default)]
pub struct ServerInfo {
    /// Loaded models first.
    pub models: Vec<Served>,
    /// The window of a server that holds one model, whatever name it is asked by.
    pub window: Option<u64>,
    pub is_ollama: bool,
    /// By the model's name. A server that holds one model has it under `None`.
    pub weights: Vec<(Option<String>, Weights)>,
    /// Why there is no list of models.
    pub failure: Option<ModelError>,
}

/// What a server that runs a model knows of it.
#[derive(Clone, Copy, Default)]
pub struct Weights {
    pub parameters: Option<f64>,
    pub has_tools: Option<bool>,
}

impl ServerInfo {
    pub async fn take(client: &reqwest::Client, provider: &Provider) -> Self {
        let list_url = wire::api_url(provider.api_mode, &provider.base_url, "models");
        // An unnamed local server could be any of these, and asking costs it nothing.
        let native = async |preset: &str, path: &str| {
            let may_be = provider.preset_name() == preset
                || (provider.preset.is_none() && provider.is_local());
            if !may_be {
                return Value::Null;
            }
            get(client, provider, &native_url(provider, path)).await.unwrap_or_default()
        };
        let list = async {
            let is_paged = provider.api_mode == ApiMode::AnthropicMessages && !provider.is_local();
            let query = if is_paged { "?limit=1000" } else { "" };
            get(client, provider, &format!("{list_url}{query}")).await
        };
        let (mut list, llama, ollama, tags, studio) = tokio::join!(
            list,
            native("llamacpp", "/props"),
            native("ollama", "/api/ps"),
            native("ollama", "/api/tags"),
            native("lmstudio", "/api/v1/models"),
        );
        if provider.subscription().is_some() {
            list = list.map(|list| chatgpt::route::usual_list(&list));
        }
        let mut survey =
            Self::read(list.as_ref().unwrap_or(&Value::Null), &llama, &ollama, &studio);
        survey.weights =
            weights(list.as_ref().unwrap_or(&Value::Null), &llama, [&tags, &ollama], &studio);
        survey.failure = list.err();
        survey
    }

    pub fn failed(error: ModelError) -> Self {
        Self { failure: Some(error), ..Self::default() }
    }

    /// Only llama.cpp states a window for the whole server.
    pub fn is_llama_cpp(&self) -> bool {
        self.window.is_some()
    }

    pub fn model(&self, name: &str) -> Option<&Served> {
        self.models.iter().find(|served| is_same_model(&served.name, name))
    }

    pub fn window_of(&self, name: &str) -> Option<u64> {
        self.window.or_else(|| self.model(name)?.window)
    }

    pub fn weights_of(&self, name: &str) -> Weights {
        let is_meant =
            |known: &Option<String>| known.as_ref().is_none_or(|known| is_same_model(known, name));
        let found = self.weights.iter().find(|(known, _)| is_meant(known));
        found.map(|(_, weights)| *weights).unwrap_or_default()
    }

    fn read(list: &Value, llama: &Value, ollama: &Value, studio: &Value) -> Self {
        let mut models: Vec<_> = items(&list["data"]).filter_map(Served::from_list).collect();
        let in_ollama =
            items(&ollama["models"]).map(|model| (&model["name"], &model["context_length"]));
        let instances =
            items(&studio["models"]).flat_map(|model| items(&model["loaded_instances"]));
        let in_studio =
            instances.map(|instance| (&instance["id"], &instance["config"]["context_length"]));
        for (name, window) in in_ollama.chain(in_studio) {
            let Some(name) = name.as_str() else { continue };
            models.retain(|served| served.name != name);
            let loaded =
                Served { name: name.to_owned(), window: tokens(window), ..Served::default() };
            models.insert(0, loaded);
        }
        models.retain(|served| !NOT_CHAT.iter().any(|word| served.name.contains(word)));
        Self {
            models,
            window: tokens(&llama["default_generation_settings"]["n_ctx"]),
            is_ollama: ollama["models"].is_array() && list["models"].is_null(),
            weights: Vec::new(),
            failure: None,
        }
    }
}

/// The address of `path` in a server's own API, which lies beside the compatible one.
pub(super) fn native_url(provider: &Provider, path: &str) -> String {
    let list_url = wire::api_url(provider.api_mode, &provider.base_url, "models");
    let root = list_url.trim_end_matches("/models").trim_end_matches("/v1");
    format!("{root}{path}")
}

pub(super) async fn get(
    client: &reqwest::Client,
    provider: &Provider,
    url: &str,
) -> Result<Value, ModelError> {
    let request = client.get(url).headers(http::headers(provider)?).timeout(TIMEOUT);
    let mut response = request.send().await.map_err(|error| http::failure(&error))?;
    let status = response.status();
    let headers = response.headers().clone();
    let body = CappedBody::read(&mut response, MAX_BODY).await.bytes;
    if !status.is_success() {
        return Err(ModelError::from_response(status.as_u16(), &headers, &body));
    }
    let parsed = blocking_if_large(body.len(), move || serde_json::from_slice(&body)).await;
    parsed.map_err(|_| ModelError::new(ErrorKind::Fatal, "the list of models is not JSON"))
}

fn weights(
    list: &Value,
    llama: &Value,
    ollama: [&Value; 2],
    studio: &Value,
) -> Vec<(Option<String>, Weights)> {
    let mut found = Vec::new();
    let mut add = |name: &Value, parameters, has_tools| {
        if let Some(name) = name.as_str() {
            found.push((Some(name.to_owned()), Weights { parameters, has_tools }));
        }
    };
    for model in ollama.into_iter().flat_map(|page| items(&page["models"])) {
        let has_tools = model["capabilities"].as_array().map(|all| all.contains(&"tools".into()));
        add(&model["name"], parameter_count(&model["details"]["parameter_size"]), has_tools);
    }
    for model in items(&studio["models"]) {
        let has_tools = model["capabilities"]["trained_for_tool_use"].as_bool();
        add(&model["key"], parameter_count(&model["params_string"]), has_tools);
    }
    let has_tools = llama["chat_template_caps"]["supports_tool_calls"].as_bool();
    let in_llama = Vec::from_iter(items(&list["data"]).filter(|model| model["meta"].is_object()));
    for model in &in_llama {
        let name = if in_llama.len() > 1 { model["id"].as_str().map(str::to_owned) } else { None };
        found.push((name, Weights { parameters: model["meta"]["n_params"].as_f64(), has_tools }));
    }
    found
}

/// Reads a size such as `3.1B` or `270M`.
fn parameter_count(size: &Value) -> Option<f64> {
    let size = size.as_str()?;
    let in_units = |unit, factor: f64| Some(size.strip_suffix(unit)?.parse::<f64>().ok()? * factor);
    in_units('B', 1e9).or_else(|| in_units('M', 1e6))
}

pub(super) fn is_same_model(a: &str, b: &str) -> bool {
    a.trim_end_matches(":latest") == b.trim_end_matches(":latest")
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
