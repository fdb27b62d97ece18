//! A task: a small project, a request, and a script that checks the outcome.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

use serde::Deserialize;

use crate::common::{Result, ensure, project};

const TASKS: &str = include_str!("tasks.toml");
/// The agent's code runs in a check, and may never end.
const SCRIPT_SECONDS: &str = "60";

#[derive(Deserialize)]
struct File {
    task: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub name: String,
    pub kind: String,
    pub prompt: String,
    files: BTreeMap<String, String>,
    check: String,
    solution: String,
}

impl Task {
    /// The tasks that `words` name, or all of them if there are no words.
    pub fn picked(words: &[String]) -> Result<Vec<Self>> {
        let mut tasks = toml_edit::de::from_str::<File>(TASKS)?.task;
        let matches = |task: &Self, word: &String| task.name == *word || task.kind == *word;
        for word in words {
            let is_known = tasks.iter().any(|task| matches(task, word));
            ensure(is_known, || format!("{word} is no task and no kind of task"))?;
        }
        tasks.retain(|task| words.is_empty() || words.iter().any(|word| matches(task, word)));
        Ok(tasks)
    }

    pub fn set_up(&self, project: &Path) -> Result<()> {
        project::create(project, self.files.clone().into_iter())
    }

    pub fn check(&self, project: &Path, answer: &str) -> Result<()> {
        run(&self.check, project, answer).map(drop)
    }

    pub fn verify(&self, project: &Path) -> Result<()> {
        self.set_up(project)?;
        let name = &self.name;
        ensure(self.check(project, "").is_err(), || format!("{name} passes with nothing done"))?;
        let solved =
            run(&self.solution, project, "").and_then(|answer| self.check(project, &answer));
        solved.map_err(|error| format!("{name} fails with its own solution: {error}").into())
    }
}

/// What `script` printed, or the end of its trace if any line of it failed.
fn run(script: &str, project: &Path, answer: &str) -> Result<String> {
    let output = project::bare_command(Path::new("timeout"))
        .args([SCRIPT_SECONDS, "bash", "-exo", "pipefail", "-c", script])
        .env("ANSWER", answer.replace('\0', ""))
        // Python takes a source of the same size and second for the one that it has cached.
        .env("PYTHONPYCACHEPREFIX", tempfile::tempdir()?.path())
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .current_dir(project)
        .stdin(Stdio::null())
        .output()?;
    ensure(output.status.success(), || {
        let trace = String::from_utf8_lossy(&output.stderr);
        let lines = Vec::from_iter(trace.lines());
        lines[lines.len().saturating_sub(6)..].join("\n")
    })?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
