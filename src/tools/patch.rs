//! `patch`: replaces text in a file.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Context;
use super::files::{EditAction, Loaded};
use super::registry::{BuiltIn, Offer, Parsed};
use crate::workspace::text::{TextFile, looks_numbered};

#[derive(Deserialize)]
pub struct Patch {
    pub path: String,
    pub old_string: String,
    pub new_string: String,
    #[serde(default)]
    pub replace_all: bool,
}

impl BuiltIn for Patch {
    const NAME: &str = "patch";
    const DESCRIPTION: &str = "Replace text in a file. old_string must match one place exactly, unless replace_all is set.";

    fn parameters(_: &Offer) -> Value {
        json!({
            "type": "object",
            "properties": {
                "path": { "type": "string" },
                "old_string": { "type": "string" },
                "new_string": { "type": "string" },
                "replace_all": { "type": "boolean" },
            },
            "required": ["path", "old_string", "new_string"],
        })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let path = cx.paths.absolute(&self.path);
        let title = format!("Edit {}", cx.paths.display(&path));
        Ok(Box::new(EditAction::rewrite(title, path, move |current| self.apply(current))))
    }
}

impl Patch {
    /// The file's next text, and what the model is told once that is written.
    pub fn apply(&self, current: &Loaded) -> Result<(TextFile, String), String> {
        let name = &current.name;
        let Some(file) = &current.file else {
            return Err(format!("{name} does not exist. Create it with write_file."));
        };
        if looks_numbered(&self.new_string) && !looks_numbered(&self.old_string) {
            return Err("new_string has read_file's line numbers in it, so nothing was changed. Send it without them.".into());
        }
        let patched = file.patch(&self.old_string, &self.new_string, self.replace_all)?;
        let report = match patched.replacements {
            1 => format!("Patched {name} at line {}.", patched.first_line),
            count => format!("Patched {name} in {count} places, from line {}.", patched.first_line),
        };
        Ok((patched.file, report))
    }
}
