//! Paths that are not Unicode, in formats that hold only text.
//!
//! For storage, use this module in `#[serde(with)]`: it keeps such a path as its raw units. Models
//! and editors get it [`as_text`], and [`recover`] finds the file again from what they send back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Spelling {
    Text(String),
    Raw(OsString),
}

pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    Spelling::of(path).serialize(to)
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
    Ok(Spelling::deserialize(from)?.into())
}

/// `path` with U+FFFD for whatever is not Unicode in it.
pub fn as_text(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

/// Finds the real path behind one that was shown [`as_text`]. A name is restored only if just one
/// entry of its folder reads that way.
pub fn recover(shown: PathBuf) -> PathBuf {
    let is_lossy = |name: &str| name.contains(char::REPLACEMENT_CHARACTER);
    if !is_lossy(&shown.to_string_lossy()) {
        return shown;
    }
    let mut path = PathBuf::new();
    for name in &shown {
        let text = name.to_string_lossy();
        let mut real_names = Vec::new();
        if is_lossy(&text) && path.join(name).symlink_metadata().is_err() {
            let entries = path.read_dir().into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name());
            real_names.extend(names.filter(|real| real.to_string_lossy() == text));
        }
        path.push(if let [only] = &real_names[..] { only } else { name });
    }
    path
}

impl Spelling {
    pub fn of(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.into()),
            None => Self::Raw(path.into()),
        }
    }

    pub fn of_all(paths: &[PathBuf]) -> Vec<Self> {
        paths.iter().map(|path| Self::of(path)).collect()
    }
}

impl From<Spelling> for PathBuf {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => text.into(),
            Spelling::Raw(raw) => raw.into(),
        }
    }
}

/// Stores a path as text alone, so that older releases can still read a format that never held
/// more.
pub mod by_text {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        as_text(path).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        PathBuf::deserialize(from).map(recover)
    }
}

pub mod list {
    use super::*;

    pub fn serialize<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
        Spelling::of_all(paths).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<Spelling>::deserialize(from)?.into_iter().map(PathBuf::from).collect())
    }
}

pub mod optional_list {
    use super::*;

    type Paths = Option<Vec<PathBuf>>;

    pub fn serialize<S: Serializer>(paths: &Paths, to: S) -> Result<S::Ok, S::Error> {
        paths.as_deref().map(Spelling::of_all).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Paths, D::Error> {
        let spellings = Option::<Vec<Spelling>>::deserialize(from)?;
        Ok(spellings.map(|all| all.into_iter().map(PathBuf::from).collect()))
    }
}
