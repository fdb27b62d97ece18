//! The patch format that GPT models are trained on.

use std::iter::Peekable;
use std::str::Lines;

use crate::base::text;
use crate::workspace::text::{Hunk, Row};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

#[derive(Debug, PartialEq)]
pub struct Operation {
    pub path: String,
    pub change: Change,
}

#[derive(Debug, PartialEq)]
pub enum Change {
    Add(String),
    Delete,
    Update { hunks: Vec<Hunk>, move_to: Option<String> },
}

type Input<'a> = Peekable<Lines<'a>>;

pub fn parse(patch: &str) -> Result<Vec<Operation>, String> {
    let mut lines = body(patch)?.lines().peekable();
    let mut operations = Vec::new();
    while let Some(line) = lines.next() {
        let (path, change) = if let Some(path) = header(line, "Add File") {
            (path, Change::Add(added_text(&mut lines)?))
        } else if let Some(path) = header(line, "Delete File") {
            (path, Change::Delete)
        } else if let Some(path) = header(line, "Update File") {
            (path, update(path, &mut lines)?)
        } else if line.trim().is_empty() {
            continue;
        } else {
            return Err(misplaced(
                line,
                "`*** Add File: `, `*** Update File: ` or `*** Delete File: `",
            ));
        };
        operations.push(Operation { path: path.to_owned(), change });
    }
    if operations.is_empty() {
        return Err("the patch names no file".into());
    }
    Ok(operations)
}

/// What lies between the two markers. A here-document or a code fence around them is forgiven.
fn body(patch: &str) -> Result<&str, String> {
    let (before, rest) =
        patch.split_once(BEGIN).ok_or_else(|| format!("the patch must start with `{BEGIN}`"))?;
    let is_wrapping = |text: &str| !text.trim().contains('\n') && !text.contains("***");
    match rest.rsplit_once(END) {
        // A marker after `+` or `-` is a line of a file, in a patch that was cut off.
        Some((body, after))
            if is_wrapping(before)
                && is_wrapping(after)
                && body.trim_end_matches([' ', '\t']).ends_with('\n') =>
        {
            Ok(body.trim_end_matches([' ', '\t']))
        }
        _ => Err(format!("the patch must start with `{BEGIN}` and end with `{END}`")),
    }
}

fn header<'a>(line: &'a str, kind: &str) -> Option<&'a str> {
    let path = line.trim().strip_prefix("*** ")?.strip_prefix(kind)?.strip_prefix(':')?.trim();
    (!path.is_empty()).then_some(path)
}

/// The next line, unless it is another file's header. An indented header is a line of context.
fn next_row<'a>(lines: &mut Input<'a>) -> Option<&'a str> {
    lines.next_if(|line| !line.starts_with("*** ") || line.trim() == "*** End of File")
}

fn added_text(lines: &mut Input) -> Result<String, String> {
    let mut text = String::new();
    // Bare blank lines count only if more text follows them.
    let mut blanks = 0;
    while let Some(line) = lines.next_if(|line| !line.trim_start().starts_with("*** ")) {
        match line.strip_prefix('+') {
            Some(added) => text.extend([&"\n".repeat(std::mem::take(&mut blanks)), added, "\n"]),
            None if line.trim().is_empty() => blanks += 1,
            None => return Err(misplaced(line, "`+`, as each line of a new file must")),
        }
    }
    lines.next_if(|line| line.trim() == "*** End of File");
    Ok(text)
}

fn update(path: &str, lines: &mut Input) -> Result<Change, String> {
    let move_to = lines.next_if(|line| header(line, "Move to").is_some());
    let move_to = move_to.and_then(|line| header(line, "Move to")).map(String::from);
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    let mut blanks = 0;
    while let Some(line) = next_row(lines) {
        if line.is_empty() {
            blanks += 1;
            continue;
        }
        let blanks_before = std::mem::take(&mut blanks);
        if let Some(anchor) = line.strip_prefix("@@") {
            if !hunk.rows.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            hunk.anchors.extend(anchor_text(anchor).map(String::from));
            continue;
        }
        if !hunk.rows.is_empty() {
            hunk.rows.extend(vec![Row::Keep(String::new()); blanks_before]);
        }
        match line.split_at_checked(1) {
            Some((" ", rest)) => hunk.rows.push(Row::Keep(rest.into())),
            Some(("-", rest)) => hunk.rows.push(Row::Remove(rest.into())),
            Some(("+", rest)) => hunk.rows.push(Row::Add(rest.into())),
            _ if line.trim() == "*** End of File" => hunk.is_at_end = true,
            _ if line == "\\ No newline at end of file" => {}
            _ => return Err(misplaced(line, "a space, `-`, `+` or `@@`")),
        }
    }
    if !hunk.rows.is_empty() {
        hunks.push(hunk);
    }
    if hunks.is_empty() && move_to.is_none() {
        return Err(format!("the patch has no change for {}", text::one_line(path, 80)));
    }
    Ok(Change::Update { hunks, move_to })
}

/// A unified diff's `-1,2 +1,2 @@` is no anchor, and what follows it is only a hint.
fn anchor_text(after_marker: &str) -> Option<&str> {
    let anchor = after_marker.strip_prefix(' ').unwrap_or(after_marker);
    let is_range = anchor.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_numeric));
    let anchor = anchor.trim_end().trim_end_matches("@@").trim_end();
    (!is_range && !anchor.is_empty()).then_some(anchor)
}

fn misplaced(line: &str, expected: &str) -> String {
    format!("the line `{}` does not start with {expected}", text::one_line(line, 80))
}

/// Applies whatever patch follows the first NUL to the text before it.
#[cfg(any(fuzzing, test))]
pub fn fuzz(input: &str) {
    let (text, patch) = input.split_once('\0').unwrap_or(("a\n", input));
    let file = crate::workspace::text::TextFile::from_text(text.into());
    let wrapped = format!("{BEGIN}\n*** Update File: a\n{patch}\n{END}");
    for operation in [parse(patch), parse(&wrapped)].into_iter().flatten().flatten() {
        if let Change::Update { hunks, .. } = operation.change {
            drop(file.apply_hunks(&hunks));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::workspace::text::TextFile;

    fn patched(text: &str, rows: &str) -> Result<String, String> {
        let operations = parse(&format!("{BEGIN}\n*** Update File: a\n{rows}\n{END}\n"))?;
        let Change::Update { hunks, .. } = &operations[0].change else { panic!("not an update") };
        Ok(TextFile::from_text(text.into()).apply_hunks(hunks)?.0.text().to_owned())
    }

    #[test]
    fn hunks_land_where_models_expect() {
        for (text, rows, expected) in [
            ("a\nb\n", "-a\n+x", "x\nb\n"),
            ("a\r\nb\r\n", "@@\n a\n+x\n b", "a\r\nx\r\nb\r\n"),
            ("a\nb", "@@\n b\n+c", "a\nb\nc"),
            ("a\nb", "@@\n-b", "a"),
            ("f\n x\ng\n x\n", "@@ g\n- x\n+ y", "f\n x\ng\n y\n"),
            ("A\nf\nx\nB\nf\nx\n", "@@ B\n@@ f\n-x\n+y", "A\nf\nx\nB\nf\ny\n"),
            ("f\nx\n", "@@ f\n+y", "f\ny\nx\n"),
            ("f\nx\n", "@@ f\n f\n-x", "f\n"),
            ("f\nx\ny\n", "@@ f\n-x\n@@ f\n-y", "f\n"),
            ("a\n", "@@\n+z", "a\nz\n"),
            ("", "@@\n+z", "z\n"),
            ("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c", "a\nc\n"),
            ("x\ny\nx\n", "@@\n-x\n+z\n*** End of File", "x\ny\nz\n"),
            ("a\n\nb\n", "@@\n a\n\n-b\n", "a\n\n"),
            ("a\n", "@@\n-a\n+b\n ", "b\n"),
            ("\t“a” – b \nc\n", "@@\n \"a\" - b\n-c", "\t“a” – b \n"),
        ] {
            assert_eq!(patched(text, rows).as_deref(), Ok(expected), "{rows}");
        }
    }

    #[test]
    fn a_hunk_that_does_not_fit_is_explained() {
        for (rows, expected) in [
            ("@@\n a\n-x", "it has `x` where line 2 is `b`"),
            ("@@\n-b\n@@\n-a", "hunk 2 fits only at line 1"),
            ("@@ z\n-b", "starts at `z`"),
            ("@@\nb", "does not start with a space"),
        ] {
            let error = patched("a\nb\n", rows).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_patch_that_was_cut_off_is_refused() {
        let whole = format!("{BEGIN}\n*** Add File: a\n+{END}\n+b\n{END}");
        assert!(parse(&whole).is_ok());
        assert!((0..whole.len()).all(|end| parse(&whole[..end]).is_err()));
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn no_patch_panics(input in "[abé \r\n]{0,12}\0(([-+ ]|@@ |)[abé ]{0,1}\n|\\*\\*\\* End of File\n){0,6}") {
            fuzz(&input);
        }
    }
}
