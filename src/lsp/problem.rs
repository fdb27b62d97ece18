//! An error that a server reports, and how two lists of them are compared.

use std::collections::HashMap;

use serde_json::Value;

use crate::base::text;

const MAX_PER_FILE: usize = 1_000;
const ERROR_SEVERITY: u64 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// Lines count from 1.
    pub line: usize,
    pub message: String,
    /// Unlike its number, the line's text stays the same when an edit moves it.
    line_digest: String,
}

/// The errors among a server's diagnostics for `source`.
pub fn errors(diagnostics: &Value, source: &str) -> Vec<Problem> {
    let lines = Vec::from_iter(source.lines());
    let diagnostics = diagnostics.as_array().into_iter().flatten();
    let errors =
        diagnostics.filter(|it| it["severity"].as_u64().is_none_or(|it| it == ERROR_SEVERITY));
    let problems = errors.filter_map(|diagnostic| {
        let index = usize::try_from(diagnostic["range"]["start"]["line"].as_u64()?).ok()?;
        Some(Problem {
            line: index.saturating_add(1),
            message: diagnostic["message"].as_str()?.to_owned(),
            line_digest: text::digest(text::head(lines.get(index).unwrap_or(&"").trim(), 200)),
        })
    });
    problems.take(MAX_PER_FILE).collect()
}

/// Splits `problems` into those that are among `known` and those that are not. Each known one
/// accounts for one: on a line of the same text if there is one, and else any with its message.
pub fn split(problems: &[Problem], known: &[Problem]) -> (Vec<Problem>, Vec<Problem>) {
    let mut unused = HashMap::<&str, Vec<&str>>::new();
    for problem in known {
        unused.entry(&problem.message).or_default().push(&problem.line_digest);
    }
    let mut is_known = vec![false; problems.len()];
    for must_share_line in [true, false] {
        for (problem, is_known) in problems.iter().zip(&mut is_known) {
            if !*is_known
                && let Some(lines) = unused.get_mut(problem.message.as_str())
                && let Some(twin) =
                    lines.iter().position(|line| !must_share_line || *line == problem.line_digest)
            {
                lines.swap_remove(twin);
                *is_known = true;
            }
        }
    }
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for (problem, is_known) in problems.iter().zip(is_known) {
        if is_known { old.push(problem.clone()) } else { new.push(problem.clone()) }
    }
    (old, new)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(line: usize, severity: u8) -> Value {
        json!({ "range": { "start": { "line": line } }, "severity": severity, "message": "bad" })
    }

    #[test]
    fn an_error_that_only_moved_is_not_new_though_its_twin_is() {
        let before = errors(&json!([at(0, 1)]), "old");
        let after = errors(&json!([at(0, 1), at(1, 1)]), "new\nold");
        assert_eq!(split(&after, &before), (vec![after[1].clone()], vec![after[0].clone()]));
    }

    #[test]
    fn warnings_and_malformed_items_are_no_errors() {
        assert_eq!(errors(&json!([at(0, 2), 7, { "message": "bad" }]), ""), []);
    }
}
