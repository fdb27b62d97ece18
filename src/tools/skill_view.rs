//! `skill_view`: loads a skill or one of its files.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::{blocking, text};
use crate::knowledge::skills::Skills;
use crate::message::{Call, CallKind};
use crate::policy::Permit;

/// However many skills there are, a listing says something of each.
const MIN_LISTED_BYTES: usize = 100;

#[derive(Clone, Deserialize)]
pub struct SkillView {
    #[serde(default)]
    name: String,
    #[serde(default)]
    file_path: String,
}

impl BuiltIn for SkillView {
    const NAME: &str = "skill_view";
    const DESCRIPTION: &str = "Load a skill, or one of its files. With no name, list the skills.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": { "name": { "type": "string" }, "file_path": { "type": "string" } },
        })
    }

    fn into_action(self, _: &Context) -> Parsed {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Action for SkillView {
    fn call(&self) -> Call {
        let title = match (self.name.as_str(), self.file_path.as_str()) {
            ("", _) => "List the skills".into(),
            (name, "") => format!("Load skill {name}"),
            (name, file) => format!("Read {file} of skill {name}"),
        };
        Call::new(CallKind::Read, text::one_line(&title, 120))
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Beside
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        let view = self.clone();
        let cx = cx.clone();
        blocking(move || view.read(&cx)).await.map(Output::text)
    }
}

impl SkillView {
    fn read(&self, cx: &Context) -> Result<String, String> {
        let skills = cx.knowledge.skills();
        let name = text::one_line(&self.name, 80);
        match skills.find(&self.name) {
            None if name.is_empty() => Ok(listing(&skills, cx)),
            None => Err(format!("There is no skill `{name}`. {}", listing(&skills, cx))),
            Some(skill) if self.file_path.is_empty() => Ok(skill.text(&cx.knowledge)),
            Some(skill) => cx
                .knowledge
                .skill_file(skill, &self.file_path)
                .map_err(|cause| format!("{cause}.\n{}", skill.heading())),
        }
    }
}

fn listing(skills: &Skills, cx: &Context) -> String {
    let room = (cx.limit.cap / 2).max(skills.by_name.len() * MIN_LISTED_BYTES);
    let index = match skills.index(room) {
        Some(index) => format!("The skills are:\n{index}"),
        None => "There are no skills.".into(),
    };
    let faults = skills.faults.iter().map(|fault| format!("\nSkipped: {fault}"));
    index + &faults.collect::<String>()
}
