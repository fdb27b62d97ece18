//! What to say when a search found nothing. A model believes "No matches", so that is said alone only
//! when nothing was passed over and the pattern has no other likely meaning.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::names::NameFilter;
use super::report::report;
use super::walk::{Findings, Skip, Walk};
use super::{Search, content, names};

const MAX_NAMED: usize = 8;

pub fn explain(walk: &Walk, listed: &Findings) -> String {
    if let Some(found) = as_plain_text(walk) {
        return format!(
            "{found}\n[Nothing matches the regex, so this is a search for plain text.]"
        );
    }
    let ignored = walk.ignored_files(listed);
    // A rule that ignores every file was not written to limit searches.
    let is_all_ignored = listed.visited.is_empty();
    if !ignored.files.is_empty() && (is_all_ignored || walk.search.content.is_none()) {
        return format!("{}\n[Git ignores these files.]", report(walk.search, &ignored, walk.cx));
    }
    let mut lines = Vec::new();
    if ignored.files.is_empty() {
        lines.push("No matches.".to_owned());
    } else {
        let names = list(walk, ignored.files.iter().map(|(path, _)| path));
        lines.push(format!("Only ignored files match: {names}. To see how, give one as path."));
    }
    let alike = similar_names(walk, listed.visited.iter().chain(&ignored.visited));
    if !alike.is_empty() {
        let names = list(walk, alike);
        if walk.search.content.is_some() && ignored.files.is_empty() {
            lines = vec![format!("No matches in any text, but it is in the name of: {names}")];
        } else {
            lines.push(format!("[Files with a like name: {names}]"));
        }
    }
    for (skip, paths) in skipped(walk, listed, &ignored) {
        lines.push(format!("[Skipped {}: {}]", describe(skip), list(walk, paths)));
    }
    if ignored.is_partial {
        lines.push(
            "[Skipped most ignored files. To search a folder of them, give it as path.]".into(),
        );
    }
    lines.join("\n")
}

/// Searches for the pattern as plain text, since models forget that `items[0]` and `f(x)` are
/// regexes.
fn as_plain_text(walk: &Walk) -> Option<String> {
    let Search { pattern, content: Some(_), ignore_case, .. } = walk.search else {
        return None;
    };
    if !pattern.contains(['(', '[', '{', '$', '+', '?', '*']) {
        return None;
    }
    let content = Some(content::literal_matcher(pattern, *ignore_case)?);
    let search = Search { content, ..walk.search.clone() };
    let findings = Walk::new(&search, walk.cx, walk.permit).listed_files();
    if findings.files.is_empty() {
        return None;
    }
    Some(report(&search, &findings, walk.cx))
}

/// The files whose paths the pattern fits in any case, at any depth, or as a regex.
fn similar_names<'a>(walk: &Walk, files: impl Iterator<Item = &'a PathBuf>) -> Vec<&'a PathBuf> {
    let Search { pattern, root, content, .. } = walk.search;
    let glob = names::as_glob(pattern);
    let ignore_case = true;
    let filters = [format!("**/{glob}"), format!("**/{pattern}/**")];
    let filters = filters.map(|glob| NameFilter::new(&glob, ignore_case).ok());
    let regex = content.clone().or_else(|| content::matcher(pattern, ignore_case).ok());
    let is_alike = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let fits_name = |regex| grep_matcher::Matcher::is_match(regex, name).unwrap_or(false);
        let bases: [&Path; 2] = [root, root];
        filters.iter().flatten().any(|filter| filter.admits(path, bases))
            || regex.as_ref().is_some_and(fits_name)
    };
    files.filter(is_alike).collect()
}

/// A protected file is named whether or not it matches, since that too would tell of its content.
fn skipped<'a>(
    walk: &Walk,
    listed: &'a Findings,
    ignored: &'a Findings,
) -> BTreeMap<Skip, Vec<&'a PathBuf>> {
    let mut skipped = BTreeMap::<_, Vec<_>>::new();
    for (skip, path) in &listed.skipped {
        skipped.entry(*skip).or_default().push(path);
    }
    if walk.search.content.is_some() {
        for path in listed.visited.iter().chain(&ignored.visited) {
            if walk.admits(path) && !walk.permit.may_show(&walk.real(path)) {
                skipped.entry(Skip::Protected).or_default().push(path);
            }
        }
    }
    skipped
}

fn describe(skip: Skip) -> &'static str {
    match skip {
        Skip::Protected => "protected files",
        Skip::Unreadable => "what cannot be read",
        Skip::Link => "links that lead elsewhere",
        Skip::Pdf => "PDFs, which are searched only if given as path",
        Skip::Binary => "binary files",
    }
}

fn list<'a>(walk: &Walk, paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let mut paths = Vec::from_iter(paths);
    paths.sort();
    let names = paths.iter().take(MAX_NAMED).map(|path| walk.cx.paths.display(path));
    let names = Vec::from_iter(names).join(", ");
    match paths.len().saturating_sub(MAX_NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
