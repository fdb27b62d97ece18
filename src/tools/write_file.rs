//! `write_file`: creates or replaces a whole file.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Context;
use super::files::{EditAction, Loaded, Seen, dropped_note};
use super::registry::{BuiltIn, Offer, Parsed};
use crate::workspace::text::{TextFile, looks_numbered};

#[derive(Deserialize)]
pub struct WriteFile {
    pub path: String,
    pub content: String,
}

impl BuiltIn for WriteFile {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str =
        "Create a file, or replace all of one. To change part of a file, use patch.";

    fn parameters(_: &Offer) -> Value {
        json!({
            "type": "object",
            "properties": { "path": { "type": "string" }, "content": { "type": "string" } },
            "required": ["path", "content"],
        })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        if self.path.ends_with(std::path::is_separator) {
            return Err(
                "path names a folder; give a file's path, and its folders are made too".into()
            );
        }
        let path = cx.paths.absolute(&self.path);
        let title = format!("Write {}", cx.paths.display(&path));
        Ok(Box::new(EditAction::rewrite(title, path, move |current| self.apply(current))))
    }
}

impl WriteFile {
    /// The file's next text, and what the model is told once that is written.
    pub fn apply(&self, loaded: &Loaded) -> Result<(TextFile, String), String> {
        let name = &loaded.name;
        let current = loaded.file.as_ref();
        if loaded.seen == Seen::Outdated {
            return Err(format!(
                "{name} has changed since you read it, so nothing was written. Read all of it again first, or use patch."
            ));
        }
        if loaded.seen == Seen::Part {
            return Err(format!(
                "You have seen only part of {name}, so nothing was written. Read the rest first, or use patch."
            ));
        }
        if looks_numbered(&self.content) && !current.is_some_and(|file| looks_numbered(file.text()))
        {
            return Err("The content has read_file's line numbers in it, so nothing was written. Send it without them; if they belong there, use the terminal.".into());
        }
        let lines = self.content.lines().count();
        let size = format!("{lines} line{}", if lines == 1 { "" } else { "s" });
        Ok(match current {
            Some(file) => {
                let mut report = format!("Replaced {name} ({size}).");
                report.extend(dropped_note(loaded, &self.content).map(|note| format!(" {note}")));
                (file.rewrite(&self.content)?, report)
            }
            None => {
                (TextFile::from_text(self.content.clone()), format!("Created {name} ({size})."))
            }
        })
    }
}
