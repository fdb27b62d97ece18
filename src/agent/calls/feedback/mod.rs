//! Tells the model what its edit broke, while that is still the last thing it did.

mod language_servers;

use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use crate::agent::session::Session;
use crate::base::blocking;
use crate::base::secrets::Secrets;
use crate::tools::files::{Edit, FileChange};
use crate::workspace::shell::Progress;
use crate::workspace::syntax;
use crate::workspace::text::TextFile;
pub use language_servers::late_errors;

const SHELL_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_ERROR_CHARS: usize = 300;

/// Notes for the model on an edit that has been made.
pub async fn on_edit(edit: Edit, session: &Session) -> Vec<String> {
    let edit = Arc::new(edit);
    let secrets = Arc::clone(&session.config().secrets);
    let made = Arc::clone(&edit);
    let mut notes = blocking(move || broken_data_files(&made, &secrets)).await;
    for change in &edit.changes {
        notes.extend(broken_script(&edit, change, session).await);
    }
    notes.extend(language_servers::check(edit, session).await);
    notes
}

/// A file's text before and after. A file that was moved had the text of its old place.
fn texts<'a>(edit: &'a Edit, change: &'a FileChange) -> (Option<&'a str>, Option<&'a str>) {
    let is_source = |other: &&FileChange| Some(&other.before.real) == change.moved_from.as_ref();
    let origin = edit.changes.iter().find(is_source).unwrap_or(change);
    (origin.before.file.as_ref().map(TextFile::text), change.text_after().map(TextFile::text))
}

fn broken_data_files(edit: &Edit, secrets: &Secrets) -> Vec<String> {
    let notes = edit.changes.iter().filter_map(|change| {
        let (before, after) = texts(edit, change);
        let (format, error) = syntax::new_error(&change.before.path, before, after?)?;
        Some(broken(change, format, &error, secrets))
    });
    notes.collect()
}

async fn broken_script(edit: &Edit, change: &FileChange, session: &Session) -> Option<String> {
    let (before, after) = texts(edit, change);
    if !syntax::is_shell(&change.before.path, after?) || !session.surroundings().shell.is_bash {
        return None;
    }
    let error = shell_error(after?, session).await?;
    if let Some(before) = before
        && shell_error(before, session).await.is_some()
    {
        return None;
    }
    Some(broken(change, "shell", &error, &session.config().secrets))
}

/// With `-n`, bash parses a script and runs none of it.
async fn shell_error(script: &str, session: &Session) -> Option<String> {
    let line = r#"exec -a bash "$BASH" --norc -O extglob -n"#;
    let mut bash = session.launcher().start_hook(line, &session.surroundings().cwd()).ok()?;
    let mut input = bash.take_stdin()?;
    // It stops reading at the first error.
    let feed = async move { drop(input.write_all(script.as_bytes()).await) };
    let listen = async {
        let mut said = String::new();
        loop {
            match bash.next().await {
                Progress::Output(text) => said += &text,
                Progress::Exited(exit) => return (exit.code == Some(2)).then_some(said),
            }
        }
    };
    let both = tokio::time::timeout(SHELL_TIMEOUT, async { tokio::join!(feed, listen) });
    let ((), said) = both.await.ok()?;
    Some(said?.lines().next()?.trim_start_matches("bash: ").to_owned())
}

fn broken(change: &FileChange, format: &str, error: &str, secrets: &Secrets) -> String {
    let error = secrets.one_line(error, MAX_ERROR_CHARS);
    format!(
        "{} was written, but is now not valid {format}: {error}. Fix that next.",
        change.before.name
    )
}
