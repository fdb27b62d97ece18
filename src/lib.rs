//! Talaria, a coding agent for editors that speak the Agent Client Protocol.
//!
//! The library is what a new entry point needs: open an [`Agent`], give it a [`Host`] to report to
//! and perhaps a [`Tool`], and [`chat`](Agent::chat). `examples/embed.rs` is a whole one.

mod acp;
mod agent;
mod base;
mod cli;
mod config;
mod cron;
mod gateway;
mod host;
mod import;
mod knowledge;
mod library;
mod lsp;
mod mcp;
mod message;
mod net;
mod policy;
mod provider;
mod schedule;
mod store;
mod tools;
mod web;
mod workspace;

/// What the targets in `fuzz/` call. No other build has it.
#[cfg(fuzzing)]
pub mod fuzz {
    pub use crate::acp::fuzz as frames;
    pub use crate::policy::only_reads as commands;
    pub use crate::provider::wire::fuzz as streams;
    pub use crate::provider::wire::fuzz_text as replies;
    pub use crate::tools::fuzz_patches as patches;
    pub use crate::web::proxy::fuzz as proxy;
}

pub use async_trait::async_trait;
pub use cli::main;
pub use config::Mode;
pub use host::{Decision, StopReason};
pub use library::{Agent, Approval, Builder, Error, Event, Host, Reply, Tool};
pub use serde_json;
