//! The failures that end a turn, and so reach the user rather than the model.

use crate::config::ModelId;
use crate::provider::{ErrorKind, ModelError};
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Config(String),
    #[error("{0}")]
    NoModel(String),
    /// The request itself was at fault.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("{0} keeps giving empty replies; try again, or choose another model with /model")]
    EmptyReplies(ModelId),
    #[error("The turn was cancelled")]
    Cancelled,
}

impl Error {
    /// Signing in, or choosing a model, would mend it.
    pub fn needs_sign_in(&self) -> bool {
        matches!(self, Self::NoModel(_) | Self::Model(ModelError { kind: ErrorKind::Auth, .. }))
    }
}
