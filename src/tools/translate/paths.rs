//! Other spellings of a path. A path that exists as it is written is never changed.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Translation;
use crate::tools::Paths;

/// Where the project was in the containers that models were trained in.
const TRAINING_ROOTS: &[&str] = &["/workspace", "/testbed", "/repo"];

pub fn respell(call: &mut Translation, paths: &Paths) {
    for name in ["path", "workdir"] {
        let Some(sent) = call.arguments.get(name).and_then(Value::as_str) else {
            continue;
        };
        let exists = |path: &str| paths.absolute(path).symlink_metadata().is_ok();
        if exists(sent) {
            continue;
        }
        let mut path = tidied(sent);
        // A tool that creates files must not be sent to one that merely has a like name.
        let may_guess = !matches!(call.name.as_str(), "write_file" | "image_generate");
        if may_guess && !exists(&path) {
            if call.name == "read_file"
                && let Some((file, line)) = split_line_number(&path)
                && exists(file)
            {
                call.arguments.entry("offset").or_insert(json!(line));
                path = file.to_owned();
            } else {
                let guess = guesses(&path, &paths.cwd).into_iter().find(|guess| exists(guess));
                path = guess.unwrap_or(&path).to_owned();
            }
        }
        call.arguments.insert(name.into(), json!(path));
    }
}

/// The path without quotes, variables and another system's habits.
fn tidied(sent: &str) -> String {
    let mut path = sent.trim();
    for quote in ['"', '\'', '`'] {
        path = path.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote)).unwrap_or(path);
    }
    let mut path = path.to_owned();
    if cfg!(unix) {
        path = path.replace("\\ ", " ").replace('\\', "/");
    }
    let variables = [("$HOME", "~"), ("${HOME}", "~"), ("$PWD", "."), ("${PWD}", ".")];
    let absent_roots = TRAINING_ROOTS.iter().filter(|root| !Path::new(root).exists());
    for (prefix, meaning) in variables.into_iter().chain(absent_roots.map(|root| (*root, "."))) {
        if let Some(rest) = path.strip_prefix(prefix)
            && (rest.is_empty() || rest.starts_with('/'))
        {
            return format!("{meaning}{rest}");
        }
    }
    path
}

/// What `path` means if it is an `@` mention, starts at the project's root, or starts with the
/// project's own name.
fn guesses<'a>(path: &'a str, cwd: &Path) -> Vec<&'a str> {
    // A missing `/etc/hosts` is not the project's `etc/hosts`.
    let top = PathBuf::from_iter(Path::new(path).components().take(2));
    if top.has_root() && top.exists() {
        return Vec::new();
    }
    let project = cwd.file_name().unwrap_or_default().to_string_lossy();
    let prefixes = ["@".into(), "/".into(), format!("{project}/"), format!("/{project}/")];
    prefixes.iter().filter_map(|prefix| path.strip_prefix(prefix.as_str())).collect()
}

/// Splits `a.rs:12` or `a.rs#L12`.
fn split_line_number(path: &str) -> Option<(&str, usize)> {
    let (file, line) = path.rsplit_once("#L").or_else(|| path.rsplit_once(':'))?;
    Some((file, line.parse().ok()?))
}
