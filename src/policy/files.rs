//! The rulings on reading and writing one file.

use std::path::{Path, PathBuf};

use super::effect::{Ruling, ask, refuse_by_rule, refuse_in_plan};
use super::grants::Grant;
use super::paths::{resolve, resolve_for_child, tidy};
use super::permissions::Permissions;
use super::places::Places;
use super::rules::RuleList;
use crate::config::Mode;

const OUTSIDE: &str = "outside the session's folders";

pub type RuleForPath = for<'a> fn(&'a RuleList, &Path) -> Option<&'a str>;

/// All that bears on a file: where it is, and what the user has said.
#[derive(Clone, Copy)]
pub struct FileRules<'a> {
    pub places: &'a Places,
    pub permissions: &'a Permissions,
    pub has_sandbox: bool,
}

/// A path as it was named, and where it really leads. A link can have a protected name or a
/// protected target, so both count.
pub struct Target {
    pub named: PathBuf,
    pub real: PathBuf,
}

impl FileRules<'_> {
    pub fn judge_read(&self, mode: Mode, path: &Path) -> Ruling {
        let target = Target::at(path);
        if let Some(refusal) = self.refuse_file(&target, RuleList::reading) {
            refusal
        } else if mode == Mode::FullAccess {
            Ruling::Allow
        } else if let Some(what) = target.find(|it| self.places.read_protection(it)) {
            ask(target.describe_as(what))
        } else if self.may_read(&target.real)
            || mode == Mode::Auto && self.sandbox_can_read(&target.real)
        {
            Ruling::Allow
        } else {
            self.ask_to_read(&target)
        }
    }

    pub fn judge_write(&self, mode: Mode, path: &Path) -> Ruling {
        let target = Target::at(path);
        if let Some(refusal) = self.refuse_file(&target, RuleList::writing) {
            refusal
        } else if mode == Mode::FullAccess {
            Ruling::Allow
        } else if mode == Mode::Plan {
            refuse_in_plan("Files cannot be changed")
        } else if let Some(what) = target.find(|it| self.places.write_protection(it)) {
            ask(target.describe_as(what))
        } else if self.permissions.allow.writing(&target.real).is_some() {
            Ruling::Allow
        } else if !self.places.is_inside(&target.real) {
            ask(target.describe_as(OUTSIDE))
        } else if mode == Mode::Default {
            Ruling::Ask { reason: None, grants: vec![Grant::AllEdits] }
        } else {
            Ruling::Allow
        }
    }

    /// Why a command may not read `path` unasked.
    pub fn doubt_about_reading(&self, path: &Path) -> Option<String> {
        let what = match resolve_for_child(path).filter(|real| self.may_read(real)) {
            None => OUTSIDE,
            Some(real) if !self.has_sandbox && self.places.holds_hidden(&real) => {
                "a folder with credentials in it, and there is no sandbox to hide them"
            }
            Some(_) => return None,
        };
        Some(Target::at(path).describe_as(what))
    }

    fn may_read(&self, real: &Path) -> bool {
        self.places.is_inside(real)
            || real.starts_with(&self.places.own_outputs)
            || real.starts_with(&self.places.cache_store)
            || self.places.is_in_skills(real)
            || real == Path::new("/dev/null")
            || self.permissions.allow.reading(real).is_some()
            || self.is_in_granted_folder(real)
    }

    /// Whether a search may show what is in a file. Protected files need `is_approved`, and
    /// forbidden ones are never shown.
    pub fn may_search(&self, real_path: &Path, is_approved: bool) -> bool {
        let is_forbidden = self.places.is_database(real_path)
            || self.permissions.deny.reading(real_path).is_some();
        !is_forbidden && (is_approved || self.places.read_protection(real_path).is_none())
    }

    /// The grant for the folder that `real` is, or is in. One that holds credentials or the
    /// user's whole home is too much to offer.
    pub fn grant_to_read(&self, real: &Path) -> Option<Grant> {
        let folder = if real.is_dir() { real } else { real.parent()? };
        let is_too_wide = folder.parent().is_none()
            || folder.starts_with("/proc")
            || self.places.user_home.as_ref().is_some_and(|home| home.starts_with(folder))
            || self.places.holds_hidden(folder);
        // The file of grants holds only text.
        if is_too_wide || !folder.is_dir() || folder.to_str().is_none() {
            return None;
        }
        Some(Grant::Read { project: self.permissions.project.clone(), folder: folder.to_owned() })
    }

    fn refuse_file(&self, target: &Target, rule: RuleForPath) -> Option<Ruling> {
        if self.places.is_database(&target.real) {
            let what = "one of Talaria's databases, which opening it here could damage";
            return Some(Ruling::Deny(target.describe_as(what)));
        }
        target.find(|path| rule(&self.permissions.deny, path)).map(refuse_by_rule)
    }

    /// The ruling on reading something that is neither protected nor readable by other means.
    fn ask_to_read(&self, target: &Target) -> Ruling {
        match self.grant_to_read(&target.real) {
            Some(grant) => {
                self.permissions.ask_unless_granted(grant, Some(target.describe_as(OUTSIDE)))
            }
            None => ask(target.describe_as(OUTSIDE)),
        }
    }

    fn is_in_granted_folder(&self, real: &Path) -> bool {
        let covers =
            |grant: &Grant| matches!(grant, Grant::Read { folder, .. } if real.starts_with(folder));
        self.permissions.grants().is_ok_and(|grants| grants.iter().any(covers))
    }

    /// Whether `real` is where commands in the sandbox may read. The file tools would see Talaria's
    /// own process in `/proc`, and raw disks in `/dev`.
    fn sandbox_can_read(&self, real: &Path) -> bool {
        self.has_sandbox && !real.starts_with("/proc") && !real.starts_with("/dev")
    }
}

impl Target {
    pub fn at(path: &Path) -> Self {
        Self { named: tidy(path), real: resolve(path) }
    }

    /// Tries `test` on the real path, and then on the named one.
    pub fn find<T>(&self, test: impl Fn(&Path) -> Option<T>) -> Option<T> {
        if self.named == self.real {
            return test(&self.real);
        }
        test(&self.real).or_else(|| test(&self.named))
    }

    pub fn describe_as(&self, what: &str) -> String {
        let named = self.named.display();
        let real = self.real.display();
        if self.named == self.real {
            format!("{real} is {what}.")
        } else {
            format!("{named}, which leads to {real}, is {what}.")
        }
    }
}
