//! `/review`: a prompt with the uncommitted changes, or those of a branch, a commit or a range.

use std::sync::Arc;

use super::{CommandEnv, CommandResult, Response, say, split_first_word};
use crate::agent::Error;
use crate::agent::session::Session;
use crate::base::blocking;
use crate::base::text::{code, fenced, shell_word};
use crate::config::Mode;
use crate::host::Event;
use crate::policy::{Effect, Permit};
use crate::tools::{self, Context};

const TASK: &str = "Read new files, and the code around a change where you need to. \
Report bugs first, then risks and missing tests, each with its file and line. If you find nothing, say so.";
const TRUNKS: [&str; 4] = ["main", "master", "trunk", "develop"];
const DIFF: &str = "diff --no-ext-diff --no-color";
const LOG: &str = "log --oneline --no-color -n 50";
/// Git's own short form has at least this many digits.
const MIN_HASH_DIGITS: usize = 7;

/// What is under review.
struct Changes {
    title: String,
    /// The commits and files, which stay in view where the diff has to be cut.
    overview: String,
    diff: String,
    /// The commit that holds the changed files, if the working tree may not.
    tip: Option<String>,
}

struct Git<'a> {
    session: &'a Session,
    context: Context,
}

pub async fn review(env: CommandEnv<'_, '_>) -> CommandResult {
    let session = env.session;
    let context = session.tool_context(env.model.prepare().await?.result_cap(1), env.cancel);
    let git = Git { session, context };
    let (first, rest) = split_first_word(env.argument);
    let nothing = |cause| Error::Invalid(format!("There is nothing to review: {cause}"));

    let status = git.run("status --short").await.map_err(nothing)?;
    let (changes, focus) = match git.named(first, &status).await.map_err(nothing)? {
        Some(changes) if changes.diff.is_empty() && changes.overview.is_empty() => {
            return say(format!("There is nothing to review in {}.", changes.title));
        }
        Some(changes) => (changes, rest),
        None if status.is_empty() && first.is_empty() => {
            return say(
                "There are no uncommitted changes. To review others, name a branch, a commit or a range.",
            );
        }
        None if status.is_empty() => {
            let first = code(first);
            return say(format!(
                "There are no uncommitted changes, and {first} is no branch or commit."
            ));
        }
        None => (git.uncommitted(status).await, env.argument),
    };
    if !first.is_empty() {
        // A word can be a focus as well as a branch, so the user hears how it was taken.
        session.emit(Event::info(format!("Reviewing {}.", changes.title))).await;
    }
    Ok(Response::Prompt(changes.prompt(focus)))
}

impl Changes {
    fn prompt(&self, focus: &str) -> String {
        let mut task = format!("Review {}, shown below, and change nothing. {TASK}", self.title);
        if let Some(tip) = &self.tip {
            task += &format!(
                " The working tree may differ; `git show {tip}:PATH` gives a file as it is there."
            );
        }
        format!(
            "{task} {focus}\n\n{}\n\n{}",
            fenced("", &self.overview),
            fenced("diff", &self.diff)
        )
    }
}

impl Git<'_> {
    async fn uncommitted(&self, status: String) -> Changes {
        let diff = match self.run(&format!("{DIFF} HEAD")).await {
            Ok(diff) => diff,
            // A repository with no commit has no HEAD.
            Err(_) => self.run(&format!("{DIFF} --cached")).await.unwrap_or_default(),
        };
        Changes { title: "the uncommitted changes".into(), overview: status, diff, tip: None }
    }

    /// The changes that `word` names, or `None` if it is the start of a focus.
    async fn named(&self, word: &str, status: &str) -> Result<Option<Changes>, String> {
        let range = word.split_once("...").or_else(|| word.split_once(".."));
        // `../src` is a path, not a range.
        if let Some((from, to)) = range
            && !to.starts_with('/')
        {
            return self.range(word, from, to).await;
        }
        let Some(commit) = self.commit(word).await else {
            if looks_like_commit(word) {
                return Err(unknown(word));
            }
            return Ok(None);
        };
        let changes = match self.reference(word).await {
            Some(full) if word != "HEAD" && word != "@" => {
                self.branch(word, &full, &commit, status).await
            }
            _ => self.one_commit(&commit).await,
        };
        changes.map(Some)
    }

    /// The changes in the range `word`, whose ends are `from` and `to`.
    async fn range(&self, word: &str, from: &str, to: &str) -> Result<Option<Changes>, String> {
        let [from, to] = [from, to].map(|end| if end.is_empty() { "HEAD" } else { end });
        match (self.commit(from).await, self.commit(to).await) {
            (Some(from), Some(to)) => {
                Ok(Some(self.between(&from, &to, format!("the range {}", code(word))).await?))
            }
            // A word such as `well...` starts a focus.
            (None, _) if word.ends_with("...") => Ok(None),
            (None, _) => Err(unknown(from)),
            (_, None) => Err(unknown(to)),
        }
    }

    /// A branch or a tag is the base of the work at hand, unless it plainly is the work itself.
    async fn branch(
        &self,
        name: &str,
        full_name: &str,
        commit: &str,
        status: &str,
    ) -> Result<Changes, String> {
        let current = self.reference("HEAD").await.unwrap_or_default();
        let head = self.commit("HEAD").await.ok_or_else(|| unknown("HEAD"))?;
        if full_name == current && !is_trunk(full_name) {
            for trunk in TRUNKS {
                if let Some(base) = self.commit(trunk).await {
                    return self.since(trunk, &base, status).await;
                }
            }
        }
        let fork = self.fork_point(&head, commit).await?;
        let is_the_work =
            !is_trunk(full_name) && fork != commit && (fork == head || is_trunk(&current));
        if is_the_work {
            return self.between(&head, commit, format!("what {} adds to HEAD", code(name))).await;
        }
        self.since(name, commit, status).await
    }

    /// All that has been done since HEAD left `base`, committed or not.
    async fn since(&self, name: &str, base: &str, status: &str) -> Result<Changes, String> {
        let fork = self.fork_point(base, "HEAD").await?;
        let overview = self.overview(&format!("{fork}..HEAD"), &fork).await?;
        Ok(Changes {
            title: format!("the work since {}, committed or not", code(name)),
            overview: format!("{overview}\n{status}").trim_matches('\n').to_owned(),
            diff: self.run(&format!("{DIFF} {fork} --")).await?,
            tip: None,
        })
    }

    /// What `to` has added since it left `from`. The other side's own commits would read as removals.
    async fn between(&self, from: &str, to: &str, title: String) -> Result<Changes, String> {
        let fork = self.fork_point(from, to).await?;
        let ends = format!("{fork} {to}");
        Ok(Changes {
            title,
            overview: self.overview(&format!("{fork}..{to}"), &ends).await?,
            diff: self.run(&format!("{DIFF} {ends} --")).await?,
            tip: Some(to.to_owned()),
        })
    }

    async fn one_commit(&self, commit: &str) -> Result<Changes, String> {
        // A merge is shown against its first parent.
        let show = "show --no-ext-diff --no-color -m --first-parent";
        Ok(Changes {
            title: format!("the commit {} alone", &commit[..MIN_HASH_DIGITS]),
            overview: self.run(&format!("{show} --stat {commit} --")).await?,
            diff: self.run(&format!("{show} --format= {commit} --")).await?,
            tip: Some(commit.to_owned()),
        })
    }

    async fn overview(&self, range: &str, ends: &str) -> Result<String, String> {
        let commits = self.run(&format!("{LOG} {range} --")).await?;
        let files = self.run(&format!("{DIFF} --stat {ends} --")).await?;
        Ok(format!("{commits}\n{files}").trim_matches('\n').to_owned())
    }

    /// The hash of the commit that `name` stands for. Only hashes go into further commands.
    async fn commit(&self, name: &str) -> Option<String> {
        if name.is_empty() || name.starts_with(['-', '^', ':']) {
            return None;
        }
        let wanted = format!("{name}^{{commit}}");
        last_hash(&self.run(&format!("rev-parse --verify -q {}", shell_word(&wanted))).await.ok()?)
    }

    /// The full name of a branch or a tag, such as `refs/heads/main`.
    async fn reference(&self, name: &str) -> Option<String> {
        let output =
            self.run(&format!("rev-parse --symbolic-full-name {}", shell_word(name))).await;
        output.ok()?.lines().find(|line| line.starts_with("refs/")).map(String::from)
    }

    async fn fork_point(&self, one: &str, other: &str) -> Result<String, String> {
        let output = self.run(&format!("merge-base {one} {other}")).await.unwrap_or_default();
        last_hash(&output).ok_or_else(|| "the two have no commit in common in this clone".into())
    }

    /// Runs git only if the model could run it unasked in `default` mode.
    async fn run(&self, arguments: &str) -> Result<String, String> {
        let line = format!("git {arguments}");
        let cwd = self.context.paths.cwd.clone();
        let effect = Effect::Command { line: line.clone(), cwd, outside_sandbox: None };
        let policy = Arc::clone(&self.session.surroundings().policy);
        let permit = blocking(move || Permit::judge(&policy, Mode::Default, vec![effect])).await;
        if permit.refusal().is_some() || permit.question().is_some() {
            return Err(format!("{} is not allowed to run unasked here", code(&line)));
        }
        Ok(tools::run_unseen(&line, &permit, &self.context).await?.trim_end().to_owned())
    }
}

/// Git may print a warning before its answer.
fn last_hash(output: &str) -> Option<String> {
    let line = output.lines().last()?;
    is_hash(line).then(|| line.into())
}

fn is_hash(text: &str) -> bool {
    text.len() >= MIN_HASH_DIGITS && text.chars().all(|c| c.is_ascii_hexdigit())
}

/// Whether `word` was surely meant as a commit. A hash needs a digit, since `defaced` is a word.
fn looks_like_commit(word: &str) -> bool {
    word.starts_with("HEAD~") || (is_hash(word) && word.contains(|c: char| c.is_ascii_digit()))
}

fn is_trunk(full_name: &str) -> bool {
    full_name.rsplit('/').next().is_some_and(|name| TRUNKS.contains(&name))
}

fn unknown(name: &str) -> String {
    format!("{} is no branch or commit of this repository.", code(name))
}
