use serde::Deserialize;
use serde_json::{Value, json};

use super::edit::{Edit, Rewrite};
use super::registry::BuiltIn;
use super::{Action, Context};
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

    fn parameters() -> Value {
        json!({
            "type": "object",
            "properties": { "path": { "type": "string" }, "content": { "type": "string" } },
            "required": ["path", "content"],
        })
    }

    fn into_action(self, cx: &Context) -> Result<Box<dyn Action>, String> {
        if self.path.ends_with(std::path::is_separator) {
            return Err(
                "path names a folder; give a file's path, and its folders are made too".into()
            );
        }
        Edit::action(&self.path.clone(), self, cx)
    }
}

impl Rewrite for WriteFile {
    const VERB: &str = "Write";

    fn apply(
        &self,
        name: &str,
        current: Option<&TextFile>,
        is_as_seen: bool,
    ) -> Result<(TextFile, String), String> {
        if !is_as_seen {
            return Err(format!(
                "{name} has changed since you read it, so nothing was written. Read all of it again first, or use patch."
            ));
        }
        if looks_numbered(&self.content) && !current.is_some_and(|file| looks_numbered(file.text()))
        {
            return Err("The content has read_file's line numbers in it, so nothing was written. Send it without them; if they belong there, use the terminal.".into());
        }
        let lines = self.content.lines().count();
        let size = format!("{lines} line{}", if lines == 1 { "" } else { "s" });
        Ok(match current {
            Some(file) => (file.rewrite(&self.content)?, format!("Replaced {name} ({size}).")),
            None => {
                (TextFile::from_text(self.content.clone()), format!("Created {name} ({size})."))
            }
        })
    }
}
