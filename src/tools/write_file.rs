//! `write_file`: creates or replaces a whole file, or adds to its end.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Context;
use super::files::{EditAction, Loaded, Seen, dropped_note};
use super::registry::{BuiltIn, Parsed, ToolSetup};
use crate::workspace::text::{TextFile, looks_numbered};

#[derive(Deserialize)]
pub struct WriteFile {
    pub path: String,
    pub content: String,
    #[serde(default)]
    pub append: bool,
}

impl BuiltIn for WriteFile {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str =
        "Create a file, append to one, or replace one that you have read. For a part, use patch.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": { "path": { "type": "string" }, "content": { "type": "string" }, "append": { "type": "boolean" } },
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
        let verb = if self.append { "Append to" } else { "Write" };
        let title = format!("{verb} {}", cx.paths.display(&path));
        Ok(Box::new(EditAction::rewrite(title, path, move |current| {
            if !self.append {
                refuse_unseen(current)?;
            }
            self.apply(current)
        })))
    }
}

impl WriteFile {
    /// The file's next text, and what the model is told once that is written.
    pub fn apply(&self, loaded: &Loaded) -> Result<(TextFile, String), String> {
        let name = &loaded.name;
        let current = loaded.file.as_ref();
        if looks_numbered(&self.content) && !current.is_some_and(|file| looks_numbered(file.text()))
        {
            return Err("The content has read_file's line numbers in it, so nothing was written. Send it without them; if they belong there, use the terminal.".into());
        }
        let lines = self.content.lines().count();
        let size = format!("{lines} line{}", if lines == 1 { "" } else { "s" });
        Ok(match current {
            Some(file) if self.append => (
                file.rewrite(&[file.text(), &self.content].concat())?,
                format!("Appended {size} to {name}."),
            ),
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

/// Refuses to replace a file unless the model has seen all of its present text.
pub fn refuse_unseen(loaded: &Loaded) -> Result<(), String> {
    let name = &loaded.name;
    let text = loaded.file.as_ref().map_or("", TextFile::text);
    if text.trim().is_empty() {
        return Ok(());
    }
    if loaded.has_hidden_text {
        return Err(format!(
            "{name} holds a secret that is hidden from you, so nothing was written. Use patch around it."
        ));
    }
    Err(match loaded.seen {
        Seen::Whole => return Ok(()),
        Seen::Part => format!(
            "You have seen only part of {name}, so nothing was written. Read the rest first, or use patch."
        ),
        Seen::Outdated => format!(
            "{name} has changed since you read it, so nothing was written. Read all of it again first, or use patch."
        ),
        Seen::Never => format!(
            "{name} exists and you have not read it, so nothing was written. Read it with read_file first, or use patch or append."
        ),
    })
}
