//! `/init` and `/review`, which stand for prompts.

use super::Reply;
use crate::agent::Error;
use crate::agent::turn_state::Turn;
use crate::base::text::fenced;
use crate::tools::{self, Context};

const INIT: &str = "\
Study this project and write an AGENTS.md in its root for coding agents who are new to it. If there is one, improve it and \
keep what still holds. Give the commands to build, test and lint, the layout, and the conventions that the code follows. \
Say only what you have checked, in under 60 lines.";

const REVIEW: &str = "\
Review the uncommitted changes below, and change nothing. Read new files, and the code around a change where you need to. \
Report bugs first, then risks and missing tests, each with its file and line. If you find nothing, say so.";

pub(super) fn init(wishes: &str) -> Reply {
    Reply::Prompt(format!("{INIT} {wishes}").trim_end().to_owned())
}

impl Turn<'_> {
    pub(super) async fn review(&mut self, focus: &str) -> Result<Reply, Error> {
        let cx = Context { result_cap: self.ready().await?.result_cap(1), ..self.context() };
        let status = tools::run_unseen("git status --short", &cx).await;
        let status = status
            .map_err(|cause| Error::Invalid(format!("There is nothing to review: {cause}")))?;
        if status.trim().is_empty() {
            return Ok(Reply::Text("There are no uncommitted changes.".into()));
        }
        let diff = match tools::run_unseen("git diff --no-ext-diff HEAD", &cx).await {
            Ok(diff) => diff,
            // A repository with no commit has no HEAD.
            Err(_) => {
                tools::run_unseen("git diff --no-ext-diff --cached", &cx).await.unwrap_or_default()
            }
        };
        Ok(Reply::Prompt(format!(
            "{REVIEW} {focus}\n\n{}\n\n{}",
            fenced("", &status),
            fenced("diff", &diff)
        )))
    }
}
