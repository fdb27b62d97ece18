//! `/init`, which stands for a prompt.

use super::{CommandEnv, CommandResult, Response};

const INIT: &str = "\
Study this project and write an AGENTS.md in its root for coding agents who are new to it. If there is one, improve it and \
keep what still holds. Give the commands to build, test and lint, the layout, and the conventions that the code follows. \
Say only what you have checked, in under 60 lines.";

pub async fn init(env: CommandEnv<'_, '_>) -> CommandResult {
    Ok(Response::Prompt(format!("{INIT} {}", env.argument).trim_end().to_owned()))
}
