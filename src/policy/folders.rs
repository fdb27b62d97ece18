//! Grants to read a folder outside the session's own.

use std::path::Path;

use super::{Grant, OUTSIDE, Policy, Ruling, Target, ask};

impl Policy {
    /// The ruling on reading something that is neither protected nor readable by other means.
    pub(super) fn ask_to_read(&self, target: &Target) -> Ruling {
        match self.grant_to_read(&target.real) {
            Some(grant) => self.ask_unless_granted(grant, Some(target.is(OUTSIDE))),
            None => ask(target.is(OUTSIDE)),
        }
    }

    /// The grant for the folder that `real` is, or is in. One that holds credentials or the
    /// user's whole home is too much to offer.
    pub(super) fn grant_to_read(&self, real: &Path) -> Option<Grant> {
        let folder = if real.is_dir() { real } else { real.parent()? };
        let is_too_wide = folder.parent().is_none()
            || folder.starts_with("/proc")
            || self.user_home().is_some_and(|home| home.starts_with(folder))
            || self.places.holds_hidden(folder);
        // The file of grants holds only text.
        (!is_too_wide && folder.is_dir() && folder.to_str().is_some())
            .then(|| Grant::Read { project: self.project.clone(), folder: folder.to_owned() })
    }

    pub(super) fn is_in_granted_folder(&self, real: &Path) -> bool {
        let covers =
            |grant: &Grant| matches!(grant, Grant::Read { folder, .. } if real.starts_with(folder));
        self.grants().is_ok_and(|grants| grants.iter().any(covers))
    }
}
