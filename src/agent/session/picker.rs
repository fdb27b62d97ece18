//! The models that a session can choose from, and their names as users type them.

use std::time::Duration;

use futures_util::future::join_all;

use super::Session;
use crate::agent::Error;
use crate::config::{Effort, Mode, ModelId};

const LIST_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub struct PickerState {
    pub mode: Mode,
    /// The one of `efforts` that the user's choice comes to on this model.
    pub effort: Effort,
    pub efforts: Vec<Effort>,
    pub model: Option<ModelId>,
    /// What a picker offers. It includes `model`.
    pub models: Vec<ModelId>,
}

pub fn state(session: &Session) -> PickerState {
    let surroundings = session.surroundings();
    let default = surroundings.default_model.as_ref().ok().map(|choice| &choice.id);
    let mut models = session.services.providers.menu(&surroundings.config, default);
    let model = session.model().ok();
    if let Some(model) = &model
        && !models.contains(model)
    {
        models.insert(0, model.clone());
    }
    let described =
        model.as_ref().and_then(|id| session.client.describe(&surroundings.config, id).ok());
    let levels = described.map_or(Effort::levels().into(), |model| model.efforts);
    let effort = session.effort().nearest(&levels);
    let efforts = [Effort::Default].into_iter().chain(levels).collect();
    PickerState { mode: session.mode(), effort, efforts, model, models }
}

/// A client may restore its last choice before any server has listed its models, so a miss waits
/// briefly for those.
pub async fn find_model(session: &Session, wanted: &str) -> Option<ModelId> {
    let find = || {
        state(session).models.into_iter().find(|id| id.to_string() == wanted || id.name == wanted)
    };
    if find().is_none() {
        discover_models_briefly(session).await;
    }
    find()
}

pub async fn discover_models_briefly(session: &Session) {
    let _ = tokio::time::timeout(LIST_WAIT, discover_models(session)).await;
}

pub async fn discover_models(session: &Session) {
    let config = session.config();
    let askable = config.providers.iter().filter(|provider| {
        provider.configured
            && provider.models.is_empty()
            && !provider.base_url.is_empty()
            && provider.missing().is_none()
    });
    join_all(askable.map(|provider| session.services.providers.survey(&config, provider))).await;
}

pub fn parse_model(session: &Session, text: &str) -> Result<ModelId, Error> {
    let config = session.config();
    let PickerState { model, models, .. } = state(session);
    // `mistral:7b` may be a model of the current server rather than of the provider `mistral`.
    let current = model.as_ref().map(|id| id.provider.as_str());
    let listed = models
        .iter()
        .filter(|id| id.name == text)
        .min_by_key(|id| Some(id.provider.as_str()) != current);
    let id = match listed {
        Some(id) => id.clone(),
        None => config.parse_model(text, current).map_err(Error::Invalid)?,
    };
    match config.provider(&id.provider).and_then(|provider| provider.missing()) {
        Some(missing) => Err(Error::Invalid(missing)),
        None => Ok(id),
    }
}

/// What the user should know about how the model came to be chosen.
pub fn model_note(session: &Session) -> Option<String> {
    let model = session.model().ok()?;
    match session.choices.get().model {
        Some(picked) if picked == model => None,
        Some(picked) => {
            Some(format!("{picked} is no longer configured, so this session uses {model}."))
        }
        None => session.surroundings().default_model.as_ref().ok()?.note.clone(),
    }
}
