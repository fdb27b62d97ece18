//! One skill: its `SKILL.md`, and the files beside it.

use std::path::{Component, Path, PathBuf};

use crate::knowledge::Knowledge;
use crate::knowledge::commands::{Expansion, Piece, Template};
use crate::knowledge::front_matter::Document;
use crate::knowledge::listing::{self, slug};
use crate::knowledge::origin::Origin;
use crate::policy;

const MAX_DESCRIPTION_CHARS: usize = 1_024;
const MAX_LISTED_FILES: usize = 40;
const MAX_LISTED_DEPTH: usize = 4;

pub struct Skill {
    pub name: String,
    pub template: Template,
    /// The model is not told of it.
    pub is_user_only: bool,
    pub(super) suits_platform: bool,
}

/// Whether Talaria may write a skill under this name. Other agents must be able to read it.
pub fn is_valid_name(name: &str) -> bool {
    let is_plain = name.is_ascii() && name.starts_with(char::is_alphanumeric);
    is_plain && slug(name) == name
}

/// Checks a `SKILL.md` that is about to be written, more strictly than one that is read. If its
/// fields broke the format `before` the change, they may go on doing so.
pub fn check(name: &str, text: &str, before: Option<&str>) -> Result<(), String> {
    let document = readable(text)?;
    if before.is_some_and(|text| check_fields(name, &Document::parse(text)).is_err()) {
        return Ok(());
    }
    check_fields(name, &document)
}

impl Skill {
    pub(super) fn parse(path: &Path, text: &str, origin: &Origin) -> Result<Self, String> {
        let document = readable(text)?;
        let folder_name = path.parent().and_then(Path::file_name).unwrap_or_default();
        let folder_name = folder_name.to_string_lossy();
        let names = document.field("name").into_iter().chain([&*folder_name]);
        let name = names.map(slug).find(|name| !name.is_empty());
        let name = name.ok_or("it needs a `name` with letters or digits in it")?;
        let platforms = document.field("platforms").map(str::to_lowercase);
        Ok(Self {
            name: origin.qualify(&name),
            template: Template::new(&document, path, origin),
            is_user_only: document.is_on("disable-model-invocation"),
            suits_platform: platforms.is_none_or(|list| includes_this_platform(&list)),
        })
    }

    /// Its `SKILL.md`.
    pub fn path(&self) -> &Path {
        &self.template.path
    }

    pub fn folder(&self) -> &Path {
        self.template.folder()
    }

    /// Its instructions, after what the model needs to find the files that they mention.
    pub fn text(&self, knowledge: &Knowledge) -> String {
        format!("{}\n\n{}", self.heading(), self.template.text(knowledge))
    }

    /// What its slash command sends.
    pub fn expand(&self, arguments: &str, knowledge: &Knowledge) -> Expansion {
        let mut expansion = self.template.expand(arguments, knowledge);
        let opening = format!("Follow this skill.\n{}\n\n", self.heading());
        expansion.pieces.insert(0, Piece::Text(opening));
        expansion
    }

    /// The path of one of its files, which need not exist.
    pub fn file(&self, relative: &str) -> Result<PathBuf, String> {
        let path: PathBuf = self.folder().join(relative).components().collect();
        let climbs = Path::new(relative).components().any(|part| part == Component::ParentDir);
        let is_inside = policy::resolve(&path).starts_with(policy::resolve(self.folder()));
        if path == self.path() || (is_inside && !climbs) {
            return Ok(path);
        }
        Err(format!("{relative} leads out of the skill's folder"))
    }

    pub fn heading(&self) -> String {
        let heading = format!("Skill {}, in {}", self.name, self.folder().display());
        match self.support_files().as_slice() {
            [] => heading,
            files => format!("{heading}\nIts files: {}", files.join(", ")),
        }
    }

    fn support_files(&self) -> Vec<String> {
        let entries = ignore::WalkBuilder::new(self.folder())
            .standard_filters(false)
            .hidden(true)
            .max_depth(Some(MAX_LISTED_DEPTH))
            .filter_entry(|entry| !listing::is_foreign(entry.file_name()))
            .sort_by_file_name(Ord::cmp)
            .build();
        let paths = entries.flatten().map(ignore::DirEntry::into_path);
        paths
            .filter(|path| path.is_file() && path != self.path())
            .filter_map(|path| Some(path.strip_prefix(self.folder()).ok()?.display().to_string()))
            .take(MAX_LISTED_FILES)
            .collect()
    }
}

fn check_fields(name: &str, document: &Document) -> Result<(), String> {
    if document.field("name").map(slug).as_deref() != Some(name) {
        return Err(format!(
            "it must begin with front matter, between two `---` lines, that has `name: {name}`"
        ));
    }
    match document.field("description").map(|text| text.chars().count()) {
        Some(..=MAX_DESCRIPTION_CHARS) => Ok(()),
        _ => Err(format!(
            "its front matter needs a `description` of at most {MAX_DESCRIPTION_CHARS} characters"
        )),
    }
}

fn readable(text: &str) -> Result<Document<'_>, &'static str> {
    if text.contains('\0') {
        return Err("it is not text; save it as UTF-8");
    }
    let document = Document::parse(text);
    if document.is_unclosed {
        return Err("its front matter has no closing `---` line");
    }
    if document.is_loose && document.field("description").is_none() {
        return Err("its front matter is not valid YAML, and has no `description:` line");
    }
    if document.body.is_empty() {
        return Err("it has no instructions");
    }
    Ok(document)
}

/// A list that names no known platform rules none out.
fn includes_this_platform(list: &str) -> bool {
    let list = list.replace("darwin", "macos");
    let names_any = ["linux", "macos", "windows"].iter().any(|name| list.contains(name));
    !names_any || list.contains(std::env::consts::OS)
}
