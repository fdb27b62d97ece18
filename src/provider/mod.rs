//! Talking to models: wire formats, finding a model and its limits, and recovering from failures.

mod attempt;
mod batches;
pub mod catalogue;
pub mod chatgpt;
mod client;
mod detect;
pub mod error;
mod fallbacks;
mod guidance;
mod http;
mod images;
pub mod keys;
mod llama;
mod model;
mod ollama;
mod output_cap;
mod patience;
mod recover;
mod remedy;
mod request;
mod request_log;
mod served;
mod server_info;
mod warm_up;
pub mod wire;

pub use client::{Client, PartialReply, Providers};
pub use detect::{Choice, configured_model};
pub use error::{ErrorKind, ModelError};
pub use fallbacks::Fallbacks;
pub use model::{Model, WindowSource};
pub use request::ModelRequest;
pub use warm_up::WarmUp;
pub use wire::{Finish, Reply};
