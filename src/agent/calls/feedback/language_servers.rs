//! Hands an edit to the language servers that the user has switched on.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use crate::agent::session::{Session, Surroundings};
use crate::base::{blocking, text};
use crate::config::{LanguageServer, Mode};
use crate::lsp::{Change, ServerId};
use crate::policy::{self, Effect, Permit};
use crate::tools::files::Edit;
use crate::workspace::git_index;
use crate::workspace::sandbox::Confinement;
use crate::workspace::shell::Input;

/// What takes longer than this comes as a reminder.
const WAIT: Duration = Duration::from_millis(500);
const MAX_FILE_BYTES: usize = 1 << 20;

/// The changes that go to one server.
struct Batch {
    server: LanguageServer,
    root: PathBuf,
    changes: Vec<Change>,
}

/// The new errors that are known in time for the call's result.
pub async fn check(edit: Arc<Edit>, session: &Session) -> Option<String> {
    let surroundings = session.surroundings();
    surroundings.config.file.language_servers.as_ref()?;
    let mode = session.mode();
    let prepared = blocking(move || {
        let batches = batches(&edit, &surroundings).into_iter();
        Vec::from_iter(batches.map(|batch| (authorise(&batch, &surroundings, mode), batch)))
    });
    let mut checks = Vec::new();
    for (authorised, Batch { server, changes, .. }) in prepared.await {
        let submitted = authorised.and_then(|(id, permit)| {
            let (check, done) = session.new_errors.expect(changes);
            checks.push(done.cancelled_owned());
            let start = |id: &ServerId| {
                let started = session.launcher().start(&line(id), &id.root, Input::Piped, &permit);
                started.map_err(|error| error.to_string())
            };
            session.services.language_servers.submit(id, check, start, &session.ended)
        });
        if let Err(cause) = submitted {
            let warning =
                format!("The language server `{}` was not started: {cause}.", server.name);
            session.notices.warn_once(warning).await;
        }
    }
    let _ = tokio::time::timeout(WAIT, join_all(checks)).await;
    late_errors(session).await
}

/// The new errors that the model has not heard of. The user hears of any server that has failed.
pub async fn late_errors(session: &Session) -> Option<String> {
    for failure in session.new_errors.take_failures() {
        session.notices.warn_once(failure).await;
    }
    session.new_errors.take(&session.config().secrets)
}

fn batches(edit: &Edit, surroundings: &Surroundings) -> Vec<Batch> {
    let config = &surroundings.config;
    let mut batches: Vec<Batch> = Vec::new();
    for change in &edit.changes {
        let path = &change.before.real;
        let (before, after) = super::texts(edit, change);
        let servers = config.file.language_servers.as_ref();
        let server = servers.and_then(|servers| servers.for_file(path, &config.env));
        let (Some(server), Some(root)) = (server, root_of(path, surroundings)) else {
            continue;
        };
        if before.into_iter().chain(after).any(|text| text.len() > MAX_FILE_BYTES) {
            continue;
        }
        let change = Change {
            path: path.clone(),
            name: change.before.name.clone(),
            before: before.map(String::from),
            after: after.map(String::from),
        };
        match batches.iter_mut().find(|it| it.server.name == server.name && it.root == root) {
            Some(batch) => batch.changes.push(change),
            None => batches.push(Batch { server, root, changes: vec![change] }),
        }
    }
    batches
}

/// The file's repository, or as much of it as the session has open.
fn root_of(path: &Path, surroundings: &Surroundings) -> Option<PathBuf> {
    let mut folders = surroundings.options.folders.iter().map(|folder| policy::resolve(folder));
    let folder = folders.find(|folder| path.starts_with(folder))?;
    let repository = git_index::repository_of(path).filter(|root| root.starts_with(&folder));
    Some(repository.map_or(folder, Path::to_owned))
}

/// A server runs the project's code, such as build scripts, so it gets the sandbox of `auto`.
fn authorise(
    batch: &Batch,
    surroundings: &Surroundings,
    mode: Mode,
) -> Result<(ServerId, Permit), String> {
    let Batch { server, root, .. } = batch;
    let program = server.program(&surroundings.config.env);
    let program = program.ok_or_else(|| format!("`{}` is not on PATH", server.command))?;
    if !surroundings.shell.is_bash {
        return Err("it needs bash".into());
    }
    let program = program.to_string_lossy().into_owned();
    let words = [&program].into_iter().chain(&server.args).map(|word| text::shell_word(word));
    let mut id = ServerId {
        name: server.name.clone(),
        command_line: Vec::from_iter(words).join(" "),
        root: root.clone(),
        is_sandboxed: server.sandbox,
        idle_timeout: server.idle_timeout,
    };
    let command = Effect::Command { line: line(&id), cwd: root.clone(), outside_sandbox: None };
    let judge = |mode| Permit::judge(&surroundings.policy, mode, vec![command.clone()]);
    let mut permit = judge(Mode::Auto);
    if permit.refusal().is_some() {
        return Err("a rule in permissions.deny forbids its command".into());
    }
    id.is_sandboxed &= permit.confinement() != Confinement::None && permit.question().is_none();
    if !id.is_sandboxed {
        if server.sandbox && mode != Mode::FullAccess {
            return Err(
                "it cannot be sandboxed here; `sandbox = false` in its table allows it".into()
            );
        }
        permit = judge(Mode::FullAccess);
    }
    Ok((id, permit))
}

/// A command's two outputs share one pipe, and a server's log would corrupt the protocol.
fn line(id: &ServerId) -> String {
    format!("{} 2>/dev/null", id.command_line)
}
