//! The built-in tools. A call is parsed into an [`Action`], which names its effect before it has
//! any; the agent then decides whether it runs.

mod bound;
mod clarify;
mod cronjob;
mod delegate_task;
mod edit;
mod external;
mod files;
mod image_generate;
mod jobs;
mod memory;
mod patch;
mod process;
mod propose_plan;
mod read_file;
mod registry;
mod relay;
mod search_files;
mod session_search;
mod skill_manage;
mod skill_view;
mod terminal;
mod todo;
mod web_extract;
mod web_search;
mod write_file;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, Mode};
use crate::host::{Decision, Event, Host, StopReason};
use crate::message::{Call, Exit, Part, Todo, text_of};
use crate::policy::{Effect, Policy, Verdict};
use crate::store::Store;
use crate::workspace::checkpoint::{Change, Checkpoints};
use crate::workspace::process::Processes;
use crate::workspace::shell::Shell;
pub use edit::file_digest;
pub use files::Buffer;
use files::Files;
pub use jobs::Jobs;
pub use registry::{Registry, Toolset};
pub use terminal::run_unseen;

/// One call, parsed. An `Err` from any method is told to the model, and the turn goes on.
#[async_trait]
pub trait Action: Send + Sync {
    /// How the call looks now. It may gain detail in `preview` and in `run`.
    fn call(&self) -> Call;

    fn effect(&self) -> Effect;

    /// Works out what the call would do, changing nothing.
    async fn preview(&mut self, _cx: &Context, _verdict: &Verdict) -> Result<(), String> {
        Ok(())
    }

    /// The labels of allow once, allow always and refuse, for a call that is itself a question.
    fn question(&self) -> Option<[&'static str; 3]> {
        None
    }

    /// A write, a command or a delegation heeds `cx.cancel` itself, so that it can end cleanly. Others are dropped.
    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String>;
}

/// The way to the constructor, which tools cannot name.
#[async_trait]
pub trait Subagents: Send + Sync {
    /// Runs one task to its end in a new agent, which reports to `host`.
    async fn run(
        &self,
        task: &str,
        host: Arc<dyn Host>,
        cancel: &CancellationToken,
    ) -> Result<StopReason, String>;
}

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub call_id: &'a str,
    /// The user's answer, if they were asked.
    pub decision: Option<Decision>,
}

#[derive(Default)]
pub struct Output {
    pub content: Vec<Part>,
    pub failed: bool,
    pub exit: Option<Exit>,
    pub plan: Option<Vec<Todo>>,
    pub seen: Option<(PathBuf, String)>,
    pub changes: Vec<Change>,
    pub switch_to: Option<Mode>,
}

/// What the tools keep for the life of a session.
pub struct Workbench {
    pub host: Arc<dyn Host>,
    pub files: Arc<Files>,
    pub jobs: Jobs,
    pub shell: Shell,
    pub session_id: String,
    pub store: Store,
    pub http: crate::net::Http,
    pub processes: Processes,
    pub checkpoints: Option<Checkpoints>,
    /// Where output that is too long for the model is kept.
    pub outputs: PathBuf,
    pub session_end: CancellationToken,
}

/// What a call runs in.
#[derive(Clone)]
pub struct Context {
    pub bench: Arc<Workbench>,
    pub config: Arc<Config>,
    pub policy: Arc<Policy>,
    pub cwd: PathBuf,
    pub mode: Mode,
    pub cancel: CancellationToken,
    /// The digest of each file's text as the model last saw it.
    pub seen: Arc<HashMap<PathBuf, String>>,
    /// Present during a turn.
    pub subagents: Option<Arc<dyn Subagents>>,
    /// The most bytes of a result that the model gets.
    pub result_cap: usize,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Part::text(text)], ..Self::default() }
    }

    pub fn finished(&self, call: Call) -> Event {
        Event::ToolFinished {
            call,
            failed: self.failed,
            output: text_of(&self.content),
            exit: self.exit,
        }
    }

    pub fn failure(text: impl Into<String>) -> Self {
        Self { failed: true, ..Self::text(text) }
    }
}

impl Context {
    /// A path from the model, made absolute. `..` stays, since only the file system can resolve it.
    pub fn path(&self, path: &str) -> PathBuf {
        let from_uri =
            path.starts_with("file://").then(|| url::Url::parse(path).ok()?.to_file_path().ok());
        self.cwd
            .join(from_uri.flatten().unwrap_or_else(|| self.config.env.expand(Path::new(path))))
            .components()
            .collect()
    }

    /// A path as people would write it in this session.
    pub fn display(&self, path: &Path) -> String {
        match path.strip_prefix(&self.cwd) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".into(),
            Ok(relative) => relative.display().to_string(),
            Err(_) => path.display().to_string(),
        }
    }
}
