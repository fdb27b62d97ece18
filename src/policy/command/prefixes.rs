//! What may stand before a command without changing what it can do.

use super::Word;
use super::options::{is_number, listed};

/// Variables that only tune how a program reports or how hard it works.
const HARMLESS_VARIABLES: &str = "CI DEBUG VERBOSE TZ LANG LC_ALL TERM COLUMNS NO_COLOR FORCE_COLOR \
    CLICOLOR CLICOLOR_FORCE PY_COLORS NODE_ENV NODE_NO_WARNINGS RAILS_ENV RACK_ENV MIX_ENV APP_ENV \
    LOG_LEVEL RUST_LOG RUST_BACKTRACE RUST_TEST_THREADS CARGO_TERM_COLOR CARGO_INCREMENTAL \
    CARGO_BUILD_JOBS PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8 \
    PYTHONFAULTHANDLER CGO_ENABLED GOMAXPROCS GOOS GOARCH OMP_NUM_THREADS";

/// The command behind any harmless variables, `env`, `time` and `timeout`.
pub fn command_behind(mut words: &[Word]) -> &[Word] {
    while let Some(length) = prefix_length(words).filter(|length| *length < words.len()) {
        words = &words[length..];
    }
    words
}

/// Whether this only waits, or sets a harmless variable or option of the shell.
pub fn is_inert(words: &[Word]) -> bool {
    let Some((program, arguments)) = words.split_first() else {
        return false;
    };
    let is_strictness = |word: &Word| match word.text.strip_prefix(['-', '+']) {
        Some(letters) => letters.chars().all(|letter| "euxo".contains(letter)),
        None => listed("pipefail errexit nounset", &word.text),
    };
    match program.text.as_str() {
        _ if arguments.is_empty() => false,
        "sleep" => arguments.iter().all(|it| is_duration(&it.text)),
        "export" => arguments.iter().all(is_harmless_variable),
        "set" => arguments.iter().all(is_strictness),
        _ => false,
    }
}

fn prefix_length(words: &[Word]) -> Option<usize> {
    let (first, rest) = words.split_first()?;
    match first.text.as_str() {
        "time" => Some(1),
        "env" => rest.first().is_some_and(is_harmless_variable).then_some(1),
        "timeout" => Some(1 + timeout_arguments(rest)?),
        _ => is_harmless_variable(first).then_some(1),
    }
}

/// How many of `words` belong to `timeout`.
fn timeout_arguments(words: &[Word]) -> Option<usize> {
    let mut at = 0;
    loop {
        let word = words.get(at).filter(|word| !word.is_glob)?.text.as_str();
        at += match word.split_once('=').map_or(word, |(name, _)| name) {
            "--foreground" | "--preserve-status" => 1,
            "--kill-after" | "--signal" if word.contains('=') => 1,
            "-k" | "-s" if !words.get(at + 1)?.is_glob => 2,
            _ => return is_duration(word).then_some(at + 1),
        };
    }
}

fn is_duration(text: &str) -> bool {
    is_number(&text.trim_end_matches(['s', 'm', 'h']).replace('.', ""))
}

/// A value with a slash could name a file to load, or make a quoted word the path of a program.
fn is_harmless_variable(word: &Word) -> bool {
    let Some((name, value)) = word.text.split_once('=') else {
        return false;
    };
    listed(HARMLESS_VARIABLES, name) && !value.contains('/') && !word.is_glob
}
