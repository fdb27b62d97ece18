//! `skill_manage`: creates and corrects skills.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::files::{EditAction, Loaded};
use super::patch::{self, Replacement};
use super::registry::{BuiltIn, Listing, Parsed, ToolSetup};
use super::write_file::WriteFile;
use super::{Context, Toolset};
use crate::base::text;
use crate::knowledge::skills::{self, MAIN_FILE};
use crate::workspace::text::TextFile;

#[derive(Deserialize)]
pub struct SkillManage {
    action: Verb,
    name: String,
    #[serde(default)]
    file_path: String,
    #[serde(alias = "file_content")]
    content: Option<String>,
    old_string: Option<String>,
    new_string: Option<String>,
    #[serde(default)]
    replace_all: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Create,
    Patch,
    #[serde(alias = "edit")]
    WriteFile,
}

enum Rewrite {
    Whole(WriteFile),
    Part(Replacement),
}

impl BuiltIn for SkillManage {
    const NAME: &str = "skill_manage";
    const DESCRIPTION: &str = "Save a reusable procedure as a skill, or correct one. create takes a whole SKILL.md as content: YAML front matter with name and description, then the steps.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": {
                "action": { "type": "string", "enum": ["create", "patch", "write_file"] },
                "name": { "type": "string" },
                "file_path": { "type": "string", "description": "In the skill's folder; default SKILL.md" },
                "content": { "type": "string" },
                "old_string": { "type": "string" },
                "new_string": { "type": "string" },
            },
            "required": ["action", "name"],
        })
    }

    fn listing(setup: &ToolSetup) -> Listing {
        setup.late_unless_asked_for(Toolset::Skills)
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let title = text::one_line(&self.title(), 120);
        let (path, skill) = self.place(cx)?;
        let rewrite = self.into_rewrite()?;
        Ok(Box::new(EditAction::rewrite(title, path, move |current| {
            let (next, report) = rewrite.apply(current)?;
            if let Some(skill) = &skill {
                let old = current.file.as_ref().map(TextFile::text);
                skills::check(skill, next.text(), old)
                    .map_err(|cause| format!("{MAIN_FILE} was not written: {cause}."))?;
            }
            Ok((next, report))
        })))
    }
}

impl SkillManage {
    /// The card names the skill, since the file's path is long and always ends alike.
    fn title(&self) -> String {
        let Self { name, file_path: file, .. } = self;
        match self.action {
            Verb::Create => format!("Create skill {name}"),
            _ if self.is_for_main_file() => format!("Edit skill {name}"),
            Verb::Patch => format!("Edit {file} of skill {name}"),
            Verb::WriteFile => format!("Write {file} of skill {name}"),
        }
    }

    fn into_rewrite(self) -> Result<Rewrite, String> {
        let path = self.file_path;
        if self.action != Verb::Patch {
            let content = self.content.ok_or("content is needed")?;
            return Ok(Rewrite::Whole(WriteFile { path, content, append: false }));
        }
        Ok(Rewrite::Part(Replacement {
            old_string: self.old_string.ok_or("old_string is needed")?,
            new_string: self.new_string.ok_or("new_string is needed")?,
            replace_all: self.replace_all,
        }))
    }

    /// The file to change, and the skill's name if that is its `SKILL.md`.
    fn place(&self, cx: &Context) -> Result<(PathBuf, Option<String>), String> {
        let name = &self.name;
        let skills = cx.knowledge.skills();
        match (self.action, skills.find(name)) {
            (Verb::Create, _) if skills.by_name.contains_key(name) => {
                Err(format!("the skill {name} exists; patch it instead"))
            }
            (Verb::Create, _) => Ok((self.new_main_file(cx)?, Some(name.clone()))),
            (_, None) => Err(format!("there is no skill {name}; skill_view lists them")),
            (_, Some(skill)) if self.is_for_main_file() => {
                Ok((skill.path().to_owned(), Some(skill.name.clone())))
            }
            (_, Some(skill)) => {
                let path = skill.file(&self.file_path)?;
                let is_main = path == skill.path();
                Ok((path, is_main.then(|| skill.name.clone())))
            }
        }
    }

    fn new_main_file(&self, cx: &Context) -> Result<PathBuf, String> {
        if !skills::is_valid_name(&self.name) {
            return Err("a name has up to 64 lowercase letters, digits, `.`, `_` and `-`, and starts with a letter or digit".into());
        }
        if !self.is_for_main_file() {
            return Err("create writes SKILL.md; add other files with write_file".into());
        }
        // A SKILL.md in a category's folder would hide the skills below it.
        let folder = skills::home_folder(&cx.env.home).join(&self.name);
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(format!("{} is in use; choose another name", folder.display()));
        }
        Ok(folder.join(MAIN_FILE))
    }

    fn is_for_main_file(&self) -> bool {
        self.file_path.is_empty() || self.file_path.eq_ignore_ascii_case(MAIN_FILE)
    }
}

impl Rewrite {
    fn apply(&self, current: &Loaded) -> Result<(TextFile, String), String> {
        match self {
            Self::Whole(write) => write.apply(current),
            Self::Part(edit) => patch::apply(std::slice::from_ref(edit), current),
        }
    }
}
