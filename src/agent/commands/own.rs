//! The user's own commands and skills, from their names to the prompts that they stand for.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{BUILT_IN, CommandInfo, Handled};
use crate::agent::context::remarks;
use crate::agent::session::{Log, Session, Surroundings};
use crate::agent::step::StepConfig;
use crate::agent::subagent::TurnShared;
use crate::agent::{Error, Prompt, calls};
use crate::base::{blocking, text};
use crate::host::Event;
use crate::knowledge::commands::{Commands, Expansion, Piece};
use crate::knowledge::skills::{Skill, Skills};
use crate::knowledge::{Knowledge, Remark};
use crate::message::CallResult;
use crate::store::Record;

const MAX_DESCRIPTION_CHARS: usize = 120;

/// The user's commands and skills. Where one of each has the same name, the command wins.
pub struct OwnCommands {
    pub commands: Commands,
    pub skills: Skills,
}

impl OwnCommands {
    /// It reads files, and so blocks.
    pub fn gather(knowledge: &Knowledge) -> Self {
        let built_in = BUILT_IN.iter().map(|command| command.name);
        Self { commands: knowledge.commands().make_way_for(built_in), skills: knowledge.skills() }
    }

    pub fn remarks(&self) -> Vec<Remark> {
        [self.skills.remarks(), self.commands.remarks.clone()].concat()
    }

    pub(super) fn list(&self, surroundings: &Surroundings) -> Vec<CommandInfo> {
        let info = |name: &String, description: &str, hint| {
            let description =
                surroundings.config.secrets.one_line(description, MAX_DESCRIPTION_CHARS);
            CommandInfo { name: name.clone(), description, hint }
        };
        let mut all = BTreeMap::new();
        for (name, Skill { template, .. }) in &self.skills.by_name {
            all.insert(name, info(name, &template.description, template.hint.clone()));
        }
        for (name, command) in &self.commands.by_name {
            let info = match command {
                Ok(template) => info(name, &template.description, template.hint_or_default()),
                Err(cause) => {
                    CommandInfo { name: name.clone(), description: cause.clone(), hint: None }
                }
            };
            all.insert(name, info);
        }
        all.retain(|name, _| BUILT_IN.iter().all(|command| command.name != *name));
        all.into_values().collect()
    }

    fn expand(
        &self,
        name: &str,
        argument: &str,
        knowledge: &Knowledge,
    ) -> Option<Result<Expansion, String>> {
        let command = match self.commands.by_name.get(name) {
            Some(command) => command,
            // A name with a slash in it is a path.
            None if name.contains('/') => return None,
            None if let Some(skill) = self.skills.by_name.get(name) => {
                return Some(Ok(skill.expand(argument, knowledge)));
            }
            None if let Some(command) = self.commands.find_by_other_name(name) => command,
            None => return Some(Ok(self.skills.find(name)?.expand(argument, knowledge))),
        };
        Some(match command {
            Ok(template) => Ok(template.expand(argument, knowledge)),
            Err(cause) => Err(cause.clone()),
        })
    }
}

/// What the command or skill of this name stands for, if there is one.
pub(super) async fn expand(
    session: &Session,
    name: &str,
    argument: &str,
) -> Option<Result<Expansion, Error>> {
    let knowledge = session.surroundings().knowledge();
    let name = name.to_owned();
    let argument = argument.to_owned();
    let (expanded, remarks) = blocking(move || {
        let own = OwnCommands::gather(&knowledge);
        (own.expand(&name, &argument, &knowledge), own.remarks())
    })
    .await;
    if expanded.is_none() {
        // The user may have meant one that is broken.
        remarks::tell(session, remarks).await;
    }
    Some(expanded?.map_err(Error::Invalid))
}

/// What the turn is to do with an expansion of `prompt`.
pub(super) async fn hand_over(prompt: Prompt, expansion: Expansion, session: &Session) -> Handled {
    for cause in &expansion.left_out {
        session.emit(Event::warning(format!("{cause}."))).await;
    }
    if expansion.pieces.iter().any(|piece| matches!(piece, Piece::Command(_))) {
        return Handled::WithCommands(prompt, expansion);
    }
    Handled::ForModel(complete(prompt, expansion, Vec::new()))
}

/// Runs an expansion's commands as the model's own would run, and stores the prompt that results.
/// What the user typed must be stored first, so that `/undo` counts their changes in this turn.
pub async fn store_with_output(
    expansion: Expansion,
    session: &Arc<Session>,
    config: &StepConfig,
    shared: &TurnShared,
    log: &mut Log,
    cancel: &CancellationToken,
) -> Result<(), Error> {
    let lines = expansion.pieces.iter().filter_map(|piece| match piece {
        Piece::Command(line) => Some(line.as_str()),
        Piece::Text(_) => None,
    });
    let results = calls::run_for_prompt(lines.collect(), session, config, shared, cancel).await;
    let prompt = complete(Prompt::default(), expansion, results);
    let user = prompt.read_in(session, config, cancel).await;
    Ok(log.append(vec![Record::User(user)]).await?)
}

/// Makes the prompt of `expansion`, with `results` in the places of its commands, in order.
fn complete(prompt: Prompt, expansion: Expansion, results: Vec<CallResult>) -> Prompt {
    let mut results = results.iter();
    let mut text = String::new();
    for piece in expansion.pieces {
        match piece {
            Piece::Text(part) => text += &part,
            Piece::Command(line) => text.extend(results.next().map(|result| output(&line, result))),
        }
    }
    for cause in &expansion.left_out {
        text::push_note(&mut text, cause);
    }
    // Providers refuse a message with nothing in it.
    let text = if text.trim().is_empty() { "[The command gave no text.]" } else { text.trim() };
    prompt.expanded_to(text.to_owned()).with_files(expansion.files)
}

fn output(line: &str, result: &CallResult) -> String {
    match result.command() {
        Some((printed, _)) if !result.has_failed() => printed.trim_end().to_owned(),
        _ => format!("[{}: {}]", text::code(line), result.text.trim()),
    }
}
