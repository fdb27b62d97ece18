//! The user's own slash commands: `NAME.md` files whose text becomes the prompt.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::front_matter::Document;
use crate::base::source;
use crate::config::Home;
use crate::policy::Policy;

/// Later ones win.
const PROJECT_FOLDERS: [&str; 2] = [".claude/commands", ".agents/commands"];
const PLACEHOLDER: &str = "$ARGUMENTS";

pub struct Template {
    pub description: String,
    pub hint: Option<String>,
    body: String,
}

/// By name. A project's command takes the place of the home's. An `Err` says why a file is unusable.
pub fn gather(
    home: &Home,
    cwd: &Path,
    policy: &Policy,
) -> BTreeMap<String, Result<Template, String>> {
    let own =
        files_in(&home.config.join("commands")).map(|(name, path)| (name, source::read(&path)));
    let folders = super::project_folders(cwd);
    let root = folders.first().copied().unwrap_or(cwd);
    let files = folders
        .iter()
        .flat_map(|folder| PROJECT_FOLDERS.map(|name| files_in(&folder.join(name))))
        .flatten();
    let project = files.map(|(name, path)| (name, super::read_project_file(&path, root, policy)));
    let parse = |(name, read): (String, Result<Option<String>, String>)| {
        Some((name, read.transpose()?.map(|text| Template::parse(&text))))
    };
    own.chain(project).filter_map(parse).collect()
}

/// `body` with `arguments` in its placeholder, or else after it.
pub(super) fn fill(body: &str, arguments: &str) -> String {
    match body.contains(PLACEHOLDER) {
        true => body.replace(PLACEHOLDER, arguments),
        false => format!("{body}\n\n{arguments}").trim_end().to_owned(),
    }
}

impl Template {
    pub fn fill(&self, arguments: &str) -> String {
        fill(&self.body, arguments)
    }

    fn parse(text: &str) -> Self {
        let document = Document::parse(text);
        let implied_hint = document.body.contains(PLACEHOLDER).then_some("arguments");
        let hint = document.field("argument-hint").or(implied_hint);
        Self {
            description: document.description().to_owned(),
            hint: hint.map(String::from),
            body: document.body.to_owned(),
        }
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter_map(|path| {
        let name =
            path.file_name()?.to_str()?.strip_suffix(".md")?.replace(char::is_whitespace, "-");
        (!name.is_empty() && !name.starts_with('.')).then_some((name, path))
    })
}
