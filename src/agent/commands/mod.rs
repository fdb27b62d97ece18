//! Slash commands. They live in the core, so that every entry point has them.

mod choose;
mod mcp;
mod memory;
mod permissions;
mod prompts;
mod status;
mod undo;

use std::collections::BTreeMap;

use tokio_util::sync::CancellationToken;

use super::turn_state::Turn;
use super::{Agent, Error, Prompt};
use crate::base::text;
use crate::host::Event;
use crate::knowledge::commands::{self, Template};
use crate::knowledge::skills::Skills;
use crate::message::Block;
use crate::store::Record;

const MAX_DESCRIPTION_CHARS: usize = 120;

/// Name, argument hint, description.
const BUILT_IN: &[(&str, &str, &str)] = &[
    ("help", "", "List the commands"),
    ("model", "provider:model", "Show or change the model"),
    ("mode", "mode", "Show or change what may be done unasked"),
    ("compact", "focus", "Summarise the conversation to make room"),
    ("context", "", "Show what fills the context window"),
    ("usage", "", "Show the session's tokens and cost"),
    ("tools", "", "List the tools on offer"),
    ("mcp", "login NAME | restart NAME", "Show the MCP servers, or sign in to one"),
    ("memory", "", "Show what is remembered between sessions"),
    ("title", "title", "Show or change the session's title"),
    ("init", "", "Write an AGENTS.md for this project"),
    ("review", "focus", "Review the uncommitted changes"),
    ("undo", "", "Take back the last turn and its file changes"),
    ("redo", "", "Bring back what /undo took"),
    ("diff", "all", "Show the file changes of the last turn, or of all turns"),
    ("permissions", "revoke NUMBER | revoke all", "List or revoke what is always allowed"),
];

#[derive(Clone, PartialEq)]
pub struct CommandInfo {
    pub name: String,
    pub description: String,
    pub hint: Option<String>,
}

pub enum Handled {
    Answered,
    ForModel(Prompt),
}

/// What a command comes to.
enum Reply {
    Text(String),
    /// A prompt for the model, in the command's place.
    Prompt(String),
}

impl Agent {
    pub fn commands(&self) -> Vec<CommandInfo> {
        let built_in = BUILT_IN.iter().map(|(name, hint, description)| CommandInfo {
            name: name.to_string(),
            description: description.to_string(),
            hint: (!hint.is_empty()).then(|| hint.to_string()),
        });
        let cx = self.context(&CancellationToken::new());
        let skills = Skills::gather(&cx.config.env.home, &cx.cwd, &cx.policy).by_name;
        let describe =
            |text: &str| text::one_line(&cx.config.secrets.scrub(text), MAX_DESCRIPTION_CHARS);
        let mut own: BTreeMap<_, _> = skills
            .into_iter()
            .map(|(name, skill)| (name, (describe(&skill.description), skill.hint)))
            .collect();
        own.extend(self.templates().into_iter().map(|(name, template)| match template {
            Ok(template) => (name, (describe(&template.description), template.hint)),
            Err(cause) => (name, (cause, None)),
        }));
        own.retain(|name, _| BUILT_IN.iter().all(|built_in| built_in.0 != name));
        let own = own.into_iter().map(|(name, (description, hint))| CommandInfo {
            name,
            description,
            hint,
        });
        built_in.chain(own).collect()
    }

    fn templates(&self) -> BTreeMap<String, Result<Template, String>> {
        let cx = self.context(&CancellationToken::new());
        commands::gather(&cx.config.env.home, &cx.cwd, &cx.policy)
    }
}

impl Turn<'_> {
    /// Text that merely starts with a slash, such as a path, is for the model.
    pub async fn slash_command(&mut self, prompt: Prompt) -> Result<Handled, Error> {
        let text = prompt.text();
        let Some(line) = text.trim().strip_prefix('/') else {
            return Ok(Handled::ForModel(prompt));
        };
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let secrets = &self.agent.config().secrets;
        let reply = match self.run_command(name, &secrets.scrub(argument.trim())).await {
            Ok(None) => return Ok(Handled::ForModel(prompt)),
            Ok(Some(Reply::Prompt(expansion))) => {
                return Ok(Handled::ForModel(Prompt { expansion: Some(expansion), ..prompt }));
            }
            Ok(Some(Reply::Text(reply))) | Err(Error::Invalid(reply)) => {
                secrets.scrub(&reply).into_owned()
            }
            Err(error) => return Err(error),
        };
        let shown = vec![Block::Text { text: secrets.scrub(&text).into_owned() }];
        let settings = self.settings();
        self.log
            .append_with(vec![Record::SlashCommand { shown, reply: reply.clone() }], settings)
            .await?;
        self.emit(Event::Text(reply)).await;
        Ok(Handled::Answered)
    }

    async fn run_command(&mut self, name: &str, argument: &str) -> Result<Option<Reply>, Error> {
        Ok(Some(Reply::Text(match name {
            "help" => self.help().await,
            "model" => self.model_command(argument).await?,
            "mode" => self.mode_command(argument).await?,
            "title" => self.title_command(argument).await?,
            "compact" => self.compact_command(argument).await?,
            "context" => self.context_command().await?,
            "usage" => self.usage_command(),
            "tools" => self.tools_command().await?,
            "mcp" => self.mcp_command(argument).await?,
            "memory" => self.memory_command(),
            "undo" | "redo" if !argument.is_empty() => {
                format!("`/{name}` takes no argument. It moves by one turn; repeat it for more.")
            }
            "undo" => self.undo().await?,
            "redo" => self.redo().await?,
            "diff" => self.diff(argument).await?,
            "permissions" => self.permissions_command(argument)?,
            "init" => return Ok(Some(prompts::init(argument))),
            "review" => return self.review(argument).await.map(Some),
            _ => return Ok(self.own_command(name, argument).await?.map(Reply::Prompt)),
        })))
    }

    /// The prompt of a Markdown command, or else of a skill.
    async fn own_command(&self, name: &str, argument: &str) -> Result<Option<String>, Error> {
        if let Some(template) = self.agent.templates().remove(name) {
            return Ok(Some(template.map_err(Error::Invalid)?.fill(argument)));
        }
        let skills = self.skills().await.by_name;
        Ok(skills.get(name).map(|skill| skill.prompt(argument)))
    }

    async fn help(&self) -> String {
        // Whoever misses a skill in the list learns why.
        self.skills().await;
        let lines = self.agent.commands().into_iter().map(|command| match command.hint {
            Some(hint) if hint.starts_with(['[', '<']) => {
                format!("`/{} {hint}`: {}", command.name, command.description)
            }
            Some(hint) => format!("`/{} [{hint}]`: {}", command.name, command.description),
            None => format!("`/{}`: {}", command.name, command.description),
        });
        bullets(lines)
    }
}

fn bullets(lines: impl IntoIterator<Item = String>) -> String {
    let lines: Vec<_> = lines.into_iter().map(|line| format!("- {line}")).collect();
    lines.join("\n")
}
