//! Paths as bash prints and takes them on Windows, where `/c/app` is `C:\app`.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// `path` as the system names it. Off Windows it stays as it is.
pub fn native(path: PathBuf) -> PathBuf {
    if cfg!(windows)
        && let Some(translated) = path.to_str().and_then(on_drive)
    {
        return translated.into();
    }
    path
}

/// Like [`native`], and bash's `/tmp` is the user's `temp_dir`.
pub fn native_with_temp(path: PathBuf, temp_dir: &Path) -> PathBuf {
    match path.strip_prefix("/tmp") {
        Ok(rest) if cfg!(windows) => temp_dir.join(rest),
        _ => native(path),
    }
}

/// `path` with forward slashes on every system, since bash would drop a backslash that is copied
/// into a command.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

fn on_drive(path: &str) -> Option<String> {
    let path = path.strip_prefix("/cygdrive").unwrap_or(path).strip_prefix('/')?;
    let (drive, rest) = path.split_once('/').unwrap_or((path, ""));
    let is_drive = matches!(drive.as_bytes(), [letter] if letter.is_ascii_alphabetic());
    is_drive.then(|| format!("{}:\\{}", drive.to_uppercase(), rest.replace('/', "\\")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_name_of_one_letter_is_a_drive() {
        assert_eq!(on_drive("/c/app/a.txt").unwrap(), r"C:\app\a.txt");
        assert_eq!(on_drive("/cygdrive/z/app").unwrap(), r"Z:\app");
        assert_eq!(on_drive("/d").unwrap(), r"D:\");
    }

    #[test]
    fn other_paths_are_on_no_drive() {
        for path in ["c/app", "/app/c", "//c/share", "/1/a", "/é/a", "/", r"C:\c"] {
            assert_eq!(on_drive(path), None, "{path}");
        }
    }
}
