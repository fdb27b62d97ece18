//! What follows when the analysis of a command reaches one of its bounds. It is never "allowed".

use super::analysis::CommandAnalysis;
use super::command::glob::{Unexpanded, may_match};
use super::places::{CREDENTIAL_EXTENSIONS, CREDENTIAL_NAMES, GOVERNING_NAMES, Places};
use super::rules::RuleList;

/// Why a deny rule may apply to this command, though none was found to.
pub fn about_rules(deny: &RuleList, analysis: &CommandAnalysis) -> Option<String> {
    let by_glob = analysis.unexpanded.iter().find_map(|glob| deny.may_cover(glob));
    let (rule, cause) = if let Some(rule) = by_glob {
        (rule, "A glob in it has too many files to check")
    } else if analysis.has_unknown_folders
        && let Some(rule) = deny.any_for_paths()
    {
        (rule, "It changes folder too often to check")
    } else if analysis.loose.is_partial {
        (deny.may_name_command(analysis.line)?, "It is too long or too deeply nested to check")
    } else {
        return None;
    };
    Some(format!("{cause} against the rule `{rule}` in permissions.deny."))
}

/// Why this command may name a protected file, though it was not found to.
pub fn about_protected(places: &Places, analysis: &CommandAnalysis) -> Option<String> {
    let glob = analysis.unexpanded.iter().find(|glob| may_be_protected(places, glob))?;
    Some(format!(
        "A glob in it has too many files to check, and may match a protected one in {}.",
        glob.start.display()
    ))
}

fn may_be_protected(places: &Places, glob: &Unexpanded) -> bool {
    let Some(last) = glob.names.last() else {
        return true;
    };
    let folders = || GOVERNING_NAMES.split_whitespace().chain([".git", ".ssh", ".gnupg", ".aws"]);
    let may_end_with = |ending: &str| match last.rsplit_once('*') {
        Some((_, end)) => ending.ends_with(end) || end.ends_with(ending),
        None => last.ends_with(ending),
    };
    places.write_protection(&glob.start).is_some()
        || places.holds_hidden(&glob.start)
        || glob.names.iter().any(|name| folders().any(|folder| may_match(name, folder)))
        || CREDENTIAL_NAMES.split_whitespace().any(|name| may_match(last, name))
        || last.starts_with(".env")
        || CREDENTIAL_EXTENSIONS.split_whitespace().any(|it| may_end_with(&format!(".{it}")))
}
