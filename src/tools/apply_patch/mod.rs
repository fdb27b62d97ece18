//! `apply_patch`: adds, changes, moves and deletes any number of files, as one edit.

mod parse;
mod plan;

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Context;
use super::files::EditAction;
use super::registry::{BuiltIn, EditTools, Listing, Parsed, ToolSetup};
#[cfg(fuzzing)]
pub use parse::fuzz;
use parse::{Change, Operation};
use plan::Step;

const MAX_FILES: usize = 200;

#[derive(Deserialize)]
pub struct ApplyPatch {
    input: String,
    /// The folder of the shell command that the patch came in.
    workdir: Option<String>,
}

impl BuiltIn for ApplyPatch {
    const NAME: &str = "apply_patch";
    const DESCRIPTION: &str = "Edit files, all or none:\n*** Begin Patch\n*** Add File: a\n+line\n*** Update File: b\n*** Move to: c\n@@ def f():\n context\n-old\n+new\n*** Delete File: d\n*** End Patch";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": { "input": { "type": "string" } },
            "required": ["input"],
        })
    }

    fn is_available(setup: &ToolSetup) -> bool {
        setup.edit_tools != EditTools::OnlyPatch
    }

    fn listing(setup: &ToolSetup) -> Listing {
        if setup.edit_tools == EditTools::ApplyPatch { Listing::Listed } else { Listing::ByName }
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let operations = parse::parse(&self.input)?;
        if operations.len() > MAX_FILES {
            return Err(format!("a patch may name at most {MAX_FILES} files"));
        }
        let mut folder = cx.paths.clone();
        folder.cwd = cx.paths.absolute(self.workdir.as_deref().unwrap_or("."));
        let mut paths: Vec<PathBuf> = Vec::new();
        let mut index_of = |path: &str| {
            let path = folder.absolute(path);
            paths.iter().position(|known| *known == path).unwrap_or_else(|| {
                paths.push(path);
                paths.len() - 1
            })
        };
        let mut steps = Vec::new();
        for Operation { path, change } in operations {
            let file = index_of(&path);
            let destination = match &change {
                Change::Update { move_to: Some(path), .. } => index_of(path),
                _ => file,
            };
            steps.push(Step { file, destination, change });
        }
        let names = Vec::from_iter(paths.iter().map(|path| cx.paths.display(path)));
        let title = title(&steps, &names);
        Ok(Box::new(EditAction::new(title, paths, Box::new(|files| plan::plan(steps, files)))))
    }
}

/// A deletion or a move is named, since a diff alone does not make it plain.
fn title(steps: &[Step], names: &[String]) -> String {
    let phrases = steps.iter().map(|Step { file, destination, change }| match change {
        Change::Add(_) => format!("Write {}", names[*file]),
        Change::Delete => format!("Delete {}", names[*file]),
        _ if file != destination => format!("Move {} to {}", names[*file], names[*destination]),
        Change::Update { .. } => format!("Edit {}", names[*file]),
    });
    let phrases = Vec::from_iter(phrases);
    if phrases.len() <= 4 {
        return phrases.join(", ");
    }
    match steps.iter().filter(|step| step.change == Change::Delete).count() {
        0 => format!("Edit {} files", steps.len()),
        deleted => format!("Edit {} files, deleting {deleted}", steps.len()),
    }
}
