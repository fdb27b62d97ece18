//! `/diff`: a summary, and then the changes themselves.

use std::collections::{BTreeMap, BTreeSet};

use super::report::{self, Report, counted, section};
use super::{DISABLED, INHERITED, is_inherited, work};
use crate::agent::commands::{CommandEnv, CommandResult, say};
use crate::base::blocking;
use crate::base::text::{code, fenced};
use crate::workspace::checkpoint::{self, Change, Checkpoints};

/// Counting lines reads both texts, so a change to a whole tree is counted in files alone.
const MAX_FILES_COUNTED: usize = 500;

pub async fn diff(env: CommandEnv<'_, '_>) -> CommandResult {
    let (is_all, scope) = match env.argument {
        "" => (false, "The last turn"),
        "all" => (true, "This session"),
        _ => return say("Use `/diff` or `/diff all`."),
    };
    let timeline = env.log.timeline().await?;
    if !is_all && is_inherited(timeline.last_turn()) {
        return say(INHERITED);
    }
    let (surroundings, report) = (env.session.surroundings(), Report::new(env.session));
    let Some(store) = surroundings.checkpoints.clone() else {
        return say(DISABLED);
    };
    let describing = blocking(move || {
        let records = if is_all { &timeline.live } else { timeline.last_turn() };
        let calls = work::calls(records, &store).into_iter();
        let changes =
            checkpoint::net(&calls.flat_map(|call| call.recorded.changes).collect::<Vec<_>>());
        let mut caveats = report.not_covered(records, &BTreeSet::new());
        let is_exact = caveats.is_empty();
        for span in report::heads_in(records).iter().filter(|span| span.before != span.after) {
            caveats += &format!(
                "\n\nGit's HEAD moved from {} to {}.",
                code(&span.before.to_string()),
                code(&span.after.to_string())
            );
        }
        match store.diff(&changes, &surroundings.cwd()) {
            diff if !diff.is_empty() => format!(
                "{}{caveats}\n\n{}",
                summary(scope, &changes, &store, &report),
                fenced("diff", &diff)
            ),
            _ if is_exact => format!("{scope} changed no files.{caveats}"),
            _ => format!("{scope} has no changes that checkpoints can show.{caveats}"),
        }
    });
    say(describing.await)
}

fn summary(scope: &str, changes: &[Change], store: &Checkpoints, report: &Report) -> String {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for change in changes.iter().filter(|change| change.is_of_file()) {
        files.entry(&change.path).or_default().push(change);
    }
    let is_counted = files.len() <= MAX_FILES_COUNTED;
    let (mut lines, mut total) = (Vec::new(), [0, 0]);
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
        return format!("{scope} changed only folders.");
    }
    let heading = format!(
        "{scope} changed {}{}",
        counted(files.len(), "file"),
        if is_counted { tally(total) } else { String::new() }
    );
    section(&heading, lines).trim_start().to_owned()
}

fn sum(a: [usize; 2], b: [usize; 2]) -> [usize; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

fn tally([added, removed]: [usize; 2]) -> String {
    format!(" (+{added} -{removed})")
}
