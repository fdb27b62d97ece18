//! The files whose whole text a command showed to the model, as `cat` does, or took from it.

use std::fs;
use std::path::Path;

use crate::base::blocking;
use crate::message::{ResultDetail, text_of};
use crate::policy::Permit;
use crate::store::{Sighting, Tool};
use crate::tools::files::sighting;
use crate::workspace::os;
use crate::workspace::text::TextFile;

const MAX_FILES: usize = 50;

/// `tool` has its result as the model gets it, cut to size.
pub async fn of_command(tool: &Tool, permit: Permit) -> Vec<Sighting> {
    let Some((line, _)) = tool.call.command() else {
        return Vec::new();
    };
    let has_run = matches!(tool.detail, Some(ResultDetail::Command { .. }));
    if !has_run || !permit.names_paths() {
        return Vec::new();
    }
    let line = line.to_owned();
    let output = text_of(&tool.result.content);
    blocking(move || {
        let known = [plain(&output), plain(&line), plain(&line.replace(r"\n", "\n"))];
        permit
            .named_paths()
            .iter()
            .filter(|path| path.is_file())
            .take(MAX_FILES)
            .filter_map(|path| if_within(path, &known))
            .collect()
    })
    .await
}

fn if_within(path: &Path, known: &[String]) -> Option<Sighting> {
    // Line ends and encodings may make a file larger than its text.
    let most_bytes = known.iter().map(String::len).max()? as u64 * 4;
    if !(1..=most_bytes).contains(&fs::metadata(path).ok()?.len()) {
        return None;
    }
    let file = TextFile::decode(fs::read(path).ok()?).ok()?;
    let text = plain(file.text());
    if !known.iter().any(|known| known.contains(&text)) {
        return None;
    }
    Some(sighting(&os::canonicalize(path).ok()?, &file, 0..usize::MAX))
}

fn plain(text: &str) -> String {
    text.trim().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}
