//! The git projects that agents work in.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Result, ensure};

/// Creates a repository with one commit of `files`, given as paths and contents.
pub fn create(root: &Path, files: impl Iterator<Item = (String, String)>) -> Result<()> {
    for (path, content) in files {
        write(&root.join(path), &content)?;
    }
    let git = |arguments: &[&str]| run(root, "git", arguments);
    git(&["init", "--quiet"])?;
    git(&["config", "user.name", "Benchmark"])?;
    git(&["config", "user.email", "benchmark@example.invalid"])?;
    // Git would otherwise pack a large project in the background, during the measurements.
    git(&["config", "gc.auto", "0"])?;
    git(&["config", "maintenance.auto", "false"])?;
    git(&["add", "."])?;
    git(&["commit", "--quiet", "--message", "Start"]).map(drop)
}

/// The small project's files: twenty of 100 lines, with no line repeated.
pub fn small() -> impl Iterator<Item = (String, String)> {
    (0..20).map(|file| {
        let line = |line| format!("Line {line:03} of note {file:02} says nothing of interest.\n");
        (note(file), (1..=100).map(line).collect())
    })
}

pub fn note(number: usize) -> String {
    format!("notes/{number:02}.txt")
}

pub fn write(path: &Path, content: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(fs::write(path, content)?)
}

/// Runs a program without the user's settings, and returns what it prints.
pub fn run(folder: &Path, program: &str, arguments: &[&str]) -> Result<String> {
    let output = bare_command(Path::new(program))
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("{program} cannot be run ({error})"))?;
    ensure(output.status.success(), || {
        format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr))
    })?;
    Ok(String::from_utf8(output.stdout)?)
}

/// A command that inherits `PATH` and no other variable.
pub fn bare_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("LANG", "C.UTF-8");
    command
}
