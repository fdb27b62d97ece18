//! Black-box tests of the `talaria` binary, a file for each topic. Tests named `external_*` need
//! programs that `.ci/run` installs, and those named `real_*` need a model.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
// Tests of signals, terminals, links and file modes are for Unix, and leave their helpers unused elsewhere.
#![cfg_attr(not(unix), allow(unused))]

mod support;

mod aliases;
mod apply_patch;
mod approvals;
mod background;
mod buffers;
mod call_pairs;
mod call_path;
mod careless_clients;
#[cfg(unix)]
mod chat;
mod clients;
mod commands;
mod cron;
mod defined_subagents;
mod documents;
mod durability;
mod entry_points;
#[cfg(unix)]
mod exits;
mod feedback;
mod files;
mod forks;
mod gateway;
mod hooks;
mod images;
mod import;
#[cfg(unix)]
mod instructions;
mod language_servers;
mod late_tools;
mod layers;
mod library;
mod load;
mod mcp;
mod memory;
mod model_view;
mod neovim;
#[cfg(unix)]
mod own_commands;
mod past_sessions;
mod platforms;
mod prompts;
mod protocol;
mod providers;
mod questions;
mod review;
mod rewind;
mod run;
mod sample_config;
mod sandbox;
mod scripts;
mod search;
mod secrets;
mod sessions;
#[cfg(unix)]
mod shell;
mod sign_in;
mod skills;
mod storage;
mod subagent_sessions;
mod subagents;
mod subfolders;
mod terminal;
mod turns;
mod undo;
mod undo_losses;
mod user_input;
mod web;
mod whereabouts;
mod writes;
