//! `/init` and `/review`, which stand for prompts.

use super::{CommandEnv, CommandResult, Response, say};
use crate::agent::session::Session;
use crate::base::text::fenced;
use crate::config::Mode;
use crate::policy::{Effect, Permit};
use crate::tools::{self, Context};

const INIT: &str = "\
Study this project and write an AGENTS.md in its root for coding agents who are new to it. If there is one, improve it and \
keep what still holds. Give the commands to build, test and lint, the layout, and the conventions that the code follows. \
Say only what you have checked, in under 60 lines.";

const REVIEW: &str = "\
Review the uncommitted changes below, and change nothing. Read new files, and the code around a change where you need to. \
Report bugs first, then risks and missing tests, each with its file and line. If you find nothing, say so.";

pub async fn init(env: CommandEnv<'_, '_>) -> CommandResult {
    Ok(Response::Prompt(format!("{INIT} {}", env.argument).trim_end().to_owned()))
}

pub async fn review(env: CommandEnv<'_, '_>) -> CommandResult {
    let session = env.session;
    let cx = &session.tool_context(env.model.prepare().await?.result_cap(1), env.cancel);
    let status = match read_with("git status --short", session, cx).await {
        Ok(status) if status.trim().is_empty() => return say("There are no uncommitted changes."),
        Ok(status) => status,
        Err(cause) => return say(format!("There is nothing to review: {cause}")),
    };
    let diff = match read_with("git diff --no-ext-diff HEAD", session, cx).await {
        Ok(diff) => diff,
        // A repository with no commit has no HEAD.
        Err(_) => {
            read_with("git diff --no-ext-diff --cached", session, cx).await.unwrap_or_default()
        }
    };
    let focus = env.argument;
    Ok(Response::Prompt(format!(
        "{REVIEW} {focus}\n\n{}\n\n{}",
        fenced("", &status),
        fenced("diff", &diff)
    )))
}

/// Runs a command only if the model could run it unasked in `default` mode.
async fn read_with(line: &str, session: &Session, cx: &Context) -> Result<String, String> {
    let effect =
        Effect::Command { line: line.into(), cwd: cx.paths.cwd.clone(), outside_sandbox: None };
    let permit = Permit::judge(&session.surroundings().policy, Mode::Default, vec![effect]);
    if permit.refusal().is_some() || permit.question().is_some() {
        return Err(format!("`{line}` is not allowed to run unasked here"));
    }
    tools::run_unseen(line, &permit, cx).await
}
