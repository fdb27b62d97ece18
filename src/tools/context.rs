//! What a tool can reach. Each handle does one job, and keeps settings and keys to itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::files::Files;
use super::{BackgroundJobs, Launcher, PastSessions, ResultLimit};
use crate::base::secrets::Secrets;
use crate::base::{any_path, bash_paths};
use crate::config::Environment;
use crate::host::Host;
use crate::knowledge::Knowledge;
use crate::knowledge::subagents::Definition;
use crate::web::Web;

#[derive(Clone)]
pub struct Context {
    pub paths: Paths,
    pub files: Files,
    pub launcher: Launcher,
    pub jobs: Arc<BackgroundJobs>,
    pub web: Web,
    pub knowledge: Knowledge,
    pub past_sessions: PastSessions,
    /// This is present only during a turn.
    pub subagents: Option<Arc<dyn Subagents>>,
    /// Talaria's home and the machine's time zone.
    pub env: Arc<Environment>,
    /// The host shows a call's progress and answers its questions.
    pub host: Arc<dyn Host>,
    /// Results are masked after the call. A tool needs this only before it cuts or stores a text.
    pub secrets: Arc<Secrets>,
    pub limit: ResultLimit,
    pub cancel: CancellationToken,
}

/// Paths as models and people write them in one session.
#[derive(Clone)]
pub struct Paths {
    pub cwd: PathBuf,
    env: Arc<Environment>,
}

/// Starts subagents. It is a trait because tools may not depend on the agent's module.
#[async_trait]
pub trait Subagents: Send + Sync {
    /// Runs each task to its end in a new agent, and shows their progress on the call `call_id`.
    async fn run(&self, call_id: &str, tasks: &[Task], cancel: &CancellationToken) -> Vec<Report>;
}

pub struct Task {
    pub goal: String,
    /// The goal, and all else that the subagent is told.
    pub brief: String,
    /// The user's definition of the subagent, if one was chosen.
    pub agent: Option<Arc<Definition>>,
}

/// What the parent is told of one task.
pub struct Report {
    pub is_finished: bool,
    pub text: String,
}

impl Paths {
    pub fn new(cwd: PathBuf, env: Arc<Environment>) -> Self {
        Self { cwd, env }
    }

    /// A path from the model, made absolute. `..` stays, since only the file system can resolve it.
    pub fn absolute(&self, path: &str) -> PathBuf {
        let path = file_url(path).unwrap_or_else(|| self.env.expand(Path::new(path)));
        any_path::recover(self.cwd.join(path).components().collect())
    }

    pub fn display(&self, path: &Path) -> String {
        match path.strip_prefix(&self.cwd) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".into(),
            Ok(relative) => bash_paths::with_slashes(relative),
            Err(_) => path.display().to_string(),
        }
    }
}

fn file_url(text: &str) -> Option<PathBuf> {
    if !text.starts_with("file://") {
        return None;
    }
    url::Url::parse(text).ok()?.to_file_path().ok()
}
