//! Which model to use when the settings do not say it all.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::{Providers, catalogue};
use crate::config::{Config, ModelId, Provider};

/// The longest that opening a session waits for servers.
const DETECTION: Duration = Duration::from_millis(200);

const NO_MODEL: &str = "No model is configured. Run `talaria setup`, or set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY.\n\
    For a model on this machine, start Ollama, LM Studio or llama-server, or set TALARIA_MODEL to a .gguf file.\n\
    For any other compatible server, set TALARIA_BASE_URL and TALARIA_MODEL.";

#[derive(Clone)]
pub struct Choice {
    pub id: ModelId,
    /// Tells the user of a choice that was made for them.
    pub note: Option<String>,
}

/// The model that settings or a vendor's key name, without asking any server.
pub fn configured_model(config: &Config) -> Option<Choice> {
    let wanted = config.selection.model.as_deref();
    if let Some(name) = &config.selection.provider {
        let model = wanted.or(config.provider(name)?.default_model())?;
        return Some(Choice { id: ModelId::new(name, model), note: None });
    }
    let usable = config.providers.iter().filter(|provider| {
        provider.configured && provider.missing().is_none() && !is_detectable(provider)
    });
    let offers_wanted = |provider: &&Arc<Provider>| {
        wanted.is_some_and(|wanted| {
            provider.models.iter().any(|model| model == wanted)
                || (provider.preset.is_some()
                    && catalogue::lookup(provider.preset_name(), wanted).is_some())
        })
    };
    let mut ranked = usable.clone().filter(offers_wanted).chain(usable);
    ranked.find_map(|provider| {
        let id = ModelId::new(&provider.name, wanted.or(provider.default_model())?);
        let because = match (&provider.key, provider.key_vars.first()) {
            _ if provider.subscription().is_some() => "you are signed in to it".to_owned(),
            (Some(_), Some(variable)) => format!("{variable} is set"),
            _ => "it is in config.toml".to_owned(),
        };
        Some(Choice { note: Some(format!("Using {id}, because {because}.")), id })
    })
}

impl Providers {
    /// The configured model, else one on a local server. An error says how to get one.
    pub async fn default_model(&self, config: &Config) -> Result<Choice, String> {
        let named = config.selection.provider.as_deref().and_then(|name| config.provider(name));
        if let Some(missing) = named.and_then(|provider| provider.missing()) {
            return Err(missing);
        }
        if let Some(choice) = configured_model(config) {
            return Ok(choice);
        }
        let candidates: Vec<_> = match named {
            Some(provider) => vec![provider],
            None => config.providers.iter().filter(|provider| is_detectable(provider)).collect(),
        };
        let surveys = candidates.iter().map(|provider| self.survey(config, provider));
        // Those that have not answered by then are passed over.
        let _ = tokio::time::timeout(DETECTION, join_all(surveys)).await;
        let wanted = config.selection.model.as_deref();
        let found = candidates.iter().find_map(|provider| {
            let survey = self.known(provider);
            let served = wanted.map_or(survey.models.first(), |wanted| survey.model(wanted))?;
            let id = ModelId::new(&provider.name, wanted.unwrap_or(&served.name));
            Some(Choice { note: Some(format!("Using {id}, found on a running server.")), id })
        });
        found.ok_or_else(|| match (named, wanted) {
            (Some(provider), _) => {
                format!("{} named no model. Check that it is running, or set TALARIA_MODEL.", provider.name)
            }
            (None, Some(model)) => format!(
                "No provider is configured for the model {model}. Set TALARIA_BASE_URL or TALARIA_PROVIDER, or run `talaria setup`."
            ),
            (None, None) => no_model(config),
        })
    }
}

fn no_model(config: &Config) -> String {
    let is_own = |provider: &&Arc<Provider>| {
        provider.preset.is_none()
            && config.file.providers.contains_key(&provider.name)
            && provider.missing().is_none()
    };
    match config.providers.iter().find(is_own) {
        Some(provider) => format!(
            "No model is configured for the provider {0}. Put `model = \"{0}:NAME\"` at the top of config.toml, or run `talaria setup`.",
            provider.name
        ),
        None => NO_MODEL.to_owned(),
    }
}

fn is_detectable(provider: &Provider) -> bool {
    provider.preset.is_some_and(|preset| preset.local && preset.name == provider.name)
}
