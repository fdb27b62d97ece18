//! `/diff`: a summary, and then the changes themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::report::{self, Report, counted, section};
use super::{DISABLED, INHERITED, is_inherited, work};
use crate::agent::commands::{CommandEnv, CommandResult, say};
use crate::base::blocking;
use crate::base::text::{code, fenced};
use crate::store::Timeline;
use crate::workspace::checkpoint::{self, Change, Checkpoints};

/// Counting lines reads both texts, so a change to a whole tree is counted in files alone.
const MAX_FILES_COUNTED: usize = 500;

/// The turns whose changes are shown.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    LastTurn,
    Session,
}

pub async fn diff(env: CommandEnv<'_, '_>) -> CommandResult {
    let scope = match env.argument {
        "" => Scope::LastTurn,
        "all" => Scope::Session,
        _ => return say("Use `/diff` or `/diff all`."),
    };
    let timeline = env.log.timeline().await?;
    if scope == Scope::LastTurn && is_inherited(timeline.last_turn()) {
        return say(INHERITED);
    }
    let surroundings = env.session.surroundings();
    let Some(store) = surroundings.checkpoints.clone() else {
        return say(DISABLED);
    };
    let report = Report::new(env.session);
    say(blocking(move || describe(scope, &timeline, &store, &report, &surroundings.cwd())).await)
}

fn describe(
    scope: Scope,
    timeline: &Timeline,
    store: &Checkpoints,
    report: &Report,
    cwd: &Path,
) -> String {
    let (subject, records) = match scope {
        Scope::LastTurn => ("The last turn", timeline.last_turn()),
        Scope::Session => ("This session", timeline.live.as_slice()),
    };
    let calls = work::calls(records, store).into_iter();
    let changes: Vec<_> = calls.flat_map(|call| call.recorded.changes).collect();
    let changes = checkpoint::net(&changes);

    let mut caveats = report.not_covered(records, &BTreeSet::new());
    let is_all_covered = caveats.is_empty();
    for span in report::heads_in(records).iter().filter(|span| span.before != span.after) {
        let before = code(&span.before.to_string());
        let after = code(&span.after.to_string());
        caveats += &format!("\n\nGit's HEAD moved from {before} to {after}.");
    }

    let diff = store.diff(&changes, cwd);
    if !diff.is_empty() {
        let summary = summary(subject, &changes, store, report);
        format!("{summary}{caveats}\n\n{}", fenced("diff", &diff))
    } else if is_all_covered {
        format!("{subject} changed no files.{caveats}")
    } else {
        format!("{subject} has no changes that checkpoints can show.{caveats}")
    }
}

fn summary(subject: &str, changes: &[Change], store: &Checkpoints, report: &Report) -> String {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for change in changes.iter().filter(|change| change.is_of_file()) {
        files.entry(&change.path).or_default().push(change);
    }
    let is_counted = files.len() <= MAX_FILES_COUNTED;
    let mut lines = Vec::new();
    let mut total = [0, 0];
    for (path, changes) in &files {
        let counts = changes.iter().filter_map(|change| store.count_lines(change));
        let count = if is_counted { counts.reduce(sum) } else { None };
        total = sum(total, count.unwrap_or_default());
        let verb = match changes.as_slice() {
            [.., last] if last.is_removal() => " deleted",
            [first, ..] if first.is_creation() => " created",
            _ => "",
        };
        lines.push(format!("{}{verb}{}", report.name(path), count.map(tally).unwrap_or_default()));
    }
    if files.is_empty() {
        return format!("{subject} changed only folders.");
    }
    let heading = format!(
        "{subject} changed {}{}",
        counted(files.len(), "file"),
        if is_counted { tally(total) } else { String::new() }
    );
    section(&heading, lines).trim_start().to_owned()
}

fn sum([added, removed]: [usize; 2], [more_added, more_removed]: [usize; 2]) -> [usize; 2] {
    [added + more_added, removed + more_removed]
}

fn tally([added, removed]: [usize; 2]) -> String {
    format!(" (+{added} -{removed})")
}
