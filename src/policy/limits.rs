//! What follows when the analysis of a command reaches one of its bounds. It is never "allowed".

use super::Policy;
use super::case::Case;
use super::command::glob::{Unexpanded, may_match};
use super::places::{CREDENTIAL_EXTENSIONS, CREDENTIAL_NAMES, GOVERNING_NAMES};

impl Policy {
    /// Why a deny rule may apply to this command, though none was found to.
    pub(super) fn doubt_about_rules(&self, case: &Case) -> Option<String> {
        let by_glob = case.unexpanded.iter().find_map(|glob| self.permissions.deny.may_cover(glob));
        let (rule, cause) = if let Some(rule) = by_glob {
            (rule, "A glob in it has too many files to check")
        } else if case.has_unknown_folders
            && let Some(rule) = self.permissions.deny.any_for_paths()
        {
            (rule, "It changes folder too often to check")
        } else if case.survey.is_partial {
            (
                self.permissions.deny.may_name_command(case.line)?,
                "It is too long or too deeply nested to check",
            )
        } else {
            return None;
        };
        Some(format!("{cause} against the rule `{rule}` in permissions.deny."))
    }

    /// Why this command may name a protected file, though it was not found to.
    pub(super) fn doubt_about_protected(&self, case: &Case) -> Option<String> {
        let glob = case.unexpanded.iter().find(|glob| self.may_be_protected(glob))?;
        Some(format!(
            "A glob in it has too many files to check, and may match a protected one in {}.",
            glob.start.display()
        ))
    }

    fn may_be_protected(&self, glob: &Unexpanded) -> bool {
        let Some(last) = glob.names.last() else {
            return true;
        };
        let listed = |list: &'static str| list.split_whitespace();
        let folders = || listed(GOVERNING_NAMES).chain([".git", ".ssh", ".gnupg", ".aws"]);
        let may_end_so = |ending: &str| match last.rsplit_once('*') {
            Some((_, end)) => ending.ends_with(end) || end.ends_with(ending),
            None => last.ends_with(ending),
        };
        self.places.write_protection(&glob.start).is_some()
            || self.places.holds_hidden(&glob.start)
            || glob.names.iter().any(|name| folders().any(|folder| may_match(name, folder)))
            || listed(CREDENTIAL_NAMES).any(|name| may_match(last, name))
            || last.starts_with(".env")
            || listed(CREDENTIAL_EXTENSIONS).any(|it| may_end_so(&format!(".{it}")))
    }
}
