//! Slash commands. They live in the core, so that every entry point has them.

mod choose;
mod help;
mod init;
mod jobs;
mod loaded;
mod mcp;
mod memory;
mod own;
mod permissions;
mod review;
mod status;
mod undo;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub use self::help::list;
pub use self::own::{OwnCommands, store_with_output};
pub use self::undo::finish_reverting;
use super::session::{Log, Session, replay};
use super::step::TurnModel;
use super::{Error, Prompt};
use crate::base::text;
use crate::host::Event;
use crate::knowledge::commands::Expansion;
use crate::message::Block;
use crate::store::Record;

const BUILT_IN: &[SlashCommand] = &[
    SlashCommand {
        name: "help",
        hint: "",
        about: "List the commands",
        run: |env| Box::pin(help::help(env)),
    },
    SlashCommand {
        name: "model",
        hint: "provider:model",
        about: "Show or change the model",
        run: |env| Box::pin(choose::model(env)),
    },
    SlashCommand {
        name: "mode",
        hint: "mode",
        about: "Show or change what may be done unasked",
        run: |env| Box::pin(choose::mode(env)),
    },
    SlashCommand {
        name: "compact",
        hint: "focus",
        about: "Summarise the conversation to make room",
        run: |env| Box::pin(status::compact(env)),
    },
    SlashCommand {
        name: "context",
        hint: "",
        about: "Show what fills the context window, and which of your files are loaded",
        run: |env| Box::pin(status::context(env)),
    },
    SlashCommand {
        name: "usage",
        hint: "",
        about: "Show the session's tokens and cost",
        run: |env| Box::pin(status::usage(env)),
    },
    SlashCommand {
        name: "tools",
        hint: "",
        about: "List the tools on offer",
        run: |env| Box::pin(status::tools(env)),
    },
    SlashCommand {
        name: "mcp",
        hint: "login NAME | logout NAME | restart NAME | add NAME",
        about: "Show the MCP servers, sign in to one, or add the project's",
        run: |env| Box::pin(mcp::mcp(env)),
    },
    SlashCommand {
        name: "memory",
        hint: "",
        about: "Show what is remembered between sessions",
        run: |env| Box::pin(memory::memory(env)),
    },
    SlashCommand {
        name: "title",
        hint: "title",
        about: "Show or change the session's title",
        run: |env| Box::pin(choose::title(env)),
    },
    SlashCommand {
        name: "init",
        hint: "",
        about: "Write an AGENTS.md for this project",
        run: |env| Box::pin(init::init(env)),
    },
    SlashCommand {
        name: "review",
        hint: "branch | commit | range | focus",
        about: "Review the uncommitted changes, or a branch, commit or range",
        run: |env| Box::pin(review::review(env)),
    },
    SlashCommand {
        name: "undo",
        hint: "",
        about: "Take back the last turn and its file changes",
        run: |env| Box::pin(undo::undo(env)),
    },
    SlashCommand {
        name: "redo",
        hint: "",
        about: "Bring back what /undo or /rewind took",
        run: |env| Box::pin(undo::redo(env)),
    },
    SlashCommand {
        name: "rewind",
        hint: "turn",
        about: "List the turns, or take files and conversation back to before one",
        run: |env| Box::pin(undo::rewind(env)),
    },
    SlashCommand {
        name: "recover",
        hint: "number",
        about: "Get copies of what an undo removed or overwrote",
        run: |env| Box::pin(undo::recover(env)),
    },
    SlashCommand {
        name: "diff",
        hint: "all",
        about: "Show the file changes of the last turn, or of all turns",
        run: |env| Box::pin(undo::diff(env)),
    },
    SlashCommand {
        name: "permissions",
        hint: "revoke NUMBER | revoke all",
        about: "List or revoke what is always allowed",
        run: |env| Box::pin(permissions::permissions(env)),
    },
    SlashCommand {
        name: "jobs",
        hint: "stop ID | stop all",
        about: "List or stop the background jobs",
        run: |env| Box::pin(jobs::jobs(env)),
    },
];

struct SlashCommand {
    name: &'static str,
    /// What may follow the name. It is empty if nothing may.
    hint: &'static str,
    about: &'static str,
    run: for<'a> fn(CommandEnv<'a, '_>) -> BoxFuture<'a, CommandResult>,
}

/// What a command works with.
struct CommandEnv<'a, 'turn> {
    /// What followed the command's name, trimmed.
    argument: &'a str,
    session: &'a Session,
    log: &'a mut Log,
    model: &'a mut TurnModel<'turn>,
    cancel: &'a CancellationToken,
}

/// An [`Error::Invalid`] is shown as the command's answer. Any other error ends the turn.
type CommandResult = Result<Response, Error>;

enum Response {
    /// Markdown for the user. The model never sees it.
    Text(String),
    /// A prompt for the model, in the command's place.
    Prompt(String),
}

#[derive(Clone, PartialEq)]
pub struct CommandInfo {
    pub name: String,
    pub description: String,
    pub hint: Option<String>,
}

pub enum Handled {
    Answered,
    ForModel(Prompt),
    /// What the user typed, and what it stands for once [`store_with_output`] has run its commands.
    WithCommands(Prompt, Expansion),
}

/// Runs the command that `prompt` is. Text that merely starts with a slash, such as a path, is for the model.
pub async fn handle(
    prompt: Prompt,
    session: &Session,
    log: &mut Log,
    model: &mut TurnModel<'_>,
    cancel: &CancellationToken,
) -> Result<Handled, Error> {
    let text = prompt.text();
    let Some(line) = text.trim().strip_prefix('/') else {
        return Ok(Handled::ForModel(prompt));
    };
    let (name, argument) = split_first_word(line);
    // An argument may become a title or go to a model, and neither passes through the log.
    let argument = &session.config().secrets.scrub(argument).into_owned();
    let response = match BUILT_IN.iter().find(|command| command.name == name) {
        Some(command) => (command.run)(CommandEnv { argument, session, log, model, cancel }).await,
        None => match own::expand(session, name, argument).await {
            Some(Ok(expansion)) => return Ok(own::hand_over(prompt, expansion, session).await),
            Some(Err(error)) => Err(error),
            None => match misspelt(name, argument) {
                Some(meant) => say(format!(
                    "There is no command {}. Did you mean `/{meant}`?",
                    text::code(&format!("/{name}"))
                )),
                None => return Ok(Handled::ForModel(prompt)),
            },
        },
    };
    let reply = match response {
        Ok(Response::Prompt(expansion)) => {
            return Ok(Handled::ForModel(prompt.expanded_to(expansion)));
        }
        Ok(Response::Text(reply)) | Err(Error::Invalid(reply)) => reply,
        Err(error) => return Err(error),
    };
    session.emit(replay::command_reply_id(log.next_seq())).await;
    let record = Record::SlashCommand { shown: vec![Block::Text { text }], reply: reply.clone() };
    log.append_with(vec![record], session.overrides()).await?;
    session.emit(Event::Text(reply)).await;
    Ok(Handled::Answered)
}

/// The built-in command that a lone word was probably meant to be. A model would try to act on it.
fn misspelt(name: &str, argument: &str) -> Option<&'static str> {
    let is_lone_word = argument.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic());
    if !is_lone_word {
        return None;
    }
    text::closest(name, BUILT_IN.iter().map(|command| command.name))
}

fn say(markdown: impl Into<String>) -> CommandResult {
    Ok(Response::Text(markdown.into()))
}

/// The first word of `text`, and the rest of it trimmed.
fn split_first_word(text: &str) -> (&str, &str) {
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (first, rest.trim())
}

fn bullets(lines: impl IntoIterator<Item = String>) -> String {
    let lines: Vec<_> = lines.into_iter().map(|line| format!("- {line}")).collect();
    lines.join("\n")
}
