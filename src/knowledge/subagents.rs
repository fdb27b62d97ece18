//! Subagents that the user has defined, each in a Markdown file with its brief, tools and model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::commands::Template;
use super::front_matter::Document;
use super::listing::{self, Listed};
use super::origin::Origin;
use super::places::{self, Kind};
use super::{Knowledge, Remark, index};

/// One subagent's definition. Nothing in it can give the subagent what its parent lacks.
pub struct Definition {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    pub is_from_project: bool,
    pub brief: String,
    /// The tools, under the names of any agent. Without a list, it has all that a subagent may
    /// have.
    pub tools: Option<Vec<String>>,
    pub denied_tools: Vec<String>,
    pub model: Option<String>,
    pub is_read_only: bool,
}

#[derive(Default)]
pub struct Definitions {
    pub by_name: BTreeMap<String, Arc<Definition>>,
    pub remarks: Vec<Remark>,
}

impl Definitions {
    pub(super) fn gather(knowledge: &Knowledge) -> Self {
        let mut all = Self::default();
        let mut faults = Vec::new();
        for place in places::places(Kind::Subagents, knowledge) {
            for file in listing::files(&place.folder, place.suffixes, &mut faults) {
                match Definition::read(&file, &place.origin, knowledge) {
                    Ok(Some(definition)) => all.add(definition, &place.folder),
                    Ok(None) => all.remarks.push(Remark::ByDesign(format!(
                        "{} is no subagent, since it has no `name` or `description` in front matter.",
                        file.path.display()
                    ))),
                    Err(cause) => faults.push(cause),
                }
            }
        }
        let skipped = |cause| Remark::Fault(format!("A subagent was skipped: {cause}"));
        all.remarks.extend(faults.into_iter().map(skipped));
        all
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Definition>> {
        listing::find(&self.by_name, name)
    }

    /// What the model may choose from, in about `room` bytes.
    pub fn index(&self, room: usize) -> Option<String> {
        let entries = self.by_name.values().map(|agent| (&*agent.name, &*agent.description));
        index::within(&Vec::from_iter(entries), room, "The agent `?` describes them all.")
    }

    fn add(&mut self, definition: Definition, folder: &Path) {
        let Some(twin) = self.by_name.get(&definition.name) else {
            self.by_name.insert(definition.name.clone(), Arc::new(definition));
            return;
        };
        // A definition in an earlier place wins without remark.
        if twin.path != definition.path && twin.path.starts_with(folder) {
            self.remarks.push(Remark::ByDesign(format!(
                "{} is not offered, since {} has the same name.",
                definition.path.display(),
                twin.path.display()
            )));
        }
    }
}

impl Definition {
    /// Returns `None` for a note that merely lies among the definitions.
    fn read(file: &Listed, origin: &Origin, knowledge: &Knowledge) -> Result<Option<Self>, String> {
        let text = origin.read_text(&file.path, knowledge)?.unwrap_or_default();
        let document = Document::parse(&text);
        let path = file.path.display();
        if document.is_unclosed {
            return Err(format!("{path}: its front matter has no closing `---` line"));
        }
        if document.field("name").or(document.field("description")).is_none() {
            return Ok(None);
        }
        let names = document.field("name").into_iter().chain(file.parts.last().map(String::as_str));
        // A `C# expert` and a `C++ expert` must not come to have one name.
        let name = names
            .map(|name| listing::slug(&name.replace('#', "sharp").replace("++", "pp")))
            .find(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| format!("{path} needs a `name` with letters or digits in it"))?;

        let mut brief = Template::new(&document, &file.path, origin).text(knowledge);
        let skills = document.list("skills");
        if !skills.is_empty() {
            brief += &format!("\n\nFirst load these skills: {}.", skills.join(", "));
        }
        let list = |key| Vec::from_iter(document.list(key).into_iter().map(String::from));
        let tools_key =
            ["tools", "allowed-tools"].into_iter().find(|key| document.field(key).is_some());
        let mode = document.field("permissionmode").unwrap_or_default();
        Ok(Some(Self {
            name: origin.qualify(&name),
            description: document.description().to_owned(),
            path: file.path.clone(),
            is_from_project: origin.is_project(),
            brief,
            tools: tools_key.map(list),
            denied_tools: [list("disallowedtools"), list("disallowed-tools")].concat(),
            model: list("model").into_iter().next(),
            is_read_only: document.is_on("readonly") || mode.eq_ignore_ascii_case("plan"),
        }))
    }
}
