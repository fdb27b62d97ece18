//! The user's own slash commands: Markdown files whose text becomes the prompt.

mod arguments;
mod template;

use std::collections::BTreeMap;
use std::path::Path;

use super::front_matter::Document;
use super::origin::Origin;
use super::places::{self, Kind};
use super::{Knowledge, Remark, listing};
pub use template::{Expansion, Mentioned, Piece, Template};

#[derive(Default)]
pub struct Commands {
    /// An `Err` says why the file cannot be used.
    pub by_name: BTreeMap<String, Result<Template, String>>,
    pub remarks: Vec<Remark>,
}

impl Commands {
    pub(super) fn gather(knowledge: &Knowledge) -> Self {
        let mut by_name = BTreeMap::new();
        let mut faults = Vec::new();
        for place in places::places(Kind::Commands, knowledge) {
            for file in listing::files(&place.folder, place.suffixes, &mut faults) {
                let name = file.parts.join(":").replace(char::is_whitespace, "-");
                let entry = by_name.entry(place.origin.qualify(&name));
                entry.or_insert_with(|| read(&file.path, &place.origin, knowledge));
            }
        }
        faults.extend(by_name.values().filter_map(|command| command.as_ref().err().cloned()));
        let skipped = |cause| Remark::Fault(format!("A command was skipped: {cause}"));
        Self { by_name, remarks: faults.into_iter().map(skipped).collect() }
    }

    /// Moves each command that has one of these names under the prefix `project` or `user`.
    pub fn make_way_for<'a>(mut self, taken: impl Iterator<Item = &'a str>) -> Self {
        for name in taken {
            if let Some(Ok(template)) = self.by_name.remove(name) {
                let owner = if template.origin.is_project() { "project" } else { "user" };
                self.remarks.push(Remark::ByDesign(format!(
                    "`/{name}` is built in, so {} is `/{owner}:{name}`.",
                    template.path.display()
                )));
                self.by_name.insert(format!("{owner}:{name}"), Ok(template));
            }
        }
        self
    }

    /// The command that `name` means other than by its full name: without its folder or plug-in, or
    /// under the prefix that Codex gives its prompts.
    pub fn find_by_other_name(&self, name: &str) -> Option<&Result<Template, String>> {
        match name.strip_prefix("prompts:") {
            Some(name) => self.by_name.get(name),
            None => listing::only_one_called(&self.by_name, name),
        }
    }
}

fn read(path: &Path, origin: &Origin, knowledge: &Knowledge) -> Result<Template, String> {
    let text = origin.read_text(path, knowledge)?.unwrap_or_default();
    let document = Document::parse(&text);
    if document.body.is_empty() {
        return Err(format!("{} has no prompt in it", path.display()));
    }
    Ok(Template::new(&document, path, origin))
}
