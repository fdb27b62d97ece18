//! The models that a turn may use, in order. Once it has moved on, it stays there for the turn.

use std::collections::VecDeque;

use super::patience::Alternative;
use crate::config::{Config, ModelId};

pub struct Fallbacks {
    pub first: ModelId,
    pub current: ModelId,
    rest: VecDeque<ModelId>,
    /// The first model that was left only because it was busy and another was ready.
    busy: Option<ModelId>,
}

impl Fallbacks {
    pub fn new(config: &Config, first: ModelId) -> Self {
        let default = config.selection.provider.as_deref().unwrap_or(&first.provider);
        let named = config.file.fallback.iter();
        let fallbacks = named.filter_map(|text| config.parse_model(text, Some(default)).ok());
        Self { rest: fallbacks.filter(|id| *id != first).collect(), ..Self::only(first) }
    }

    pub fn only(model: ModelId) -> Self {
        Self { first: model.clone(), current: model, rest: VecDeque::new(), busy: None }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub(super) fn alternative(&self, config: &Config) -> Alternative {
        let is_ready = |id: &ModelId| {
            config.provider(&id.provider).is_some_and(|provider| provider.missing().is_none())
        };
        if self.rest.iter().any(is_ready) { Alternative::Ready } else { Alternative::None }
    }

    /// Notes that the current model is worth waiting for, should all the others fail.
    pub(super) fn note_busy(&mut self) {
        self.busy.get_or_insert_with(|| self.current.clone());
    }

    /// Returns whether there was another model.
    pub(super) fn move_on(&mut self) -> bool {
        let Some(next) = self.rest.pop_front().or_else(|| self.busy.take()) else {
            return false;
        };
        self.current = next;
        true
    }
}
