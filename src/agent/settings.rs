//! The choices that a user makes for one session. They may change while a turn runs, and apply
//! from its next step.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::setup::MAX_RESULT_BYTES;
use super::{Agent, Error};
use crate::base::blocking;
use crate::config::{Effort, Mode, ModelId};
use crate::store::{SessionOverrides, StoreError};
use crate::tools::Context;

const LIST_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub struct PickerState {
    pub mode: Mode,
    pub effort: Effort,
    pub model: Option<ModelId>,
    /// What a picker offers. It includes `model`.
    pub models: Vec<ModelId>,
}

impl Agent {
    pub fn choices(&self) -> PickerState {
        let (config, model) = (self.config(), self.model().ok());
        let default = self.state.lock().default_model.as_ref().ok().map(|choice| choice.id.clone());
        let mut models = self.services.providers.menu(&config, default.as_ref());
        if let Some(model) = model.as_ref().filter(|model| !models.contains(model)) {
            models.insert(0, model.clone());
        }
        PickerState { mode: self.mode(), effort: self.effort(), model, models }
    }

    /// The model on offer with this id or name. A client may restore its last choice before any
    /// server has listed its models, so a miss waits briefly for those.
    pub async fn find_model(&self, wanted: &str) -> Option<ModelId> {
        let find = || {
            self.choices()
                .models
                .into_iter()
                .find(|id| id.to_string() == wanted || id.name == wanted)
        };
        if find().is_none() {
            self.discover_models_briefly().await;
        }
        find()
    }

    pub(super) async fn discover_models_briefly(&self) {
        let _ = tokio::time::timeout(LIST_WAIT, self.discover_models()).await;
    }

    /// Asks the configured providers for their models, to fill [`PickerState::models`].
    pub async fn discover_models(&self) {
        let config = self.config();
        let askable = config.providers.iter().filter(|provider| {
            provider.configured
                && provider.models.is_empty()
                && !provider.base_url.is_empty()
                && provider.missing().is_none()
        });
        futures_util::future::join_all(
            askable.map(|provider| self.services.providers.survey(&config, provider)),
        )
        .await;
    }

    pub fn mode(&self) -> Mode {
        if let Some(parent) = &self.parent {
            return parent.agent.mode();
        }
        let state = self.state.lock();
        state.settings.mode.unwrap_or(state.config.mode)
    }

    pub fn model(&self) -> Result<ModelId, Error> {
        let state = self.state.lock();
        let is_usable = |id: &&ModelId| {
            state.config.provider(&id.provider).is_some_and(|provider| provider.missing().is_none())
        };
        match (state.settings.model.as_ref().filter(is_usable), &state.default_model) {
            (Some(picked), _) => Ok(picked.clone()),
            (None, Ok(default)) => Ok(default.id.clone()),
            (None, Err(advice)) => Err(Error::NoModel(advice.clone())),
        }
    }

    /// Reads a model's name as a user types it.
    pub fn parse_model(&self, text: &str) -> Result<ModelId, Error> {
        let (config, choices) = (self.config(), self.choices());
        // `mistral:7b` may be a model of the current server rather than of the provider `mistral`.
        let current = choices.model.as_ref().map(|id| id.provider.as_str());
        let mut named = choices.models.iter().filter(|id| id.name == text);
        let listed =
            named.clone().find(|id| Some(id.provider.as_str()) == current).or_else(|| named.next());
        let id = listed
            .cloned()
            .map_or_else(|| config.parse_model(text, current), Ok)
            .map_err(Error::Invalid)?;
        match config.provider(&id.provider).and_then(|provider| provider.missing()) {
            Some(missing) => Err(Error::Invalid(missing)),
            None => Ok(id),
        }
    }

    /// Applies the choices that `change` sets, and stores them if the session is stored.
    pub async fn choose(&self, change: SessionOverrides) -> Result<(), Error> {
        self.state.lock().settings.merge(change.clone());
        // In order, so that the last choice is also the last one written.
        let _in_order = self.saving.lock().await;
        let file = self.file.clone();
        match blocking(move || file.update(&change)).await {
            // The first prompt will store them.
            Ok(()) | Err(StoreError::NotFound) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn effort(&self) -> Effort {
        let state = self.state.lock();
        state.settings.effort.unwrap_or(state.config.effort)
    }

    pub(super) fn folders(&self) -> Vec<PathBuf> {
        self.state.lock().folders.clone()
    }

    /// What the user should know about how the model came to be chosen.
    pub(super) fn model_note(&self) -> Option<String> {
        let model = self.model().ok()?;
        let state = self.state.lock();
        match &state.settings.model {
            Some(picked) if *picked == model => None,
            Some(picked) => {
                Some(format!("{picked} is no longer configured, so this session uses {model}."))
            }
            None => state.default_model.as_ref().ok()?.note.clone(),
        }
    }

    /// The session's surroundings as they are now, for tools.
    pub(super) fn context(&self, cancel: &CancellationToken) -> Context {
        let mode = self.mode();
        let state = self.state.lock();
        Context {
            bench: Arc::clone(&self.bench),
            config: Arc::clone(&state.config),
            policy: Arc::clone(&state.policy),
            cwd: state.folders.first().cloned().unwrap_or_default(),
            mode,
            cancel: cancel.clone(),
            seen: Arc::default(),
            subagents: None,
            result_cap: MAX_RESULT_BYTES,
        }
    }
}
