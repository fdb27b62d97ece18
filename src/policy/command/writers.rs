//! Plain programs that write only where their operands say.

use std::path::{Path, PathBuf};

use super::options::Arguments;
use super::readers::reading;
use super::syntax::{self, Part};
use super::touched::TouchedPaths;
use super::{Word, glob, prefixes, sed};
use crate::policy::paths::{resolve, resolve_entry};

/// The paths at or below which `line` can write, with their symlinks resolved. It is `None` unless
/// the line is understood exactly, and has only readers, pauses and the programs listed here.
pub fn writes_only(line: &str, cwd: &Path, user_home: Option<&Path>) -> Option<Vec<PathBuf>> {
    let parts = syntax::parse(line)?;
    let mut paths = Vec::new();
    TouchedPaths::of(&parts, cwd, user_home, |part, folder| {
        let Some(written) = written_by(part, folder, user_home) else {
            return false;
        };
        paths.extend(written);
        true
    })?;
    let mut paths: Vec<_> = paths.iter().flat_map(|it| [resolve_entry(it), resolve(it)]).collect();
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    Some(paths)
}

fn written_by(part: &Part, folder: &Path, user_home: Option<&Path>) -> Option<Vec<PathBuf>> {
    let places = |words: &[&Word]| -> Option<Vec<PathBuf>> {
        words.iter().map(|word| place(word, folder, user_home)).collect()
    };
    let mut paths = places(&Vec::from_iter(&part.outputs))?;
    if reading(&part.words).is_some() || prefixes::is_inert(&part.words) {
        return Some(paths);
    }
    let (program, words) = prefixes::command_behind(&part.words).split_first()?;
    if program.text == "sed" {
        paths.extend(places(&sed::edited_in_place(words)?)?);
        return Some(paths);
    }
    let arguments = Arguments::parse(options(&program.text)?, words)?;
    let operands = arguments.operands.as_slice();
    match program.text.as_str() {
        "chmod" => paths.extend(places(operands.get(1..)?)?),
        "mkdir" => paths.extend(places(operands)?.iter().map(|path| first_missing(path))),
        "cp" | "ln" | "mv" => {
            let (destination, sources) = operands.split_last().filter(|(_, it)| !it.is_empty())?;
            let destination = place(destination, folder, user_home)?;
            for source in sources {
                paths.push(arrival(source, &destination));
                match program.text.as_str() {
                    "mv" => paths.push(place(source, folder, user_home)?),
                    // A later part of the line may write through the new link.
                    "ln" => {
                        let start = link_folder(&arguments, &destination, folder);
                        paths.push(place(source, &start, user_home)?);
                    }
                    _ => {}
                }
            }
        }
        "gzip" | "gunzip" if arguments.has(&["c", "stdout"]) => {}
        "gzip" | "gunzip" => {
            for path in places(operands)? {
                let is_packed = path.extension().is_some_and(|it| it == "gz");
                let unpacks = program.text == "gunzip" || arguments.has(&["d", "decompress"]);
                match (unpacks, is_packed) {
                    (true, true) => paths.push(path.with_extension("")),
                    (true, false) => paths.push(path.parent()?.to_owned()),
                    (false, _) => paths.push(path.with_added_extension("gz")),
                }
                paths.push(path);
            }
        }
        _ => paths.extend(places(operands)?),
    }
    Some(paths)
}

/// The options under which a program writes nowhere else.
fn options(program: &str) -> Option<&'static str> {
    Some(match program {
        "chmod" => "-Rcfv --recursive",
        "cp" => "-PRafinpruv --archive --force --recursive --verbose",
        "gzip" | "gunzip" => "-123456789cdfknqv --best --decompress --fast --force --keep --stdout",
        "ln" => "-fsv --force --symbolic",
        "mkdir" => "-pv -m= --parents",
        "mv" => "-finuv --force --no-clobber --verbose",
        "rm" => "-Rdfirv --force --recursive --verbose",
        "rmdir" | "unlink" => "",
        "tee" => "-a --append",
        "touch" => "-acm -d= -r= -t=",
        "truncate" => "-c -s= --size=",
        _ => return None,
    })
}

/// An earlier part of the line may create what a glob matches, so a glob stands for its folder.
fn place(word: &Word, folder: &Path, user_home: Option<&Path>) -> Option<PathBuf> {
    let path = word.path(user_home)?;
    if !word.is_glob {
        return Some(folder.join(path));
    }
    let (start, rest) = glob::split(&path);
    let may_leave = rest.iter().any(|name| name.starts_with('.')) || rest.len() > 1;
    (!may_leave).then(|| folder.join(start))
}

/// Where a source that is copied, linked or moved to `destination` ends up.
fn arrival(source: &Word, destination: &Path) -> PathBuf {
    let is_one_entry = !source.is_glob && !source.text.ends_with(['/', '.']);
    match Path::new(&source.text).file_name() {
        Some(name) if is_one_entry && destination.is_dir() => destination.join(name),
        _ => destination.to_owned(),
    }
}

/// The folder from which a new link's target is found.
fn link_folder(arguments: &Arguments, link: &Path, folder: &Path) -> PathBuf {
    if !arguments.has(&["s", "symbolic"]) {
        return folder.to_owned();
    }
    match link.parent() {
        Some(parent) if !link.is_dir() => parent.to_owned(),
        _ => link.to_owned(),
    }
}

/// The outermost folder that `mkdir -p` would make on the way to `path`.
fn first_missing(path: &Path) -> PathBuf {
    path.ancestors().take_while(|it| !it.exists()).last().unwrap_or(path).to_owned()
}
