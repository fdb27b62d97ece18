//! The list of commands, for `/help` and for entry points' menus.

use super::{
    BUILT_IN, CommandEnv, CommandInfo, CommandResult, OwnCommands, SlashCommand, bullets, say,
};
use crate::agent::context::remarks;
use crate::agent::session::Session;
use crate::base::blocking;
use crate::knowledge::Remark;

/// The built-in commands, and then the user's own.
pub async fn list(session: &Session) -> Vec<CommandInfo> {
    list_with_remarks(session).await.0
}

async fn list_with_remarks(session: &Session) -> (Vec<CommandInfo>, Vec<Remark>) {
    let mut commands = built_in();
    let surroundings = session.surroundings();
    blocking(move || {
        let own = OwnCommands::gather(&surroundings.knowledge());
        commands.extend(own.list(&surroundings));
        (commands, own.remarks())
    })
    .await
}

pub(super) async fn help(env: CommandEnv<'_, '_>) -> CommandResult {
    let (commands, remarks) = list_with_remarks(env.session).await;
    // Whoever misses a command or a skill in the list learns why.
    remarks::tell(env.session, remarks).await;
    let lines = commands.into_iter().map(|CommandInfo { name, description, hint }| match hint {
        Some(hint) if hint.starts_with(['[', '<']) => {
            format!("`/{name} {hint}`: {description}")
        }
        Some(hint) => format!("`/{name} [{hint}]`: {description}"),
        None => format!("`/{name}`: {description}"),
    });
    say(bullets(lines))
}

fn built_in() -> Vec<CommandInfo> {
    let info = |SlashCommand { name, hint, about, .. }: &SlashCommand| CommandInfo {
        name: name.to_string(),
        description: about.to_string(),
        hint: (!hint.is_empty()).then(|| hint.to_string()),
    };
    BUILT_IN.iter().map(info).collect()
}
