//! `/memory`: what the next session will remember.

use super::{CommandEnv, CommandResult, say};
use crate::base::text;
use crate::knowledge::memory::{Notes, Target};

pub async fn memory(env: CommandEnv<'_, '_>) -> CommandResult {
    let config = env.session.config();
    let home = &config.env.home;
    let section = |target: Target| {
        let path = text::code(&target.path(home).display().to_string());
        match Notes::read(home, target) {
            Ok(notes) if notes.entries.is_empty() => format!("{path} has no entries."),
            Ok(notes) => format!(
                "{} ({path}):\n\n{}",
                notes.usage(),
                super::bullets(notes.entries.iter().map(|entry| text::code(entry)))
            ),
            Err(cause) => cause,
        }
    };
    say(Target::ALL.map(section).join("\n\n"))
}
