//! The machine that the agent works on: text files, processes, the sandbox and checkpoints.

pub mod checkpoint;
pub mod chromium;
pub mod desktop;
pub mod document;
pub mod git;
pub mod git_index;
pub mod image;
pub mod job_control;
pub mod login;
pub mod os;
pub mod process;
pub mod sandbox;
pub mod shell;
pub mod syntax;
pub mod text;
