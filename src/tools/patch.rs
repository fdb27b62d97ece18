//! `patch`: replaces text in a file, in one place or several.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Context;
use super::files::{EditAction, Loaded};
use super::registry::{BuiltIn, EditTools, Listing, Parsed, ToolSetup};
use crate::base::text::shell_word;
use crate::workspace::document::notebook::{self, Notebook};
use crate::workspace::text::{TextFile, looks_numbered};

const MAX_EDITS: usize = 200;
const NUMBERED: &str =
    "new_string has read_file's line numbers in it, so nothing was changed. Send it without them.";

#[derive(Deserialize)]
pub struct Patch {
    path: String,
    old_string: Option<String>,
    new_string: Option<String>,
    #[serde(default)]
    replace_all: bool,
    #[serde(default)]
    edits: Vec<Replacement>,
}

#[derive(Deserialize, PartialEq)]
pub struct Replacement {
    pub old_string: String,
    pub new_string: String,
    #[serde(default)]
    pub replace_all: bool,
}

impl BuiltIn for Patch {
    const NAME: &str = "patch";
    const DESCRIPTION: &str = "Replace text in a file. old_string must match exactly once, unless replace_all. More changes go in edits.";

    fn parameters(_: &ToolSetup) -> Value {
        let edit = json!({
            "type": "object",
            "properties": {
                "old_string": { "type": "string" },
                "new_string": { "type": "string" },
                "replace_all": { "type": "boolean" },
            },
        });
        json!({
            "type": "object",
            "properties": {
                "path": { "type": "string" },
                "old_string": { "type": "string" },
                "new_string": { "type": "string" },
                "replace_all": { "type": "boolean" },
                "edits": { "type": "array", "items": edit },
            },
            "required": ["path", "old_string", "new_string"],
        })
    }

    fn listing(setup: &ToolSetup) -> Listing {
        if setup.edit_tools == EditTools::ApplyPatch { Listing::ByName } else { Listing::Listed }
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let path = cx.paths.absolute(&self.path);
        let title = format!("Edit {}", cx.paths.display(&path));
        let edits = self.into_edits()?;
        if let [edit] = &edits[..]
            && path.is_dir()
            && let Some(advice) = edit.rename_advice(&path.join(&edit.old_string))
        {
            return Err(advice);
        }
        Ok(Box::new(EditAction::rewrite(title, path, move |current| apply(&edits, current))))
    }
}

impl Patch {
    fn into_edits(self) -> Result<Vec<Replacement>, String> {
        let Self { old_string, new_string, replace_all, mut edits, .. } = self;
        if edits.len() > MAX_EDITS {
            return Err(format!("a call may have at most {MAX_EDITS} edits"));
        }
        edits.iter_mut().for_each(|edit| edit.replace_all |= replace_all);
        // Some models fill in every argument, and leave empty those that they do not use.
        let is_unused = |text: &Option<String>| text.as_ref().is_none_or(String::is_empty);
        if edits.is_empty() || !is_unused(&old_string) || !is_unused(&new_string) {
            let old_string = old_string.ok_or("missing field `old_string`")?;
            let new_string = new_string.ok_or("missing field `new_string`")?;
            let first = Replacement { old_string, new_string, replace_all };
            if edits.first() != Some(&first) {
                edits.insert(0, first);
            }
        }
        Ok(edits)
    }
}

/// Returns the file's next text, and what the model is told once that is written. Each edit works
/// on the outcome of the one before.
pub fn apply(edits: &[Replacement], current: &Loaded) -> Result<(TextFile, String), String> {
    let name = &current.name;
    let rename_advice = || match edits {
        [edit] => edit.rename_advice(Path::new(name)),
        _ => None,
    };
    let Some(mut file) = current.file.clone() else {
        return Err(format!("{name} does not exist. Create it with write_file."));
    };
    let mut places = Vec::new();
    for (number, edit) in (1..).zip(edits) {
        match edit.apply(&file, &current.path) {
            Ok((next, place)) => {
                file = next;
                places.push(place);
            }
            Err(cause) if edits.len() > 1 => {
                let count = edits.len();
                return Err(format!("Edit {number} of {count} failed, so none was made: {cause}"));
            }
            Err(cause) => match rename_advice() {
                Some(advice) => return Err(format!("Nothing was changed: {advice}.")),
                None => return Err(cause),
            },
        }
    }
    let mut report = format!("Patched {name} {}.", places.join("; "));
    if let Some(advice) = rename_advice() {
        report += &format!(" It still has its name: {advice}.");
    }
    Ok((file, report))
}

impl Replacement {
    /// Returns the file's next text, and a phrase that says where the change is.
    fn apply(&self, file: &TextFile, path: &Path) -> Result<(TextFile, String), String> {
        let Self { old_string: old, new_string: new, replace_all } = self;
        if looks_numbered(new) && !looks_numbered(old) {
            return Err(NUMBERED.into());
        }
        if notebook::is_named_so(path)
            && let Some(notebook) = Notebook::parse(file)
            && !self.is_about_json(file, &notebook)
        {
            if *replace_all {
                let (file, cells) = notebook.patch_all(old, new)?;
                return Ok((file, format!("in {cells} of its cells")));
            }
            let (file, cell) = notebook.patch(old, new)?;
            return Ok((file, format!("in cell {cell}")));
        }
        let patched = file.patch(old, new, *replace_all)?;
        let place = match patched.replacements {
            1 => format!("at line {}", patched.first_line),
            count => format!("in {count} places, from line {}", patched.first_line),
        };
        Ok((patched.file, place))
    }

    /// Whether the old text is in a notebook's JSON but in none of its cells, as metadata is. The
    /// notebook is then patched as plain text.
    fn is_about_json(&self, file: &TextFile, notebook: &Notebook) -> bool {
        let old = &self.old_string;
        file.text().contains(old) && !notebook.view(str::to_owned).contains(old)
    }

    /// Tells the model how to rename `file`, if this replacement looks like an attempt at that.
    fn rename_advice(&self, file: &Path) -> Option<String> {
        let (old, new) = (self.old_string.trim(), self.new_string.trim());
        let is_name = |text: &str| !text.is_empty() && text.len() < 200 && !text.contains('\n');
        if !is_name(old) || !is_name(new) || !file.ends_with(old) || old == new {
            return None;
        }
        let from = file.to_string_lossy();
        let to = format!("{}{new}", from.strip_suffix(old)?);
        let command = format!("mv {} {}", shell_word(&from), shell_word(&to));
        Some(format!(
            "patch changes the text in a file. To rename the file, run `{command}` in the terminal"
        ))
    }
}
