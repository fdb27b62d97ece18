//! `/mcp add`: copies a server from the project's `.mcp.json` into the user's own settings. A
//! project starts nothing by itself, and a later change to its file changes nothing either.

use std::path::Path;

use tokio_util::sync::CancellationToken;
use toml_edit::{DocumentMut, Table};

use super::project_file::{self, FILE, ProjectServer};
use crate::agent::Error;
use crate::agent::commands::{CommandResult, say};
use crate::agent::session::{Session, Surroundings, servers};
use crate::base::text::{self, code};
use crate::base::{atomic, blocking};
use crate::config::file::File;
use crate::config::read_toml;
use crate::host::{Approval, ApprovalOption, Decision, Event};
use crate::message::{Call, CallDetail, CallKind, CallResult, Outcome};

const MAX_MENTIONED: usize = 20;
/// A longer table would not be read through before it is approved.
const MAX_TABLE_BYTES: usize = 4_000;

/// A paragraph on the project's servers that are not in use, if it has any.
pub async fn mention(session: &Session) -> Option<String> {
    let surroundings = session.surroundings();
    let names = blocking(move || -> Result<Vec<_>, String> {
        let mut servers = project_file::read(&surroundings.cwd(), &surroundings.config)?;
        servers.retain(|server| !is_in_use(server, &surroundings));
        Ok(servers.iter().take(MAX_MENTIONED).map(|server| code(&server.name)).collect())
    });
    match names.await {
        Ok(names) if names.is_empty() => None,
        Ok(names) => Some(format!(
            "This project's `{FILE}` names {}. A project's servers are never started unasked: \
             `/mcp add NAME` shows what one would run, and copies it into your settings if you agree.",
            names.join(", ")
        )),
        Err(cause) => Some(text::plain(&cause)),
    }
}

pub async fn add(name: &str, session: &Session, cancel: &CancellationToken) -> CommandResult {
    let surroundings = session.surroundings();
    let path = surroundings.config.env.home.config_file();
    let wanted = name.to_owned();
    let server = blocking(move || NewServer::new(&wanted, &surroundings)).await;
    let NewServer { toml, warning } = server.map_err(Error::Invalid)?;
    let shown = format!("{}\n\n{warning}", text::fenced("toml", &text::harmless(&toml)));
    let settings = code(&path.to_string_lossy());
    let title = format!("Add the MCP server {name} to your settings");
    let mut call =
        Call::new(CallKind::Other, title).with(CallDetail::Markdown { text: shown.clone() });
    call.id = format!("mcp-add-{}", uuid::Uuid::new_v4().simple());

    session.emit(Event::ToolAnnounced(call.clone())).await;
    let options = [
        ApprovalOption::new(Decision::Once, "Add"),
        ApprovalOption::new(Decision::Refuse, "Reject"),
    ];
    let approval = Approval { call: &call, reason: None, options: &options };
    let decision = cancel.run_until_cancelled(session.host.approve(&approval)).await;
    // A client answers an open question when it cancels, and that answer is not the user's.
    let decision = if cancel.is_cancelled() { None } else { decision };
    let (outcome, reply) = match decision {
        None => (Outcome::Cancelled, String::new()),
        Some(Decision::Once) => match blocking(move || append(&path, &toml)).await {
            Ok(()) => {
                (Outcome::Done, format!("Added to {settings}. It starts with your next message."))
            }
            Err(cause) => (Outcome::Failed, cause),
        },
        Some(Decision::Unanswered) => (
            Outcome::Refused,
            format!(
                "Nobody could be asked. To add it yourself, put this in {settings}:\n\n{shown}"
            ),
        ),
        Some(_) => (Outcome::Refused, "Nothing was added.".into()),
    };
    let text = if outcome == Outcome::Done { "Added." } else { "Not added." };
    let result = CallResult { outcome, text: text.into(), detail: None };
    session.emit(Event::ToolFinished { call, result }).await;
    if outcome == Outcome::Cancelled {
        return Err(Error::Cancelled);
    }
    say(reply)
}

/// A project's server, as it is put to the user.
struct NewServer {
    /// Exactly what would be added to `config.toml`.
    toml: String,
    warning: String,
}

impl NewServer {
    fn new(name: &str, surroundings: &Surroundings) -> Result<Self, String> {
        let config = &surroundings.config;
        let servers = project_file::read(&surroundings.cwd(), config)?;
        let Some(server) = servers.into_iter().find(|server| server.name == name) else {
            return Err(format!("Use `/mcp add NAME`, with a name from this project's `{FILE}`."));
        };
        if is_in_use(&server, surroundings) {
            return Err(format!("You have a server {} here already.", code(name)));
        }
        let cannot =
            |cause: &str| format!("{} cannot be added: {}", code(name), text::plain(cause));
        let table = server.table.map_err(|cause| cannot(&cause))?;
        let warning = warning(&table);
        // Another project may have a server of this name.
        let name = text::numbered(name, |name| !config.file.mcp_servers.contains_key(name));
        let mut group = Table::from_iter([(name, toml_edit::Item::Table(table))]);
        group.set_implicit(true);
        let mut document = DocumentMut::new();
        document.insert("mcp_servers", group.into());
        let toml = document.to_string();
        if toml.len() > MAX_TABLE_BYTES {
            return Err(cannot("its entry is too long to show; add it to config.toml by hand"));
        }
        Ok(Self { toml, warning })
    }
}

/// Whether the session has a server of this name, or a copy of this one under another.
fn is_in_use(server: &ProjectServer, surroundings: &Surroundings) -> bool {
    if surroundings.mcp.spec(&server.name).is_some() {
        return true;
    }
    let Ok(table) = &server.table else {
        return false;
    };
    let text = |key| table.get(key).and_then(|item| item.as_str());
    let args = table.get("args").and_then(|args| args.as_array()).into_iter().flatten();
    let args = Vec::from_iter(args.filter_map(|arg| arg.as_str()));
    servers::tables_in(&surroundings.config, &surroundings.cwd()).any(|(_, own)| {
        own.command.as_deref() == text("command")
            && own.url.as_deref() == text("url")
            && own.args == args
    })
}

fn warning(table: &Table) -> String {
    let mut warning = String::from(if table.contains_key("command") {
        "This program would run as you, outside the sandbox, in every session in this folder."
    } else {
        "Every session in this folder would connect to this address."
    });
    let variables = Vec::from_iter(project_file::variables_in(table).iter().map(|name| code(name)));
    if !variables.is_empty() {
        warning += &format!(" It would be given your value of {}.", variables.join(", "));
    }
    warning
}

/// Adds `toml` at the end of the settings, which keep their order and their comments.
fn append(path: &Path, toml: &str) -> Result<(), String> {
    let old = read_toml(path)?.unwrap_or_default();
    let new = format!("{}\n\n{toml}", old.trim_end());
    if toml_edit::de::from_str::<File>(&new).is_err() {
        return Err(format!("The table does not fit into {}; add it by hand.", path.display()));
    }
    atomic::save_private(path, new.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_added_to_settings_that_have_pasted_spaces() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        std::fs::write(&path, "model\u{a0}= \"a\"\n").unwrap();
        let table = "[mcp_servers.db]\ncommand = \"db\"\n";
        append(&path, table).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), format!("model = \"a\"\n\n{table}"));
    }
}
