//! `sed`, for scripts that only select lines or substitute text on the way to the output.

use super::Word;
use super::options::Arguments;
use super::readers::Reading;

pub fn reading(args: &[Word]) -> Option<Reading<'_>> {
    files(Arguments::parse("-Enr -e= --quiet --regexp-extended", args)?).map(Reading::of)
}

/// The files of a `sed -i` that keeps no backups, and whose script writes nothing else.
pub fn edited_in_place(args: &[Word]) -> Option<Vec<&Word>> {
    let arguments = Arguments::parse("-Enr -e= -i? --in-place --quiet --regexp-extended", args)?;
    if arguments.values(&["i"]).iter().any(|suffix| !suffix.is_empty()) {
        return None;
    }
    files(arguments)
}

/// The files that `sed` is given, if each command of its script is known to be harmless.
fn files(mut arguments: Arguments<'_>) -> Option<Vec<&Word>> {
    // With `-e` after an operand, GNU's and BSD's disagree on which is the script.
    if !arguments.late.is_empty() {
        return None;
    }
    let mut scripts = arguments.values(&["e"]);
    if scripts.is_empty() {
        scripts.push(&arguments.operands.first()?.text);
        arguments.operands.remove(0);
    }
    for mut script in scripts {
        while !script.is_empty() {
            script = after_command(script)?;
        }
    }
    Some(arguments.operands)
}

fn after_command(script: &str) -> Option<&str> {
    let mut rest = after_address(script.trim_start_matches(' '))?;
    if let Some(end) = rest.strip_prefix(',') {
        rest = after_address(end.strip_prefix('+').unwrap_or(end))?;
    }
    rest = rest.trim_start_matches([' ', '!']);
    rest = match rest.strip_prefix('s') {
        Some(substitution) => {
            let delimiter = substitution.chars().next().filter(|it| "/|#,@".contains(*it))?;
            let replacement = after_delimited(substitution.strip_prefix(delimiter)?, delimiter)?;
            let flags = after_delimited(replacement, delimiter)?;
            flags.trim_start_matches(|it| "gpI0123456789".contains(it))
        }
        None => rest.strip_prefix(['p', 'd', 'q', 'l', '='])?,
    };
    match rest.trim_start_matches(' ') {
        "" => Some(""),
        more => more.strip_prefix(';'),
    }
}

fn after_address(text: &str) -> Option<&str> {
    match text.strip_prefix('/') {
        Some(pattern) => after_delimited(pattern, '/'),
        None => Some(text.trim_start_matches(|it| "0123456789$".contains(it))),
    }
}

fn after_delimited(text: &str, delimiter: char) -> Option<&str> {
    let mut is_escaped = false;
    let (inside, rest) = text.split_once(|next| {
        let ends = next == delimiter && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        ends
    })?;
    (!inside.contains('\n') && brackets_are_closed(inside)).then_some(rest)
}

/// Versions disagree on whether a delimiter counts within brackets, so none may be left open.
fn brackets_are_closed(pattern: &str) -> bool {
    let classes = ["[:space:]", "[:alpha:]", "[:digit:]", "[:alnum:]", "[:blank:]"];
    let pattern = classes.iter().fold(pattern.to_owned(), |text, it| text.replace(it, "x"));
    let is_intricate = ["[]", "[^]", "[:", "[.", "[="].iter().any(|it| pattern.contains(it));
    !is_intricate && pattern.rfind('[') <= pattern.rfind(']')
}
