//! Black-box tests of the `talaria` binary, a file for each topic. Tests named `external_*` need
//! programs that `.ci/run` installs, and those named `real_*` need a model.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod support;

mod aliases;
mod apply_patch;
mod approvals;
mod background;
mod buffers;
mod call_pairs;
mod call_path;
mod chat;
mod clients;
mod commands;
mod cron;
mod documents;
mod durability;
mod entry_points;
mod exits;
mod feedback;
mod files;
mod gateway;
mod hooks;
mod images;
mod import;
mod language_servers;
mod late_tools;
mod layers;
mod library;
mod mcp;
mod memory;
mod model_view;
mod past_sessions;
mod prompts;
mod protocol;
mod providers;
mod questions;
mod rewind;
mod run;
mod sandbox;
mod scripts;
mod search;
mod secrets;
mod sessions;
mod shell;
mod sign_in;
mod skills;
mod storage;
mod subagents;
mod subfolders;
mod terminal;
mod turns;
mod undo;
mod undo_losses;
mod web;
mod whereabouts;
mod writes;
