//! Text that stands in for a file's real text, and would destroy it if it were written.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::secrets::MASK;
use crate::base::text::one_line;

/// Without an ellipsis, a comment could be an ordinary one, unless this many lines go with it.
const MIN_LINES_ELIDED: usize = 5;
const MAX_COMMENT_BYTES: usize = 120;
/// How far a pasted line may land from the line whose number it bears.
const MAX_LINES_MOVED: usize = 50;

/// What Talaria adds to a result where it cuts one.
static CUT_MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\[… [0-9]+ (?:bytes left out …|more bytes on this line)\]",
        r"|\[Lines [0-9]+-[0-9]+ of [0-9]+\. Continue with offset",
        r"|\[The (?:whole output is|first [0-9]+ MB are) in |\[This is the text on disk\. ",
    ))
});
static ELLIPSIS_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u:\b)(?:rest|remainder|remaining|existing|unchanged|same|previous|original|other|omitted|before|keep|snip|truncated)(?-u:\b)",
    )
});
static ELISION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:keep |leave )?(?:all )?(?:the )?(?:rest|remainder|remaining|everything|other|existing|previous|original)",
        r" .*(?:unchanged|the same|as before|as is|omitted|untouched|not changed|here)$",
        r"|^(?:the )?rest of (?:the |your )?[a-z]+$|for brevity|^(?:unchanged|same as before|no changes? (?:below|above|here))$",
    ))
});

/// `old` is absent for a new file. What a file really holds already may stay in it.
pub fn refuse(old: Option<&str>, new: &str) -> Result<(), String> {
    let old_text = old.unwrap_or_default();
    if new.matches(MASK).count() > old_text.matches(MASK).count() {
        return Err(format!(
            "`{MASK}` stands for a secret, and writing it would destroy that. Use patch around it."
        ));
    }
    let (added, removed) = difference(old_text, new);
    let has_line_numbers = old_text.lines().any(|line| pasted_number(line).is_some());
    for (number, line) in added {
        let quoted = || one_line(line, 100);
        if line.contains('[') && CUT_MARK.is_match(line) && !CUT_MARK.is_match(old_text) {
            return Err(format!(
                "`{}` has a mark that Talaria put where it cut a result, so nothing was written. Read what was left out, or use patch around it.",
                quoted()
            ));
        }
        if old.is_some()
            && !has_line_numbers
            && pasted_number(line).is_some_and(|pasted| pasted.abs_diff(number) <= MAX_LINES_MOVED)
        {
            return Err(format!(
                "`{}` starts with read_file's line number, so nothing was written. Send it without; if it belongs there, use the terminal.",
                quoted()
            ));
        }
        if is_elision(line, removed) {
            return Err(format!(
                "`{}` would take the place of real text, so nothing was written. Use patch on just the lines that change, or send every line.",
                quoted()
            ));
        }
    }
    Ok(())
}

/// The lines that only `new` has, with their numbers, and how many lines of `old` it lacks.
fn difference<'a>(old: &str, new: &'a str) -> (Vec<(usize, &'a str)>, usize) {
    let mut unmatched = HashMap::<&str, usize>::new();
    old.lines().map(str::trim).for_each(|line| *unmatched.entry(line).or_default() += 1);
    let mut added = Vec::new();
    for (number, line) in (1..).zip(new.lines().map(str::trim)) {
        match unmatched.get_mut(line) {
            Some(count) => *count = count.saturating_sub(1),
            None => added.push((number, line)),
        }
    }
    unmatched.remove("");
    (added, unmatched.into_values().sum())
}

fn pasted_number(line: &str) -> Option<usize> {
    let (digits, rest) = line.trim_start().split_once('|')?;
    if rest.starts_with(|c: char| c.is_ascii_digit() || c == '|') {
        return None;
    }
    digits.parse().ok()
}

/// Whether `line` is a comment which says that text is left out, in an edit that removes `removed` lines.
fn is_elision(line: &str, removed: usize) -> bool {
    let is_mark = |c: char| c.is_whitespace() || "#/*<!->;%{}()[]\"'".contains(c);
    let comment = line.trim_matches(is_mark);
    let is_comment =
        ["#", "//", "/*", "<!--", "--", ";", "%", "{/*", "(", "[", "\"\"\"", "... ", "… "]
            .iter()
            .any(|start| line.starts_with(start));
    if removed == 0 || !is_comment || comment.len() > MAX_COMMENT_BYTES {
        return false;
    }
    let words = comment.trim_matches(|c| is_mark(c) || ".…".contains(c)).to_lowercase();
    let has_ellipsis = ["... ", "…"].iter().any(|dots| comment.starts_with(dots))
        || comment.starts_with("...") && !line.starts_with(['[', '(']);
    has_ellipsis && ELLIPSIS_WORDS.is_match(&words)
        || removed >= MIN_LINES_ELIDED && ELISION.is_match(&words)
}

#[expect(clippy::expect_used, reason = "the patterns are constant, and tested")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "def a():\n    return 1\nb = 2\nc = 3\nd = 4\ne = 5\nf = 6\n";

    #[test]
    fn what_stands_for_the_rest_is_refused() {
        for line in [
            "# ... rest of the file unchanged ...",
            "// ... existing code ...",
            "/* … (other methods) … */",
            "<!-- The rest of the page stays the same -->",
            "{/* ...previous content */}",
            "# Remaining functions omitted for brevity",
            "// rest of the code",
            "# keep existing code here",
            "... (rest of file)",
            "[… 5120 bytes left out …]",
            "x = 'aaa[… 20 more bytes on this line]",
            "[Lines 1-2000 of 2500. Continue with offset 2001.]",
            "2|    return 4",
            MASK,
        ] {
            assert!(refuse(Some(OLD), &format!("def a():\n{line}\n")).is_err(), "{line}");
        }
    }

    #[test]
    fn ordinary_lines_are_written() {
        for line in [
            "# Keep the order stable.",
            "...rest,",
            "[...existing, item]",
            "(...rest)",
            "...",
            "# Loading...",
            "1|2 => a,",
            "rest = unchanged",
        ] {
            assert_eq!(refuse(Some(OLD), &format!("def a():\n{line}\n")), Ok(()), "{line}");
        }
    }

    #[test]
    fn a_file_that_really_holds_such_text_stays_editable() {
        let old = format!("// ... existing code ...\n[… 9 bytes left out …]\n1|a\n{MASK}\n{OLD}");
        assert_eq!(refuse(Some(&old), &old.replace(OLD, "2|b\n[… 7 bytes left out …]\n")), Ok(()));
    }

    #[test]
    fn a_comment_that_replaces_nothing_is_written() {
        assert_eq!(refuse(Some(OLD), &format!("{OLD}# ... the rest is unchanged\n")), Ok(()));
    }
}
