//! The built-in tools. A call is parsed into an [`Action`], which declares its effects before it has
//! any; the agent then decides whether it runs.

mod action;
mod apply_patch;
mod clarify;
mod context;
mod cronjob;
mod delegate_task;
mod external;
pub mod files;
mod image_generate;
mod job_output;
mod jobs;
pub mod kept_output;
mod late;
mod memory;
mod patch;
mod process;
mod propose_plan;
mod read_file;
mod registry;
mod result_limit;
mod sandbox;
mod search_files;
pub mod selection;
mod session_search;
mod skill_manage;
mod skill_view;
mod terminal;
mod todo;
mod toolset;
mod translate;
mod web_extract;
mod web_search;
mod write_file;

pub use crate::host::UndoPause;
pub use action::{Action, Output, Run, Schedule};
#[cfg(fuzzing)]
pub use apply_patch::fuzz as fuzz_patches;
pub use context::{Context, Paths, Report, Subagents, Task};
pub use jobs::BackgroundJobs;
pub use registry::{EditTools, Registry, ToolSetup};
pub use result_limit::ResultLimit;
pub use sandbox::SessionSandbox;
pub use session_search::PastSessions;
pub use terminal::{Launcher, run_unseen};
pub use toolset::Toolset;
pub use translate::{translate, without_markup};
