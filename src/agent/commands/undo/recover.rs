//! `/recover`: copies of what an undo or a redo removed or overwrote, however many prompts ago.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::DISABLED;
use super::report::{Report, counted, section};
use crate::agent::commands::{CommandEnv, CommandResult, say};
use crate::base::atomic::{self, Options};
use crate::base::text::code;
use crate::base::{blocking, disk};
use crate::store::{Record, Seq};
use crate::tools::kept_output;
use crate::workspace::checkpoint::{Change, Checkpoints};
use crate::workspace::os;

const TEMPORARY: &str =
    "\n\nMove out what you want to keep, since that folder makes way for later output.";

/// An undo or a redo that displaced some content.
struct Revert {
    seq: Seq,
    command: &'static str,
    displaced: Vec<Change>,
}

pub async fn recover(env: CommandEnv<'_, '_>) -> CommandResult {
    let surroundings = env.session.surroundings();
    let Some(store) = surroundings.checkpoints.clone() else {
        return say(DISABLED);
    };
    let mut reverts: Vec<_> =
        env.log.timeline().await?.taken.into_iter().rev().filter_map(Revert::of).collect();
    if reverts.is_empty() {
        return say("No undo in this session has removed or overwritten anything.");
    }
    let report = Report::new(env.session);
    let lines = reverts
        .iter()
        .zip(1..)
        .map(|(revert, number)| format!("`/recover {number}`: {}", revert.describe(&report)));
    let choices = section("The undos and redos, the latest first", lines.collect());
    let number = if env.argument.is_empty() { 1 } else { env.argument.parse().unwrap_or_default() };
    if !(1..=reverts.len()).contains(&number) {
        return say(format!("Give `/recover` a number from 1 to {}.{choices}", reverts.len()));
    }
    let others = if reverts.len() > 1 { choices } else { String::new() };
    let revert = reverts.swap_remove(number - 1);
    let folder = env.session.file.outputs.join(format!("{}{}", kept_output::RECOVERED, revert.seq));
    let copying = blocking(move || {
        let cwd = os::canonicalize(surroundings.cwd()).unwrap_or_default();
        revert.copy_into(&folder, &cwd, &store, &report)
    });
    say((copying.await + &others).trim_start())
}

impl Revert {
    fn of((seq, record): (Seq, Record)) -> Option<Self> {
        let (command, mut displaced) = match record {
            Record::Undone { applied, .. } => ("undo", applied),
            Record::Redone { applied, .. } => ("redo", applied),
            _ => return None,
        };
        displaced.retain(Change::displaces_content);
        (!displaced.is_empty()).then_some(Self { seq, command, displaced })
    }

    /// Copies the displaced content into `folder`, and says how that went.
    fn copy_into(&self, folder: &Path, cwd: &Path, store: &Checkpoints, report: &Report) -> String {
        let mut copied = Vec::new();
        let mut missing = Vec::new();
        for change in &self.displaced {
            let name = report.name(&change.path);
            match copy(change, store, &place_for(&change.path, cwd, folder)) {
                Ok(()) => copied.push(name),
                Err(error) => missing.push(format!("{name}: {error}")),
            }
        }
        kept_output::make_room_for(folder);
        let reminder = if copied.is_empty() { "" } else { TEMPORARY };
        let heading = format!(
            "Copies of what the {} removed or overwrote are in {}",
            self.command,
            code(&folder.to_string_lossy())
        );
        section(&heading, copied) + reminder + &section("Not recovered", missing)
    }

    fn describe(&self, report: &Report) -> String {
        let names: Vec<_> =
            self.displaced.iter().take(3).map(|change| report.name(&change.path)).collect();
        format!(
            "the {} of {} ({})",
            self.command,
            counted(self.displaced.len(), "file"),
            names.join(", ")
        )
    }
}

fn copy(change: &Change, store: &Checkpoints, to: &Path) -> io::Result<()> {
    let [Some(bytes), _] = store.contents(change) else {
        return Err(io::Error::other("its content has expired"));
    };
    if bytes.len() as u64 > disk::spare_bytes(to) {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let options = Options { is_private: true, is_synced: false, ..Options::default() };
    atomic::write_with(to, &bytes, options)
}

/// A file from outside the session's folder keeps its whole path.
fn place_for(path: &Path, cwd: &Path, folder: &Path) -> PathBuf {
    let parts = path.strip_prefix(cwd).unwrap_or(path).components();
    folder.join(parts.filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())
}
