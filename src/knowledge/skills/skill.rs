//! One skill: its `SKILL.md`, and the files beside it.

use std::path::{Component, Path, PathBuf};

use crate::knowledge::commands;
use crate::knowledge::front_matter::Document;
use crate::policy;

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1_024;
const MAX_LISTED_FILES: usize = 40;
const MAX_LISTED_DEPTH: usize = 4;

pub struct Skill {
    pub name: String,
    pub description: String,
    pub hint: Option<String>,
    /// Its `SKILL.md`.
    pub path: PathBuf,
    /// The model is not told of it.
    pub is_user_only: bool,
    pub(super) suits_platform: bool,
    body: String,
}

/// The rule for names that Talaria writes, which other agents can then read.
pub fn is_valid_name(name: &str) -> bool {
    let is_plain = name.is_ascii() && name.starts_with(char::is_alphanumeric);
    is_plain && slug(name) == name
}

/// Holds a `SKILL.md` that is about to be written to the format, which is stricter than reading.
/// One that was loose `before` may stay so.
pub fn check(name: &str, text: &str, before: Option<&str>) -> Result<(), String> {
    let document = readable(text)?;
    match before.map(|text| check_fields(name, &Document::parse(text))) {
        Some(Err(_)) => Ok(()),
        _ => check_fields(name, &document),
    }
}

impl Skill {
    pub(super) fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let document = readable(text)?;
        let folder_name = path.parent().and_then(Path::file_name).unwrap_or_default();
        let folder_name = folder_name.to_string_lossy();
        let names = document.field("name").into_iter().chain([&*folder_name]);
        let name = names.map(slug).find(|name| !name.is_empty());
        let lower = |key| document.field(key).map(str::to_lowercase);
        Ok(Self {
            name: name.ok_or("it needs a `name` with letters or digits in it")?,
            description: document.description().to_owned(),
            hint: document.field("argument-hint").map(String::from),
            path: path.to_owned(),
            is_user_only: lower("disable-model-invocation").is_some_and(|it| it == "true"),
            suits_platform: lower("platforms").is_none_or(|it| includes_this_platform(&it)),
            body: document.body.to_owned(),
        })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Its instructions, after what the model needs to find the files that they mention.
    pub fn text(&self) -> String {
        format!("{}\n\n{}", self.heading(), self.body)
    }

    /// What its slash command sends.
    pub fn prompt(&self, arguments: &str) -> String {
        let body = commands::fill(&self.body, arguments);
        format!("Follow this skill.\n{}\n\n{body}", self.heading())
    }

    /// The path of one of its files, which need not exist.
    pub fn file(&self, relative: &str) -> Result<PathBuf, String> {
        let path: PathBuf = self.folder().join(relative).components().collect();
        let climbs = Path::new(relative).components().any(|part| part == Component::ParentDir);
        let is_inside = policy::resolve(&path).starts_with(policy::resolve(self.folder()));
        match path == self.path || is_inside && !climbs {
            true => Ok(path),
            false => Err(format!("{relative} leads out of the skill's folder")),
        }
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
            .filter_entry(|entry| !crate::knowledge::is_foreign(entry.file_name()))
            .sort_by_file_name(Ord::cmp)
            .build();
        let paths = entries.flatten().map(ignore::DirEntry::into_path);
        paths
            .filter(|path| path.is_file() && *path != self.path)
            .filter_map(|path| Some(path.strip_prefix(self.folder()).ok()?.display().to_string()))
            .take(MAX_LISTED_FILES)
            .collect()
    }
}

/// `name` as it can be typed after a slash.
pub(super) fn slug(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(MAX_NAME_CHARS).collect()
}

fn check_fields(name: &str, document: &Document) -> Result<(), String> {
    if document.field("name").map(slug).as_deref() != Some(name) {
        return Err(format!(
            "it must begin with front matter, between two `---` lines, that has `name: {name}`"
        ));
    }
    match document.field("description").map(|it| it.chars().count()) {
        Some(..=MAX_DESCRIPTION_CHARS) => Ok(()),
        _ => Err(format!(
            "its front matter needs a `description` of at most {MAX_DESCRIPTION_CHARS} characters"
        )),
    }
}

fn readable(text: &str) -> Result<Document<'_>, &'static str> {
    match Document::parse(text) {
        _ if text.contains('\0') => Err("it is not text; save it as UTF-8"),
        document if document.is_unclosed => Err("its front matter has no closing `---` line"),
        document if document.is_loose && document.field("description").is_none() => {
            Err("its front matter is not valid YAML, and has no `description:` line")
        }
        document if document.body.is_empty() => Err("it has no instructions"),
        document => Ok(document),
    }
}

/// A list that names no known platform rules none out.
fn includes_this_platform(list: &str) -> bool {
    let list = list.replace("darwin", "macos");
    let names_any = ["linux", "macos", "windows"].iter().any(|it| list.contains(it));
    !names_any || list.contains(std::env::consts::OS)
}
