use std::path::PathBuf;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::edit::{Edit, Rewrite};
use super::patch::Patch;
use super::registry::BuiltIn;
use super::write_file::WriteFile;
use super::{Action, Context, Output, Run};
use crate::base::text;
use crate::knowledge::skills::{self, MAIN_FILE, Skills};
use crate::message::Call;
use crate::policy::{Effect, Verdict};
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

/// An ordinary edit, which must leave a `SKILL.md` valid.
struct Checked<R> {
    rewrite: R,
    /// The skill's name, if the file is its `SKILL.md`.
    skill: Option<String>,
}

/// An edit whose card names the skill, since the file's path is long and always ends alike.
struct Titled {
    edit: Box<dyn Action>,
    title: String,
}

impl BuiltIn for SkillManage {
    const NAME: &str = "skill_manage";
    const DESCRIPTION: &str = "Save a reusable procedure as a skill, or correct one. create takes a whole SKILL.md as content: YAML front matter with name and description, then the steps.";

    fn parameters() -> Value {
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

    fn into_action(self, cx: &Context) -> Result<Box<dyn Action>, String> {
        let title = text::one_line(&self.title(), 120);
        let edit = self.into_edit(cx)?;
        Ok(Box::new(Titled { edit, title }))
    }
}

impl SkillManage {
    fn title(&self) -> String {
        let (name, file) = (&self.name, &self.file_path);
        match self.action {
            Verb::Create => format!("Create skill {name}"),
            _ if self.is_for_main_file() => format!("Edit skill {name}"),
            Verb::Patch => format!("Edit {file} of skill {name}"),
            Verb::WriteFile => format!("Write {file} of skill {name}"),
        }
    }

    fn into_edit(self, cx: &Context) -> Result<Box<dyn Action>, String> {
        let (path, skill) = self.place(cx)?;
        let path = path.to_str().ok_or("the skill's path is not UTF-8")?;
        if self.action == Verb::Patch {
            let rewrite = Patch {
                path: path.into(),
                old_string: self.old_string.ok_or("old_string is needed")?,
                new_string: self.new_string.ok_or("new_string is needed")?,
                replace_all: self.replace_all,
            };
            return Edit::action(path, Checked { rewrite, skill }, cx);
        }
        let rewrite =
            WriteFile { path: path.into(), content: self.content.ok_or("content is needed")? };
        Edit::action(path, Checked { rewrite, skill }, cx)
    }

    /// The file to change, and the skill's name if that is its `SKILL.md`.
    fn place(&self, cx: &Context) -> Result<(PathBuf, Option<String>), String> {
        let (home, name) = (&cx.config.env.home, &self.name);
        let skills = Skills::gather(home, &cx.cwd, &cx.policy);
        match (self.action, skills.find(name)) {
            (Verb::Create, Some(_)) => Err(format!("the skill {name} exists; patch it instead")),
            (Verb::Create, None) => Ok((self.new_main_file(cx)?, Some(name.clone()))),
            (_, None) => Err(format!("there is no skill {name}; skill_view lists them")),
            (_, Some(skill)) if self.is_for_main_file() => {
                Ok((skill.path.clone(), Some(skill.name.clone())))
            }
            (_, Some(skill)) => {
                let path = skill.file(&self.file_path)?;
                let is_main = path == skill.path;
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
        let folder = skills::home_folder(&cx.config.env.home).join(&self.name);
        if folder.read_dir().is_ok_and(|mut it| it.next().is_some()) {
            return Err(format!("{} is in use; choose another name", folder.display()));
        }
        Ok(folder.join(MAIN_FILE))
    }

    fn is_for_main_file(&self) -> bool {
        self.file_path.is_empty() || self.file_path.eq_ignore_ascii_case(MAIN_FILE)
    }
}

#[async_trait]
impl Action for Titled {
    fn call(&self) -> Call {
        Call { title: self.title.clone(), ..self.edit.call() }
    }

    fn effect(&self) -> Effect {
        self.edit.effect()
    }

    async fn preview(&mut self, cx: &Context, verdict: &Verdict) -> Result<(), String> {
        self.edit.preview(cx, verdict).await
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        self.edit.run(cx, run).await
    }
}

impl<R: Rewrite> Rewrite for Checked<R> {
    const VERB: &str = R::VERB;

    fn apply(
        &self,
        name: &str,
        current: Option<&TextFile>,
        is_as_seen: bool,
    ) -> Result<(TextFile, String), String> {
        let (next, report) = self.rewrite.apply(name, current, is_as_seen)?;
        if let Some(skill) = &self.skill {
            skills::check(skill, next.text(), current.map(TextFile::text))
                .map_err(|cause| format!("{MAIN_FILE} was not written: {cause}."))?;
        }
        Ok((next, report))
    }
}
