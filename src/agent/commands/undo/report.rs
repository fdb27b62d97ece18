//! Says exactly what an undo or a redo did, and what it could not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{DISABLED, Records, work};
use crate::agent::commands::bullets;
use crate::agent::session::Session;
use crate::base::bash_paths;
use crate::base::text::{code, one_line};
use crate::message::CallKind;
use crate::store::Record;
use crate::workspace::checkpoint::{Change, Fate, Head, HeadSpan, Reason, Reverted};
use crate::workspace::os;

const MAX_LISTED: usize = 30;

pub struct Report {
    cwd: PathBuf,
    has_checkpoints: bool,
}

impl Report {
    pub fn new(session: &Session) -> Self {
        let surroundings = session.surroundings();
        let cwd = surroundings.cwd();
        Self {
            cwd: os::canonicalize(&cwd).unwrap_or(cwd),
            has_checkpoints: surroundings.checkpoints.is_some(),
        }
    }

    /// `turns` are the records that were undone.
    pub fn of_undo(&self, headline: &str, mut reverted: Reverted, turns: &Records) -> String {
        // A huge file that is gone is a loss, and is listed with the others.
        let gaps = work::recorded(turns).flat_map(|call| &call.gaps);
        let lost: BTreeSet<_> =
            gaps.filter(|gap| gap.fate == Fate::Removed).map(|gap| &gap.path).collect();
        reverted.conflicts.retain(|conflict| {
            conflict.reason != Reason::NoCopy
                || !lost.contains(&conflict.path)
                || conflict.path.exists()
        });
        let heads = heads_in(turns)
            .into_iter()
            .filter_map(|span| self.head_note(&span, &span.before, "before"));
        let reported: BTreeSet<_> =
            reverted.conflicts.iter().map(|conflict| &*conflict.path).collect();
        headline.to_owned()
            + &self.files(&reverted)
            + &self.not_covered(turns, &reported)
            + &heads.collect::<String>()
    }

    /// `turns` are the records that are back.
    pub fn of_redo(&self, headline: &str, reverted: &Reverted, turns: &Records) -> String {
        let heads = heads_in(turns)
            .into_iter()
            .filter_map(|span| self.head_note(&span, &span.after, "after"));
        headline.to_owned() + &self.files(reverted) + &heads.collect::<String>()
    }

    pub fn conflicts(&self, reverted: &Reverted) -> String {
        let lines = reverted.conflicts.iter().map(|conflict| {
            let why = match &conflict.reason {
                Reason::MayHold(lost) => {
                    format!("it may hold the only copy of {}", self.name(lost))
                }
                other => other.to_string(),
            };
            format!("{}: {why}", self.name(&conflict.path))
        });
        section("Conflicts, left alone", lines.collect())
    }

    /// What happened during `turns` that checkpoints do not cover, but for the paths `reported` already.
    pub fn not_covered(&self, turns: &Records, reported: &BTreeSet<&Path>) -> String {
        self.gaps(turns, reported)
            + &self.shared_changes(turns)
            + &unwatched_note(turns)
            + &crash_note(turns)
    }

    /// Tells what became of each file that has no copy, the losses first.
    fn gaps(&self, turns: &Records, reported: &BTreeSet<&Path>) -> String {
        let mut stories = BTreeMap::<_, Vec<String>>::new();
        for gap in work::recorded(turns).flat_map(|call| &call.gaps) {
            if reported.contains(&*gap.path) && !gap.is_loss() {
                continue;
            }
            let what = match &gap.fate {
                Fate::Shared | Fate::SharedRemoval | Fate::Written => continue,
                Fate::Removed | Fate::Cleared => "removed".into(),
                Fate::Shrunk | Fate::Changed => "changed".into(),
                Fate::Created => "created".into(),
                Fate::Moved(place) => format!("moved to {}", self.name(place)),
            };
            let story = stories.entry((!gap.is_loss(), &gap.path)).or_default();
            if story.last() != Some(&what) {
                story.push(what);
            }
        }
        let lines = stories
            .into_iter()
            .map(|((_, path), story)| format!("{}: {}", self.name(path), story.join(", then ")));
        section(
            "Not covered, since checkpoints keep no copy of what is ignored, too large or outside",
            lines.collect(),
        )
    }

    fn shared_changes(&self, turns: &Records) -> String {
        let gaps = work::recorded(turns).flat_map(|call| &call.gaps);
        let shared = gaps.filter(|gap| matches!(gap.fate, Fate::Shared | Fate::SharedRemoval));
        let names: BTreeSet<_> = shared.map(|gap| self.name(&gap.path)).collect();
        section(
            "Left alone, since you or another session may have changed them while a command ran",
            names.into_iter().collect(),
        )
    }

    pub fn name(&self, path: &Path) -> String {
        let relative = bash_paths::with_slashes(path.strip_prefix(&self.cwd).unwrap_or(path));
        code(&one_line(if relative.is_empty() { "." } else { &relative }, 300))
    }

    fn files(&self, reverted: &Reverted) -> String {
        if !self.has_checkpoints {
            return format!("\n\n{DISABLED}");
        }
        let mut restored = Vec::new();
        let mut removed = Vec::new();
        for change in &reverted.applied {
            let names = if change.is_removal() { &mut removed } else { &mut restored };
            names.push(self.name(&change.path));
        }
        let displaces = reverted.applied.iter().any(Change::displaces_content);
        let way_back = if displaces {
            "\n\n`/recover` gives you copies of what this removed or overwrote."
        } else {
            ""
        };
        section("Restored", restored)
            + &section("Removed", removed)
            + &self.conflicts(reverted)
            + way_back
    }

    /// Says how to move git's HEAD back to `expected`, if it has left there. The files now match
    /// that commit, which is where HEAD was before or after the agent's work, as `when` says.
    fn head_note(&self, span: &HeadSpan, expected: &Head, when: &str) -> Option<String> {
        let now = Head::read(&span.repository).filter(|now| now != expected)?;
        let place = if self.cwd.starts_with(&span.repository) {
            String::new()
        } else {
            format!(" in {}", self.name(&span.repository))
        };
        let Some(command) = expected.command_from(&now) else {
            return Some(format!(
                "\n\nGit's refs have changed{place}, so HEAD may have moved, and Talaria never moves it. `git reflog` shows the way back."
            ));
        };
        let moved = format!(
            "\n\nGit's HEAD has moved{place}: it was on {} {when} this work, and is now on {}. Talaria never moves it",
            code(&expected.to_string()),
            code(&now.to_string())
        );
        let has_user_switched =
            ![&span.before, &span.after].iter().any(|head| head.branch() == now.branch());
        if has_user_switched && let Some(switch) = expected.switch_command() {
            return Some(format!(
                "{moved}, so any change above was made on the branch that you are on now. {} goes back.",
                code(&switch)
            ));
        }
        Some(format!(
            "{moved}, so git shows the difference as uncommitted changes. This goes back, and leaves the files as they are: {}",
            code(&command)
        ))
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A paragraph with a heading and a list, or nothing if there are no `lines`.
pub fn section(heading: &str, mut lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let more = lines.split_off(lines.len().min(MAX_LISTED)).len();
    if more > 0 {
        lines.push(format!("and {more} more"));
    }
    format!("\n\n{heading}:\n\n{}", bullets(lines))
}

pub fn heads_in(turns: &Records) -> Vec<HeadSpan> {
    HeadSpan::joined(work::recorded(turns).flat_map(|call| &call.heads))
}

fn unwatched_note(turns: &Records) -> String {
    let causes: BTreeSet<_> =
        work::recorded(turns).filter_map(|call| call.no_checkpoint.as_ref()).collect();
    let notes = causes.into_iter().map(|cause| {
        format!("\n\nSome of this work has no checkpoint, so what it did to files is unknown and not covered: {cause}.")
    });
    notes.collect()
}

/// After a crash, what a running call changed cannot be told from what the user has changed since.
fn crash_note(turns: &Records) -> String {
    let mut calls = Vec::new();
    for (_, record) in turns {
        if let Record::Tool(tool) = record
            && tool.crashed
            && !matches!(tool.call.kind, CallKind::Read | CallKind::Search | CallKind::Fetch)
        {
            calls.push(code(&tool.call.summary(200)));
        }
    }
    section("Talaria stopped during these calls, so what they changed may not be covered", calls)
}
