//! Signs that the sandbox stopped something, and what the model can do about each. It does no I/O.

use std::path::PathBuf;

use crate::workspace::sandbox::Failures;

pub const READER: &str = "The sandbox may have blocked this: plain readers can neither write nor \
    see credentials. If it must run outside, repeat it with outside_sandbox set to the reason.";
const WAY_OUT: &str = "If it must run outside, repeat it with outside_sandbox set to the reason.";
const FILES: &str = "The sandbox may have blocked this: it writes only in the session's folders \
    and temp space, and keeps git's config and hooks and the editor's settings read-only.";
const HIDDEN: &str = "The sandbox hides credential files, so they look absent.";
const NO_NETWORK: &str =
    "The sandbox may have blocked this: it has no network, not even localhost.";
const NO_ROUTE: &str = "The sandbox blocked a direct connection or look-up: other hosts are \
    reached only through the proxy in HTTPS_PROXY, which ssh and some programs ignore.";
const PRIVATE_LOOPBACK: &str = "The sandbox has its own localhost. If you meant a service on the \
    user's machine, repeat the command with machine_ports.";

const FILE_SIGNS: &[&str] = &[
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "resource busy",
    "invalid cross-device link",
    "bad system call",
    "eacces",
    "eperm",
    "erofs",
    "ebusy",
];
const NETWORK_SIGNS: &[&str] = &[
    "eai_again",
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "unable to resolve host",
    "failure in name resolution",
    "failure resolving",
    "name or service not known",
    "failed to lookup address",
    "couldn't connect to server",
    "could not connect to server",
];
const REFUSAL_SIGNS: &[&str] =
    &["connection refused", "econnrefused", "couldn't connect", "could not connect"];

#[derive(Default)]
pub struct Evidence<'a> {
    pub line: &'a str,
    pub output: &'a str,
    pub has_failed: bool,
    /// The connections that failed. They are counted only where there is a private loopback.
    pub failures: Option<Failures>,
    /// Ports that have a listener on the machine, and none inside.
    pub machine_ports: Vec<u16>,
}

/// Whether the sandbox seems to have stopped a read-only command. Such a command often prints
/// source code that speaks of errors, so only the system's own message counts.
pub fn stopped_a_reader(output: &str) -> bool {
    const ENDINGS: [&str; 3] =
        [": Permission denied", ": Operation not permitted", ": Read-only file system"];
    output.lines().any(|line| ENDINGS.iter().any(|ending| line.ends_with(ending)))
}

/// Hints for a command that could write. `hidden` is what the sandbox hides. The exit code hardly
/// matters, since a pipe often replaces it.
pub fn for_writer(evidence: &Evidence, hidden: &[PathBuf], has_network: bool) -> Vec<String> {
    let output = evidence.output.to_ascii_lowercase();
    let shows = |signs: &[&str]| signs.iter().any(|sign| has_word(&output, sign));
    let mut causes = Vec::new();
    let names_url = evidence.line.contains("://") || evidence.line.contains("localhost");
    let failed_or_is_silent = evidence.has_failed || output.trim().is_empty();
    if !has_network
        && (shows(NETWORK_SIGNS)
            || shows(&["not permitted", "eperm"])
            || names_url && failed_or_is_silent)
    {
        causes.push(NO_NETWORK);
    } else if evidence.failures.is_some_and(|failures| failures.unroutable > 0) {
        causes.push(NO_ROUTE);
    }
    if shows(FILE_SIGNS) {
        causes.push(FILES);
    }
    if misses_hidden_file(evidence.output, hidden) {
        causes.push(HIDDEN);
    }
    let mut hints = Vec::new();
    if !causes.is_empty() {
        hints.push(format!("{} {WAY_OUT}", causes.join(" ")));
    }

    let is_named = |port: &&u16| {
        let port = port.to_string();
        has_word(evidence.line, &port) || has_word(&output, &port)
    };
    if let Some(port) = evidence.machine_ports.iter().find(is_named) {
        hints.push(format!(
            "The sandbox has its own localhost, and port {port} is a service on the user's \
             machine. To ask for it, repeat the command with machine_ports set to [{port}]."
        ));
    } else if evidence.failures.is_some_and(|failures| failures.refused > 0)
        && (shows(REFUSAL_SIGNS) || evidence.has_failed && names_url)
    {
        hints.push(PRIVATE_LOOPBACK.into());
    }
    hints
}

fn misses_hidden_file(output: &str, hidden: &[PathBuf]) -> bool {
    let is_named = |line: &str, path: &PathBuf| {
        // A bare name such as `config.toml` is more likely the project's own.
        let is_outermost = !hidden.iter().any(|outer| outer != path && path.starts_with(outer));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        has_word(line, &path.to_string_lossy())
            || is_outermost && name.starts_with('.') && has_word(line, &name)
    };
    // Programs differ in the case of the first letter.
    let mut complaints = output.lines().filter(|line| line.contains("o such file"));
    complaints.any(|line| hidden.iter().any(|path| is_named(line, path)))
}

/// Whether `word` is in `text`, other than as part of a longer word or number.
fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..].starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hints(output: &str) -> String {
        let evidence = Evidence { line: "make", output, ..Evidence::default() };
        for_writer(&evidence, &["/home/u/.npmrc".into()], true).concat()
    }

    #[test]
    fn a_sign_counts_whatever_the_exit_code() {
        assert!(hints("npm error code EROFS").contains("outside_sandbox"));
        assert!(hints("cat: /home/u/.npmrc: No such file or directory").contains("hides"));
    }

    #[test]
    fn ordinary_output_gets_no_hint() {
        assert_eq!(hints("test filepermissions ... ok\ncat: a: No such file or directory"), "");
        assert!(!stopped_a_reader("a.rs:1: // EPERM: permission denied for the user"));
    }
}
