//! Who supplied a file, which decides where its links and its `@path` mentions may lead. All these
//! files go to the model unasked.

use std::path::{Path, PathBuf};

use super::Knowledge;
use crate::base::source;
use crate::config::Mode;
use crate::policy::{self, Effect, Ruling};

#[derive(Clone)]
pub enum Origin {
    /// Talaria's own home.
    Talaria,
    /// Another agent's home, or the one that agents share.
    Home(PathBuf),
    Plugin {
        name: String,
        folder: PathBuf,
    },
    Project {
        root: PathBuf,
    },
}

/// Why a mentioned file may go to the model.
#[derive(PartialEq)]
pub enum Access {
    /// The agent could read it unasked.
    Open,
    /// It is Markdown in the same home as the file that mentions it, and so part of one set-up.
    Companion,
}

impl Origin {
    pub fn is_project(&self) -> bool {
        matches!(self, Self::Project { .. })
    }

    /// A plug-in's commands, skills and subagents go under its name.
    pub fn qualify(&self, name: &str) -> String {
        match self {
            Self::Plugin { name: plugin, .. } => format!("{plugin}:{name}"),
            _ => name.to_owned(),
        }
    }

    /// The text of a file of this origin, or `None` if there is no such file.
    pub fn read(&self, path: &Path, knowledge: &Knowledge) -> Result<Option<String>, String> {
        if !path.exists() {
            return Ok(None);
        }
        let real = policy::resolve(path);
        let is_protected = |path: &Path| knowledge.policy.is_protected(path);
        let name = path.display();
        let is_open = match self {
            Self::Talaria => true,
            Self::Home(_) | Self::Plugin { .. } => !is_protected(&real),
            Self::Project { root } => {
                let root = policy::resolve(root);
                if !real.starts_with(&root) || (path.is_symlink() && is_protected(&real)) {
                    return Err(format!("{name} links out of the project or to a protected file"));
                }
                // A session that was opened in a protected folder is meant to use it.
                !is_protected(&real) || is_protected(&root)
            }
        };
        if !is_open {
            return Err(format!("{name} is protected, or your settings forbid reading it"));
        }
        source::read(path)
    }

    /// Like [`Self::read`], but refuses a binary file.
    pub fn read_text(&self, path: &Path, knowledge: &Knowledge) -> Result<Option<String>, String> {
        match self.read(path, knowledge)? {
            Some(text) if text.contains('\0') => Err(format!("{} is not text", path.display())),
            text => Ok(text),
        }
    }

    /// Whether a file of this origin may bring `path` along. The mode plays no part, since it can
    /// change while the text stays in the conversation.
    pub fn access(&self, path: &Path, knowledge: &Knowledge) -> Result<Access, &'static str> {
        let real = policy::resolve(path);
        match knowledge.policy.judge(Mode::Default, &Effect::Read(path.to_owned())).ruling {
            Ruling::Allow => Ok(Access::Open),
            Ruling::Deny(_) => Err("your settings forbid reading it"),
            Ruling::Ask { .. } if self.has_companion(&real, knowledge) => Ok(Access::Companion),
            Ruling::Ask { .. } if knowledge.policy.is_protected(&real) => {
                Err("it is protected, as it may hold secrets")
            }
            Ruling::Ask { .. } => Err(
                "it is outside the session's folders, and no `read` rule in permissions.allow covers it",
            ),
        }
    }

    fn has_companion(&self, real: &Path, knowledge: &Knowledge) -> bool {
        let home = match self {
            Self::Talaria => &knowledge.env.home.config,
            Self::Home(folder) | Self::Plugin { folder, .. }
                if !knowledge.policy.is_protected(real) =>
            {
                folder
            }
            _ => return false,
        };
        real.extension().is_some_and(|extension| extension == "md")
            && real.starts_with(policy::resolve(home))
    }
}
